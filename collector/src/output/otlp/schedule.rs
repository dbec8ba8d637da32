//! When to export: at the first process, then at each interval, and once more at shutdown.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{
    ExportStats, OtlpSettings,
    clock::Clock,
    delivery::{Delivery, ExportTerms},
    log::ExportLog,
    streams::{ExportedStreams, Snapshot},
    transport::Transport,
};

/// Few, since the next export carries the same totals and newer ones.
const RETRIES: u32 = 4;
/// Leaves a second of the promised five for work that a deadline cannot interrupt.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(4);
/// Keeps sums with an `Instant` from overflowing, whatever the settings say.
const FOR_EVER: Duration = Duration::from_secs(365 * 86_400);

pub(super) struct Schedule<T> {
    interval: Duration,
    export_timeout: Duration,
    clock: Clock,
    streams: ExportedStreams,
    delivery: Delivery<T>,
    log: ExportLog,
}

impl<T: Transport> Schedule<T> {
    pub(super) fn new(transport: T, settings: &OtlpSettings, log: ExportLog, stats: Arc<ExportStats>) -> Self {
        Self {
            interval: settings.export_interval.min(FOR_EVER),
            export_timeout: settings.export_timeout.min(FOR_EVER),
            clock: Clock::default(),
            streams: ExportedStreams::default(),
            delivery: Delivery::new(transport, stats),
            log,
        }
    }

    pub(super) async fn run<S: Snapshot>(mut self, mut reports: watch::Receiver<Arc<S>>) {
        let periodic = self.export_periodically(reports.clone());
        tokio::select! {
            biased;
            () = async { while reports.changed().await.is_ok() {} } => {}
            () = periodic => {}
        }
        // No retries: a back end that is down must not hold up every shutdown.
        self.export(&reports, self.export_timeout.min(FLUSH_TIMEOUT), 0).await;
    }

    async fn export_periodically<S: Snapshot>(&mut self, mut reports: watch::Receiver<Arc<S>>) {
        if reports.wait_for(|report| report.has_processes()).await.is_err() {
            return;
        }
        loop {
            let next = Instant::now() + self.interval;
            self.export(&reports, self.export_timeout, RETRIES).await;
            sleep_until(next).await;
            self.delivery.wait_out_throttling().await;
        }
    }

    async fn export<S: Snapshot>(&mut self, reports: &watch::Receiver<Arc<S>>, timeout: Duration, retries: u32) {
        let started = Instant::now();
        let now_ns = self.clock.stamp(SystemTime::now(), started);
        // A borrow would lock the poller out for the whole update.
        let report = Arc::clone(&reports.borrow());
        self.streams.update(&*report, now_ns);
        drop(report);
        if !self.streams.all().is_empty() {
            let terms = ExportTerms { now_ns, deadline: started + timeout, retries };
            let outcome = self.delivery.export(&mut self.streams, terms).await;
            self.log.record(&outcome);
        }
    }
}
