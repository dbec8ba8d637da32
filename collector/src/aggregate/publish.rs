//! Ends a poll: settles who is listed, and writes each type and actor into a report.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use actorscope::{MailboxSyncHandle, Measures, read::SlotSnapshot};

use super::{Aggregate, backlog::Waits, listing};
use crate::{
    diagnose::Diagnosis,
    report::{ActorReport, TypeReport, WaitReport},
};

/// More than this could not be drawn.
const MAX_WAITS: usize = 200;

pub(crate) struct Published {
    pub(crate) types: Vec<TypeReport>,
    pub(crate) waits: Vec<WaitReport>,
    pub(crate) matching: Option<u64>,
}

impl Aggregate {
    /// Ends the poll that [`add_slots`](Self::add_slots) began.
    pub(crate) fn publish(&mut self, handle: &MailboxSyncHandle) -> Published {
        let Self { config, types, places, actors, budget, times, waits, survey, .. } = self;
        let pid = |slot: &SlotSnapshot| handle.pid(slot);
        for of_type in types.iter_mut() {
            let mut cx = listing::Context { config, now: times.now, budget, pid: &pid };
            for displaced in of_type.listing.choose(&mut cx) {
                actors.get(displaced.index(), displaced.generation()).close_windows();
            }
        }

        // A reported actor's pid has been made distinct, and a chain has to name it by that.
        let listed = || types.iter().flat_map(|of_type| of_type.listing.listed());
        let named =
            listed().filter(|it| survey.is_some() || it.reading.signals.is_notable() || waits.has(&it.reading.slot));
        let mut pids: HashMap<_, _> = named.map(|it| (it.reading.slot.index(), it.pid.clone())).collect();
        let picks = survey.as_mut().map(|survey| survey.pick(handle));
        let mut unlisted = Vec::new();
        if let Some(picks) = &picks {
            for &(slot, generation) in picks.dropped.iter().filter(|(slot, _)| !pids.contains_key(slot)) {
                actors.existing(slot, generation).into_iter().for_each(|actor| actor.close_windows());
            }
            let place = |slot: &SlotSnapshot| places[slot.actor_type()];
            let mut taken: HashSet<_> = listed().map(|it| (place(&it.reading.slot), it.pid.clone())).collect();
            for (slot, waits) in &picks.actors {
                let Some(name) = pid(slot).filter(|_| !pids.contains_key(&slot.index())) else { continue };
                // By its slot, which stays the same as the picks change.
                let is_free = taken.insert((place(slot), name.as_str().into()));
                let name: Arc<str> = if is_free { name } else { format!("{name}#{}", slot.index() + 1000) }.into();
                pids.insert(slot.index(), name.clone());
                unlisted.push((place(slot), name, slot, *waits));
            }
        }

        let names = |slot: &SlotSnapshot| {
            let pid = pids.get(&slot.index()).map(|pid| pid.to_string()).or_else(|| pid(slot)).unwrap_or_default();
            (types[places[slot.actor_type()]].name.to_string(), pid)
        };
        let name = |slot: &SlotSnapshot| <[String; 2]>::from(names(slot)).join("/");
        let diagnosis = Diagnosis { waits, handle, stalled_after: config.stalled_after, name: &name };
        let detail = survey.as_ref().and_then(|survey| survey.lens.detail.as_deref());
        let mut report_actor = |pid: &Arc<str>, slot: &SlotSnapshot, waited: Waits| {
            let state = actors.get(slot.index(), slot.generation());
            let queues = state.queue_reports(slot, times.now, config.window);
            let (has_queue, measures) = (queues.iter().any(Option::is_some), slot.measures());
            let running = slot.handler().map_or(Duration::ZERO, |(_, running)| running);
            ActorReport {
                pid: pid.clone(),
                capacity: slot.capacity(),
                queues,
                oldest_age: has_queue.then_some(waited.oldest),
                stalled: has_queue.then_some(waited.stalled),
                is_suspended: measures.contains(Measures::SUSPENSION).then_some(slot.suspended().is_some()),
                handler_running: measures.contains(Measures::HANDLERS).then_some(running),
                message_type: slot
                    .handler()
                    .map(|(number, _)| handle.message_type_name(slot.actor_type(), number).into()),
                stall: diagnosis.stall(slot, waited.stalled),
                behind: waits.behind(slot),
                rates: state.rates(slot, times.now),
                dwell_histogram: detail.filter(|wanted| *wanted == &**pid).and_then(|_| state.dwell_histogram()),
            }
        };
        let mut of_listed = |it: &listing::Listed| report_actor(&it.pid, &it.reading.slot, it.reading.waits);
        let listed: Vec<Vec<_>> =
            types.iter().map(|it| it.listing.listed().iter().map(&mut of_listed).collect()).collect();
        let unlisted =
            Vec::from_iter(unlisted.iter().map(|(place, pid, slot, waits)| (*place, report_actor(pid, slot, *waits))));
        let waits = Vec::from_iter(waits.links().take(MAX_WAITS).map(|link| WaitReport {
            actor: names(link.actor),
            on: names(link.on),
            root: names(link.root),
            is_for_reply: link.is_for_reply,
            is_deadlocked: link.is_deadlocked,
        }));

        let mut types =
            Vec::from_iter(types.iter_mut().zip(listed).map(|(it, listed)| it.report(listed, times.now, budget)));
        unlisted.into_iter().for_each(|(place, actor)| types[place].unlisted.push(actor));
        Published { types, waits, matching: picks.as_ref().map(|picks| picks.matching) }
    }
}
