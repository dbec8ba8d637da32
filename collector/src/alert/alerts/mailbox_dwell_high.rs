//! Messages wait too long before they are taken.

use std::time::Duration;

use crate::{
    alert::{
        definition::{Definition, Finder, Level, Measure, OwnThreshold, Recording, Signal, Unit},
        promql::{Selector, USER_QUEUE},
        roles::{ALL_BUT_ACTORS, Except, STATED},
    },
    report::{ActorReport, catalog},
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxDwellHigh",
    runbook: include_str!("../../../runbooks/MailboxDwellHigh.md"),
    reason: "These suit actors that compute; a channel needs a threshold or an objective. A burst that drains does not page.",
    keep_firing_for: Duration::from_mins(2),
    window: None,
    levels: &[
        Level::warning(&P95, 0.005, Duration::from_mins(5), WORDS)
            .in_staging(0.003)
            .narrowed(&OF_ACTORS, &OF_ACTORS_AND_CHANNELS)
            .or_stated(&OBJECTIVE),
        Level::critical(&P95, 0.020, Duration::from_mins(3), WORDS)
            .in_staging(0.012)
            .narrowed(&OF_STANDING_QUEUES, &OF_ACTORS_AND_CHANNELS)
            .or_stated(&OBJECTIVE),
    ],
    rank: 20,
    state: "Slow",
    recording: Recording::OnceFiring("Messages waited long for {who}"),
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

static OBJECTIVE: OwnThreshold =
    OwnThreshold { of: |actor| actor.mailbox_dwell_objective_seconds.get(), metric: &catalog::DWELL_OBJECTIVE };

static OF_ACTORS: Signal = Signal {
    measure: Measure::Actor(|actor| p95(actor, ALL_BUT_ACTORS)),
    promql: |series| p95_promql(series, ALL_BUT_ACTORS, ""),
    ..P95
};

static OF_STANDING_QUEUES: Signal = Signal {
    measure: Measure::Actor(|actor| p95(actor, ALL_BUT_ACTORS).filter(|_| actor.mailbox_standing_state == Some(1))),
    promql: |series| {
        p95_promql(series, ALL_BUT_ACTORS, &format!("\n  unless {} == 0", series.select(&catalog::STANDING_STATE, &[])))
    },
    ..P95
};

static OF_ACTORS_AND_CHANNELS: Signal = Signal {
    measure: Measure::Actor(|actor| p95(actor, STATED)),
    promql: |series| p95_promql(series, STATED, ""),
    ..P95
};

/// A mailbox that is left out still counts if it has an objective.
fn p95(actor: &ActorReport, except: Except) -> Option<f64> {
    let counts = !except.leaves_out(actor) || actor.mailbox_dwell_objective_seconds.get().is_some();
    actor.dwell().filter(|_| counts).map(|dwell| dwell.p95)
}

fn p95_promql(series: &Selector, except: Except, more: &str) -> String {
    let (p95, objective) = ((P95.promql)(series), series.select(OBJECTIVE.metric, &[]));
    format!("(\n  {p95}\n  unless ({} unless {objective}){more}\n)", except.promql(series))
}
