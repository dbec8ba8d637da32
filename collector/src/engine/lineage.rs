//! The processes that have had one name, one after another. They share their series and their crash counts.

use std::{
    cmp::Reverse,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use actorscope::read::ReadError;

use crate::{
    aggregate::AggregateSettings,
    incident::{Crash, CrashStore, CrashTotals, DeadProcess, SavedLineage},
    report::{ActorQuery, LatestTimes, ProcessReport, Reporter, Status, UnixTime},
    source::SourceSettings,
};

/// How long crash counts outlast their series, so that a crash loop which has backed off to minutes still counts as one.
const KEEP_CRASH_COUNTS_FOR: Duration = Duration::from_secs(3600);
/// The most crashes whose times are kept.
const MAX_CRASH_TIMES: usize = 1000;
/// However old, this many are saved, so that a segment which cannot be removed is not counted again by each collector.
const LEAST_SAVED_CRASHES: usize = 16;

#[derive(Debug)]
pub(super) struct Lineage {
    pub(super) live: Option<Reporter>,
    /// The live process's report, or the last one's until `forget_at`.
    pub(super) report: Option<Arc<ProcessReport>>,
    settings: Arc<SourceSettings>,
    forget_at: Instant,
    totals: CrashTotals,
    /// The latest first. Those that an earlier collector saw are among them.
    latest_crashes: Vec<Crash>,
    /// The start of the process that an earlier collector left running, and when that was.
    left_running: Option<(u64, UnixTime)>,
    /// The last process, if it has crashed.
    dead: Option<DeadProcess>,
}

/// Why a segment will not be read again, and where its file is.
#[must_use = "an ended process's segment stays in shared memory until it is removed"]
pub(super) enum Ending {
    Exited(Option<PathBuf>, Arc<ProcessReport>),
    /// The last is false if an earlier collector has counted this death.
    Crashed(Option<PathBuf>, Arc<ProcessReport>, bool),
    Unreadable(Option<PathBuf>, ReadError),
}

impl Lineage {
    pub(super) fn new(settings: Arc<SourceSettings>) -> Self {
        Self {
            live: None,
            report: None,
            settings,
            forget_at: Instant::now(),
            totals: CrashTotals { since_ns: UnixTime::now().nanos(), crashes: 0, lost_messages: 0 },
            latest_crashes: Vec::new(),
            left_running: None,
            dead: None,
        }
    }

    /// Goes on from what an earlier collector knew at the time `saved_at`.
    pub(super) fn resume(settings: Arc<SourceSettings>, saved: SavedLineage, saved_at: UnixTime) -> Self {
        let left_running = saved.running_started_ns.map(|started_ns| (started_ns, saved_at));
        let mut lineage = Self { latest_crashes: saved.crashes, left_running, dead: saved.dead, ..Self::new(settings) };
        lineage.totals = saved.totals.unwrap_or(lineage.totals);
        lineage.order_crashes();
        lineage
    }

    /// Goes on reporting the process that an earlier collector found dead, for what is left of `keep_crashed_for`.
    /// Returns when it was found, and its report.
    pub(super) fn recall_dead(
        &mut self,
        (actor_system, process): &(String, String),
        crashes: &CrashStore,
    ) -> Option<(Instant, Arc<ProcessReport>)> {
        let dead = self.dead.as_ref()?;
        let (now, started) = (UnixTime::now(), UnixTime::from_nanos(dead.started_ns));
        let ago = now.since(dead.found);
        let left = self.settings.keep_crashed_for.checked_sub(ago)?;
        let stored = crashes.find(actor_system, process, started)?;
        let mut report = ProcessReport {
            is_recalled: true,
            process_up: Some(0),
            process_start_time_seconds: started,
            process_last_seen_time_seconds: stored.last_seen,
            age: now.since(started),
            resource: dead.resource.clone(),
            // The count of lost samples is each collector's own.
            samples_lost_total: 0,
            first_sample: now,
            ..stored
        };
        report.clear_states();
        self.add_crash_counts(&mut report);
        (self.report, self.forget_at) = (Some(Arc::new(report)), Instant::now() + left);
        Instant::now().checked_sub(ago).zip(self.report.clone())
    }

    pub(super) fn save(&self, (actor_system, process): (String, String)) -> SavedLineage {
        let running = self.report.as_ref().filter(|report| report.is_running());
        let now = UnixTime::now();
        let is_saved = |&(nth, crash): &(usize, &Crash)| {
            nth < LEAST_SAVED_CRASHES || now.since(crash.time) < KEEP_CRASH_COUNTS_FOR
        };
        let crashes = self.latest_crashes.iter().enumerate().take_while(is_saved).map(|(_, crash)| *crash).collect();
        let running_started_ns = running.map(|report| report.process_start_time_seconds.nanos());
        let dead = self.dead.clone().filter(|_| self.report.is_some());
        SavedLineage { actor_system, process, running_started_ns, crashes, totals: Some(self.totals), dead }
    }

    pub(super) fn reconfigure(&mut self, source: &Arc<SourceSettings>, aggregate: &Arc<AggregateSettings>) {
        self.settings = source.clone();
        if let Some(live) = &mut self.live {
            live.segment.pace.settings = source.clone();
            live.reconfigure(aggregate.clone());
        }
    }

    /// Ends its series when they are due to end, and returns whether there is still anything to remember.
    pub(super) fn expire(&mut self, has_room: bool) -> bool {
        if self.live.is_some() || Instant::now() < self.forget_at {
            return true;
        }
        self.report = None;
        has_room && !self.latest_crashes.is_empty() && self.forget_at.elapsed() < KEEP_CRASH_COUNTS_FOR
    }

    pub(super) fn poll(&mut self, query: Option<&Arc<ActorQuery>>) -> Option<Ending> {
        let mut report = match self.live.as_mut()?.poll(query) {
            Ok(report) => report,
            Err(error) => return self.give_up(error),
        };
        self.warn_of_changes(&report);
        self.add_crash_counts(&mut report);
        let ending = self.live.take_if(|_| !report.is_running()).map(|ended| self.count_ending(ended, &mut report));
        self.dead = (report.status == Status::Crashed).then(|| DeadProcess {
            started_ns: report.process_start_time_seconds.nanos(),
            found: UnixTime::now(),
            resource: report.resource.clone(),
        });
        self.report = Some(Arc::new(report));
        ending
    }

    pub(super) fn drain(&mut self) -> Option<Ending> {
        let error = self.live.as_mut()?.drain().err()?;
        self.give_up(error)
    }

    /// Counts the death of a process that was found only after its successor.
    pub(super) fn add_ended(&mut self, mut ended: Reporter, query: Option<&Arc<ActorQuery>>) -> Ending {
        match ended.poll(query) {
            Ok(mut report) => self.count_ending(ended, &mut report),
            Err(error) => Ending::Unreadable(ended.segment.path, error),
        }
    }

    /// No number is better than a wrong one, so the process's series end.
    fn give_up(&mut self, error: ReadError) -> Option<Ending> {
        self.report = None;
        Some(Ending::Unreadable(self.live.take()?.segment.path, error))
    }

    fn count_ending(&mut self, ended: Reporter, report: &mut ProcessReport) -> Ending {
        let (actor_system, process, waiting_messages) = (&*report.actor_system, &*report.process, report.queued());
        if let Some(exited) = ended.segment.handle.exited() {
            tracing::info!(actor_system, process, waiting_messages, "a process exited");
            let left = self.settings.keep_exited_for.saturating_sub(exited.elapsed().unwrap_or_default());
            self.forget_at = Instant::now() + left;
            return Ending::Exited(ended.segment.path, Arc::new(report.clone()));
        }
        let is_new = self.note_crash_time(report);
        if is_new {
            self.totals.crashes = self.totals.crashes.saturating_add(1);
            self.totals.lost_messages = self.totals.lost_messages.saturating_add(waiting_messages);
        }
        self.add_crash_counts(report);
        self.forget_at = Instant::now() + self.settings.keep_crashed_for;
        Ending::Crashed(ended.segment.path, Arc::new(report.clone()), is_new)
    }

    /// A crash is dated by the process's last sign of life, so that a segment which has lain there for long is no news.
    /// Returns false if an earlier collector has counted it, and failed to remove its segment.
    fn note_crash_time(&mut self, report: &ProcessReport) -> bool {
        let started_ns = report.process_start_time_seconds.nanos();
        let is_new = self.latest_crashes.iter().all(|crash| crash.started_ns != started_ns);
        if is_new {
            let seen_running = self.left_running.filter(|&(running, _)| running == started_ns);
            let time = seen_running.map_or(report.last_seen, |(_, time)| time.max(report.last_seen));
            self.latest_crashes.push(Crash { started_ns, time });
            self.order_crashes();
        }
        is_new
    }

    fn order_crashes(&mut self) {
        self.latest_crashes.sort_by_key(|crash| Reverse(crash.time));
        self.latest_crashes.truncate(MAX_CRASH_TIMES);
    }

    fn add_crash_counts(&self, report: &mut ProcessReport) {
        report.process_crash_time_seconds = LatestTimes(self.latest_crashes.iter().map(|crash| crash.time).collect());
        (report.process_crashes_total, report.process_lost_messages_total) =
            (self.totals.crashes, self.totals.lost_messages);
        report.first_seen = UnixTime::from_nanos(self.totals.since_ns);
    }

    /// Logs each way in which measuring falls short, once for a process. The metrics carry the figures.
    fn warn_of_changes(&self, report: &ProcessReport) {
        let before = self.report.as_deref().filter(|before| before.is_same_run(report));
        let warn = |holds: fn(&ProcessReport) -> bool, what: &str, next_step: &str| {
            if holds(report) && !before.is_some_and(holds) {
                tracing::warn!(actor_system = &*report.actor_system, process = &*report.process, next_step, "{what}");
            }
        };
        warn(
            |report| report.samples_lost_total > 0,
            "samples were overwritten before they were read; message counts are still exact",
            "raise the app's ACTORSCOPE_SNAPSHOT_INTERVAL, or give the collector more CPU",
        );
        warn(
            |report| report.untracked_mailboxes > 0,
            "some mailboxes are not measured",
            "free shared memory, or raise the hub's max_mailboxes",
        );
        warn(
            |report| report.is_series_limited,
            "series were folded into _other or left out",
            "keep ids out of actor type names, or raise series_per_process",
        );
    }
}
