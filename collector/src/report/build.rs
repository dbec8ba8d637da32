//! Polls one process, and writes what the earlier stages found into its report.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use actorscope::{
    DeadLetterReason, MailboxSyncHandle, Measures, QueueKind, RejectReason,
    read::{DumpReader, ProcessStatus, ReadError, SlotSnapshot},
};

use super::{
    catalog::{ActorId, ActorReport, DwellDistribution, ProcessReport, Status, TypeReport, WaitReport},
    json::UnixTime,
    listing, resource, series,
    tasks::{self, Explainer},
    values::{ByQueue, MailboxInfo, Percentiles, Stall},
};
use crate::{
    aggregate::{ActorFigures, ActorQuery, Aggregate, AggregateSettings, Rates, TypeState},
    diagnose::{TaskGraph, WaitGraph, diagnose},
    source::Segment,
};

/// The most waits in a report. More could not be drawn.
const MAX_WAITS: usize = 200;
/// The most actors in a crash report, besides the listed ones.
const MAX_ACTORS_AT_CRASH: usize = 200;

/// A younger ask has no series, since every busy actor would have one that comes and goes.
const NOTABLE_ASK: Duration = Duration::from_secs(1);

/// One process's segment, and what the stages remember of it from one poll to the next.
#[derive(Debug)]
pub(crate) struct Reporter {
    pub(crate) segment: Segment,
    aggregate: Aggregate,
    waits: WaitGraph,
    dumps: DumpReader,
    stalled_after: Duration,
    /// The fields of its reports that never change.
    identity: ProcessReport,
}

impl Reporter {
    /// `name` is the `process` label.
    pub(crate) fn new(settings: Arc<AggregateSettings>, segment: Segment, name: &str) -> Self {
        let (handle, info) = (&segment.handle, segment.handle.process());
        // With every sample still in the ring, the histograms are whole, and carry on from any that an earlier collector
        // exported. Otherwise they start now: counting the ring's remains again would show as a burst that never was.
        let (histograms_from, first_sample) = match handle.reads_from_first_sample() {
            true => (Duration::ZERO, info.started()),
            false => (Duration::from_millis(handle.now().as_millis() as u64), SystemTime::now()),
        };
        let identity = ProcessReport {
            actor_system: info.actor_system().into(),
            process: name.into(),
            os_pid: info.os_pid(),
            resource: resource::of(info, name),
            first_sample: UnixTime(first_sample),
            process_start_time_seconds: UnixTime(info.started()),
            snapshot_interval: info.queue_latency_snapshot_interval().into(),
            ..ProcessReport::default()
        };
        let (waits, stalled_after) =
            (WaitGraph::new(settings.standstill_after(), settings.window), settings.stalled_after);
        let aggregate = Aggregate::new(settings, series::costs(), histograms_from);
        Self { segment, aggregate, waits, dumps: DumpReader::default(), stalled_after, identity }
    }

    /// Applies the settings of a reload, and keeps all that it has seen.
    pub(crate) fn reconfigure(&mut self, settings: Arc<AggregateSettings>) {
        (self.waits.standstill_after, self.stalled_after) = (settings.standstill_after(), settings.stalled_after);
        self.aggregate.settings = settings;
    }

    /// Reads the ring, and not the slots.
    pub(crate) fn drain(&mut self) -> Result<(), ReadError> {
        self.segment.drain(|samples, handle| self.aggregate.add_samples(samples, handle))
    }

    /// Checks every mailbox, but makes no report. Returns whether a new report can wait: the process still runs, and no
    /// actor stands still or has a long queue.
    pub(crate) fn look_quickly(&mut self) -> bool {
        let is_calm = self.segment.refresh().is_ok()
            && self.segment.is_running()
            && self.aggregate.is_still_calm(&self.segment.handle)
            && (self.segment.put_off_drain() || self.drain().is_ok());
        if is_calm {
            self.segment.pace.looked_quickly(self.segment.handle.now());
        }
        is_calm
    }

