//! Half or more of the tasks that share a receiver have stopped.

use std::time::Duration;

use crate::{
    alert::{
        case::{Finding, HangCase},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, Recording, Signal, Unit},
    },
    report::catalog,
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "WorkersHung",
    runbook: include_str!("../../../runbooks/WorkersHung.md"),
    reason: "The rest still take messages, so nothing else shows it. Once they stop too, MailboxStalled pages.",
    keep_firing_for: Duration::from_mins(1),
    window: None,
    levels: &[Level::warning(
        &HUNG,
        30.0,
        AT_ONCE,
        [
            "Half or more of the workers of {type} have hung for {value}{root}",
            "Half or more of the workers of {type}, in {process}, have made no progress for {value}. {why}",
        ],
    )],
    rank: 62,
    state: "Workers hung",
    recording: Recording::AtOnce("Workers of {who} hung"),
    problems: &[Finder::Hang(hung)],
};

static HUNG: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Hang(|hang| hang.workers_hung_seconds),
    promql: |series| series.select(&catalog::WORKERS_HUNG, &[]),
};

fn hung(case: &HangCase<'_>) -> Option<Finding> {
    case.finding(format!("workers of {} have made no progress for {}", case.hang.name, seconds(case.value)))
}
