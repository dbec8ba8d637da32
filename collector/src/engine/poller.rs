//! Reads every process when it is due, and evaluates the alerts. It writes no file, and waits for nobody who does.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use actorscope::MailboxSyncHandle;

use super::{
    lineage::{Ending, Lineage},
    unseen_types::UnseenTypes,
};
use crate::{
    aggregate::AggregateSettings,
    alert::{AlertSettings, Evaluator},
    incident::{Checkpoint, CrashStore, Tracker},
    output::otlp::EndedProcesses,
    report::{ActorQuery, Alert, CurrentIncident, Health, Histogram, ProcessReport, Report, Reporter, UnixTime},
    source::{Folder, Segment, SourceSettings},
};

/// Work that is due this soon is done now, so that many processes share one wake-up.
const EARLY: Duration = Duration::from_millis(2);
/// Alerts are evaluated this often even with no news, since their holds run on.
const EVALUATE_EVERY: Duration = Duration::from_secs(1);
/// Each listed actor adds this to the least time between two evaluations. 100,000 of them make it 2 s.
const EVALUATION_GAP_PER_ACTOR: Duration = Duration::from_micros(20);
/// With more mailboxes than this in all, a healthy process gets a new report only at the longest poll interval. The
/// polls in between still check every mailbox, and make one at once if they find trouble.
const CROWDED: u64 = 20_000;
/// With more names than this, those that have only crash counts left are forgotten.
const MAX_LINEAGES: usize = 10_000;
/// The most crashed processes that a report keeps after others have replaced them.
const MAX_PREDECESSORS: usize = 8;

/// A process that has been read for the last time.
#[derive(Debug)]
pub(super) struct EndedProcess {
    pub(super) segment_file: Option<PathBuf>,
    /// If it crashed, a report that holds only this process.
    pub(super) crash: Option<Report>,
}

/// A pass over the processes that a tick has left unfinished.
#[derive(Debug)]
struct Pass {
    last_read: (String, String),
    is_new_round: bool,
}

#[derive(Debug)]
pub(super) struct Poller {
    /// What a view wants in the reports, besides the listed actors.
    pub(super) query: Option<Arc<ActorQuery>>,
    /// The owner takes these, to store their crash reports and remove their segments.
    pub(super) ended: Vec<EndedProcess>,
    /// An export of deltas is given each process's last report.
    pub(super) for_deltas: Option<EndedProcesses>,
    /// `None` in a collector that keeps no incidents.
    pub(super) tracker: Option<Tracker>,
    /// Rises whenever a report would differ from the last, and at least once a second.
    pub(super) revision: u64,
    source: Arc<SourceSettings>,
    aggregate: Arc<AggregateSettings>,
    rules: Arc<AlertSettings>,
    folder: Option<Folder>,
    next_round: Instant,
    unfinished: Option<Pass>,
    /// By actor system and process name.
    lineages: BTreeMap<(String, String), Lineage>,
    /// The last crash under each name, and when it was found.
    crashed: Vec<(Instant, Arc<ProcessReport>)>,
    poll_duration: Arc<Histogram>,
    evaluator: Evaluator,
    unseen_types: UnseenTypes,
    alerts: Arc<[Alert]>,
    incidents: Arc<[CurrentIncident]>,
    /// When the last evaluation was: on the clock that holds are counted by, and on this process's.
    evaluated: (Duration, Instant),
    /// A process has been polled, found or lost since then.
    has_news: bool,
    /// How many actors were listed then, and whether there were more mailboxes than [`CROWDED`].
    listed_actors: u32,
    is_crowded: bool,
}

impl Poller {
    /// Reads the one hub if there is one, and otherwise the folder.
    pub(super) fn new(
        source: SourceSettings,
        aggregate: AggregateSettings,
        rules: AlertSettings,
        hub: Option<MailboxSyncHandle>,
    ) -> Self {
        let rules = Arc::new(rules);
        let mut poller = Self {
            query: None,
            ended: Vec::new(),
            for_deltas: None,
            tracker: None,
            revision: 0,
            folder: hub.is_none().then(|| Folder::new(source.dir())),
            source: Arc::new(source),
            aggregate: Arc::new(aggregate),
            evaluator: Evaluator::new(rules.clone()),
            unseen_types: UnseenTypes::default(),
            rules,
            next_round: Instant::now(),
            unfinished: None,
            lineages: BTreeMap::new(),
            crashed: Vec::new(),
            poll_duration: Arc::default(),
            alerts: Arc::default(),
            incidents: Arc::default(),
            evaluated: (Duration::ZERO, Instant::now()),
            has_news: true,
            listed_actors: 0,
            is_crowded: false,
        };
        match hub {
            Some(handle) => poller.adopt(None, handle),
            None => Checkpoint::load(&poller.source.dir()).into_iter().for_each(|saved| poller.resume(saved)),
        }
        poller
    }

