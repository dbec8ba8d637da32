//! [`MailboxMetricsCollector`]: reads every process when it is due, and keeps the one report.

mod frozen;
mod lineage;
mod pace;
mod process;
mod resource;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use actorscope::{MailboxSyncHandle, read::ProcessStatus};
use lineage::{Lineage, Parting};
use process::Process;

use crate::{
    Config,
    alert::Evaluator,
    crash,
    discover::Folder,
    report::{Alert, Health, Lens, ProcessReport, Report},
    view::{self, SharedHistory},
};

/// Work that is due this soon is done now, so that many processes share one wake-up.
const EARLY: Duration = Duration::from_millis(2);

/// Even with no news, since an alert's hold runs on.
const EVALUATE_EVERY: Duration = Duration::from_secs(1);

/// With more names than this, those that have only crash counts left are forgotten.
const REMEMBERED: usize = 10_000;

/// A live view shows so many crashed processes that others have replaced.
const PREDECESSORS: usize = 8;

/// Finds segments, polls them and builds a [`Report`]. It is synchronous, and has no thread of its own.
///
/// Call [`tick`](Self::tick) in a loop, or [`poll`](Self::poll) whenever you want fresh numbers.
#[derive(Debug)]
pub struct MailboxMetricsCollector {
    config: Arc<Config>,
    folder: Option<Folder>,
    next_scan: Instant,
    /// By actor system and process name.
    lineages: BTreeMap<(String, String), Lineage>,
    health: Health,
    evaluator: Evaluator,
    alerts: Arc<[Alert]>,
    /// A time on the clock that holds are counted by, and when that was.
    clock: (Duration, Instant),
    history: SharedHistory,
    /// With one it is a live view's, which leaves the folder as it finds it.
    lens: Option<Arc<Lens>>,
    /// The last crash under each name, and when it was found.
    crashed: Vec<(Instant, Arc<ProcessReport>)>,
    /// A process has been polled, found or lost since the last evaluation.
    is_evaluation_due: bool,
    /// Rises whenever a report would differ from the last, and at least once a second.
    revision: u64,
}

impl MailboxMetricsCollector {
    /// Reads every process that has a segment in the configured folder, and removes the segments of ended ones. It
    /// keeps a report of each that crashed.
    pub fn new(config: Config) -> Self {
        let folder = Folder::new(config.dir());
        Self::with_folder(config, Some(folder))
    }

    /// Reads one hub, and no folder.
    pub fn for_handle(config: Config, handle: MailboxSyncHandle) -> Self {
        let mut collector = Self::with_folder(config, None);
        collector.adopt(None, handle);
        collector
    }

