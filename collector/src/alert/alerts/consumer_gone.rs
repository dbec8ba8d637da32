//! A mailbox has closed, and a sender goes on trying it.

use crate::{
    alert::{
        case::{ActorCase, Finding},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
    },
    report::{Severity, catalog},
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "ConsumerGone",
    runbook: include_str!("../../../runbooks/ConsumerGone.md"),
    reason: "A sender that races a shutdown is refused once or twice. One that goes on for this long is losing work.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[Level::critical(
        &REFUSING,
        30.0,
        AT_ONCE,
        [
            "The consumer of {actor} has gone, and sends have been refused for {value}{root}",
            "{actor}, in {process}, is closed: its consumer panicked, returned or was stopped. A sender has gone on \
             trying it for {value}, and every message is refused.{chain}",
        ],
    )],
    rank: 85,
    state: "Consumer gone",
    recording: Recording::AtOnce("{who} lost its consumer"),
    problems: &[Finder::StoppedActor(gone)],
};

static REFUSING: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Actor(|actor| actor.mailbox_refusing_seconds.get()),
    promql: |series| series.select(&catalog::REFUSING, &[]),
};

fn gone(case: &ActorCase<'_>) -> Option<Finding> {
    let refusing = case.value?;
    let text =
        format!("the consumer of {} has gone, and sends have been refused for {}", case.name(), seconds(refusing));
    Some(Finding { severity: case.severity_after(refusing, Severity::Critical)?, size: refusing, text })
}
