//! The export of incidents as OTLP logs, which a build without the feature `otlp-logs` leaves out.

use std::{path::PathBuf, sync::Arc};

use tokio::sync::watch;

#[cfg(feature = "otlp-logs")]
use crate::output::otlp::{LogBackend, LogExporter, OtlpSettings};
use crate::{config::Config, incident::EventSender, report::Report};

type Reports = watch::Receiver<Arc<Report>>;

/// Its clones share the back end, so one can change it while another runs.
#[derive(Clone, Default)]
pub(super) struct Logs {
    #[cfg(feature = "otlp-logs")]
    backend: watch::Sender<Option<LogBackend>>,
}

#[cfg(feature = "otlp-logs")]
impl Logs {
    /// `dir` is the folder that the collector reads. A file that cannot be used stops only the logs.
    pub(super) fn configure(&self, config: &Config, dir: Option<PathBuf>) {
        let backend = config.otlp_logs.clone().map(|settings| LogBackend::new(&OtlpSettings { dir, ..settings }));
        let warn = |error: &_| tracing::warn!(%error, next_step = "correct that, and reload", "cannot send incidents as OTLP logs");
        self.backend.send_replace(backend.and_then(|backend| backend.inspect_err(warn).ok()));
    }

    /// The work, which ends soon after the reports do, and where to send it the events.
    pub(super) fn start(self) -> (impl AsyncFnOnce(Reports) + Send, Option<EventSender>) {
        let (exporter, events) = LogExporter::new(self.backend.subscribe());
        (async |reports| exporter.run(super::service::until_closed(reports)).await, Some(events))
    }
}

#[cfg(not(feature = "otlp-logs"))]
impl Logs {
    pub(super) fn configure(&self, _: &Config, _: Option<PathBuf>) {}

    pub(super) fn start(self) -> (impl AsyncFnOnce(Reports) + Send, Option<EventSender>) {
        (async |_| {}, None)
    }
}
