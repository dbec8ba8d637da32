//! Tasks wait for a lock or a permit, and none gets it.

use crate::{
    alert::{
        case::{Finding, HangCase},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
    },
    report::catalog,
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "LockStuck",
    runbook: include_str!("../../../runbooks/LockStuck.md"),
    reason: "Waiting for a lock pages only if its holders have stopped too. One that is still at work gives a warning.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[
        Level::warning(
            &SLOW,
            30.0,
            AT_ONCE,
            [
                "The lock {type} has kept its waiters waiting for {value}{root}",
                "The lock {type}, in {process}, has served no waiter for {value}, though its holders may be at work. {why}",
            ],
        ),
        Level::critical(
            &STUCK,
            30.0,
            AT_ONCE,
            [
                "The lock {type} has been stuck for {value}{root}",
                "The lock {type}, in {process}, has served no waiter for {value}. {why}",
            ],
        ),
    ],
    rank: 87,
    state: "Lock stuck",
    recording: Recording::AtOnce("The lock {who} kept its waiters waiting"),
    problems: &[Finder::Hang(unserved)],
};

static STUCK: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Hang(|hang| hang.lock_stuck_seconds),
    promql: |series| series.select(&catalog::LOCK_STUCK, &[]),
};

static SLOW: Signal = Signal {
    measure: Measure::Hang(|hang| hang.lock_slow_seconds),
    promql: |series| series.select(&catalog::LOCK_SLOW, &[]),
    ..STUCK
};

fn unserved(case: &HangCase<'_>) -> Option<Finding> {
    case.finding(format!("the lock {} has served no waiter for {}", case.hang.name, seconds(case.value)))
}
