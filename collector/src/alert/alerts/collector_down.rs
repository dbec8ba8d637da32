//! A collector has fallen silent, which only its back end can tell.

use std::time::Duration;

use crate::{
    alert::{
        definition::{AT_ONCE, Definition, Level, Measure, Recording, Signal, Unit},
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
    recording: Recording::Never,
    problems: &[],
};

/// How long a silent collector is remembered, if it pushed and if it was scraped.
const PUSHER_MEMORY: &str = "1h";
const TARGET_MEMORY: &str = "1d";

static SILENT: Signal = Signal {
    unit: Unit::State,
    includes_threshold: false,
    measure: Measure::BackEndOnly,
    promql: |series| format!("{}\nor (\n  {}\n)", scrape_fails(), pushes_have_stopped(series).join("\n  ")),
};

fn scrape_fails() -> String {
    format!("(up == 0 and on (job, instance) last_over_time({}[{TARGET_MEMORY}]))", catalog::POLLS.name)
}

/// Pushed series have no `up`, so this looks for one that has gone silent while its process was watched.
fn pushes_have_stopped(Selector { window, window_seconds, .. }: &Selector) -> Vec<String> {
    let last = |series: &str, range: &str| format!("last_over_time({series}[{range}])");
    let [watched, seen, started] =
        [&catalog::PROCESS_WATCHED, &catalog::PROCESS_LAST_SEEN_TIME, &catalog::PROCESS_START_TIME].map(|it| it.name);
    let (last_seen, last_started) = (last(seen, PUSHER_MEMORY), last(started, PUSHER_MEMORY));
    // Two environments may each have a process of one name, so sharing a name is not enough to replace a series.
    let latest_of_name = "on (actor_system, process) group_left () max by (actor_system, process)";
    let is_of_latest_process = format!("{last_started} == {latest_of_name} ({last_started})");
    vec![
        format!("{} == 1", last(watched, PUSHER_MEMORY)),
        "# It is still heard from. The OpenTelemetry Collector's Prometheus exporter repeats old values.".into(),
        format!("unless ({}", last(watched, window)),
        format!("  unless {} < time() - {window_seconds})", last(seen, window)),
        "# It has an `up` of its own, and not just that of an exporter on the way.".into(),
        format!("unless on (job, instance, exported_job, exported_instance) {}", last("up", PUSHER_MEMORY)),
        "# A successor has started since, with other labels, as after a deploy.".into(),
        format!("unless {last_seen}"),
        format!("  < {latest_of_name} ({last_started})"),
        "# The same process has been seen since with other labels, as through an exporter that was replaced.".into(),
        format!("unless ({last_seen}"),
        format!("    and {is_of_latest_process})"),
        format!("  < {latest_of_name} ({last_seen}"),
        format!("    and {is_of_latest_process})"),
    ]
}
