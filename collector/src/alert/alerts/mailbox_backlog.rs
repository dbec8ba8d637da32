//! A queue stays long.

use std::time::Duration;

use crate::{
    alert::{
        definition::{Definition, Finder, Level, Measure, Signal, Unit},
        promql::USER_QUEUE,
        standstill,
    },
    report::catalog,
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxBacklog",
    runbook: include_str!("../../../runbooks/MailboxBacklog.md"),
    reason: "The hold lets a burst drain. A queue that swings about its threshold stays one alert.",
    keep_firing_for: Duration::from_mins(2),
    window: None,
    levels: &[
        Level::warning(&LENGTH, 1024.0, Duration::from_secs(30), WORDS),
        Level::critical(&LENGTH, 4096.0, Duration::from_secs(30), WORDS),
    ],
    rank: 40,
    state: "Backlog",
    problems: &[Finder::MovingActor(|case| case.past_threshold(|_| standstill::has_waiting(case.actor)))],
};

const WORDS: [&str; 2] = [
    "{actor} has {value} messages waiting",
    "{actor}, in {process}, has {value} messages waiting, and has had over {threshold} for {hold}. {why}",
];

static LENGTH: Signal = Signal {
    unit: Unit::Count,
    includes_threshold: false,
    measure: Measure::Actor(|actor| Some(actor.mailbox_queue_length.user? as f64)),
    promql: |series| series.of_actor(&catalog::QUEUE_LENGTH, &[USER_QUEUE]),
};
