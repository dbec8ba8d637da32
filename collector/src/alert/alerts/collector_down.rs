//! A collector has fallen silent, which only its back end can tell.

use std::time::Duration;

use crate::{
    alert::{
        definition::{AT_ONCE, Definition, Level, Measure, Signal, Unit},
        promql::Selector,
    },
    report::catalog,
};

pub(crate) static ALERT: Definition = Definition {
    name: "CollectorDown",
    runbook: include_str!("../../../runbooks/CollectorDown.md"),
    reason: "The app is not harmed, but no other alert can fire. The hold outlasts a restart of the collector.",
    keep_firing_for: AT_ONCE,
    window: Some(Duration::from_mins(1)),
    levels: &[Level::warning(
        &SILENT,
        0.0,
        Duration::from_mins(2),
        [
            "The collector of {process} is down",
            "The collector of {process} has not been heard from for {hold} or more. Until it is back, no actor of it can page.",
        ],
    )],
    rank: 1,
    state: "Unwatched",
    problems: &[],
};

/// How long a silent collector is remembered, if it pushed and if it was scraped.
const PUSHER_MEMORY: &str = "1h";
const TARGET_MEMORY: &str = "1d";

static SILENT: Signal = Signal {
    unit: Unit::State,
    includes_threshold: false,
    measure: Measure::BackEndOnly,
    promql: |Selector { window, .. }| {
        let (polls, watched) = (catalog::POLLS.name, catalog::PROCESS_WATCHED.name);
        format!(
            "(up == 0 and on (job, instance) last_over_time({polls}[{TARGET_MEMORY}]))\nor (\n  \
             last_over_time({watched}[{PUSHER_MEMORY}]) == 1\n  unless last_over_time({watched}[{window}])\n  \
             unless on (job, instance) last_over_time(up[{PUSHER_MEMORY}])\n)"
        )
    },
};
