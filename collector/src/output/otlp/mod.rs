//! Sends reports to an OTLP back end, without ever delaying a poll or a scrape.
//!
//! `schedule` decides when to export. `streams` turns a report into streams, `encode` cuts those into requests, and
//! `delivery` retries and splits them. `transport` makes one attempt, through `grpc` or `protobuf`.

mod clock;
mod delivery;
mod encode;
mod failure;
mod grpc;
mod log;
mod protobuf;
mod schedule;
mod settings;
mod stats;
mod streams;
#[cfg(test)]
mod tests;
mod transport;

use std::{io, sync::Arc, thread};

use tokio::sync::{oneshot, watch};
use tracing::instrument::WithSubscriber;

use self::{log::ExportLog, schedule::Schedule, streams::Snapshot, transport::Network};
use crate::{output::net::tls, report::Report};
pub(crate) use settings::{OtlpSettings, Protocol};
pub(crate) use stats::ExportStats;

/// Why an exporter cannot be set up.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OtlpError {
    #[error("OTLP: {0}")]
    Tls(#[from] tls::TlsError),
    #[error("the OTLP endpoint is not an http or https URL with a host; write it like http://localhost:4318")]
    Endpoint,
}

/// Exports to one back end.
pub(crate) struct Exporter {
    schedule: Schedule<Network>,
    stats: Arc<ExportStats>,
}

impl Exporter {
    /// Loads the TLS files. Connects to nothing, and needs no runtime.
    pub(crate) fn new(settings: &OtlpSettings) -> Result<Self, OtlpError> {
        let destination = settings.destination().ok_or(OtlpError::Endpoint)?;
        let log = ExportLog::new(destination.shown(), destination.secrets.clone());
        let network = Network::new(destination, settings)?;
        let stats = Arc::new(ExportStats::default());
        Ok(Self { schedule: Schedule::new(network, settings, log, Arc::clone(&stats)), stats })
    }

    pub(crate) fn stats(&self) -> Arc<ExportStats> {
        Arc::clone(&self.stats)
    }

    /// Exports until the sender of `reports` is dropped, then flushes the newest report and returns within 5 s.
    /// Dropping the future stops the exporter without a flush.
    pub(crate) async fn run(self, reports: watch::Receiver<Arc<Report>>) {
        if let Err(error) = self.run_on_own_thread(reports).await {
            tracing::error!(
                %error,
                next_step = "check the limits on threads and open files, then restart the collector",
                "the OTLP exporter has stopped"
            );
        }
    }

    /// Sorting, encoding and compressing a large report keep a thread busy for longer than a scrape should wait, and
    /// tonic compresses inside `poll`. So the caller's runtime only waits for the end.
    async fn run_on_own_thread<S: Snapshot>(self, reports: watch::Receiver<Arc<S>>) -> io::Result<()> {
        let (mut done, finished) = oneshot::channel();
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        thread::Builder::new().name("actorscope-otlp".into()).spawn(move || {
            let result = tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
                runtime.block_on(async {
                    tokio::select! {
                        () = self.schedule.run(reports).with_subscriber(subscriber) => {}
                        () = done.closed() => {}
                    }
                });
                // A plain drop would wait for a name look-up that hangs.
                runtime.shutdown_background();
            });
            let _ = done.send(result);
        })?;
        finished.await.unwrap_or_else(|_| Err(io::Error::other("its thread panicked")))
    }
}
