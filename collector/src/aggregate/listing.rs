//! Chooses the actors of one type that get series of their own: all of a small type, else the worst by each criterion.
//!
//! A place is kept for as long as it can be, since an alert's hold restarts when its series does. A newcomer gets:
//!
//! 1. A free place.
//! 2. If it is notable, the place of an actor that has been calm for a whole window.
//! 3. If it is stalled, harmful or a culprit, the place of any actor that is less [urgent](Urgency).
//! 4. If it is clearly the worst by some criterion, a place in the newer half of the list. The older half stays, so that
//!    among many actors that are equally bad, some hold still long enough to fire.

use std::{sync::Arc, time::Duration};

use actorscope::read::SlotSnapshot;

use super::{
    AggregateSettings,
    backlog::Ages,
    budget::{Priority, SeriesBudget},
    notability::{CRITERIA, DWELL, Notability, Urgency},
};

/// An actor is "clearly the worst" if its level is this many times that of every listed one.
const CLEARLY: f32 = 1.25;

/// One live actor in one poll.
#[derive(Clone, Debug)]
pub(super) struct Observation {
    pub(super) slot: SlotSnapshot,
    pub(super) ages: Ages,
    pub(super) notability: Notability,
}

#[derive(Debug)]
pub(super) struct Listed {
    pub(super) pid: Arc<str>,
    pub(super) observation: Observation,
    since: Duration,
    last_notable: Option<Duration>,
    is_seen: bool,
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// In the order of listing.
    listed: Vec<Listed>,
    /// The place of the listed actor that was observed last.
    last_found: usize,
    /// This poll's worst unlisted actors by each criterion, worst first.
    notable: [Vec<Observation>; CRITERIA],
    /// This poll's first unlisted actors that are healthy and old enough.
    healthy: Vec<Observation>,
}

/// What a choice needs from outside its actor type.
pub(super) struct Context<'a> {
    pub(super) settings: &'a AggregateSettings,
    pub(super) now: Duration,
    pub(super) budget: &'a mut SeriesBudget,
    pub(super) pid: &'a dyn Fn(&SlotSnapshot) -> Option<String>,
}

impl Context<'_> {
    fn has_lasted(&self, since: Duration) -> bool {
        since + self.settings.window <= self.now
    }
}

impl Listing {
    pub(super) fn listed(&self) -> &[Listed] {
        &self.listed
    }

    /// Takes note of a live actor. Without `may_be_listed` the list is not searched, which most of a large type skip.
    #[inline]
    pub(super) fn observe(
        &mut self,
        slot: &SlotSnapshot,
        ages: Ages,
        notability: Notability,
        may_be_listed: bool,
        settings: &AggregateSettings,
    ) {
        let observation = || Observation { slot: slot.clone(), ages, notability };
        if let Some(place) = may_be_listed.then(|| self.place_of(slot)).flatten() {
            let listed = &mut self.listed[place];
            (listed.observation, listed.is_seen, self.last_found) = (observation(), true, place);
        } else if notability.is_notable() {
            for criterion in 0..CRITERIA {
                let level = notability.level(criterion);
                if self.is_among_worst(criterion, level, settings) {
                    let worst = &mut self.notable[criterion];
                    worst.truncate(settings.listing.actors_per_type - 1);
                    worst.insert(
                        worst.partition_point(|other| other.notability.level(criterion) >= level),
                        observation(),
                    );
                }
            }
        } else if self.has_room_for_healthy(slot, settings) {
            self.healthy.push(observation());
        }
    }

    /// Whether [`observe`](Self::observe) would keep an unlisted actor that [is idle](Notability::is_idle).
    #[inline]
    pub(super) fn wants_idle(&self, slot: &SlotSnapshot, dwell_score: f32, settings: &AggregateSettings) -> bool {
        match Notability::of_dwell(slot, dwell_score, settings) {
            0.0 => self.has_room_for_healthy(slot, settings),
            level => self.is_among_worst(DWELL, level, settings),
        }
    }

    #[inline]
    fn is_among_worst(&self, criterion: usize, level: f32, settings: &AggregateSettings) -> bool {
        let Some(last_place) = settings.listing.actors_per_type.checked_sub(1) else { return false };
        level > self.notable[criterion].get(last_place).map_or(0.0, |last| last.notability.level(criterion))
    }

    #[inline]
    fn has_room_for_healthy(&self, slot: &SlotSnapshot, settings: &AggregateSettings) -> bool {
        self.healthy.len() + self.listed.len() < settings.listing.actors_per_type
            && slot.age() >= settings.listing.min_age
    }

