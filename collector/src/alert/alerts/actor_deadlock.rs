//! Actors wait on each other in a cycle.

use std::{collections::BTreeMap, iter::successors, time::Duration};

use crate::{
    alert::{
        case::{ActorCase, Finding},
        definition::{Definition, Finder, Level, Measure, OUTLASTS_MUTED_ALERTS, Recording, Signal, Unit},
        standstill,
    },
    report::{ActorReport, MAX_NAMED_ACTORS, catalog},
    text::format::{count, seconds},
};

pub(crate) static ALERT: Definition = Definition {
    name: "ActorDeadlock",
    runbook: include_str!("../../../runbooks/ActorDeadlock.md"),
    reason: "A cycle of waits ends only by a timeout. The hold lets a single short one do so, and outlasts most jobs that only seem to close a cycle.",
    keep_firing_for: OUTLASTS_MUTED_ALERTS,
    window: None,
    levels: &[Level::critical(
        &DEADLOCKED,
        0.0,
        Duration::from_secs(25),
        ["{actor} is deadlocked{root}", "{actor}, in {process}, has been deadlocked for {hold} or more. {why}"],
    )],
    rank: 90,
    state: "Deadlocked",
    recording: Recording::AtOnce("{who} deadlocked"),
    problems: &[Finder::StoppedActor(cycle)],
};

static DEADLOCKED: Signal = Signal {
    unit: Unit::State,
    includes_threshold: false,
    measure: Measure::Actor(|actor| Some(actor.stall_info.as_ref()?.cause.is_deadlock().into())),
    promql: |series| {
        // Where a series cannot end, a stall that is over has another value than 1.
        let current =
            format!("{} == 1", series.select(&catalog::STALL_INFO, &[r#"cause=~"deadlock|recurring_deadlock""#]));
        format!("max without ({}) ({current})", catalog::STALL_INFO.labels.join(", "))
    },
};

/// One problem for the whole cycle, told at its root.
fn cycle(case: &ActorCase<'_>) -> Option<Finding> {
    case.value.filter(|&is_deadlocked| case.threshold.is_met_by(is_deadlocked))?;
    let (root, actor) = (case.name(), case.actor);
    let is_member =
        |other: &ActorReport| other.stall_info.as_ref().is_some_and(|it| it.cause.is_deadlock() && it.root == root);
    let members = case.process.actors().filter(|(_, other)| is_member(other));
    let members = BTreeMap::from_iter(members.map(|(of_type, member)| (of_type.name_of(member), member)));

    let next = |name: &String| members.get(name)?.stall_info.as_ref()?.waiting_on.clone().filter(|next| *next != root);
    let with_message = |name: String| match members.get(&name).and_then(|member| member.message_type.as_ref()) {
        Some(message) => format!("{name} (in {message})"),
        None => name,
    };
    let chain = Vec::from_iter(successors(Some(root.clone()), next).take(MAX_NAMED_ACTORS).map(with_message));
    let size = actor.cycle_members.get().unwrap_or(1);
    let how = match &chain[..] {
        [only] if size == 1 => format!("{only} waits on itself"),
        [one, other] if size == 2 => format!("{one} and {other} wait on each other"),
        _ => format!("{}, and so on round a cycle of {}", chain.join(" waits on "), count(size)),
    };
    let lasted = members.values().map(|member| member.standstill_seconds()).fold(actor.standstill_seconds(), f64::min);
    let what = match actor.cycle_rounds.get() {
        Some(rounds) => format!("recurring deadlock, {} times so far", count(rounds)),
        None if lasted > 0.0 => format!("deadlock for {}", seconds(lasted)),
        None => "deadlock".into(),
    };
    let behind = standstill::held_up(actor, size);
    Some(Finding::critical(standstill::size(actor), format!("{what}: {how}{behind}")))
}
