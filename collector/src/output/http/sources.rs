//! What the routes serve from.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::{
    incident::{Archive, SharedHistory},
    output::stats::Stats,
    report::Report,
};

pub(super) const JSON: &str = "application/json";

#[derive(Clone, Debug)]
pub(crate) struct Sources {
    pub(crate) reports: watch::Receiver<Arc<Report>>,
    pub(crate) history: SharedHistory,
    pub(crate) incidents: Archive,
    pub(crate) stats: Stats,
    /// A report older than this means that polling has stopped.
    pub(crate) stale_after: Duration,
}
