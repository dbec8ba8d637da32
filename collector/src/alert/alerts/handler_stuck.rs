//! One message has been in its handler for too long.

use std::time::Duration;

use crate::{
    alert::{
        case::{ActorCase, Finding},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, Recording, Signal, Unit},
        standstill,
    },
    report::{Severity, catalog},
};

pub(crate) static ALERT: Definition = Definition {
    name: "HandlerStuck",
    runbook: include_str!("../../../runbooks/HandlerStuck.md"),
    reason: "It finds a hang while nothing is queued behind it. Once something is, MailboxStalled pages.",
    keep_firing_for: Duration::from_mins(1),
    window: None,
    levels: &[Level::warning(
        &RUNNING,
        60.0,
        AT_ONCE,
        [
            "{actor} has been in one message for {value}{root}",
            "{actor}, in {process}, has been handling one message for {value}. {why}",
        ],
    )],
    rank: 60,
    state: "Stuck",
    recording: Recording::AtOnce("{who} was stuck{in}"),
    problems: &[Finder::StoppedActor(stuck)],
};

static RUNNING: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Actor(|actor| actor.handler_running_seconds),
    promql: |series| series.select(&catalog::HANDLER_RUNNING, &[]),
};

fn stuck(case: &ActorCase<'_>) -> Option<Finding> {
    standstill::judge(case, case.value.filter(|_| standstill::hangs_alone(case.actor))?, Severity::Warning)
}
