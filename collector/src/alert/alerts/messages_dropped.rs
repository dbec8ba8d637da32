//! Messages are evicted, abandoned, or refused for want of room.

use std::time::Duration;

use crate::{
    alert::definition::{AT_ONCE, Definition, Finder, Level, Measure, Recording, Signal, Unit},
    report::{Severity, TypeReport, catalog},
};

pub(crate) static ALERT: Definition = Definition {
    name: "MessagesDropped",
    runbook: include_str!("../../../runbooks/MessagesDropped.md"),
    reason: "A mailbox that closes may leave a few messages behind. ConsumerGone watches the sends to a closed one.",
    keep_firing_for: Duration::from_mins(1),
    window: Some(Duration::from_mins(5)),
    levels: &[Level::warning(
        &LOSSES,
        10.0,
        AT_ONCE,
        [
            "{type} lost {value} messages in {window}",
            "Actors of type {type}, in {process}, lost {value} messages in the last {window}: a full mailbox evicted or \
             refused them, or their actor stopped first.",
        ],
    )
    .narrowed(&UNINTENDED, &UNINTENDED)],
    rank: 10,
    state: "Losing messages",
    recording: Recording::OnceFiring("{who} lost messages"),
    problems: &[Finder::WhileFiring(Severity::Warning)],
};

/// The reasons for a refusal that mean a loss.
const NO_ROOM: [&str; 2] = ["full", "timeout"];

static LOSSES: Signal = Signal {
    unit: Unit::Count,
    includes_threshold: false,
    measure: Measure::TypeCount(losses),
    promql: |series| {
        let refused = series.rise(&catalog::REJECTED, &[&format!(r#"reason=~"{}""#, NO_ROOM.join("|"))]);
        format!("sum without (reason) (\n  {}\n  or {refused}\n)", series.rise(&catalog::DROPPED, &[]))
    },
};

/// An older app or collector does not tell which losses were meant, and then all of them count.
static UNINTENDED: Signal = Signal {
    measure: Measure::TypeCount(|of_type| of_type.mailbox_lost_total.unwrap_or_else(|| losses(of_type))),
    promql: |series| format!("({}\nor {})", series.rise(&catalog::LOST, &[]), (LOSSES.promql)(series)),
    ..LOSSES
};

fn losses(of_type: &TypeReport) -> u64 {
    let refused = of_type.mailbox_rejected_total.sum(|reason| NO_ROOM.contains(&reason));
    refused.unwrap_or(0).saturating_add(of_type.mailbox_dropped_total.sum(|_| true).unwrap_or(0))
}