    fn with_folder(config: Config, folder: Option<Folder>) -> Self {
        let config = Arc::new(config);
        Self {
            evaluator: Evaluator::new(config.clone()),
            config,
            folder,
            next_scan: Instant::now(),
            lineages: BTreeMap::new(),
            health: Health::default(),
            alerts: Arc::default(),
            clock: (Duration::ZERO, Instant::now()),
            history: SharedHistory::default(),
            lens: None,
            crashed: Vec::new(),
            is_evaluation_due: true,
            revision: 0,
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn look_through(&mut self, lens: Lens) {
        self.lens = Some(Arc::new(lens));
    }

    pub(crate) fn history(&self) -> SharedHistory {
        self.history.clone()
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// Looks for new segments and reads every process now, due or not.
    pub fn poll(&mut self) -> Report {
        self.work(true);
        self.report()
    }

    /// Does what is due, and returns how long to sleep before the next call.
    ///
    /// A process is polled at the poll interval, and less often while it is quiet. Its ring is drained in between if
    /// it fills fast.
    pub fn tick(&mut self) -> Duration {
        self.work(false);
        let until_due = self.processes().flat_map(|process| {
            let now = process.handle.now();
            [process.pace.until_poll(now), process.pace.until_drain(now)]
        });
        let until_scan = self.folder.as_ref().map(|_| self.next_scan.saturating_duration_since(Instant::now()));
        until_due.chain(until_scan).min().unwrap_or(self.config.poll_interval)
    }

    /// What the last polls found.
    pub fn report(&self) -> Report {
        let intervals = self.processes().map(|process| process.pace.interval);
        let health = Health {
            poll_interval: intervals.min().unwrap_or(self.config.poll_interval),
            segments_refused: self.folder.as_ref().map_or(0, |folder| folder.refused),
            unreadable_segments: self.folder.as_ref().map_or(0, Folder::unreadable),
            troubles: self.folder.as_ref().map(Folder::troubles).unwrap_or_default(),
            ..self.health.clone()
        };
        let processes: Vec<_> = self.lineages.values().filter_map(|lineage| lineage.report.clone()).collect();
        let is_shown =
            |dead: &ProcessReport| processes.iter().any(|it| (it.started, &it.name) == (dead.started, &dead.name));
        let predecessors =
            self.crashed.iter().rev().map(|(_, dead)| dead).filter(|dead| !is_shown(dead)).cloned().collect();
        Report { processes, predecessors, health, alerts: self.alerts.clone(), made: Some(Instant::now()) }
    }

    fn processes(&self) -> impl Iterator<Item = &Process> {
        self.lineages.values().filter_map(|lineage| lineage.live.as_ref())
    }

    fn work(&mut self, all: bool) {
        let is_new_round = all || self.next_scan <= Instant::now() + EARLY;
        if is_new_round {
            self.next_scan = Instant::now() + self.config.poll_interval;
            for (path, handle) in self.folder.as_mut().map(Folder::scan).unwrap_or_default() {
                self.adopt(Some(path), handle);
            }
        }
        let (mut partings, mut has_polled) = (Vec::new(), false);
        for lineage in self.lineages.values_mut() {
            let Some(process) = &lineage.live else { continue };
            let now = process.handle.now();
            let parting = if all || process.pace.until_poll(now) <= EARLY {
                has_polled = true;
                let start = Instant::now();
                let parting = lineage.poll(&self.config, self.lens.as_ref());
                self.health.poll_duration.record(start.elapsed().as_nanos() as u64, 1);
                parting
            } else if process.pace.until_drain(now) <= EARLY {
                lineage.drain()
            } else {
                None
            };
            partings.extend(parting);
        }
        if has_polled || !partings.is_empty() {
            self.note_change();
        }
        partings.into_iter().for_each(|parting| self.part(parting));
        let has_room = self.lineages.len() <= REMEMBERED;
        self.lineages.retain(|_, lineage| lineage.age(has_room));
        self.crashed.retain(|(found, _)| found.elapsed() < self.config.keep_crashed_for);
        if !is_new_round {
            return;
        }
        // While every process is quiet, most rounds only look into the folder and the rings.
        let is_overdue = self.clock.1.elapsed() + EARLY >= EVALUATE_EVERY;
        if std::mem::take(&mut self.is_evaluation_due) || all || is_overdue {
            let (report, now) = (self.report(), self.now());
            self.alerts = self.evaluator.evaluate(&report, now);
            self.revision += 1;
        }
        let (mut history, second) = (self.history.lock(), view::unix_seconds(SystemTime::now()) as u32);
        if !history.has(second) {
            history.record(&self.report(), second);
        }
    }

    fn note_change(&mut self) {
        (self.is_evaluation_due, self.revision) = (true, self.revision + 1);
    }

    /// A collector of one hub goes by that hub's clock, which may be a manual one.
    fn now(&mut self) -> Duration {
        let of_hub = self.processes().next().filter(|_| self.folder.is_none()).map(|process| process.handle.now());
        self.clock = (of_hub.unwrap_or_else(|| self.clock.0 + self.clock.1.elapsed()), Instant::now());
        self.clock.0
    }

    fn adopt(&mut self, path: Option<PathBuf>, handle: MailboxSyncHandle) {
        let mut known = self.lineages.values_mut().filter_map(|lineage| lineage.live.as_mut());
        if let Some(process) = known.find(|process| process.is(&handle)) {
            return path.into_iter().for_each(|path| process.found_again(path, &handle));
        }
        self.note_change();
        let (system, wanted) = (handle.process().actor_system().to_owned(), handle.process().name().to_owned());
        let is_live = handle.status() == ProcessStatus::Running;
        let (mut name, mut partings) = (wanted.clone(), Vec::new());
        for ordinal in 2.. {
            let lineage = self.lineages.entry((system.clone(), name.clone())).or_insert_with(Lineage::new);
            // Whoever has the name may have died since the last poll.
            partings.extend(lineage.poll(&self.config, self.lens.as_ref()));
            if lineage.live.is_some() && is_live {
                // Apps choose distinct names, unless one could not get its turn or the other's file was deleted.
                name = format!("{wanted}-{ordinal}");
                continue;
            }

            let interval = handle.process().queue_latency_snapshot_interval();
            tracing::info!(actor_system = system, process = name, snapshot_interval = interval, "found a process");
            if let Some(expected) = self.config.snapshot_interval.filter(|&expected| expected != interval) {
                let next_step = "set ACTORSCOPE_SNAPSHOT_INTERVAL for the app; a collector cannot change it";
                tracing::warn!(process = name, interval, expected, next_step, "an app samples at another interval");
            }
            let process = Process::new(self.config.clone(), path, handle, name);
            match lineage.live {
                None => lineage.live = Some(process),
                Some(_) => partings.push(lineage.add_ended(process, &self.config, self.lens.as_ref())),
            }
            break;
        }
        partings.into_iter().for_each(|parting| self.part(parting));
    }

    fn part(&mut self, parting: Parting) {
        let path = match (parting, &mut self.folder) {
            (Parting::Unreadable(Some(path), error), Some(folder)) => return folder.refuse(&path, &error),
            (Parting::Unreadable(_, error), _) => return tracing::warn!(reason = %error, "cannot read a segment"),
            (Parting::Exited(path), _) => path,
            (Parting::Crashed(path, process), _) => {
                if self.lens.is_none() {
                    crash::record(process.clone(), &self.history, &self.config, path.as_deref());
                }
                self.crashed.retain(|(_, dead)| (&dead.system, &dead.name) != (&process.system, &process.name));
                self.crashed.push((Instant::now(), process));
                self.crashed.drain(..self.crashed.len().saturating_sub(PREDECESSORS));
                path
            }
        };
        if let (Some(path), Some(folder), None) = (path, &self.folder, &self.lens) {
            folder.remove(&path);
        }
    }
}
