//! Part of an app goes unmeasured.

use std::time::Duration;

use crate::{
    alert::{
        case::{Finding, ProcessCase},
        definition::{Definition, Finder, Level, Measure, Recording, Signal, Unit},
    },
    report::catalog,
    text::format::plural,
};

pub(crate) static ALERT: Definition = Definition {
    name: "TelemetryDegraded",
    runbook: include_str!("../../../runbooks/TelemetryDegraded.md"),
    reason: "The app is not harmed, so it can wait. The hold is longer than the window, so one burst is not enough.",
    keep_firing_for: Duration::from_mins(1),
    window: Some(Duration::from_mins(2)),
    levels: &[Level::warning(
        &DEGRADED,
        0.0,
        Duration::from_mins(5),
        [
            "actorscope cannot see all of {process}: {reason}",
            "For {hold}, part of {process} has gone unmeasured, so other alerts may be missed. The reason is {reason}, \
             which counts {value}.",
        ],
    )],
    rank: 5,
    state: "Partly unseen",
    recording: Recording::Never,
    problems: &[
        Finder::Collector(|health| {
            health.read_errors.iter().map(|error| Finding::warning(0.0, error.clone())).collect()
        }),
        Finder::Process(untracked),
    ],
};

static REASONS: [(&str, Measure); 4] = [
    ("untracked_mailboxes", Measure::Process(|it| if it.is_running() { it.untracked_mailboxes as f64 } else { 0.0 })),
    ("samples_lost", Measure::ProcessCount(|process| process.samples_lost_total)),
    ("series_limited", Measure::Collector(|health| health.series_limited_processes as f64)),
    ("unreadable_segments", Measure::Collector(|health| health.unreadable_segments as f64)),
];

static DEGRADED: Signal = Signal {
    unit: Unit::Count,
    includes_threshold: false,
    measure: Measure::ByReason(&REASONS),
    promql: |series| {
        let values = [
            series.select(&catalog::UNTRACKED, &[]),
            series.rise(&catalog::SAMPLES_LOST, &[]),
            series.select(&catalog::SERIES_LIMITED, &[]),
            series.select(&catalog::UNREADABLE_SEGMENTS, &[]),
        ];
        let named = |(value, &(reason, _))| format!(r#"label_replace({value}, "reason", "{reason}", "", "")"#);
        format!("(\n  {}\n)", Vec::from_iter(values.iter().zip(&REASONS).map(named)).join("\n  or "))
    },
};

fn untracked(ProcessCase { process, .. }: &ProcessCase<'_>) -> Option<Finding> {
    let untracked = Some(process.untracked_mailboxes).filter(|&count| count > 0 && process.is_running())?;
    let mailboxes = plural(untracked, "mailbox", "mailboxes");
    Some(Finding::warning(0.0, format!("{} has {mailboxes} that cannot be seen", process.name())))
}
