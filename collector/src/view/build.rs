//! From a report to its view.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use actorscope::{DeadLetterReason, Measures, QueueKind, RejectReason, read::ProcessStatus};

use super::{
    ActorName, ActorView, AlertView, ByQueue, Percentiles, ProcessView, StallView, TypeView, VERSION, View, WaitView,
    problems, unix_seconds,
};
use crate::{
    alert::Rules,
    report::{ActorReport, Alert, ProcessReport, Rates, Report, TypeReport},
};

impl View {
    /// `rules` say how long a queue or a wait has to be to count as a problem.
    pub(crate) fn new(report: &Report, rules: &Rules) -> Self {
        Self::with_crashed(report, [], rules)
    }

    /// The same, with processes from crash reports, unless it has them already.
    pub(crate) fn with_crashed(report: &Report, crashed: impl IntoIterator<Item = ProcessView>, rules: &Rules) -> Self {
        let mut processes: Vec<_> = report.processes.iter().chain(&report.predecessors).map(|it| process(it)).collect();
        for dead in crashed {
            let identity = |it: &ProcessView| (it.name(), it.process_start_time_seconds);
            if !processes.iter().any(|other| identity(other) == identity(&dead)) {
                processes.push(dead);
            }
        }
        let (alerts, time): (Vec<_>, _) = (report.alerts.iter().map(alert).collect(), unix_seconds(SystemTime::now()));
        let problems = problems::find(&processes, &alerts, &report.health.troubles, rules, time);
        Self { version: VERSION, time, problems, alerts, processes, history: None }
    }
}

fn alert(alert: &Alert) -> AlertView {
    AlertView {
        name: alert.name.into(),
        severity: alert.severity.as_str().into(),
        since: unix_seconds(alert.since),
        labels: alert.labels().map(|(name, value)| (name.into(), value.into())).collect(),
        summary: alert.summary.clone(),
        description: alert.description.clone(),
        cause: alert.cause.map(|cause| cause.as_str().into()),
        runbook_url: alert.runbook_url.clone(),
    }
}

fn process(process: &ProcessReport) -> ProcessView {
    let name = |(actor_type, pid): &(String, String)| ActorName { actor_type: actor_type.clone(), pid: pid.clone() };
    let waits = process.waits.iter().map(|wait| WaitView {
        actor: name(&wait.actor),
        on: name(&wait.on),
        root: name(&wait.root),
        r#for: if wait.is_for_reply { "reply" } else { "room" }.into(),
        deadlocked: wait.is_deadlocked,
    });
    let status = match process.status {
        ProcessStatus::Running => "running",
        ProcessStatus::Exited => "exited",
        _ => "crashed",
    };
    let is_live = process.status == ProcessStatus::Running;
    ProcessView {
        actor_system: process.system.clone(),
        process: process.name.clone(),
        status: status.into(),
        last_seen: unix_seconds(process.last_seen),
        frozen: process.is_frozen.then_some(true),
        os_pid: process.os_pid,
        process_start_time_seconds: unix_seconds(process.started),
        process_crashes_total: process.crashes.count,
        process_lost_messages_total: process.crashes.lost_messages,
        samples_lost_total: process.samples_lost,
        untracked_mailboxes: process.untracked_mailboxes,
        snapshot_interval: process.snapshot_interval,
        waits: waits.collect(),
        actor_types: process.types.iter().map(|of_type| actor_type(of_type, is_live)).collect(),
        matching: process.matching,
    }
}

