//! Actors of one type keep failing.

use std::time::Duration;

use crate::{
    alert::definition::{AT_ONCE, Definition, Finder, Level, Measure, Recording, Signal, Unit},
    report::{Severity, catalog},
};

pub(crate) static ALERT: Definition = Definition {
    name: "ActorRestartLoop",
    runbook: include_str!("../../../runbooks/ActorRestartLoop.md"),
    reason: "A restart now and then is supervision at work. A loop that backs off to 30 s still makes ten.",
    keep_firing_for: Duration::from_mins(1),
    window: Some(Duration::from_mins(5)),
    levels: &[Level::warning(
        &RESTARTS,
        5.0,
        AT_ONCE,
        [
            "{type} restarted {value} times in {window}",
            "Actors of type {type}, in {process}, failed and were restarted {value} times in the last {window}.",
        ],
    )],
    rank: 15,
    state: "Restarting",
    recording: Recording::OnceFiring("{who} kept restarting"),
    problems: &[Finder::WhileFiring(Severity::Warning)],
};

static RESTARTS: Signal = Signal {
    unit: Unit::Count,
    includes_threshold: false,
    measure: Measure::TypeCount(|of_type| of_type.restarts_total.unwrap_or(0)),
    promql: |series| series.rise(&catalog::RESTARTS, &[]),
};