    /// The report has the listed actors, and those that the query picks. Its crash counts are the caller's to fill in.
    pub(crate) fn poll(&mut self, query: Option<&Arc<ActorQuery>>) -> Result<ProcessReport, ReadError> {
        self.segment.refresh()?;
        let has_crashed = self.segment.handle.status() == ProcessStatus::Crashed;
        let of_crash = has_crashed.then(|| Arc::new(ActorQuery { limit: MAX_ACTORS_AT_CRASH, ..Default::default() }));
        if query.or(of_crash.as_ref()).is_some_and(|query| self.aggregate.set_query(query)) {
            // A first look tells which actors are picked, so that the samples still in the ring give their percentiles.
            self.read_slots();
            self.aggregate.each_actor(|_| {});
        }
        self.drain()?;
        let now = self.segment.handle.now();
        self.read_slots();
        self.dumps.update(&self.segment.handle);
        if let Some(dump) = &self.dumps.dump {
            self.aggregate.add_locks(&dump.lock_times, tasks::HANG_SERIES);
        }
        let mut report = self.report();
        self.segment.handle.verify()?;

        let sent = report.actor_types.iter().map(|it| it.mailbox_enqueued_total.sum()).fold(0, u64::saturating_add);
        let has_no_heartbeat = tasks::has_no_heartbeat(&self.dumps, &self.segment.handle);
        let is_frozen = self.segment.pace.is_unchanged(sent) && self.segment.is_frozen(has_no_heartbeat);
        report.process_frozen = is_frozen.then_some(true);
        report.is_watchdog_late = tasks::is_heartbeat_late(&self.dumps, &self.segment.handle);
        self.segment.pace.polled(now, sent, report.queued(), self.aggregate.longest_handler);
        Ok(report)
    }

    fn read_slots(&mut self) {
        let handle = &self.segment.handle;
        self.aggregate.add_slots(handle, &mut self.waits);
        self.waits.resolve(handle);
        self.aggregate.end_poll(handle);
    }

    fn report(&mut self) -> ProcessReport {
        let (handle, is_running) = (&self.segment.handle, self.segment.is_running());
        let id = |slot: &SlotSnapshot| {
            let (actor_type, pid) = self.aggregate.name(slot, handle);
            (slot.index(), ActorId { actor_type, pid })
        };
        let ids: HashMap<_, _> = self.waits.actors().map(id).collect();
        let id = |slot: &SlotSnapshot| &ids[&slot.index()];

        let mut types = Vec::from_iter(
            self.aggregate.types().iter().map(|it| type_report(it, is_running, handle.records_evidence())),
        );
        let name_of = |slot: &SlotSnapshot| match ids.get(&slot.index()) {
            Some(id) => id.to_string(),
            None => format!("{}/{}", handle.actor_type_name(slot.actor_type()), handle.pid(slot).unwrap_or_default()),
        };
        let graph = tasks::parts_of(&self.dumps).map(|parts| TaskGraph::new(parts, handle, &self.waits, &name_of));
        let mut explainer = Explainer::new(graph.as_ref());
        self.aggregate.each_actor(|mut figures| {
            figures.harm.unanswered = self.waits.oldest_ask(figures.slot, figures.harm.unanswered);
            let (slot, of_type) = (figures.slot, &mut types[figures.type_place]);
            let (link, behind) = (self.waits.link(slot), self.waits.behind(slot));
            let own_name = || format!("{}/{}", of_type.actor_type, figures.pid);
            let stall = match diagnose(slot, link, figures.ages.stalled, &figures.harm, self.stalled_after) {
                Some((cause, message)) => {
                    let message_type = message.map(|it| handle.message_type_name(slot.actor_type(), it).into());
                    let waiting_on = link.map(|link| id(link.on).to_string());
                    let root = link.map_or_else(own_name, |link| id(link.root).to_string());
                    Some(explainer.explain(Stall { cause, message_type, waiting_on, root, chain: None }, slot))
                }
                None if figures.harm.unanswered >= self.stalled_after => explainer.explain_askers(slot, own_name),
                None => None,
            };
            of_type.actors.push(ActorReport {
                stall_info: stall.map(Box::new),
                actors_waiting: behind.map(|behind| behind.actors).into(),
                messages_behind: behind.map(|behind| behind.messages).into(),
                cycle_members: link.and_then(|link| Some(link.cycle?.members)).into(),
                cycle_rounds: link.and_then(|link| link.cycle?.rounds).into(),
                ..actor_report(figures, handle, is_running)
            });
        });
        let waits = self.waits.links().take(MAX_WAITS).map(|link| WaitReport {
            actor: id(link.actor).clone(),
            on: id(link.on).clone(),
            root: id(link.root).clone(),
            r#for: if link.is_for_reply { "reply" } else { "room" }.into(),
            deadlocked: link.cycle.is_some(),
        });

        let started = self.identity.process_start_time_seconds;
        // A dead process that wrote no time would seem to have lived until this machine's last boot.
        let silent_for = Some(handle.silent_for()).filter(|time| time.is_zero() || !handle.now().is_zero());
        let last_sign = handle.exited().or_else(|| SystemTime::now().checked_sub(silent_for?));
        let status = match handle.status() {
            ProcessStatus::Running => Status::Running,
            ProcessStatus::Exited => Status::Exited,
            _ => Status::Crashed,
        };
        let last_seen = last_sign.map_or(started, UnixTime).max(started);
        ProcessReport {
            status,
            last_seen,
            process_last_seen_time_seconds: last_seen,
            panicked_at: self.dumps.fatal_panic.as_ref().filter(|_| status == Status::Crashed).map(ToString::to_string),
            age: handle.age(),
            waits: waits.collect(),
            actor_types: types,
            hangs: graph.iter().flat_map(|graph| tasks::hang_reports(graph, self.stalled_after)).collect(),
            locks: self.aggregate.locks().iter().map(tasks::lock_report).collect(),
            watched_tasks: self.dumps.dump.as_deref().map(listing::task_count),
            dumps: self.dumps.clone(),
            is_series_limited: self.aggregate.is_series_limited(),
            matching: self.aggregate.matching,
            process_up: (status != Status::Exited).then_some(is_running.into()),
            process_watched: is_running.into(),
            samples_lost_total: handle.samples_lost(),
            untracked_mailboxes: handle.untracked_mailboxes(),
            ..self.identity.clone()
        }
    }
}

