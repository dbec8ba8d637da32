//! Messages wait too long before they are taken.

use std::time::Duration;

use crate::{
    alert::{
        definition::{Definition, Finder, Level, Measure, Signal, Unit},
        promql::USER_QUEUE,
    },
    report::catalog,
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxDwellHigh",
    runbook: include_str!("../../../runbooks/MailboxDwellHigh.md"),
    reason: "These suit actors that compute. Raise them for a type that waits on I/O, or turn it off.",
    keep_firing_for: Duration::from_mins(2),
    window: None,
    levels: &[
        Level::warning(&P95, 0.005, Duration::from_mins(5), WORDS).in_staging(0.003),
        Level::critical(&P95, 0.020, Duration::from_mins(3), WORDS).in_staging(0.012),
    ],
    rank: 20,
    state: "Slow",
    problems: &[Finder::MovingActor(|case| {
        case.past_threshold(|p95| format!("keeps messages waiting: p95 is {}", seconds(p95)))
    })],
};

const WORDS: [&str; 2] = [
    "Messages wait {value} for {actor}",
    "The p95 wait in the mailbox of {actor}, in {process}, is {value}, and has been over {threshold} for {hold}. {why}",
];

static P95: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: false,
    measure: Measure::Actor(|actor| Some(actor.dwell()?.p95)),
    promql: |series| series.of_actor(&catalog::DWELL_PERCENTILE, &[USER_QUEUE, r#"percentile="p95""#]),
};
