//! Turns one process's slots and samples into totals, histograms, ages and listed actors.

mod actor;
mod actor_type;
mod backlog;
mod budget;
mod listing;
mod publish;
mod rate;
mod signals;
mod survey;
mod window;

use std::{collections::HashMap, sync::Arc, time::Duration};

use actor::Actors;
use actor_type::{OTHER, TypeState};
use actorscope::{
    MailboxSyncHandle,
    read::{Sample, SampleKind, SlotSnapshot},
};
use backlog::PollTimes;
use budget::{Need, SeriesBudget, TYPE_SERIES};
use signals::Signals;
use survey::{Standing, Survey};

use crate::{
    Config,
    diagnose::WaitGraph,
    report::{Histogram, Lens},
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
    times: PollTimes,
    waits: WaitGraph,
    survey: Option<Survey>,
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
            times: PollTimes::default(),
            waits: WaitGraph::default(),
            survey: None,
            histograms_from,
            has_slow_actor: false,
        }
    }

    pub(crate) fn add_samples(&mut self, batch: &[Sample], handle: &MailboxSyncHandle) {
        self.learn_types(handle);
        let (window, now) = (self.config.window, handle.now());
        self.actors.warm(batch.iter().map(Sample::slot));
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
                actor.record_dwell(queue, sample, window);
            }
        }
    }

    /// Reads every slot once. Its cost grows with the mailboxes, and not with their lengths.
    pub(crate) fn add_slots(&mut self, handle: &MailboxSyncHandle) {
        self.learn_types(handle);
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
            // Most of a large type need only be counted, which takes a fraction of the time.
            let config = &*self.config;
            let is_counted = actor.is_blank()
                && of_type.levels.mailboxes > config.listing.actors_per_type as u64
                && Signals::is_idle(&slot, config)
                && slot.wait().is_none()
                && self.waits.blame(&slot) == 0
                && self.survey.is_none()
                && !of_type.listing.wants_idle(&slot, actor.dwell_score(self.times.now, config.window), config);
            if !is_counted {
                self.examine(slot, handle);
            }
        });
        self.times.last_ended = handle.now();
        self.waits.resolve(handle, self.config.lasting());
    }

    /// Takes in all that one poll tells of a live actor.
    #[inline(never)]
    fn examine(&mut self, slot: SlotSnapshot, handle: &MailboxSyncHandle) {
        let (config, of_type) = (&*self.config, &mut self.types[self.places[slot.actor_type()]]);
        let actor = self.actors.get(slot.index(), slot.generation());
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
        if let Some(survey) = &mut self.survey {
            let rates = actor.rates(&slot, self.times.now);
            survey.observe(&slot, Standing { waits, signals, dwell_score, rates }, handle);
        }
        let runs_long = slot.handler().is_some_and(|(_, running)| running >= config.poll_interval);
        self.has_slow_actor |= runs_long || slot.suspended().is_some();
    }

    /// Whether the last poll found a long-running handler or a suspended mailbox.
    pub(crate) fn has_slow_actor(&self) -> bool {
        self.has_slow_actor
    }

    pub(crate) fn is_series_limited(&self) -> bool {
        self.budget.has_refused
    }

    /// From the next poll on, reports also hold the actors that the lens picks. Returns whether it had none before.
    pub(crate) fn look_through(&mut self, lens: &Arc<Lens>) -> bool {
        let is_first = self.survey.is_none();
        self.survey.get_or_insert_with(|| Survey::new(lens.clone())).lens = lens.clone();
        is_first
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
