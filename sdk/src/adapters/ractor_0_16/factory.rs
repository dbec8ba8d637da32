//! Reports a ractor factory as one mailbox of jobs, from the calls that the factory makes to its stats layer.

use std::{sync::Mutex, time::SystemTime};

use ractor::factory::{JobOptions, stats::FactoryStatsLayer};

use crate::{HandlerRun, MailboxName, MailboxProbe, QueueKind::User, Stamp, adapters::lock, terms::SampleKind};

/// Reports a factory's jobs: those in its queue and its workers' queues, their waits, and their running times.
///
/// Give it to the factory's arguments, as `.stats(Arc::new(FactoryStats::new("resize")))`. A factory does not report
/// that it has stopped. So either keep no clone of the `Arc`, or call [`close`](Self::close) when it stops; otherwise
/// its last jobs count as waiting for ever.
///
/// A factory does not say when a worker starts a job, so the job counts as waiting until the factory's next report to
/// itself, 100 ms later at most, and its dwell is known only when it ends. Jobs that the factory has yet to take from
/// its own mailbox are not seen. A job that is shed, limited or expired counts as evicted.
///
/// ```
/// use std::sync::Arc;
/// use actorscope::ractor_0_16::FactoryStats;
/// use ractor::factory::stats::FactoryStatsLayer;
///
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let stats: Arc<dyn FactoryStatsLayer> = Arc::new(FactoryStats::new("resize"));
/// stats.new_job("resize"); // The factory makes this call for each job.
///
/// reader.refresh().unwrap();
/// let slot = reader.slot(0).unwrap();
/// assert_eq!(slot.queue(User).length(), 1);
/// ```
#[derive(Debug)]
pub struct FactoryStats {
    probe: MailboxProbe,
    jobs: Mutex<JobCounts>,
}

#[derive(Debug, Default)]
struct JobCounts {
    waiting: usize,
    running: usize,
    /// The number of running jobs in the report that the factory is making now.
    reported_running: usize,
    /// The handler that shows as running. It starts at a report with running jobs, and ends when any job does.
    run: Option<HandlerRun>,
}

const JOB: &str = "Job";

impl FactoryStats {
    /// Opens the mailbox for one factory.
    pub fn new<'a>(name: impl Into<MailboxName<'a>>) -> Self {
        Self { probe: MailboxProbe::new(name), jobs: Mutex::default() }
    }

    /// Says that the factory has stopped, as dropping this does.
    pub fn close(&self) {
        self.probe.close();
    }

    /// Moves up to `count` jobs from waiting to running.
    fn start(&self, jobs: &mut JobCounts, count: usize) {
        let count = count.min(jobs.waiting);
        (0..count).for_each(|_| self.probe.dequeue(User, Stamp::default()));
        (jobs.waiting, jobs.running) = (jobs.waiting - count, jobs.running + count);
    }

    fn discard(&self, count: usize) {
        let mut jobs = lock(&self.jobs);
        let count = count.min(jobs.waiting);
        (0..count).for_each(|_| self.probe.evict(User));
        jobs.waiting -= count;
    }
}

impl FactoryStatsLayer for FactoryStats {
    fn new_job(&self, _: &str) {
        lock(&self.jobs).waiting += 1;
        let _ = self.probe.enqueue(User);
    }

    fn job_completed(&self, _: &str, job: &JobOptions) {
        let mut jobs = lock(&self.jobs);
        let unseen = usize::from(jobs.running == 0);
        self.start(&mut jobs, unseen);
        jobs.running = jobs.running.saturating_sub(1);
        jobs.run.take().into_iter().for_each(|run| self.probe.end_handler(run));

        let stamp = self.probe.sample_handler(true);
        if stamp.is_picked() {
            // These are wall-clock times, which can step back.
            let between = |from, to: SystemTime| to.duration_since(from).unwrap_or_default();
            let handler = SampleKind::Handler(self.probe.message_type(JOB));
            self.probe.record(SampleKind::Dwell(User), between(job.submit_time(), job.worker_time()), stamp);
            self.probe.record(handler, between(job.worker_time(), SystemTime::now()), stamp);
        }
    }

    fn job_discarded(&self, _: &str) {
        self.discard(1);
    }

    fn job_rate_limited(&self, _: &str) {
        self.discard(1);
    }

    fn job_ttl_expired(&self, _: &str, count: usize) {
        self.discard(count);
    }

    fn record_processing_messages_count(&self, _: &str, count: usize) {
        lock(&self.jobs).reported_running = count;
    }

    fn record_in_flight_messages_count(&self, _: &str, in_flight: usize) {
        let jobs = &mut *lock(&self.jobs);
        let running = jobs.reported_running;
        self.start(jobs, running.saturating_sub(jobs.running));
        // Count missing jobs as abandoned. The factory does not report a job that it refuses while draining, or that
        // dies with its worker.
        let lost = jobs.waiting.saturating_sub(in_flight.saturating_sub(running));
        self.probe.abandon(User, lost);
        (jobs.waiting, jobs.running) = (jobs.waiting - lost, running);

        match jobs.run.take() {
            Some(run) if running == 0 => self.probe.end_handler(run),
            None if running > 0 => {
                jobs.run = Some(self.probe.start_handler(self.probe.message_type(JOB), Stamp::default()))
            }
            run => jobs.run = run,
        }
    }
}
