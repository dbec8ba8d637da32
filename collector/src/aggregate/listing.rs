//! Chooses the actors of one type that get series of their own: all of a small type, else the worst by each signal.
//!
//! A place is kept for as long as it can be, since an alert's hold restarts when its series does. A newcomer gets:
//!
//! 1. A free place.
//! 2. If it is notable, the place of an actor that has been calm for a whole window.
//! 3. If it is stalled, the place of any actor that is not; and if it holds others up, that of any actor that does not.
//! 4. If it is clearly the worst by some signal, a place in the newer half of the list. The older half stays, so that
//!    among many actors that are equally bad, some hold still long enough to fire.

use std::{sync::Arc, time::Duration};

use actorscope::read::SlotSnapshot;

use super::{
    backlog::Waits,
    budget::{ACTOR_SERIES, Need, SeriesBudget},
    signals::{DWELL, SIGNALS, Signals},
};
use crate::Config;

/// How much worse than every listed actor is "clearly".
const CLEARLY: f32 = 1.25;

/// One live actor in one poll.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub(super) slot: SlotSnapshot,
    pub(super) waits: Waits,
    pub(super) signals: Signals,
}

#[derive(Debug)]
pub(super) struct Listed {
    pub(super) pid: Arc<str>,
    pub(super) reading: Reading,
    since: Duration,
    last_notable: Option<Duration>,
    is_seen: bool,
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// In the order of listing.
    listed: Vec<Listed>,
    /// This poll's worst unlisted actors by each signal, worst first.
    notable: [Vec<Reading>; SIGNALS],
    /// This poll's first unlisted actors that are healthy and old enough.
    healthy: Vec<Reading>,
}

/// What a choice needs from outside its actor type.
pub(super) struct Context<'a> {
    pub(super) config: &'a Config,
    pub(super) now: Duration,
    pub(super) budget: &'a mut SeriesBudget,
    pub(super) pid: &'a dyn Fn(&SlotSnapshot) -> Option<String>,
}

impl Context<'_> {
    fn has_lasted(&self, since: Duration) -> bool {
        since + self.config.window <= self.now
    }
}

impl Listing {
    pub(super) fn listed(&self) -> &[Listed] {
        &self.listed
    }

    /// Takes note of a live actor. `may_be_listed` spares most of a large type the search.
    #[inline]
    pub(super) fn observe(
        &mut self,
        slot: &SlotSnapshot,
        waits: Waits,
        signals: Signals,
        may_be_listed: bool,
        config: &Config,
    ) {
        let reading = || Reading { slot: slot.clone(), waits, signals };
        if let Some(listed) = may_be_listed.then(|| self.find(slot)).flatten() {
            (listed.reading, listed.is_seen) = (reading(), true);
        } else if signals.is_notable() {
            for signal in 0..SIGNALS {
                let level = signals.level(signal);
                if self.is_among_worst(signal, level, config) {
                    let worst = &mut self.notable[signal];
                    worst.truncate(config.listing.actors_per_type - 1);
                    worst.insert(worst.partition_point(|other| other.signals.level(signal) >= level), reading());
                }
            }
        } else if self.has_room_for_healthy(slot, config) {
            self.healthy.push(reading());
        }
    }

    /// Whether [`observe`](Self::observe) would keep an unlisted actor that [is idle](Signals::is_idle).
    #[inline]
    pub(super) fn wants_idle(&self, slot: &SlotSnapshot, dwell_score: f32, config: &Config) -> bool {
        match Signals::of_dwell(slot, dwell_score, config) {
            0.0 => self.has_room_for_healthy(slot, config),
            level => self.is_among_worst(DWELL, level, config),
        }
    }

    #[inline]
    fn is_among_worst(&self, signal: usize, level: f32, config: &Config) -> bool {
        let Some(last_place) = config.listing.actors_per_type.checked_sub(1) else { return false };
        level > self.notable[signal].get(last_place).map_or(0.0, |last| last.signals.level(signal))
    }

    #[inline]
    fn has_room_for_healthy(&self, slot: &SlotSnapshot, config: &Config) -> bool {
        self.healthy.len() + self.listed.len() < config.listing.actors_per_type && slot.age() >= config.listing.min_age
    }

