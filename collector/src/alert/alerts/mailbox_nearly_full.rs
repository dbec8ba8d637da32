//! A bounded mailbox stays at or near its capacity.

use std::time::Duration;

use crate::{
    alert::{
        definition::{Definition, Finder, Level, Measure, Recording, Signal, Unit},
        promql::{Selector, USER_QUEUE},
        roles::{self, ALL_BUT_ACTORS, Except, STATED},
        standstill,
    },
    report::{ActorReport, catalog},
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxNearlyFull",
    runbook: include_str!("../../../runbooks/MailboxNearlyFull.md"),
    reason: "A bound is there to be reached in a burst. Minutes at it mean that senders are being held or refused.",
    keep_firing_for: Duration::from_mins(2),
    window: None,
    levels: &[Level::warning(
        &FILL,
        0.9,
        Duration::from_mins(2),
        [
            "The mailbox of {actor} is {value} full",
            "The mailbox of {actor}, in {process}, is {value} full, and has been at {threshold} or more for {hold}. {why}",
        ],
    )
    .narrowed(&OF_ACTORS, &OF_ACTORS_AND_CHANNELS)],
    rank: 30,
    state: "Nearly full",
    recording: Recording::OnceFiring("{who} was nearly full"),
    problems: &[Finder::MovingActor(|case| {
        case.past_threshold(|fill| format!("is {:.0}% full, with {}", fill * 100.0, standstill::waiting(case.actor)))
    })],
};

/// A mailbox of this capacity or less is full whenever it holds a message, which says nothing of its health.
const TOO_SMALL: u64 = 1;

static FILL: Signal = Signal {
    unit: Unit::Share,
    includes_threshold: true,
    measure: Measure::Actor(fill),
    promql: |series| {
        let length = series.of_actor(&catalog::QUEUE_LENGTH, &[USER_QUEUE]);
        format!("{length}\n/ ({} > {TOO_SMALL})", series.select(&catalog::CAPACITY, &[]))
    },
};

static OF_ACTORS: Signal = Signal {
    measure: Measure::Actor(|actor| fill_except(actor, ALL_BUT_ACTORS)),
    promql: |series| fill_promql(series, ALL_BUT_ACTORS),
    ..FILL
};

static OF_ACTORS_AND_CHANNELS: Signal = Signal {
    measure: Measure::Actor(|actor| fill_except(actor, STATED)),
    promql: |series| fill_promql(series, STATED),
    ..FILL
};

fn fill(actor: &ActorReport) -> Option<f64> {
    let capacity = actor.mailbox_capacity.filter(|&capacity| capacity > TOO_SMALL)?;
    Some(actor.mailbox_queue_length.user? as f64 / capacity as f64)
}

/// A mailbox that is lossy on purpose is left out too.
fn fill_except(actor: &ActorReport, except: Except) -> Option<f64> {
    fill(actor).filter(|_| !except.leaves_out(actor) && !roles::is_lossy(actor))
}

fn fill_promql(series: &Selector, except: Except) -> String {
    let fill = (FILL.promql)(series).replace('\n', "\n  ");
    format!("(\n  {fill}\n  unless {}\n  unless {}\n)", except.promql(series), roles::lossy_promql(series))
}