fn type_report(state: &TypeState, is_running: bool, counts_losses: bool) -> TypeReport {
    let TypeState { counters, levels, histograms, distribution, .. } = state;
    let has = |measure| state.measures.contains(measure);
    let by_queue = |values: [u64; 2]| ByQueue::from_fn(|it| has(Measures::queue(it)).then_some(values[it as usize]));
    let has_queue = has(Measures::USER_QUEUE) || has(Measures::SYSTEM_QUEUE);
    let dropped = [("evicted", counters.evicted), ("abandoned", counters.abandoned)];
    let rejected = RejectReason::ALL.iter().map(|reason| reason.as_str()).zip(counters.rejected);
    let dead_letters = DeadLetterReason::ALL.iter().zip(counters.dead_letters);
    let [enqueued_per_second, dequeued_per_second] = rounded(state.rates.filter(|_| is_running));
    TypeReport {
        actor_type: state.name.clone(),
        state: None,
        enqueued_per_second,
        dequeued_per_second,
        dwell_distribution: (distribution.messages > 0).then(|| {
            let [p50, p90, p99, p99_9, p99_99, max] = distribution.summary.map(|time| time.as_secs_f64());
            DwellDistribution { messages: distribution.messages, p50, p90, p99, p99_9, p99_99, max }
        }),
        actors: Vec::with_capacity(state.listed_count()),
        actors_left_out: None,
        mailboxes: levels.mailboxes,
        mailboxes_stalled: has_queue.then_some(levels.stalled),
        mailbox_blocked_senders: has(Measures::BLOCKED_SENDS).then_some(levels.blocked_senders),
        mailbox_stashed_messages: has(Measures::STASH).then_some(levels.stashed),
        mailbox_queued_messages: by_queue(levels.queued),
        mailbox_enqueued_total: by_queue(counters.enqueued),
        mailbox_dequeued_total: by_queue(counters.dequeued),
        mailbox_dropped_total: dropped.into_iter().filter(|_| has_queue).collect(),
        mailbox_rejected_total: rejected.filter(|_| has(Measures::REJECTIONS)).collect(),
        mailbox_lost_total: (has_queue && counts_losses).then_some(counters.lost),
        mailbox_queue_dwell_duration_seconds: ByQueue::from_fn(|kind| histograms.dwell[kind as usize].clone()),
        handler_duration_seconds: histograms.handlers.clone(),
        mailbox_send_blocked_seconds: histograms.send_blocked.clone(),
        mailbox_suspension_duration_seconds: histograms.suspension.clone(),
        spawned_total: counters.spawned,
        stopped_total: counters.stopped,
        failures_total: has(Measures::FAILURES).then_some(counters.failures),
        restarts_total: has(Measures::RESTARTS).then_some(counters.restarts),
        mailbox_resumes_total: has(Measures::SUSPENSION).then_some(counters.resumes),
        dead_letters_total: (dead_letters.filter(|&(&reason, _)| has(Measures::dead_letters(reason))))
            .map(|(reason, count)| (reason.as_str(), count))
            .collect(),
    }
}

