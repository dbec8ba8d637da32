//! Gives each process, type and actor of a view the state that the views show and sort by.
//!
//! From the highest rank down: critical trouble and then warnings, each in the order of the alerts' ranks; an actor that
//! only waits on another; one that stands still with no problem; what has crashed; what is healthy; what has ended.

use std::{collections::HashMap, sync::Arc};

use super::{Definition, alerts};
use crate::report::{ActorReport, Cause, ProcessReport, State, Status, Subject, Tone, View};

const CRITICAL_RANK: i32 = 300;
const WARNING_RANK: i32 = 200;
const WAITING: State = state("Waiting", Tone::Warning, 100);
/// Its stall keeps nobody waiting, or the settings say that it is normal.
const PAUSED: State = state("Paused", Tone::Calm, 3);
const CRASHED: State = state("Crashed", Tone::Ended, 1);
const REPLACED: State = state("Crashed", Tone::Ended, -2);
const EXITED: State = state("Exited", Tone::Ended, -2);

const fn state(word: &'static str, tone: Tone, rank: i32) -> State {
    State { word: std::borrow::Cow::Borrowed(word), tone, rank }
}

fn of_trouble(alert: &Definition, tone: Tone) -> State {
    state(alert.state, tone, i32::from(alert.rank) + if tone == Tone::Critical { CRITICAL_RANK } else { WARNING_RANK })
}

/// A view that an earlier release stored has problems, and no states.
pub(crate) fn assign_to_stored(view: &mut View) {
    let problems = view.problems.clone();
    assign(view, problems.iter().filter_map(|it| Some((&it.subject, alerts::named(&it.runbook)?, it.severity))));
}

/// Each row takes the worst of its problems and its firing alerts. A type or a process also takes those of its parts.
pub(super) fn assign<'a>(view: &mut View, problems: impl Iterator<Item = (&'a Subject, &'static Definition, Tone)>) {
    let firing = view.alerts.iter().filter(|alert| alert.recovered.is_none() && alert.labels.pid.is_some());
    let firing = firing.filter_map(|alert| Some((&alert.labels, alerts::named(&alert.name)?, alert.severity)));
    // By system and process, and then by type and pid.
    let mut troubles = HashMap::<_, HashMap<_, Option<Box<State>>>>::new();
    for (subject, alert, tone) in
        problems.map(|(subject, alert, tone)| (subject as &Subject, alert, tone)).chain(firing)
    {
        let of_process = troubles.entry((subject.actor_system.as_deref(), subject.process.as_deref())).or_default();
        let known = of_process.entry((subject.actor_type.as_deref(), subject.pid.as_deref())).or_default();
        raise(known, Some(&of_trouble(alert, tone)));
    }

    let no_troubles = HashMap::new();
    for nth in 0..view.processes.len() {
        let process = view.processes[nth].clone();
        let troubles = troubles.get(&(Some(&*process.actor_system), Some(&*process.process))).unwrap_or(&no_troubles);
        let has_stall = || process.actors().any(|(_, actor)| actor.stall_info.is_some());
        // Writing to a process copies it, which a healthy one is spared.
        if process.is_running() && troubles.is_empty() && process.waits.is_empty() && !has_stall() {
            continue;
        }
        let is_replaced = || view.processes.iter().any(|other| other.is_running() && other.has_name_of(&process));
        let ended = match process.status {
            Status::Running => None,
            Status::Crashed => Some(if is_replaced() { REPLACED } else { CRASHED }),
            Status::Exited => Some(EXITED),
        };
        let trouble =
            |actor_type: Option<&str>, pid: Option<&str>| troubles.get(&(actor_type, pid))?.as_deref().cloned();
        assign_in(Arc::make_mut(&mut view.processes[nth]), ended, &trouble);
    }
}

type Troubles<'a> = &'a dyn Fn(Option<&str>, Option<&str>) -> Option<State>;

fn assign_in(process: &mut ProcessReport, ended: Option<State>, trouble: Troubles<'_>) {
    let waits =
        HashMap::<_, _>::from_iter(process.waits.iter().map(|it| ((&*it.actor.actor_type, &*it.actor.pid), it)));
    // Nothing in a frozen process is healthy, though its queues may be empty.
    let frozen = (process.process_frozen == Some(true) && ended.is_none())
        .then(|| of_trouble(&alerts::process_frozen::ALERT, Tone::Critical));
    raise(&mut process.state, trouble(None, None).as_ref().or(ended.as_ref()));
    // A lock or a thread has no row, so only its process can show its trouble.
    for hang in process.hangs.iter().filter(|_| ended.is_none()) {
        raise(&mut process.state, trouble(Some(&hang.name), None).as_ref());
    }
    for of_type in &mut process.actor_types {
        raise(&mut of_type.state, ended.clone().or_else(|| trouble(Some(&of_type.actor_type), None)).as_ref());
        raise(&mut of_type.state, frozen.as_ref());
        for actor in &mut of_type.actors {
            raise(&mut actor.state, frozen.as_ref());
            let is_in_cycle = waits.get(&(&*of_type.actor_type, &*actor.pid)).map(|wait| wait.deadlocked);
            let own = || of_actor(actor, is_in_cycle, trouble(Some(&of_type.actor_type), Some(&actor.pid)));
            // In an ended process, the actors that were in a handler or stalled rank just above the rest.
            let was_held = actor.stall_info.is_some() || actor.message_type.is_some();
            let state = ended.clone().map(|it| State { rank: it.rank + i32::from(was_held), ..it }).or_else(own);
            raise(&mut actor.state, state.as_ref());
            raise(&mut of_type.state, actor.state.as_deref());
        }
        raise(&mut process.state, of_type.state.as_deref());
    }
}

/// `is_in_cycle` is `None` unless the actor is known to wait on another.
fn of_actor(actor: &ActorReport, is_in_cycle: Option<bool>, trouble: Option<State>) -> Option<State> {
    match actor.stop().map(|stall| stall.cause) {
        cause if cause.is_some_and(Cause::is_deadlock) || is_in_cycle == Some(true) => {
            Some(of_trouble(&alerts::actor_deadlock::ALERT, Tone::Critical))
        }
        // A victim has alerts of its own, but must not outrank its root.
        cause if cause == Some(Cause::WaitingOnActor) || is_in_cycle.is_some() => Some(WAITING),
        cause => trouble.or(cause.map(|_| PAUSED)),
    }
}

fn raise(known: &mut Option<Box<State>>, state: Option<&State>) {
    if let Some(state) = state.filter(|state| known.as_ref().is_none_or(|known| state.rank > known.rank)) {
        *known = Some(Box::new(state.clone()));
    }
}