    /// Applies the settings of a reload. Counts, listed actors and the alerts' holds carry on.
    pub(super) fn reconfigure(&mut self, source: SourceSettings, aggregate: AggregateSettings, rules: AlertSettings) {
        (self.source, self.aggregate, self.rules) = (Arc::new(source), Arc::new(aggregate), Arc::new(rules));
        self.lineages.values_mut().for_each(|lineage| lineage.reconfigure(&self.source, &self.aggregate));
        self.evaluator.reconfigure(self.rules.clone());
        self.note_change();
    }

    fn resume(&mut self, Checkpoint { time, counts, lineages }: Checkpoint) {
        // If the wall clock has stepped back since, nothing says how old the counts are.
        let Ok(age) = time.0.elapsed() else { return };
        self.evaluator.resume(counts, age);
        for saved in lineages.into_iter().take(MAX_LINEAGES) {
            let name = (saved.actor_system.clone(), saved.process.clone());
            self.lineages.insert(name, Lineage::resume(self.source.clone(), saved, time));
        }
    }

    /// Goes on reporting the processes that the last collector of the folder had found dead.
    pub(super) fn recall_dead(&mut self, crashes: &CrashStore) {
        let recalled = self.lineages.iter_mut().filter_map(|(name, lineage)| lineage.recall_dead(name, crashes));
        self.crashed = recalled.collect();
        self.keep_latest_crashed();
    }

    fn keep_latest_crashed(&mut self) {
        self.crashed.sort_by_key(|(found, _)| *found);
        self.crashed.drain(..self.crashed.len().saturating_sub(MAX_PREDECESSORS));
    }

    /// What the next collector of the folder should go on from.
    pub(super) fn checkpoint(&self) -> Checkpoint {
        let lineages = self.lineages.iter().map(|(name, lineage)| lineage.save(name.clone())).collect();
        let evaluated = SystemTime::now() - self.evaluated.1.elapsed();
        Checkpoint { time: UnixTime(evaluated), counts: self.evaluator.counts(), lineages }
    }

    /// Hands over the records of incidents that would otherwise be written later, for a collector that is stopping.
    pub(super) fn save_incidents(&mut self) {
        self.tracker.iter_mut().for_each(|tracker| tracker.save(self.evaluated.0, true));
    }

    /// Looks for new segments and reads every process, due or not.
    pub(super) fn poll_all(&mut self) {
        self.work(true, usize::MAX);
    }

    /// Does what is due, and returns how long it is until more will be.
    ///
    /// It ends early once its new reports hold `most_actors`, and the next tick goes on from there.
    pub(super) fn tick(&mut self, most_actors: usize) -> Duration {
        self.work(false, most_actors);
        if self.unfinished.is_some() {
            return Duration::ZERO;
        }
        let until_due = self.segments().map(|segment| {
            let now = segment.handle.now();
            segment.pace.until_poll(now).min(segment.pace.until_drain(now))
        });
        let until_scan = self.folder.as_ref().map(|_| self.next_round.saturating_duration_since(Instant::now()));
        until_due.chain(until_scan).min().unwrap_or(self.source.poll_interval)
    }

    pub(super) fn report(&self) -> Report {
        let processes = Vec::from_iter(self.lineages.values().filter_map(|lineage| lineage.report.clone()));
        let running = || processes.iter().filter(|process| process.is_running());
        let poll_interval = self.segments().map(|segment| segment.pace.interval).min();
        let health = Health {
            read_errors: self.folder.as_ref().map(Folder::read_errors).unwrap_or_default(),
            processes: running().count() as u64,
            polls_total: self.poll_duration.count(),
            poll_duration_seconds: self.poll_duration.clone(),
            poll_interval_seconds: poll_interval.unwrap_or(self.source.poll_interval).as_secs_f64(),
            segments_refused_total: self.folder.as_ref().map_or(0, |folder| folder.refused),
            unreadable_segments: self.folder.as_ref().map_or(0, Folder::unreadable),
            series_limited_processes: running().filter(|process| process.is_series_limited).count() as u64,
            ..Health::default()
        };
        let (alerts, incidents) = (self.alerts.clone(), self.incidents.clone());
        let mut report = Report { health, alerts, incidents, ..self.report_of(processes) };
        self.crashed.iter().rev().for_each(|(_, crashed)| report.add_predecessor(crashed.clone()));
        report
    }

