//! A mailbox stays suspended.

use std::time::Duration;

use crate::{
    alert::{
        definition::{Definition, Finder, Level, Measure, Recording, Signal, Unit},
        standstill,
    },
    report::catalog,
};

pub(crate) static ALERT: Definition = Definition {
    name: "MailboxSuspended",
    runbook: include_str!("../../../runbooks/MailboxSuspended.md"),
    reason: "A restart suspends a mailbox for a moment. Seconds mean a long backoff, or a resume that never came.",
    keep_firing_for: Duration::from_mins(1),
    window: None,
    levels: &[Level::warning(
        &SUSPENDED,
        0.0,
        Duration::from_secs(5),
        [
            "{actor} is suspended",
            "{actor}, in {process}, has been suspended for {hold} or more, by its supervisor or by a call of suspend. \
             It takes no user message meanwhile.",
        ],
    )],
    rank: 50,
    state: "Suspended",
    recording: Recording::OnceFiring("{who} stayed suspended"),
    problems: &[Finder::MovingActor(|case| {
        case.past_threshold(|_| format!("is suspended, with {} waiting", standstill::waiting(case.actor)))
    })],
};

static SUSPENDED: Signal = Signal {
    unit: Unit::State,
    includes_threshold: false,
    measure: Measure::Actor(|actor| Some(actor.mailbox_suspension_state? as f64)),
    promql: |series| format!("{} == 1", series.select(&catalog::SUSPENSION_STATE, &[])),
};
