//! The collector's one product: an immutable picture of every process, which all outputs read.

mod histogram;
mod series;

use std::sync::Arc;

pub use histogram::Histogram;
pub use series::{Series, Value};

/// What the collector knew after one poll.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) processes: Vec<Arc<ProcessReport>>,
}

#[derive(Debug)]
pub(crate) struct ProcessReport {
    pub(crate) system: String,
    pub(crate) name: String,
    /// The app's OTLP resource attributes, `service.name` among them.
    pub(crate) resource: Vec<(String, String)>,
}
