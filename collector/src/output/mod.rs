//! The outputs. Each reads a [`Report`](crate::Report) or the incidents, and knows nothing of segments.

pub(crate) mod alertmanager;
pub(crate) mod document;
pub(crate) mod http;
pub(crate) mod net;
pub(crate) mod otlp;
pub(crate) mod outline;
#[cfg(feature = "cli")]
mod page;
mod prometheus;
pub(crate) mod stats;
