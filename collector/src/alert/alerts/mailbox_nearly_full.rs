//! A bounded mailbox stays at or near its capacity.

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
    )],
    rank: 30,
    state: "Nearly full",
    problems: &[Finder::MovingActor(|case| {
        case.past_threshold(|fill| format!("is {:.0}% full, with {}", fill * 100.0, standstill::waiting(case.actor)))
    })],
};

/// A mailbox of this capacity or less is full whenever it holds a message, which says nothing of its health.
const TOO_SMALL: u64 = 1;

static FILL: Signal = Signal {
    unit: Unit::Share,
    includes_threshold: true,
    measure: Measure::Actor(|actor| {
        let capacity = actor.mailbox_capacity.filter(|&capacity| capacity > TOO_SMALL)?;
        Some(actor.mailbox_queue_length.user? as f64 / capacity as f64)
    }),
    promql: |series| {
        let length = series.of_actor(&catalog::QUEUE_LENGTH, &[USER_QUEUE]);
        format!("{length}\n/ ({} > {TOO_SMALL})", series.select(&catalog::CAPACITY, &[]))
    },
};
