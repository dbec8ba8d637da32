//! Sends reports to an OTLP back end, without ever delaying a poll or a scrape.
//!
//! `schedule` decides when to export. `streams` turns a report into streams, `encode` cuts those into requests, and
//! `delivery` retries and splits them. `transport` makes one attempt, through `grpc` or `protobuf`. For deltas,
//! `totals` remembers what has been counted, and `checkpoint` keeps that for the next collector.
//!
//! `logs` sends incidents, apart from all that.

mod backend;
mod checkpoint;
mod clock;
mod delivery;
mod encode;
mod failure;
mod grpc;
mod log;
#[cfg(feature = "otlp-logs")]
mod logs;
mod protobuf;
mod reading;
mod resource;
mod schedule;
mod settings;
mod stats;
mod stream;
mod streams;
#[cfg(test)]
mod tests;
mod totals;
mod transport;

use std::{io, sync::Arc, thread};

use tokio::sync::{mpsc, oneshot, watch};
use tracing::instrument::WithSubscriber;

use self::{
    schedule::{Inputs, Schedule},
    streams::Snapshot,
    transport::Network,
};
use crate::report::{ProcessReport, Report};
pub(crate) use backend::{Backend, NextBackend, OtlpError};
#[cfg(feature = "otlp-logs")]
pub(crate) use logs::{LogBackend, LogExporter};
pub(crate) use settings::{HistogramAggregation, InstanceId, OtlpSettings, Protocol, Temporality};
pub(crate) use stats::ExportStats;

/// The most last reports of ended processes that wait for the next export.
const MAX_ENDED: usize = 1024;

/// Exports to one back end.
pub(crate) struct Exporter {
    schedule: Schedule<Network>,
    stats: Arc<ExportStats>,
    /// `None` unless it sends deltas.
    pub(crate) ended_processes: Option<EndedProcesses>,
    ended: mpsc::Receiver<Report>,
}

/// Takes the last report of each process that ends. A successor can replace it before the next export, and a delta would
/// then lack its last counts.
#[derive(Clone, Debug)]
pub(crate) struct EndedProcesses(mpsc::Sender<Report>);

impl EndedProcesses {
    /// Never waits.
    pub(crate) fn add(&self, last: Arc<ProcessReport>) {
        if self.0.try_send(Report { processes: vec![last.clone()], ..Report::default() }).is_err() {
            let (process, next_step) = (&*last.process, "export more often");
            tracing::warn!(process, next_step, "so many processes have ended that this one's last deltas may be lost");
        }
    }
}

impl Exporter {
    /// Loads the TLS files. Connects to nothing, and needs no runtime.
    pub(crate) fn new(settings: &OtlpSettings) -> Result<Self, OtlpError> {
        let Backend { transport: network, log, .. } = Backend::new(settings)?;
        let stats = Arc::new(ExportStats::default());
        let (sender, ended) = mpsc::channel(MAX_ENDED);
        let ended_processes = (settings.temporality == Temporality::Delta).then_some(EndedProcesses(sender));
        Ok(Self { schedule: Schedule::new(network, settings, log, Arc::clone(&stats)), stats, ended_processes, ended })
    }

    /// Where a reload leaves its back end.
    pub(crate) fn next_backend(&self) -> NextBackend {
        self.schedule.next_backend.share()
    }

    pub(crate) fn stats(&self) -> Arc<ExportStats> {
        Arc::clone(&self.stats)
    }

    /// Exports until the sender of `reports` is dropped, then flushes the newest report and returns within 5 s.
    /// Dropping the future stops the exporter without a flush.
    pub(crate) async fn run(self, reports: watch::Receiver<Arc<Report>>) {
        if let Err(error) = Self::run_on_own_thread(self.schedule, Inputs { reports, ended: self.ended }).await {
            tracing::error!(
                %error,
                next_step = "check the limits on threads and open files, then restart the collector",
                "the OTLP exporter has stopped"
            );
        }
    }

    /// Sorting, encoding and compressing a large report keep a thread busy for longer than a scrape should wait, and
    /// tonic compresses inside `poll`. So the caller's runtime only waits for the end.
    async fn run_on_own_thread<S: Snapshot>(schedule: Schedule<Network>, inputs: Inputs<S>) -> io::Result<()> {
        let (mut done, finished) = oneshot::channel();
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        thread::Builder::new().name("actorscope-otlp".into()).spawn(move || {
            let result = tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
                runtime.block_on(async {
                    tokio::select! {
                        () = schedule.run(inputs).with_subscriber(subscriber) => {}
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
