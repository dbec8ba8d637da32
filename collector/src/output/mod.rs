//! The outputs. Each reads a [`Report`](crate::Report) and knows nothing of segments.

pub(crate) mod http;
pub(crate) mod otlp;
mod prometheus;
