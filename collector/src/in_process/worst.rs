//! Folds each type's listed actors into one, for a feed whose series can never end and so must not name an actor.

use std::{cmp::Reverse, sync::Arc};

use actorscope::QueueKind;

use crate::{
    Report,
    report::{ActorReport, Cause, QueueReport, Stall},
};

/// Alerts name an actor as `type/pid`, so the label cannot be left out.
const PID: &str = "_worst";

pub(super) fn fold(report: &Report) -> Report {
    let mut report = report.clone();
    for process in report.processes.iter_mut().map(Arc::make_mut) {
        let names = Vec::from_iter(process.types.iter().map(|of_type| of_type.name.clone()));
        for of_type in &mut process.types {
            of_type.actors = Vec::from_iter(worst_of(&of_type.actors, &names));
        }
    }
    report
}

/// Each value is the highest of any actor, so that a threshold is passed if any actor passes it.
fn worst_of(actors: &[ActorReport], types: &[Arc<str>]) -> Option<ActorReport> {
    let length = |actor: &ActorReport| actor.queues[QueueKind::User as usize].map(|queue| queue.length);
    let longest = actors.iter().max_by_key(|actor| (length(actor), Reverse(actor.capacity.unwrap_or(u64::MAX))))?;
    let stalls = actors.iter().filter_map(|actor| Some((actor, actor.stall.as_ref()?)));
    let stall =
        stalls.max_by_key(|(actor, stall)| (stall.cause == Cause::Deadlock, actor.stalled, actor.handler_running));
    Some(ActorReport {
        pid: PID.into(),
        // Length is divided by it, so both have to be one actor's.
        capacity: longest.capacity,
        queues: std::array::from_fn(|kind| actors.iter().filter_map(|actor| actor.queues[kind]).reduce(worse_queue)),
        oldest_age: actors.iter().filter_map(|actor| actor.oldest_age).max(),
        stalled: actors.iter().filter_map(|actor| actor.stalled).max(),
        is_suspended: actors.iter().filter_map(|actor| actor.is_suspended).max(),
        handler_running: actors.iter().filter_map(|actor| actor.handler_running).max(),
        stall: stall.map(|(_, stall)| Stall {
            cause: stall.cause,
            message_type: stall.message_type.clone(),
            waiting_on: stall.waiting_on.as_deref().map(|actor| type_of(actor, types)),
            root: type_of(&stall.root, types),
        }),
        // These have no series.
        message_type: None,
        behind: None,
        rates: None,
        dwell_histogram: None,
    })
}

fn worse_queue(a: QueueReport, b: QueueReport) -> QueueReport {
    let dwell = [a.dwell, b.dwell].into_iter().flatten().reduce(|a, b| std::array::from_fn(|at| a[at].max(b[at])));
    QueueReport { length: a.length.max(b.length), peak: a.peak.max(b.peak), dwell }
}

/// The type of `type/pid`, where either part may hold a slash.
fn type_of(actor: &str, types: &[Arc<str>]) -> String {
    let is_its = |name: &&Arc<str>| actor.strip_prefix(&***name).is_some_and(|rest| rest.starts_with('/'));
    types.iter().filter(is_its).max_by_key(|name| name.len()).map(|name| name.to_string()).unwrap_or_default()
}
