//! A receiver of a broadcast channel goes on losing messages.

use std::time::Duration;

use crate::{
    alert::{
        case::{Finding, HangCase},
        definition::{Definition, Finder, Level, Measure, Recording, Signal, Unit},
    },
    report::catalog,
    text::format::plural,
};

pub(crate) static ALERT: Definition = Definition {
    name: "BroadcastLagging",
    runbook: include_str!("../../../runbooks/BroadcastLagging.md"),
    reason: "A broadcast channel is made to drop what a receiver misses, so this never pages, and one burst does not warn.",
    keep_firing_for: Duration::from_mins(1),
    window: None,
    levels: &[Level::warning(
        &LOST,
        1.0,
        Duration::from_secs(30),
        [
            "A receiver of {type} has lost {value} messages{root}",
            "A receiver of {type}, in {process}, has been losing messages for {hold} or more, {value} so far. {why}",
        ],
    )],
    rank: 32,
    state: "Lagging",
    recording: Recording::OnceFiring("A receiver of {who} lost messages"),
    problems: &[Finder::Hang(lagging)],
};

static LOST: Signal = Signal {
    unit: Unit::Count,
    includes_threshold: true,
    measure: Measure::Hang(|hang| hang.broadcast_lost_messages.map(|lost| lost as f64)),
    promql: |series| series.select(&catalog::BROADCAST_LOST, &[]),
};

fn lagging(case: &HangCase<'_>) -> Option<Finding> {
    case.finding(format!(
        "a receiver of {} has lost {}",
        case.hang.name,
        plural(case.value as u64, "message", "messages")
    ))
}
