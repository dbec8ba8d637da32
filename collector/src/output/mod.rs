//! The outputs. Each reads a [`Report`](crate::Report) and knows nothing of segments.

pub(crate) mod alertmanager;
pub(crate) mod http;
pub(crate) mod net;
pub(crate) mod otlp;
#[cfg(feature = "cli")]
mod page;
mod prometheus;
pub(crate) mod stats;
