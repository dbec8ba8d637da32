//! A poll has not returned, or an executor has stopped.

use crate::{
    alert::{
        case::{Finding, HangCase},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
    },
    report::catalog,
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "ThreadBlocked",
    runbook: include_str!("../../../runbooks/ThreadBlocked.md"),
    reason: "A worker is meant to be back within microseconds. Threads that are meant to block never count.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[Level::critical(
        &BLOCKED,
        30.0,
        AT_ONCE,
        ["{type} has been blocked for {value}{root}", "{type}, in {process}, has been blocked for {value}. {why}"],
    )],
    rank: 88,
    state: "Thread blocked",
    recording: Recording::AtOnce("{who} was blocked"),
    problems: &[Finder::Hang(blocked)],
};

static BLOCKED: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Hang(|hang| hang.thread_blocked_seconds),
    promql: |series| series.select(&catalog::THREAD_BLOCKED, &[]),
};

fn blocked(case: &HangCase<'_>) -> Option<Finding> {
    case.finding(format!("{} has been blocked for {}", case.hang.name, seconds(case.value)))
}