    /// Ends a poll: drops the actors that have stopped, and admits newcomers. Returns those that lost their places.
    pub(super) fn choose(&mut self, cx: &mut Context<'_>) -> Vec<SlotSnapshot> {
        let before = self.listed.len();
        self.listed.retain_mut(|listed| std::mem::take(&mut listed.is_seen));
        cx.budget.give_back((before - self.listed.len()) * cx.budget.costs.actor);
        for listed in self.listed.iter_mut().filter(|listed| listed.observation.notability.is_notable()) {
            listed.last_notable = Some(cx.now);
        }

        // A newcomer can only displace an actor of its own type. So while the budget is short, calm actors are unlisted,
        // which frees series for trouble in other types.
        let mut unlisted = Vec::new();
        while let Some(place) = self.calm(cx).filter(|_| cx.budget.is_short()) {
            unlisted.push(self.listed.remove(place).observation.slot);
            cx.budget.give_back(cx.budget.costs.actor);
        }

        // Each criterion's worst, then each one's second worst, so that no criterion takes every place.
        let mut newcomers: Vec<_> = self.notable.iter_mut().flat_map(|worst| worst.drain(..).enumerate()).collect();
        newcomers.sort_by_key(|(rank, observation)| (std::cmp::Reverse(observation.notability.urgency), *rank));
        // Of two actors with one name, the older keeps it plain.
        self.healthy.sort_by_key(|observation| std::cmp::Reverse(observation.slot.age()));
        let newcomers =
            newcomers.into_iter().map(|(_, observation)| observation).chain(std::mem::take(&mut self.healthy));
        unlisted.extend(newcomers.filter_map(|observation| self.admit(observation, cx)));
        self.listed.shrink_to_fit();
        unlisted
    }

    /// The newest listed actor that has been calm for a whole window.
    fn calm(&self, cx: &Context<'_>) -> Option<usize> {
        self.listed.iter().rposition(|listed| listed.last_notable.is_none_or(|since| cx.has_lasted(since)))
    }

    #[inline]
    pub(super) fn place_of(&self, slot: &SlotSnapshot) -> Option<usize> {
        let id = |slot: &SlotSnapshot| (slot.index(), slot.generation());
        let is_it = |listed: &Listed| id(&listed.observation.slot) == id(slot);
        // Actors tend to be listed in the order of their slots, in which a poll meets them too.
        let next = Some(self.last_found + 1).filter(|&next| self.listed.get(next).is_some_and(is_it));
        next.or_else(|| self.listed.iter().position(is_it))
    }

    /// Lists an actor if the rules give it a place, and returns the one that it displaced.
    fn admit(&mut self, observation: Observation, cx: &mut Context<'_>) -> Option<SlotSnapshot> {
        let is_full = self.listed.len() >= cx.settings.listing.actors_per_type;
        if self.place_of(&observation.slot).is_some()
            || (is_full && self.place_to_take(&observation.notability, cx).is_none())
        {
            return None;
        }
        let name = (cx.pid)(&observation.slot)?;
        let is_notable = observation.notability.is_notable();
        let is_first_stall = observation.notability.has_stopped()
            && !self.listed.iter().any(|listed| listed.observation.notability.has_stopped());
        let priority = match (is_first_stall, is_notable) {
            (true, _) => Priority::FirstStall,
            (false, true) => Priority::Trouble,
            (false, false) => Priority::Detail,
        };
        let displaced = if !is_full && cx.budget.take(cx.budget.costs.actor, priority) {
            None
        } else {
            Some(self.listed.remove(self.place_to_take(&observation.notability, cx)?).observation.slot)
        };

        let is_free = |pid: &String| self.listed.iter().all(|listed| *listed.pid != **pid);
        let pid = (1..).map(|nth| if nth == 1 { name.clone() } else { format!("{name}#{nth}") }).find(is_free)?.into();
        let last_notable = is_notable.then_some(cx.now);
        self.listed.push(Listed { pid, observation, since: cx.now, last_notable, is_seen: false });
        displaced
    }

    /// The place that rules 2 to 4 give a newcomer. Within a rule, the newest listed goes first.
    fn place_to_take(&self, newcomer: &Notability, cx: &Context<'_>) -> Option<usize> {
        if !newcomer.is_notable() {
            return None;
        }
        if let Some(calm) = self.calm(cx) {
            return Some(calm);
        }

        let worst_listed = |criterion| {
            self.listed.iter().map(|listed| listed.observation.notability.level(criterion)).fold(0.0, f32::max)
        };
        let worst: [f32; CRITERIA] = std::array::from_fn(worst_listed);
        let notability_of = |place: usize| &self.listed[place].observation.notability;
        // Without this actor, the list would no longer show the worst level of some criterion.
        let is_only_example = |place: usize| {
            let shows =
                |other: usize, criterion: usize| notability_of(other).level(criterion) * CLEARLY > worst[criterion];
            let alone = |criterion| (0..self.listed.len()).all(|other| shows(other, criterion) == (other == place));
            (0..CRITERIA).any(alone)
        };
        let newest_first = (0..self.listed.len()).rev();
        let mut unstalled = newest_first.clone().filter(|&place| notability_of(place).urgency == Urgency::None);
        if newcomer.urgency > Urgency::None {
            let least_urgent = newest_first.min_by_key(|&place| notability_of(place).urgency);
            let least_urgent = least_urgent.filter(|&place| notability_of(place).urgency < newcomer.urgency);
            return unstalled.find(|&place| !is_only_example(place)).or(least_urgent);
        }

        let mut leads =
            (0..CRITERIA).filter(|&criterion| newcomer.level(criterion) > worst[criterion] * CLEARLY).peekable();
        leads.peek()?;
        // Trouble of a kind that is already on show can wait until the actor to displace has been listed for a window.
        let is_new_trouble = leads.any(|criterion| worst[criterion] == 0.0);
        unstalled.find(|&place| {
            place >= self.listed.len() / 2
                && (is_new_trouble || cx.has_lasted(self.listed[place].since))
                && !is_only_example(place)
        })
    }
}