    fn report_of(&self, processes: Vec<Arc<ProcessReport>>) -> Report {
        Report { processes, judge: Some(self.rules.clone()), made: Some(Instant::now()), ..Report::default() }
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.lineages.values().filter_map(|lineage| Some(&lineage.live.as_ref()?.segment))
    }

    /// Looks for new segments if a round is due, and returns whether one was.
    fn start_round(&mut self, polls_all: bool) -> bool {
        let is_due = polls_all || self.next_round <= Instant::now() + EARLY;
        if is_due {
            self.next_round = Instant::now() + self.source.poll_interval;
            for (path, handle) in self.folder.as_mut().map(Folder::scan).unwrap_or_default() {
                self.adopt(Some(path), handle);
            }
        }
        is_due
    }

    fn work(&mut self, polls_all: bool, most_actors: usize) {
        let (from, is_new_round) = match self.unfinished.take().filter(|_| !polls_all) {
            Some(pass) => (Bound::Excluded(pass.last_read), pass.is_new_round),
            None => (Bound::Unbounded, self.start_round(polls_all)),
        };
        let (mut endings, mut has_polled, mut actors) = (Vec::new(), false, 0);
        for (name, lineage) in self.lineages.range_mut((from, Bound::Unbounded)) {
            let Some(live) = &mut lineage.live else { continue };
            let (now, pace) = (live.segment.handle.now(), &live.segment.pace);
            if polls_all || pace.until_poll(now) <= EARLY {
                let start = Instant::now();
                if polls_all || !(self.is_crowded && pace.allows_quick_look(now) && live.look_quickly()) {
                    endings.extend(lineage.poll(self.query.as_ref()));
                    has_polled = true;
                    actors +=
                        lineage.report.iter().flat_map(|it| &it.actor_types).map(|it| it.actors.len()).sum::<usize>();
                }
                Arc::make_mut(&mut self.poll_duration).record(start.elapsed().as_nanos() as u64, 1);
            } else if pace.until_drain(now) <= EARLY {
                endings.extend(lineage.drain());
            }
            if actors >= most_actors {
                self.unfinished = Some(Pass { last_read: name.clone(), is_new_round });
                break;
            }
        }
        if has_polled || !endings.is_empty() {
            self.note_change();
        }
        endings.into_iter().for_each(|ending| self.note_ending(ending));
        let has_room = self.lineages.len() <= MAX_LINEAGES;
        self.lineages.retain(|_, lineage| lineage.expire(has_room));
        self.crashed.retain(|(found, _)| found.elapsed() < self.source.keep_crashed_for);
        if polls_all || (is_new_round && self.unfinished.is_none() && self.is_evaluation_due()) {
            self.evaluate();
        }
    }

    fn note_change(&mut self) {
        (self.has_news, self.revision) = (true, self.revision + 1);
    }

    fn is_evaluation_due(&self) -> bool {
        let least_gap = if self.has_news { Duration::ZERO } else { EVALUATE_EVERY };
        self.evaluated.1.elapsed() + EARLY >= least_gap.max(EVALUATION_GAP_PER_ACTOR * self.listed_actors)
    }

    fn evaluate(&mut self) {
        // A collector of one hub goes by that hub's clock, which may be a manual one.
        let of_hub = self.segments().next().filter(|_| self.folder.is_none()).map(|segment| segment.handle.now());
        self.evaluated = (of_hub.unwrap_or_else(|| self.evaluated.0 + self.evaluated.1.elapsed()), Instant::now());
        let report = self.report();
        let mut alerts = self.evaluator.evaluate(&report, self.evaluated.0);
        if let Some(tracker) = &mut self.tracker {
            self.incidents = tracker.observe(&report, &mut alerts, &self.rules, self.evaluated.0);
        }
        self.alerts = alerts.into();
        self.unseen_types.check(&self.rules.rules, &report, self.evaluated.0);
        let types = || report.processes.iter().flat_map(|process| &process.actor_types);
        self.listed_actors = types().map(|of_type| of_type.listed().count() as u32).sum();
        self.is_crowded = types().map(|of_type| of_type.mailboxes).sum::<u64>() > CROWDED;
        (self.has_news, self.revision) = (false, self.revision + 1);
    }

