//! The rows of the three tables, and their order.

use std::sync::Arc;

use crate::report::{ActorQuery, ActorReport, ProcessReport, Sort, Tone, TypeReport, View};

/// Queues shorter than this do not affect the order of the rows, because such lengths are noise.
const NOTABLE_LENGTH: u64 = 8;

/// A row of any of the tables: a process, one of its types, or one of their actors.
#[derive(Clone, Copy, Debug)]
pub(in crate::cli) struct Entry<'a> {
    pub(in crate::cli) process: &'a ProcessReport,
    pub(in crate::cli) of_type: Option<&'a TypeReport>,
    pub(in crate::cli) actor: Option<&'a ActorReport>,
    pub(in crate::cli) tone: Tone,
    rank: i32,
}

/// The processes (at `depth` 0), types (1) or actors (2) that pass the query's filter, in its order.
pub(in crate::cli) fn entries<'a>(view: &'a View, depth: usize, query: &ActorQuery) -> Vec<Entry<'a>> {
    entries_of(&view.processes, depth, query)
}

/// Like [`entries`], but only for the given processes.
pub(in crate::cli) fn entries_of<'a>(
    processes: &'a [Arc<ProcessReport>],
    depth: usize,
    query: &ActorQuery,
) -> Vec<Entry<'a>> {
    let (filter, mut entries) = (&query.filter, Vec::new());
    for process in processes.iter().filter(|it| filter.admits_process(&it.actor_system, &it.process)) {
        let entry = |of_type: Option<&'a TypeReport>, actor: Option<&'a ActorReport>| {
            let state = actor.map(|it| &it.state).or(of_type.map(|it| &it.state)).unwrap_or(&process.state);
            let (tone, rank) = state.as_ref().map(|state| (state.tone, state.rank)).unwrap_or_default();
            Entry { process, of_type, actor, tone, rank }
        };
        let types = process.actor_types.iter().filter(|of_type| filter.admits_type(&of_type.actor_type));
        match depth {
            0 => entries.push(entry(None, None)),
            1 => entries.extend(types.map(|of_type| entry(Some(of_type), None))),
            _ => entries.extend(types.flat_map(|of| of.actors.iter().map(move |it| entry(Some(of), Some(it))))),
        }
    }
    let scored = entries.into_iter().map(|entry| (entry.score(query.sort), entry.name().to_lowercase(), entry));
    let mut scored = Vec::from_iter(scored.filter(|(_, folded, entry)| {
        entry.actor.map_or_else(|| folded.contains(&filter.text), |actor| filter.admits_actor(&actor.pid, folded))
    }));
    scored.sort_by(|a, b| {
        let order = b.0.total_cmp(&a.0).then_with(|| Sort::name_key(&a.1).cmp(&Sort::name_key(&b.1)));
        if query.is_reversed { order.reverse() } else { order }
    });
    scored.into_iter().map(|(.., entry)| entry).collect()
}

impl<'a> Entry<'a> {
    pub(in crate::cli) fn name(&self) -> String {
        match (self.of_type, self.actor) {
            (Some(of_type), Some(actor)) => of_type.name_of(actor),
            (Some(of_type), None) => of_type.actor_type.to_string(),
            _ => self.process.name(),
        }
    }

    /// Its system, process, type and pid, as far as they apply.
    pub(in crate::cli) fn path(&self) -> Vec<&'a str> {
        let below = [self.of_type.map(|it| &it.actor_type), self.actor.map(|it| &it.pid)].into_iter().flatten();
        [&self.process.actor_system, &self.process.process].into_iter().chain(below).map(|name| &**name).collect()
    }

    fn types(&self) -> impl Iterator<Item = &'a TypeReport> {
        self.of_type.map_or(&self.process.actor_types[..], std::slice::from_ref).iter()
    }

    fn actors(&self) -> impl Iterator<Item = &'a ActorReport> {
        let of_types = self.types().filter(|_| self.actor.is_none()).flat_map(|of_type| &of_type.actors);
        self.actor.into_iter().chain(of_types)
    }

    pub(super) fn sum(&self, value: impl Fn(&TypeReport) -> Option<u64>) -> Option<u64> {
        self.types().filter_map(value).reduce(u64::saturating_add)
    }

    fn worst(&self, value: impl Fn(&ActorReport) -> Option<f64>) -> Option<f64> {
        self.actors().filter_map(value).reduce(f64::max)
    }

    pub(super) fn rates(&self) -> [Option<f64>; 2] {
        let sum = |rate: fn(&TypeReport) -> Option<f64>| self.types().filter_map(rate).reduce(|a, b| a + b);
        match self.actor {
            Some(actor) => [actor.enqueued_per_second, actor.dequeued_per_second],
            None => [sum(|it| it.enqueued_per_second), sum(|it| it.dequeued_per_second)],
        }
    }

    pub(super) fn length(&self) -> Option<u64> {
        self.actor.map_or_else(|| self.sum(|it| it.mailbox_queued_messages.user), |it| it.mailbox_queue_length.user)
    }

    pub(super) fn p95(&self) -> Option<f64> {
        self.worst(|actor| Some(actor.dwell()?.p95))
    }

    pub(super) fn oldest(&self) -> Option<f64> {
        self.worst(|actor| actor.mailbox_oldest_message_age_seconds)
    }

    fn score(&self, sort: Sort) -> f64 {
        let length = self.length().unwrap_or(0);
        let score = match sort {
            Sort::Name => None,
            Sort::In => self.rates()[0],
            Sort::Out => self.rates()[1],
            Sort::Length => Some(length as f64),
            Sort::Dwell => self.p95(),
            Sort::Oldest => self.oldest(),
            Sort::Trouble => {
                // Among rows of one rank, the longer queue goes first.
                let backlog = (length / NOTABLE_LENGTH).checked_ilog2().map_or(0, |log| log + 1);
                Some(f64::from(self.rank) * 64.0 + f64::from(backlog))
            }
        };
        score.unwrap_or(-1.0)
    }
}
