//! When to export: at the first process, then at each interval, and once more at shutdown.

use std::{
    iter,
    pin::pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout},
};

use super::{
    ExportStats, OtlpSettings,
    backend::{Backend, NextBackend},
    checkpoint::Checkpoint,
    clock::Clock,
    delivery::{Delivery, ExportTerms},
    encode::Encoder,
    log::ExportLog,
    settings::Temporality,
    streams::{ExportedStreams, Snapshot},
    transport::Transport,
};

/// Few, since the next export carries the same totals and newer ones.
const RETRIES: u32 = 4;
/// Leaves a second of the promised five for work that a deadline cannot interrupt.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(4);
/// How much of that an export of deltas gets to finish. Cancelling its request would leave them in doubt.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);
/// Keeps sums with an `Instant` from overflowing, whatever the settings say.
const FOR_EVER: Duration = Duration::from_secs(365 * 86_400);

pub(super) struct Schedule<T> {
    settings: OtlpSettings,
    clock: Clock,
    streams: ExportedStreams,
    checkpoint: Option<Checkpoint>,
    delivery: Delivery<T>,
    log: ExportLog,
    pub(super) next_backend: NextBackend<T>,
}

/// What there is to export.
pub(super) struct Inputs<S> {
    pub(super) reports: watch::Receiver<Arc<S>>,
    /// The last report of each process that has ended. It is sent before any report that lacks the process.
    pub(super) ended: mpsc::Receiver<S>,
}

impl<T: Transport> Schedule<T> {
    pub(super) fn new(transport: T, settings: &OtlpSettings, log: ExportLog, stats: Arc<ExportStats>) -> Self {
        let dir = settings.dir.as_deref().filter(|_| settings.temporality == Temporality::Delta);
        Self {
            settings: settings.clone(),
            clock: Clock::default(),
            streams: ExportedStreams::new(settings),
            checkpoint: dir.map(Checkpoint::new),
            delivery: Delivery::new(transport, Encoder::new(settings), stats),
            log,
            next_backend: NextBackend::new(),
        }
    }

    pub(super) async fn run<S: Snapshot>(mut self, mut inputs: Inputs<S>) {
        if let Some(checkpoint) = &mut self.checkpoint {
            let saved = checkpoint.load(self.settings.histogram_aggregation);
            self.clock = Clock::after(saved.stamp_ns);
            self.streams.restore(saved);
        }
        let spent = self.export_periodically(&mut inputs).await;
        self.follow_reload();
        // No retries: a back end that is down must not hold up every shutdown.
        self.export(&mut inputs, self.settings.export_timeout.min(FLUSH_TIMEOUT.saturating_sub(spent)), 0).await;
    }

    /// Returns once the reports have ended, with how long ago that was.
    async fn export_periodically<S: Snapshot>(&mut self, inputs: &mut Inputs<S>) -> Duration {
        let mut reports = inputs.reports.clone();
        let has_news = |report: &Arc<S>| report.has_processes() || !inputs.ended.is_empty();
        if self.streams.all().is_empty() && reports.wait_for(has_news).await.is_err() {
            return Duration::ZERO;
        }
        let mut closed = pin!(async { while reports.changed().await.is_ok() {} });
        let finish_within = (self.settings.temporality == Temporality::Delta).then_some(FINISH_TIMEOUT);
        loop {
            self.follow_reload();
            let next = Instant::now() + self.settings.export_interval.min(FOR_EVER);
            {
                let mut export = pin!(self.export(inputs, self.settings.export_timeout.min(FOR_EVER), RETRIES));
                let mut has_begun = false;
                tokio::select! {
                    biased;
                    () = &mut closed => {
                        let asked = Instant::now();
                        if let Some(limit) = finish_within.filter(|_| has_begun) {
                            let _ = timeout(limit, export).await;
                        }
                        return asked.elapsed();
                    }
                    () = async { has_begun = true; export.as_mut().await } => {}
                }
            }
            tokio::select! {
                biased;
                () = &mut closed => return Duration::ZERO,
                () = async { sleep_until(next).await; self.delivery.wait_out_throttling().await } => {}
            }
        }
    }

    fn follow_reload(&mut self) {
        let Some(Backend { transport, log, settings }) = self.next_backend.take() else { return };
        self.settings.export_interval = settings.export_interval;
        self.settings.export_timeout = settings.export_timeout;
        self.delivery.set_transport(transport);
        self.log.replace_with(log);
    }

    async fn export<S: Snapshot>(&mut self, inputs: &mut Inputs<S>, timeout: Duration, retries: u32) {
        let started = Instant::now();
        let now_ns = self.clock.stamp(SystemTime::now(), started);
        // A borrow would lock the poller out for the whole update.
        let report = Arc::clone(&inputs.reports.borrow());
        let ended = Vec::from_iter(iter::from_fn(|| inputs.ended.try_recv().ok()));
        self.streams.update(&*report, &ended, now_ns);
        drop((report, ended));
        if !self.streams.all().is_empty() {
            self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.save(&self.streams.save(true)));
            let terms = ExportTerms { deadline: started + timeout, retries };
            let outcome = self.delivery.export(self.streams.all(), terms).await;
            self.streams.settle();
            self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.save(&self.streams.save(false)));
            self.log.record(&outcome);
        }
    }
}
