//! Someone has asked, and no reply has come.

use crate::{
    alert::{
        case::{ActorCase, Finding},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
        standstill,
    },
    report::{Cause, Severity, catalog},
    text::format::seconds,
};

pub(crate) static ALERT: Definition = Definition {
    name: "AskUnanswered",
    runbook: include_str!("../../../runbooks/AskUnanswered.md"),
    reason: "It finds a hang that keeps someone waiting while nothing is queued, and so names the end of a chain of asks.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[Level::critical(
        &UNANSWERED,
        30.0,
        AT_ONCE,
        [
            "{actor} has left an ask unanswered for {value}{behind}{root}",
            "{actor}, in {process}, has owed a reply for {value}, and the asker still waits. {why_no_reply}",
        ],
    )],
    rank: 75,
    state: "Not answering",
    recording: Recording::AtOnce("{who} kept an asker waiting"),
    problems: &[Finder::StoppedActor(held), Finder::MovingActor(set_aside)],
};

static UNANSWERED: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Actor(|actor| actor.mailbox_oldest_ask_age_seconds.get()),
    promql: |series| series.select(&catalog::OLDEST_ASK_AGE, &[]),
};

fn held(case: &ActorCase<'_>) -> Option<Finding> {
    let (age, stall) = (case.value?, case.actor.stall_info.as_ref()?);
    if stall.cause.is_deadlock() {
        return None;
    }
    let finding = standstill::judge(case, age, Severity::Critical)?;
    let text = match (stall.cause, &stall.message_type) {
        (Cause::Unknown, None) => format!("{}{}", owes(case, age), standstill::held_up(case.actor, 1)),
        _ => format!("{}; an ask has waited {} for its reply", finding.text, seconds(age)),
    };
    Some(Finding { text, ..finding })
}

/// The actor goes on taking messages, so the reply is with someone else, or has been put by.
fn set_aside(case: &ActorCase<'_>) -> Option<Finding> {
    let age = case.value.filter(|&age| case.threshold.is_met_by(age))?;
    Some(Finding::critical(age, format!("{}{}", owes(case, age), standstill::held_up(case.actor, 1))))
}

fn owes(case: &ActorCase<'_>, age: f64) -> String {
    format!("{} has left an ask unanswered for {}", case.name(), seconds(age))
}
