//! A process has been stopped by a signal or a debugger.

use std::time::Duration;

use crate::{
    alert::{
        case::{Finding, ProcessCase},
        definition::{Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
    },
    report::catalog,
};

pub(crate) static ALERT: Definition = Definition {
    name: "ProcessFrozen",
    runbook: include_str!("../../../runbooks/ProcessFrozen.md"),
    reason: "With empty mailboxes nothing else shows it. The hold lets a debugger save the stacks, and ends before a stall's.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[Level::critical(
        &FROZEN,
        0.0,
        Duration::from_secs(25),
        [
            "{process} is frozen",
            "{process} has been stopped by a signal, a debugger or the pausing of its container for {hold} or more. None of its threads runs.",
        ],
    )],
    rank: 95,
    state: "Frozen",
    recording: Recording::AtOnce("{who} was frozen"),
    problems: &[Finder::Process(frozen)],
};

static FROZEN: Signal = Signal {
    unit: Unit::State,
    includes_threshold: false,
    measure: Measure::Process(|process| process.process_frozen.map_or(0.0, f64::from)),
    promql: |series| format!("{} == 1", series.select(&catalog::PROCESS_FROZEN, &[])),
};

fn frozen(ProcessCase { process, .. }: &ProcessCase<'_>) -> Option<Finding> {
    process.process_frozen?;
    let resume = process.os_pid.map(|id| format!("; to let it go on, run kill -CONT {id}")).unwrap_or_default();
    Some(Finding::critical(
        f64::MAX,
        format!("{} is frozen, by a signal, a debugger or a pause{resume}", process.name()),
    ))
}