    /// Ends a poll: drops the actors that have stopped, and admits newcomers. Returns those that lost their places.
    pub(super) fn choose(&mut self, cx: &mut Context<'_>) -> Vec<SlotSnapshot> {
        let before = self.listed.len();
        self.listed.retain_mut(|listed| std::mem::take(&mut listed.is_seen));
        cx.budget.give_back((before - self.listed.len()) * ACTOR_SERIES);
        for listed in self.listed.iter_mut().filter(|listed| listed.reading.signals.is_notable()) {
            listed.last_notable = Some(cx.now);
        }

        // A newcomer can only displace one of its own type, so what was lent for trouble is returned once that is over.
        let mut unlisted = Vec::new();
        while let Some(place) = self.calm(cx).filter(|_| cx.budget.is_short()) {
            unlisted.push(self.listed.remove(place).reading.slot);
            cx.budget.give_back(ACTOR_SERIES);
        }

        // Each signal's worst, then each one's second worst, so that no signal takes every place.
        let mut newcomers: Vec<_> = self.notable.iter_mut().flat_map(|worst| worst.drain(..).enumerate()).collect();
        newcomers.sort_by_key(|(rank, reading)| (!reading.signals.is_culprit, !reading.signals.is_stalled, *rank));
        // Of two actors with one name, the older keeps it plain.
        self.healthy.sort_by_key(|reading| std::cmp::Reverse(reading.slot.age()));
        let newcomers = newcomers.into_iter().map(|(_, reading)| reading).chain(std::mem::take(&mut self.healthy));
        unlisted.extend(newcomers.filter_map(|reading| self.admit(reading, cx)));
        unlisted
    }

    /// The newest listed actor that has been calm for a whole window.
    fn calm(&self, cx: &Context<'_>) -> Option<usize> {
        self.listed.iter().rposition(|listed| listed.last_notable.is_none_or(|since| cx.has_lasted(since)))
    }

    fn find(&mut self, slot: &SlotSnapshot) -> Option<&mut Listed> {
        let id = |slot: &SlotSnapshot| (slot.index(), slot.generation());
        self.listed.iter_mut().find(|listed| id(&listed.reading.slot) == id(slot))
    }

    /// Lists an actor if the rules give it a place, and returns the one that it displaced.
    fn admit(&mut self, reading: Reading, cx: &mut Context<'_>) -> Option<SlotSnapshot> {
        let is_full = self.listed.len() >= cx.config.listing.actors_per_type;
        if self.find(&reading.slot).is_some() || (is_full && self.victim(&reading.signals, cx).is_none()) {
            return None;
        }
        let name = (cx.pid)(&reading.slot)?;
        let is_notable = reading.signals.is_notable();
        let is_first_stall =
            reading.signals.has_stopped() && !self.listed.iter().any(|listed| listed.reading.signals.has_stopped());
        let need = match (is_first_stall, is_notable) {
            (true, _) => Need::FirstStall,
            (false, true) => Need::Trouble,
            (false, false) => Need::Detail,
        };
        let displaced = if !is_full && cx.budget.take(ACTOR_SERIES, need) {
            None
        } else {
            Some(self.listed.remove(self.victim(&reading.signals, cx)?).reading.slot)
        };

        let is_free = |pid: &String| self.listed.iter().all(|listed| *listed.pid != **pid);
        let pid = (1..).map(|nth| if nth == 1 { name.clone() } else { format!("{name}#{nth}") }).find(is_free)?.into();
        let last_notable = is_notable.then_some(cx.now);
        self.listed.push(Listed { pid, reading, since: cx.now, last_notable, is_seen: false });
        displaced
    }

    /// The place that rules 2 to 4 give a newcomer. Within a rule, the newest listed goes first.
    fn victim(&self, newcomer: &Signals, cx: &Context<'_>) -> Option<usize> {
        if !newcomer.is_notable() {
            return None;
        }
        if let Some(calm) = self.calm(cx) {
            return Some(calm);
        }

        let worst_listed =
            |signal| self.listed.iter().map(|listed| listed.reading.signals.level(signal)).fold(0.0, f32::max);
        let worst: [f32; SIGNALS] = std::array::from_fn(worst_listed);
        let signals_of = |place: usize| &self.listed[place].reading.signals;
        // It alone speaks for some signal.
        let is_spokesman = |place: usize| {
            let speaks = |other: usize, signal: usize| signals_of(other).level(signal) * CLEARLY > worst[signal];
            let alone = |signal| (0..self.listed.len()).all(|other| speaks(other, signal) == (other == place));
            (0..SIGNALS).any(alone)
        };
        let mut innocent = (0..self.listed.len()).rev().filter(|&place| !signals_of(place).is_culprit);
        let mut unstalled = innocent.clone().filter(|&place| !signals_of(place).is_stalled);
        if newcomer.is_stalled || newcomer.is_culprit {
            let place = unstalled.clone().find(|&place| !is_spokesman(place)).or_else(|| unstalled.next());
            return place.or_else(|| innocent.next().filter(|_| newcomer.is_culprit));
        }

        let mut leads = (0..SIGNALS).filter(|&signal| newcomer.level(signal) > worst[signal] * CLEARLY).peekable();
        leads.peek()?;
        // Trouble of a kind that is already on show can wait until the victim has had a window.
        let is_new_trouble = leads.any(|signal| worst[signal] == 0.0);
        unstalled.find(|&place| {
            place >= self.listed.len() / 2
                && (is_new_trouble || cx.has_lasted(self.listed[place].since))
                && !is_spokesman(place)
        })
    }
}
