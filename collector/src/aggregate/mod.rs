//! Turns one process's slots and samples into totals, histograms, ages and listed actors.

mod actor;
mod actor_type;
mod backlog;
mod budget;
mod listing;
mod signals;
mod window;

use std::{collections::HashMap, sync::Arc, time::Duration};

use actor::Actors;
use actor_type::{OTHER, TypeState};
use actorscope::{
    MailboxSyncHandle, Measures,
    read::{Sample, SampleKind, SlotSnapshot},
};
use backlog::PollTimes;
use budget::{Need, SeriesBudget, TYPE_SERIES};
use listing::Listed;
use signals::Signals;
use window::Percentiles;

use crate::{
    Config,
    diagnose::{Diagnosis, WaitGraph},
    report::{ActorReport, Histogram, TypeReport},
};

/// So many actors for each listed place keep windows, so that those of a small type have a past when they are listed.
const WINDOWS_PER_PLACE: usize = 2;

#[derive(Debug)]
pub(crate) struct Aggregate {
    config: Arc<Config>,
    types: Vec<TypeState>,
    /// For each of the segment's actor types, its place in `types`. Those past the budget share `_other`'s.
    places: Vec<usize>,
    places_by_name: HashMap<Arc<str>, usize>,
    actors: Actors,
    budget: SeriesBudget,
    hdr: Percentiles,
    times: PollTimes,
    waits: WaitGraph,
    /// Older samples were in a histogram that an earlier collector exported.
    histograms_from: Duration,
    has_slow_actor: bool,
}

impl Aggregate {
    pub(crate) fn new(config: Arc<Config>, histograms_from: Duration) -> Self {
        Self {
            budget: SeriesBudget::new(config.series_per_process),
            config,
            types: Vec::new(),
            places: Vec::new(),
            places_by_name: HashMap::new(),
            actors: Actors::default(),
            hdr: Percentiles::new(),
            times: PollTimes::default(),
            waits: WaitGraph::default(),
            histograms_from,
            has_slow_actor: false,
        }
    }

    pub(crate) fn add_samples(&mut self, batch: &[Sample], handle: &MailboxSyncHandle) {
        self.learn_types(handle);
        let (window, now) = (self.config.window, handle.now());
        for sample in batch {
            let of_type = &mut self.types[self.places[sample.actor_type()]];
            if sample.time() >= self.histograms_from {
                of_type.record(sample, handle, &mut self.budget);
            }
            if let (SampleKind::Dwell(queue), Some(generation)) = (sample.kind(), sample.generation())
                && sample.time().abs_diff(now) <= window
            {
                let actor = self.actors.get(sample.slot(), generation);
                if !actor.has_windows() && of_type.windows < WINDOWS_PER_PLACE * self.config.listing.actors_per_type {
                    actor.open_windows();
                    of_type.windows += 1;
                }
                actor.record_dwell(queue, sample, window, &self.hdr);
            }
        }
    }

    /// Reads every slot once. Its cost grows with the mailboxes, and not with their lengths.
    pub(crate) fn add_slots(&mut self, handle: &MailboxSyncHandle) {
        self.learn_types(handle);
        let config = &*self.config;
        self.types.iter_mut().for_each(TypeState::start_poll);
        for (snapshot, &place) in handle.actor_types().zip(&self.places) {
            self.types[place].add_type(&snapshot);
        }

        self.times.now = handle.now();
        self.has_slow_actor = false;
        handle.slots().for_each(|slot| {
            let of_type = &mut self.types[self.places[slot.actor_type()]];
            of_type.add_slot(&slot);
            let actor = self.actors.get(slot.index(), slot.generation());
            if !slot.is_live() {
                return actor.forget();
            }
            if of_type.levels.mailboxes <= config.listing.actors_per_type as u64 {
                actor.open_windows();
            }
            let waits = actor.observe(&slot, self.times, config.window);
            self.waits.observe(&slot, waits.stalled, config.lasting());
            let dwell_score = actor.dwell_score(self.times.now, config.window);
            let signals = Signals::of(&slot, waits, dwell_score, self.waits.blame(&slot), config);
            of_type.windows += usize::from(actor.has_windows());
            of_type.levels.stalled += u64::from(signals.is_stalled);
            of_type.listing.observe(&slot, waits, signals, actor.has_windows(), config);
            let runs_long = slot.handler().is_some_and(|(_, running)| running >= config.poll_interval);
            self.has_slow_actor |= runs_long || slot.suspended().is_some();
        });
        self.times.last_ended = handle.now();
        self.waits.resolve(handle, config.lasting());
    }