    fn adopt(&mut self, path: Option<PathBuf>, handle: MailboxSyncHandle) {
        let segment = Segment::new(self.source.clone(), path, handle);
        let mut known = self.lineages.values_mut().filter_map(|lineage| lineage.live.as_mut());
        if let Some(same) = known.find(|known| known.segment.is_of_same_process(&segment)) {
            return same.segment.found_again(segment);
        }
        self.note_change();
        let info = segment.handle.process().clone();
        let (system, mut name, mut endings) = (info.actor_system(), info.name().to_owned(), Vec::new());
        for ordinal in 2.. {
            let new = || Lineage::new(self.source.clone());
            let lineage = self.lineages.entry((system.into(), name.clone())).or_insert_with(new);
            // Whoever has the name may have died since the last poll.
            endings.extend(lineage.poll(self.query.as_ref()));
            if lineage.live.is_some() && segment.is_running() {
                // Apps choose distinct names, unless one could not get its turn or the other's file was deleted.
                name = format!("{}-{ordinal}", info.name());
                continue;
            }

            let interval = info.queue_latency_snapshot_interval();
            tracing::info!(actor_system = system, process = name, snapshot_interval = interval, "found a process");
            if let Some(expected) = self.source.snapshot_interval.filter(|&expected| expected != interval) {
                let next_step = "set ACTORSCOPE_SNAPSHOT_INTERVAL for the app; a collector cannot change it";
                tracing::warn!(process = name, interval, expected, next_step, "an app samples at another interval");
            }
            let reporter = Reporter::new(self.aggregate.clone(), segment, &name);
            match lineage.live {
                None => lineage.live = Some(reporter),
                Some(_) => endings.push(lineage.add_ended(reporter, self.query.as_ref())),
            }
            break;
        }
        endings.into_iter().for_each(|ending| self.note_ending(ending));
    }

    fn note_ending(&mut self, ending: Ending) {
        if let Ending::Exited(_, last) | Ending::Crashed(_, last, _) = &ending {
            self.for_deltas.iter().for_each(|deltas| deltas.add(last.clone()));
            let is_new_crash = matches!(ending, Ending::Crashed(.., true));
            self.tracker.iter_mut().for_each(|tracker| tracker.process_ended(last.clone(), is_new_crash));
        }
        match (ending, &mut self.folder) {
            (Ending::Unreadable(Some(path), error), Some(folder)) => folder.refuse(&path, &error),
            (Ending::Unreadable(_, error), _) => tracing::warn!(reason = %error, "cannot read a segment"),
            (Ending::Exited(segment_file, process), _) => {
                self.ended.push(EndedProcess { segment_file, crash: None });
                // With its successor gone, a crash that was replaced would look as if it never had been.
                let started = process.process_start_time_seconds;
                self.crashed.retain(|(_, it)| !it.has_name_of(&process) || it.process_start_time_seconds > started);
            }
            (Ending::Crashed(segment_file, process, _), _) => {
                self.ended.push(EndedProcess { segment_file, crash: Some(self.report_of(vec![process.clone()])) });
                self.crashed.retain(|(_, earlier)| !earlier.has_name_of(&process));
                self.crashed.push((Instant::now(), process));
                self.keep_latest_crashed();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use actorscope::{MailboxProbe, ObservabilityHub};

    use super::*;
    use crate::Config;

    #[test]
    fn a_tick_ends_after_so_many_actors_and_the_next_goes_on_from_there() {
        let dir = tempfile::tempdir().unwrap();
        let hubs = [(); 5].map(|()| ObservabilityHub::builder("shop").dir(dir.path()).build().unwrap());
        let _probes = Vec::from_iter(hubs.iter().map(|hub| MailboxProbe::builder("orders").hub(hub).build()));
        let Config { mut source, aggregate, alerts, .. } = Config::from_yaml("listing: {min_age: 0s}").unwrap();
        // Every process is always due, as on a host that the collector cannot keep up with.
        (source.dir, source.poll_interval) = (Some(dir.path().into()), Duration::ZERO);
        let mut poller = Poller::new(source, aggregate, alerts, None);
        poller.poll_all();

        for expected in [&[0, 1][..], &[2, 3], &[4], &[0, 1]] {
            let before = poller.report().processes;
            assert_eq!(poller.tick(2), Duration::ZERO);
            let after = poller.report().processes;
            assert_eq!(Vec::from_iter((0..5).filter(|&nth| !Arc::ptr_eq(&before[nth], &after[nth]))), expected);
        }
    }
}
