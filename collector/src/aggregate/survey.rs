//! Picks the actors that a live view asks for from among all of a process's, listed or not.

use std::{cmp::Ordering, collections::HashSet, sync::Arc, time::Duration};

use actorscope::{MailboxSyncHandle, QueueKind, read::SlotSnapshot};

use super::{backlog::Waits, signals::Signals};
use crate::report::{Lens, Rates, Sort};

#[derive(Debug)]
pub(super) struct Survey {
    pub(super) lens: Arc<Lens>,
    /// By slot, filled only as a filter or an order needs them.
    names: Vec<Option<Name>>,
    found: Vec<Found>,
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
struct Found {
    slot: usize,
    generation: u64,
    is_detailed: bool,
    score: f64,
    waits: Waits,
}

/// What is known of an actor beyond its slot.
pub(super) struct Standing {
    pub(super) waits: Waits,
    pub(super) signals: Signals,
    pub(super) dwell_score: f32,
    pub(super) rates: Option<Rates>,
}

pub(super) struct Picks {
    pub(super) actors: Vec<(SlotSnapshot, Waits)>,
    /// How many passed the filter.
    pub(super) matching: u64,
    /// Those of the last time that are no longer among them.
    pub(super) dropped: Vec<(usize, u64)>,
}

impl Survey {
    pub(super) fn new(lens: Arc<Lens>) -> Self {
        Self { lens, names: Vec::new(), found: Vec::new(), picked: HashSet::new() }
    }

    pub(super) fn observe(&mut self, slot: &SlotSnapshot, standing: Standing, handle: &MailboxSyncHandle) {
        let Self { lens, names, .. } = self;
        let (filter, actor_type) = (&lens.filter, handle.actor_type_name(slot.actor_type()));
        let (mut is_admitted, mut is_detailed) = (filter.admits_type(actor_type), false);
        let needs_name = filter.pid.is_some() || !filter.text.is_empty() || lens.sort == Sort::Name;
        if (is_admitted && needs_name) || lens.detail.is_some() {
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
            is_detailed = known.as_ref().is_some_and(|name| lens.detail.as_deref() == Some(&name.pid));
        }
        if is_admitted || is_detailed {
            let (score, waits) = (score(lens.sort, slot, &standing), standing.waits);
            self.found.push(Found { slot: slot.index(), generation: slot.generation(), is_detailed, score, waits });
        }
    }

    /// Ends a poll.
    pub(super) fn pick(&mut self, handle: &MailboxSyncHandle) -> Picks {
        let Self { lens, names, found, .. } = self;
        let matching = found.len() as u64;
        if found.len() > lens.limit {
            let name = |found: &Found| names.get(found.slot)?.as_ref().map(|name| Sort::name_key(&name.folded));
            found.select_nth_unstable_by(lens.limit, |a, b| {
                let by_name = if lens.sort == Sort::Name { name(a).cmp(&name(b)) } else { Ordering::Equal };
                let order = b.score.total_cmp(&a.score).then(by_name);
                let order = if lens.is_reversed { order.reverse() } else { order };
                b.is_detailed.cmp(&a.is_detailed).then(order).then(a.slot.cmp(&b.slot))
            });
            found.truncate(lens.limit);
        }
        found.sort_unstable_by_key(|found| found.slot);
        let picked = found.iter().map(|found| (found.slot, found.generation)).collect();
        let dropped = std::mem::replace(&mut self.picked, picked).difference(&self.picked).copied().collect();
        let read = |found: Found| {
            let slot =
                handle.slot(found.slot).filter(|slot| slot.is_live() && slot.generation() == found.generation)?;
            // It may have drained since it was scored.
            let has_messages = QueueKind::ALL.iter().any(|&kind| slot.queue(kind).length() > 0);
            Some((slot, if has_messages { found.waits } else { Waits::default() }))
        };
        Picks { actors: self.found.drain(..).filter_map(read).collect(), matching, dropped }
    }
}

fn score(sort: Sort, slot: &SlotSnapshot, standing: &Standing) -> f64 {
    let (length, waits) = (slot.queue(QueueKind::User).length() as f64, standing.waits);
    let running = slot.handler().map(|(_, running)| running);
    match sort {
        Sort::Name => 0.0,
        Sort::Length => length,
        Sort::In => standing.rates.unwrap_or_default()[0].into(),
        Sort::Out => standing.rates.unwrap_or_default()[1].into(),
        Sort::Dwell => standing.dwell_score.into(),
        Sort::Oldest => waits.oldest.as_secs_f64(),
        Sort::Trouble if standing.signals.is_culprit => 3e15 + length,
        Sort::Trouble if standing.signals.has_stopped() || slot.suspended().is_some() => {
            2e15 + waits.stalled.max(running.unwrap_or(Duration::ZERO)).as_secs_f64()
        }
        Sort::Trouble => length + running.map_or(0.0, |_| 1.0) + f64::from(standing.dwell_score),
    }
}
