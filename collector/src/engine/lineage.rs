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
    incident::{Crash, SavedLineage},
    report::{ActorQuery, LatestTimes, ProcessReport, Reporter, UnixTime},
    source::SourceSettings,
};

/// How long crash counts outlast their series, so that a crash loop which has backed off to minutes still counts as one.
const KEEP_CRASH_COUNTS_FOR: Duration = Duration::from_secs(3600);
/// The most crashes whose times are kept.
const MAX_CRASH_TIMES: usize = 1000;

#[derive(Debug)]
pub(super) struct Lineage {
    pub(super) live: Option<Reporter>,
    /// The live process's report, or the last one's until `forget_at`.
    pub(super) report: Option<Arc<ProcessReport>>,
    settings: Arc<SourceSettings>,
    forget_at: Instant,
    first_seen: UnixTime,
    crashes: u64,
    lost_messages: u64,
    /// The latest first. Those that an earlier collector saw are among them.
    latest_crashes: Vec<Crash>,
    /// The start of the process that an earlier collector left running, and when that was.
    left_running: Option<(u64, UnixTime)>,
}

/// Why a segment will not be read again, and where its file is.
#[must_use = "an ended process's segment stays in shared memory until it is removed"]
pub(super) enum Ending {
    Exited(Option<PathBuf>, Arc<ProcessReport>),
    Crashed(Option<PathBuf>, Arc<ProcessReport>),
    Unreadable(Option<PathBuf>, ReadError),
}

impl Lineage {
    pub(super) fn new(settings: Arc<SourceSettings>) -> Self {
        let (forget_at, first_seen) = (Instant::now(), UnixTime::now());
        Self {
            live: None,
            report: None,
            settings,
            forget_at,
            first_seen,
            crashes: 0,
            lost_messages: 0,
            latest_crashes: Vec::new(),
            left_running: None,
        }
    }

    /// Goes on from what an earlier collector knew at the time `saved_at`.
    pub(super) fn resume(settings: Arc<SourceSettings>, saved: SavedLineage, saved_at: UnixTime) -> Self {
        let left_running = saved.running_started_ns.map(|started_ns| (started_ns, saved_at));
        let mut lineage = Self { latest_crashes: saved.crashes, left_running, ..Self::new(settings) };
        lineage.order_crashes();
        lineage
    }

    pub(super) fn save(&self, (actor_system, process): (String, String)) -> SavedLineage {
        let running = self.report.as_ref().filter(|report| report.is_running());
        let now = UnixTime::now();
        let recent = self.latest_crashes.iter().take_while(|crash| now.since(crash.time) < KEEP_CRASH_COUNTS_FOR);
        let running_started_ns = running.map(|report| report.process_start_time_seconds.nanos());
        SavedLineage { actor_system, process, running_started_ns, crashes: recent.copied().collect() }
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
        self.note_crash_time(report);
        self.crashes += 1;
        self.lost_messages = self.lost_messages.saturating_add(waiting_messages);
        self.add_crash_counts(report);
        self.forget_at = Instant::now() + self.settings.keep_crashed_for;
        Ending::Crashed(ended.segment.path, Arc::new(report.clone()))
    }

    /// A crash is dated by the process's last sign of life, so that a segment which has lain there for long is no news.
    fn note_crash_time(&mut self, report: &ProcessReport) {
        let started_ns = report.process_start_time_seconds.nanos();
        // An earlier collector may have counted it, and failed to remove its segment.
        if self.latest_crashes.iter().all(|crash| crash.started_ns != started_ns) {
            let seen_running = self.left_running.filter(|&(running, _)| running == started_ns);
            let time = seen_running.map_or(report.last_seen, |(_, time)| time.max(report.last_seen));
            self.latest_crashes.push(Crash { started_ns, time });
            self.order_crashes();
        }
    }

    fn order_crashes(&mut self) {
        self.latest_crashes.sort_by_key(|crash| Reverse(crash.time));
        self.latest_crashes.truncate(MAX_CRASH_TIMES);
    }

    fn add_crash_counts(&self, report: &mut ProcessReport) {
        report.process_crash_time_seconds = LatestTimes(self.latest_crashes.iter().map(|crash| crash.time).collect());
        (report.process_crashes_total, report.process_lost_messages_total) = (self.crashes, self.lost_messages);
        report.first_seen = self.first_seen;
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
