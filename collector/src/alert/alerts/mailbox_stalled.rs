//! Work waits, and none is taken.

use crate::{
    alert::{
        case::{ActorCase, Finding},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
        promql::Selector,
        roles::{ALL_BUT_ACTORS, Except, POOLS, STATED},
        standstill,
    },
    report::{ActorReport, Severity, catalog},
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
            "{actor} has {served} no {waiter} for {value}{behind}{root}",
            "{actor}, in {process}, has had {waiters} waiting for {value} and has {served} none. {why}",
        ],
    )
    .narrowed(&OVERDUE, &OF_ACTORS_AND_CHANNELS)
    .widening_only_if_lowered()],
    rank: 80,
    state: "Stalled",
    recording: Recording::AtOnce("{who} stalled{in}"),
    problems: &[Finder::StoppedActor(stopped), Finder::MovingActor(too_slow), Finder::MovingActor(took_none)],
};

/// Any stall, harmful or not. In a pool, messages are meant to wait.
static STALLED: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Actor(|actor| stalled(actor, POOLS)),
    promql: |series| stalled_promql(series, POOLS),
};

static OF_ACTORS_AND_CHANNELS: Signal = Signal {
    measure: Measure::Actor(|actor| stalled(actor, STATED)),
    promql: |series| stalled_promql(series, STATED),
    ..STALLED
};

static OVERDUE: Signal = Signal {
    measure: Measure::Actor(|actor| actor.mailbox_overdue_seconds),
    // An older collector has only the second.
    promql: |series| {
        format!("({} or {})", series.select(&catalog::OVERDUE, &[]), series.select(&catalog::STALLED, &[]))
    },
    ..STALLED
};

/// For a mailbox that is left out, only a harmful stall counts.
fn stalled(actor: &ActorReport, except: Except) -> Option<f64> {
    if except.leaves_out(actor) { actor.mailbox_overdue_seconds } else { actor.mailbox_stalled_seconds }
}

fn stalled_promql(series: &Selector, except: Except) -> String {
    let [stalled, overdue] = [&catalog::STALLED, &catalog::OVERDUE].map(|metric| series.select(metric, &[]));
    format!("(\n  {stalled}\n  unless {}\n  or {overdue}\n)", except.promql(series))
}

fn stopped(case: &ActorCase<'_>) -> Option<Finding> {
    let (actor, stall) = (case.actor, case.actor.stall_info.as_ref()?);
    if stall.cause.is_deadlock() || standstill::hangs_alone(actor) {
        return None;
    }
    // An actor that holds others up may have nothing queued itself.
    let lasted = if actor.actors_waiting.get().is_some() { actor.standstill_seconds() } else { case.value? };
    standstill::judge(case, Some(lasted).filter(|&lasted| lasted > 0.0)?, Severity::Critical)
}

/// The actor still takes messages, but those that wait on it have stalled.
fn too_slow(case: &ActorCase<'_>) -> Option<Finding> {
    (case.is_root && case.actor.mailbox_oldest_ask_age_seconds.get().is_none()).then(|| {
        let text =
            format!("{} is too slow for those that send to it{}", case.name(), standstill::held_up(case.actor, 1));
        Finding::critical(case.actor.actors_waiting.get().unwrap_or(0) as f64, text)
    })
}

/// A look that starts after the last send cannot date a stall by itself, and has only the age to go by.
fn took_none(case: &ActorCase<'_>) -> Option<Finding> {
    let except = if case.reaches_plain_channels { STATED } else { ALL_BUT_ACTORS };
    let age = case
        .actor
        .mailbox_oldest_message_age_seconds
        .filter(|_| case.actor.dequeued_per_second == Some(0.0) && !except.leaves_out(case.actor));
    let says = |_| format!("{}, and took none while watched", standstill::has_waiting(case.actor));
    ActorCase { value: age, ..*case }.past_threshold(says)
}