fn actor_type(of: &TypeReport, is_live: bool) -> TypeView {
    let (counters, levels) = (&of.counters, &of.levels);
    let has = |measure| of.measures.contains(measure);
    let by_queue = |values: [u64; 2]| by_queue(|kind| has(Measures::queue(kind)).then_some(values[kind as usize]));
    let by_reason = |is_measured: bool, reasons: &mut dyn Iterator<Item = &str>, counts: &[u64]| -> BTreeMap<_, _> {
        reasons.zip(counts).filter(|_| is_measured).map(|(reason, &count)| (reason.into(), count)).collect()
    };
    let has_queue = has(Measures::USER_QUEUE) || has(Measures::SYSTEM_QUEUE);
    let [enqueued_per_second, dequeued_per_second] = rates(of.rates.filter(|_| is_live));
    TypeView {
        actor_type: of.name.to_string(),
        mailboxes: levels.mailboxes,
        mailboxes_stalled: has_queue.then_some(levels.stalled),
        mailbox_blocked_senders: has(Measures::BLOCKED_SENDS).then_some(levels.blocked_senders),
        mailbox_stashed_messages: has(Measures::STASH).then_some(levels.stashed),
        mailbox_queued_messages: by_queue(levels.queued),
        mailbox_enqueued_total: by_queue(counters.enqueued),
        mailbox_dequeued_total: by_queue(counters.dequeued),
        mailbox_dropped_total: by_reason(
            has_queue,
            &mut ["evicted", "abandoned"].into_iter(),
            &[counters.evicted, counters.abandoned],
        ),
        mailbox_rejected_total: by_reason(
            has(Measures::REJECTIONS),
            &mut RejectReason::ALL.iter().map(|it| it.as_str()),
            &counters.rejected,
        ),
        dead_letters_total: (DeadLetterReason::ALL.iter().zip(counters.dead_letters))
            .filter(|&(&reason, _)| has(Measures::dead_letters(reason)))
            .map(|(reason, count)| (reason.as_str().into(), count))
            .collect(),
        spawned_total: counters.spawned,
        stopped_total: counters.stopped,
        failures_total: has(Measures::FAILURES).then_some(counters.failures),
        restarts_total: has(Measures::RESTARTS).then_some(counters.restarts),
        mailbox_resumes_total: has(Measures::SUSPENSION).then_some(counters.resumes),
        enqueued_per_second,
        dequeued_per_second,
        actors: of.actors.iter().chain(&of.unlisted).map(|it| actor(it, is_live)).collect(),
    }
}

fn actor(actor: &ActorReport, is_live: bool) -> ActorView {
    let queue = |kind: QueueKind| actor.queues[kind as usize];
    let seconds = |time: Option<Duration>| time.map(|time| time.as_secs_f64());
    let [enqueued_per_second, dequeued_per_second] = rates(actor.rates.filter(|_| is_live));
    ActorView {
        pid: actor.pid.to_string(),
        mailbox_queue_length: by_queue(|kind| Some(queue(kind)?.length)),
        mailbox_queue_length_peak: by_queue(|kind| Some(queue(kind)?.peak)),
        mailbox_capacity: actor.capacity,
        mailbox_queue_dwell_percentile_seconds: by_queue(|kind| {
            let [p50, p95, p99] = queue(kind)?.dwell?.map(|dwell| dwell.as_secs_f64());
            Some(Percentiles { p50, p95, p99 })
        }),
        mailbox_oldest_message_age_seconds: seconds(actor.oldest_age),
        mailbox_stalled_seconds: seconds(actor.stalled),
        mailbox_suspension_state: actor.is_suspended.map(u8::from),
        handler_running_seconds: seconds(actor.handler_running),
        stall_info: actor.stall.as_ref().map(|stall| StallView {
            cause: stall.cause.as_str().into(),
            message_type: stall.message_type.clone(),
            waiting_on: stall.waiting_on.clone(),
            root: stall.root.clone(),
        }),
        message_type: actor.message_type.clone(),
        enqueued_per_second,
        dequeued_per_second,
        actors_waiting: actor.behind.map(|behind| behind.actors),
        messages_behind: actor.behind.map(|behind| behind.messages),
        dwell_histogram: actor.dwell_histogram.as_deref().cloned(),
    }
}

fn by_queue<T: Default>(value: impl Fn(QueueKind) -> Option<T>) -> ByQueue<T> {
    ByQueue { user: value(QueueKind::User), system: value(QueueKind::System) }
}

pub(super) fn rates(rates: Option<Rates>) -> [Option<f64>; 2] {
    [0, 1].map(|nth| rates.map(|rates| (f64::from(rates[nth]) * 10.0).round() / 10.0))
}
