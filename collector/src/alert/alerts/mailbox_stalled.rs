//! Messages wait, and none is taken.

use crate::{
    alert::{
        case::{ActorCase, Finding, ProcessCase},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Signal, Unit},
        standstill,
    },
    report::{Cause, Severity, catalog},
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxStalled",
    runbook: include_str!("../../../runbooks/MailboxStalled.md"),
    reason: "The collector times the stall itself, so the threshold is the hold, and no scrape interval adds to it.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[Level::critical(
        &STALLED,
        30.0,
        AT_ONCE,
        [
            "{actor} has taken no message for {value}{behind}",
            "{actor}, in {process}, has had messages waiting for {value} and has taken none. {why}",
        ],
    )],
    rank: 80,
    state: "Stalled",
    problems: &[
        Finder::StoppedActor(stopped),
        Finder::MovingActor(too_slow),
        Finder::MovingActor(took_none),
        Finder::Process(frozen),
    ],
};

static STALLED: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Actor(|actor| actor.mailbox_stalled_seconds),
    promql: |series| series.select(&catalog::STALLED, &[]),
};

fn stopped(case: &ActorCase<'_>) -> Option<Finding> {
    if case.actor.stall_info.as_ref()?.cause == Cause::Deadlock || standstill::hangs_alone(case.actor) {
        return None;
    }
    // An actor that holds others up may have nothing queued itself.
    let lasted = if case.actor.actors_waiting.is_some() { case.actor.standstill_seconds() } else { case.value? };
    standstill::judge(case, lasted, Severity::Critical)
}

/// The actor still takes messages, but those that wait on it have stalled.
fn too_slow(case: &ActorCase<'_>) -> Option<Finding> {
    case.is_root.then(|| {
        let text =
            format!("{} is too slow for those that send to it{}", case.name(), standstill::held_up(case.actor, 1));
        Finding::critical(case.actor.actors_waiting.unwrap_or(0) as f64, text)
    })
}

/// A look that starts after the last send cannot date a stall by itself, and has only the age to go by.
fn took_none(case: &ActorCase<'_>) -> Option<Finding> {
    let age = case.actor.mailbox_oldest_message_age_seconds.filter(|_| case.actor.dequeued_per_second == Some(0.0));
    let says = |_| format!("{}, and took none while watched", standstill::has_waiting(case.actor));
    ActorCase { value: age, ..*case }.past_threshold(says)
}

fn frozen(ProcessCase { process, .. }: &ProcessCase<'_>) -> Option<Finding> {
    process.frozen?;
    let resume = process.os_pid.map(|id| format!("; `kill -CONT {id}` lets it go on")).unwrap_or_default();
    Some(Finding::critical(f64::MAX, format!("{} is frozen, by a signal or a debugger{resume}", process.name())))
}
