//! Selected the actors that a live view asks for from among all of a process's, listed or not.

use std::{cmp::Ordering, collections::HashSet, sync::Arc, time::Duration};

use actorscope::{MailboxSyncHandle, QueueKind, read::SlotSnapshot};

use super::{
    ActorQuery, Rates, Sort,
    backlog::Ages,
    notability::{Notability, Urgency},
};

#[derive(Debug)]
pub(super) struct ActorSelection {
    pub(super) query: Arc<ActorQuery>,
    /// Each slot's name, read only as a filter or an order needs them.
    names: Vec<Option<Name>>,
    found: Vec<Candidate>,
    /// The slots that were picked last time, with their generations.
    picked: HashSet<(usize, u64)>,
}

#[derive(Debug)]
struct Name {
    generation: u64,
    pid: Box<str>,
    /// `type/pid`, in lower case.
    folded: Box<str>,
}

#[derive(Clone, Copy, Debug)]
struct Candidate {
    slot: usize,
    generation: u64,
    is_detailed: bool,
    score: f64,
    ages: Ages,
}

/// What earlier polls tell of an actor, beyond what its slot holds.
pub(super) struct ActorHistory {
    pub(super) ages: Ages,
    pub(super) notability: Notability,
    pub(super) dwell_score: f32,
    pub(super) rates: Option<Rates>,
}

pub(super) struct Selected {
    pub(super) actors: Vec<(SlotSnapshot, Ages)>,
    /// How many passed the filter.
    pub(super) matching: u64,
    /// The slots and generations that were picked last time, and not now.
    pub(super) dropped: Vec<(usize, u64)>,
}

impl ActorSelection {
    pub(super) fn new(query: Arc<ActorQuery>) -> Self {
        Self { query, names: Vec::new(), found: Vec::new(), picked: HashSet::new() }
    }

    pub(super) fn observe(&mut self, slot: &SlotSnapshot, history: ActorHistory, handle: &MailboxSyncHandle) {
        let Self { query, names, .. } = self;
        let (filter, actor_type) = (&query.filter, handle.actor_type_name(slot.actor_type()));
        let (mut is_admitted, mut is_detailed) = (filter.admits_type(actor_type), false);
        let needs_name = filter.pid.is_some() || !filter.text.is_empty() || query.sort == Sort::Name;
        if (is_admitted && needs_name) || query.detail.is_some() {
            if names.len() <= slot.index() {
                names.resize_with(slot.index() + 1, || None);
            }
            let known = &mut names[slot.index()];
            if known.as_ref().is_none_or(|name| name.generation != slot.generation()) {
                *known = handle.pid(slot).map(|pid| {
                    let folded = format!("{actor_type}/{pid}").to_lowercase().into();
                    Name { generation: slot.generation(), pid: pid.into(), folded }
                });
            }
            is_admitted &= known.as_ref().is_some_and(|name| filter.admits_actor(&name.pid, &name.folded));
            is_detailed = known.as_ref().is_some_and(|name| query.detail.as_deref() == Some(&name.pid));
        }
        if is_admitted || is_detailed {
            let (score, ages) = (score(query.sort, slot, &history), history.ages);
            self.found.push(Candidate { slot: slot.index(), generation: slot.generation(), is_detailed, score, ages });
        }
    }

    /// Ends a poll.
    pub(super) fn pick(&mut self, handle: &MailboxSyncHandle) -> Selected {
        let Self { query, names, found, .. } = self;
        let matching = found.len() as u64;
        if found.len() > query.limit {
            let name = |found: &Candidate| names.get(found.slot)?.as_ref().map(|name| Sort::name_key(&name.folded));
            found.select_nth_unstable_by(query.limit, |a, b| {
                let by_name = if query.sort == Sort::Name { name(a).cmp(&name(b)) } else { Ordering::Equal };
                let order = b.score.total_cmp(&a.score).then(by_name);
                let order = if query.is_reversed { order.reverse() } else { order };
                b.is_detailed.cmp(&a.is_detailed).then(order).then(a.slot.cmp(&b.slot))
            });
            found.truncate(query.limit);
        }
        found.sort_unstable_by_key(|found| found.slot);
        let picked = found.iter().map(|found| (found.slot, found.generation)).collect();
        let dropped = std::mem::replace(&mut self.picked, picked).difference(&self.picked).copied().collect();
        let read = |found: Candidate| {
            let slot =
                handle.slot(found.slot).filter(|slot| slot.is_live() && slot.generation() == found.generation)?;
            // It may have drained since it was scored.
            let has_messages = QueueKind::ALL.iter().any(|&kind| slot.queue(kind).length() > 0);
            Some((slot, if has_messages { found.ages } else { Ages::default() }))
        };
        Selected { actors: self.found.drain(..).filter_map(read).collect(), matching, dropped }
    }
}

fn score(sort: Sort, slot: &SlotSnapshot, history: &ActorHistory) -> f64 {
    let (length, ages) = (slot.queue(QueueKind::User).length() as f64, history.ages);
    let running = slot.handler().map(|(_, running)| running);
    match sort {
        Sort::Name => 0.0,
        Sort::Length => length,
        Sort::In => history.rates.unwrap_or_default()[0].into(),
        Sort::Out => history.rates.unwrap_or_default()[1].into(),
        Sort::Dwell => history.dwell_score.into(),
        Sort::Oldest => ages.oldest.as_secs_f64(),
        Sort::Trouble if history.notability.urgency == Urgency::Culprit => 3e15 + length,
        Sort::Trouble if history.notability.has_stopped() || slot.suspended().is_some() => {
            2e15 + ages.stalled.max(running.unwrap_or(Duration::ZERO)).as_secs_f64()
        }
        Sort::Trouble => length + slot.stashed() as f64 + running.map_or(0.0, |_| 1.0) + f64::from(history.dwell_score),
    }
}