    /// Whether the last poll found a long-running handler or a suspended mailbox.
    pub(crate) fn has_slow_actor(&self) -> bool {
        self.has_slow_actor
    }

    pub(crate) fn is_series_limited(&self) -> bool {
        self.budget.has_refused
    }

    /// Ends the poll that [`add_slots`](Self::add_slots) began.
    pub(crate) fn report(&mut self, handle: &MailboxSyncHandle) -> Vec<TypeReport> {
        let Self { config, types, actors, budget, hdr, times, waits, .. } = self;
        let pid = |slot: &SlotSnapshot| handle.pid(slot);
        for of_type in types.iter_mut() {
            for displaced in of_type.listing.choose(&mut listing::Context { config, now: times.now, budget, pid: &pid })
            {
                actors.get(displaced.index(), displaced.generation()).close_windows();
            }
        }

        // A listed actor's pid has been made distinct, and a chain has to name it by that.
        let listed = types.iter().flat_map(|of_type| of_type.listing.listed());
        let named = listed.filter(|Listed { reading, .. }| reading.signals.is_notable() || waits.has(&reading.slot));
        let pids: HashMap<_, _> = named.map(|it| (it.reading.slot.index(), it.pid.clone())).collect();
        let name = |slot: &SlotSnapshot| {
            let pid = pids.get(&slot.index()).map(|pid| pid.to_string()).or_else(|| pid(slot)).unwrap_or_default();
            format!("{}/{pid}", handle.actor_type_name(slot.actor_type()))
        };
        let diagnosis = Diagnosis { waits, handle, stalled_after: config.stalled_after, name: &name };
        let report_type = |of_type: &mut TypeState| {
            let report_actor = |Listed { pid, reading, .. }: &Listed| {
                let (slot, waits) = (&reading.slot, reading.waits);
                let queues =
                    actors.get(slot.index(), slot.generation()).queue_reports(slot, times.now, config.window, hdr);
                let (has_queue, measures) = (queues.iter().any(Option::is_some), slot.measures());
                let running = slot.handler().map_or(Duration::ZERO, |(_, running)| running);
                ActorReport {
                    pid: pid.clone(),
                    capacity: slot.capacity(),
                    queues,
                    oldest_age: has_queue.then_some(waits.oldest),
                    stalled: has_queue.then_some(waits.stalled),
                    is_suspended: measures.contains(Measures::SUSPENSION).then_some(slot.suspended().is_some()),
                    handler_running: measures.contains(Measures::HANDLERS).then_some(running),
                    stall: diagnosis.stall(slot, waits.stalled),
                }
            };
            let listed = of_type.listing.listed().iter().map(report_actor).collect();
            of_type.report(listed, budget)
        };
        types.iter_mut().map(report_type).collect()
    }

    fn learn_types(&mut self, handle: &MailboxSyncHandle) {
        if handle.actor_types().len() == self.places.len() {
            return;
        }
        for snapshot in handle.actor_types().skip(self.places.len()) {
            let is_admitted = snapshot.name() == OTHER
                || self.places_by_name.contains_key(snapshot.name())
                || self.budget.take(TYPE_SERIES + Histogram::SERIES, Need::Totals);
            let name = if is_admitted { snapshot.name() } else { OTHER };
            let place = *self.places_by_name.entry(name.into()).or_insert_with(|| {
                self.types.push(TypeState::new(name));
                self.types.len() - 1
            });
            self.places.push(place);
        }
    }
}
