//! A process at one moment of an incident, cut down to the actors that had a part in it.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use crate::{
    alert::AlertSettings,
    report::{Health, IncidentSummary, Judge, ProblemRecord, ProcessReport, TypeReport, VERSION, View},
};

const MAX_PROBLEMS: usize = 10;
const MAX_ACTORS: usize = 25;
const MAX_WAITS: usize = 50;
const MAX_LOCKS: usize = 10;
/// About the most that the list of tasks takes. Those that block, hold locks or are waited for come first.
const TASKS_BYTES: usize = 24 << 10;

/// A report that holds only this process and these problems, which `actorscope dump` can read as it reads any.
pub(super) fn take(
    process: &ProcessReport,
    mut problems: Vec<ProblemRecord>,
    incident: &IncidentSummary,
    settings: &AlertSettings,
) -> View {
    problems.truncate(MAX_PROBLEMS);
    let is_involved = |of_type: &TypeReport| {
        incident.culprit_types.contains(&of_type.actor_type) || incident.victim_types.contains(&of_type.actor_type)
    };
    let mut ranked = Vec::new();
    for (nth, of_type) in process.actor_types.iter().enumerate() {
        let is_involved = is_involved(of_type);
        for (place, actor) in of_type.actors.iter().enumerate() {
            let is_named = |it: &ProblemRecord| {
                (it.subject.actor_type.as_ref(), it.subject.pid.as_ref())
                    == (Some(&of_type.actor_type), Some(&actor.pid))
            };
            let is_stalled = actor.stall_info.is_some();
            let rank =
                (problems.iter().any(is_named), is_stalled && is_involved, is_stalled, actor.message_type.is_some());
            ranked.push((Reverse((rank, actor.length(), is_involved)), nth, place));
        }
    }
    if ranked.len() > MAX_ACTORS {
        ranked.select_nth_unstable(MAX_ACTORS);
        ranked.truncate(MAX_ACTORS);
    }
    let kept: HashSet<_> = ranked.into_iter().map(|(_, nth, place)| (nth, place)).collect();
    let types: HashSet<_> = kept.iter().map(|&(nth, _)| nth).collect();

    let cut = |(nth, of_type): (usize, &TypeReport)| {
        let actors = of_type.actors.iter().enumerate().filter(|&(place, _)| kept.contains(&(nth, place)));
        let mut actors = Vec::from_iter(actors.map(|(_, actor)| actor.clone()));
        // The problems have the chains that matter, and each victim's would say the same again.
        actors.iter_mut().filter_map(|actor| actor.stall_info.as_mut()).for_each(|stall| stall.chain = None);
        let actors_left_out = Some((of_type.actors.len() - actors.len()) as u64).filter(|&count| count > 0);
        TypeReport { actors, actors_left_out, ..of_type.clone() }
    };
    let mut locks = Vec::from_iter(process.locks.iter().filter(|lock| lock.lock_waiters > 0).cloned());
    locks.sort_by_key(|lock| Reverse(lock.lock_waiters));
    let process = ProcessReport {
        actor_types: (process.actor_types.iter().enumerate())
            .filter(|(nth, of_type)| types.contains(nth) || is_involved(of_type))
            .map(cut)
            .collect(),
        waits: process.waits.iter().take(MAX_WAITS).cloned().collect(),
        locks: locks.into_iter().take(MAX_LOCKS).collect(),
        tasks: process.task_listing(TASKS_BYTES).map(Arc::new),
        // A clone would copy every actor, and keep the whole dump alive.
        actor_system: process.actor_system.clone(),
        process: process.process.clone(),
        hangs: process.hangs.clone(),
        state: None,
        dumps: Default::default(),
        resource: Arc::default(),
        process_crash_time_seconds: Default::default(),
        panicked_at: process.panicked_at.clone(),
        ..*process
    };
    let mut view =
        View { version: VERSION, time: process.last_seen, processes: vec![Arc::new(process)], ..View::default() };
    settings.judge(&mut view, &Health::default());
    View { problems, ..view }
}

/// Leaves out more of a snapshot with each `level`, from 1 to [`CUTS`].
pub(super) fn cut(view: &mut View, level: usize) {
    for process in view.processes.iter_mut().map(Arc::make_mut) {
        if let Some(tasks) = &mut process.tasks {
            Arc::make_mut(tasks).keep_within(if level == 1 { TASKS_BYTES / 4 } else { 0 });
        }
        if level >= 2 {
            process.hangs = Default::default();
            process.actor_types.iter_mut().for_each(|it| it.actors.retain(|actor| actor.stall_info.is_some()));
            process.actor_types.retain(|of_type| !of_type.actors.is_empty());
        }
    }
    if level >= CUTS {
        view.processes.clear();
        view.problems.truncate(1);
        let steps =
            view.problems.iter_mut().filter_map(|it| it.chain.as_mut()).flat_map(|it| &mut Arc::make_mut(it).steps);
        steps.flat_map(|step| &mut step.traces).for_each(|trace| trace.libraries.clear());
    }
}

pub(super) const CUTS: usize = 3;
