//! A queue stays long.

use std::time::Duration;

use crate::{
    alert::{
        case::{ActorCase, Finding},
        definition::{Definition, Finder, Level, Measure, Recording, Signal, Unit},
        promql::{Selector, USER_QUEUE},
        roles::{ALL_BUT_ACTORS, Except, STATED},
        standstill,
    },
    report::{ActorReport, catalog},
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxBacklog",
    runbook: include_str!("../../../runbooks/MailboxBacklog.md"),
    reason: "The hold lets a burst drain. A queue that swings about its threshold stays one alert.",
    keep_firing_for: Duration::from_mins(2),
    window: None,
    levels: &[
        Level::warning(&LENGTH, 1024.0, Duration::from_secs(30), WORDS).narrowed(&OF_ACTORS, &OF_ACTORS_AND_CHANNELS),
        Level::critical(&LENGTH, 4096.0, Duration::from_secs(30), WORDS).narrowed(&OF_ACTORS, &OF_ACTORS_AND_CHANNELS),
    ],
    rank: 40,
    state: "Backlog",
    recording: Recording::OnceFiring("{who} had a backlog"),
    problems: &[Finder::MovingActor(long), Finder::StoppedActor(long)],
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

static OF_ACTORS: Signal = Signal {
    measure: Measure::Actor(|actor| length(actor, ALL_BUT_ACTORS)),
    promql: |series| length_promql(series, ALL_BUT_ACTORS),
    ..LENGTH
};

static OF_ACTORS_AND_CHANNELS: Signal = Signal {
    measure: Measure::Actor(|actor| length(actor, STATED)),
    promql: |series| length_promql(series, STATED),
    ..LENGTH
};

/// A mailbox that is left out still counts once it has outgrown its past.
fn length(actor: &ActorReport, except: Except) -> Option<f64> {
    let counts = !except.leaves_out(actor) || actor.mailbox_outgrown_state.is_some();
    actor.mailbox_queue_length.user.filter(|_| counts).map(|length| length as f64)
}

fn length_promql(series: &Selector, except: Except) -> String {
    let (length, outgrown) = ((LENGTH.promql)(series), series.select(&catalog::OUTGROWN_STATE, &[]));
    format!("(\n  {length}\n  unless ({} unless {outgrown} == 1)\n)", except.promql(series))
}

/// A view may not have watched for long enough to see a channel grow, so being behind is enough for a problem.
fn long(case: &ActorCase<'_>) -> Option<Finding> {
    let actor = case.actor;
    // Any other stopped actor's length follows from its stall, which the settings may allow.
    if actor.stop().is_some() && !actor.is_behind && actor.mailbox_outgrown_state.is_none() {
        return None;
    }
    let value = case.value.or(actor.is_behind.then_some(actor.length() as f64));
    ActorCase { value, ..*case }.past_threshold(|_| standstill::has_waiting(actor))
}