/// Everything but what the wait graph tells.
#[inline]
fn actor_report(figures: ActorFigures<'_>, handle: &MailboxSyncHandle, is_running: bool) -> ActorReport {
    let ActorFigures { slot, ages, harm, queues, .. } = figures;
    let intent = handle.evidence(slot).intent();
    let if_any = |time: Duration| (!time.is_zero()).then_some(time.as_secs_f64());
    let (has_queue, measures, handler) = (queues.iter().any(Option::is_some), slot.measures(), slot.handler());
    let queue = |kind: QueueKind| queues[kind as usize].as_ref();
    let [enqueued_per_second, dequeued_per_second] = rounded(figures.rates.filter(|_| is_running));
    ActorReport {
        pid: figures.pid.clone(),
        state: None,
        message_type: handler.map(|(number, _)| handle.message_type_name(slot.actor_type(), number).into()),
        enqueued_per_second,
        dequeued_per_second,
        actors_waiting: None.into(),
        messages_behind: None.into(),
        cycle_members: None.into(),
        cycle_rounds: None.into(),
        stashed: Some(slot.stashed()).filter(|&stashed| stashed > 0).into(),
        is_behind: harm.is_behind,
        is_unlisted: !figures.is_listed,
        dwell_histogram: figures.dwell_histogram,
        mailbox_queue_length: ByQueue::from_fn(|kind| Some(queue(kind)?.length)),
        mailbox_queue_length_peak: ByQueue::from_fn(|kind| Some(queue(kind)?.peak)),
        mailbox_capacity: slot.capacity(),
        mailbox_queue_dwell_percentile_seconds: ByQueue::from_fn(|kind| {
            let [p50, p95, p99] = queue(kind)?.dwell?.map(|dwell| dwell.as_secs_f64());
            Some(Percentiles { p50, p95, p99 })
        }),
        mailbox_oldest_message_age_seconds: has_queue.then_some(ages.oldest.as_secs_f64()),
        mailbox_stalled_seconds: has_queue.then_some(ages.stalled.as_secs_f64()),
        mailbox_overdue_seconds: has_queue.then_some(harm.overdue.as_secs_f64()),
        mailbox_standing_state: queue(QueueKind::User).map(|_| harm.is_standing.into()),
        mailbox_outgrown_state: harm.is_outgrown.then_some(1),
        mailbox_oldest_ask_age_seconds: if_any(harm.unanswered).filter(|_| harm.unanswered >= NOTABLE_ASK).into(),
        mailbox_refusing_seconds: if_any(harm.refusing).into(),
        mailbox_stash_growing_seconds: if_any(harm.stash_growing).into(),
        mailbox_info: MailboxInfo::of(intent),
        mailbox_dwell_objective_seconds: intent.objective().map(|p95| p95.as_secs_f64()).into(),
        // A mailbox that closed while it was suspended is not waiting to be resumed.
        mailbox_suspension_state: (measures.contains(Measures::SUSPENSION))
            .then(|| (slot.is_live() && slot.suspended().is_some()).into()),
        handler_running_seconds: (measures.contains(Measures::HANDLERS))
            .then(|| handler.map_or(0.0, |(_, running)| running.as_secs_f64())),
        stall_info: None,
    }
}

/// To a tenth of a message a second.
#[inline]
fn rounded(rates: Option<Rates>) -> [Option<f64>; 2] {
    [0, 1].map(|nth| rates.map(|rates| (f64::from(rates[nth]) * 10.0 + 0.5) as u64 as f64 / 10.0))
}
