//! How much an actor deserves series of its own, by each of several criteria.
//!
//! A level is a multiple of the value at which the actor becomes notable by that criterion.

use std::time::Duration;

use actorscope::{QueueKind, read::SlotSnapshot};

use super::{AggregateSettings, Harm, backlog::Ages};

/// Below the lowest dwell threshold of any profile.
const NOTABLE_DWELL_SECONDS: f32 = 0.001;
const NOTABLE_FILL: f32 = 0.75;

pub(super) const CRITERIA: usize = 10;
pub(super) const DWELL: usize = 5;

/// The criteria are stalled time, handler time, suspension, length, oldest age, dwell, fill, peak, actors held up
/// and harm.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Notability {
    levels: [f32; CRITERIA],
    pub(super) is_stalled: bool,
    is_stuck: bool,
    pub(super) urgency: Urgency,
}

/// Whether a page may have to name an actor, from the least likely.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    #[default]
    None,
    /// It is stalled, but so is a pool at rest.
    Stalled,
    /// It keeps someone waiting, or loses work.
    Harmful,
    /// It is deadlocked, or the root of others' waits.
    Culprit,
}

impl Notability {
    /// Whether nothing about the actor can be notable but its dwell, and the others that it holds up.
    #[inline]
    pub(super) fn is_idle(slot: &SlotSnapshot, settings: &AggregateSettings) -> bool {
        QueueKind::ALL.iter().all(|&kind| slot.queue(kind).length() == 0)
            && slot.handler().is_none()
            && slot.suspended().is_none()
            && slot.stashed() == 0
            && slot.queue(QueueKind::User).peak().0 < settings.listing.backlog
    }

    /// Whether a slot by itself shows nothing that lists its actor at once.
    pub(super) fn is_calm(slot: &SlotSnapshot, settings: &AggregateSettings) -> bool {
        let (queue, running) = (slot.queue(QueueKind::User), slot.handler().map(|(_, running)| running));
        let longest = queue.oldest_age().max(running.max(slot.suspended()).unwrap_or_default());
        queue.length() < settings.listing.backlog && longest < settings.standstill_after()
    }

    /// The level of [`DWELL`].
    #[inline]
    pub(super) fn of_dwell(slot: &SlotSnapshot, dwell_score: f32, settings: &AggregateSettings) -> f32 {
        let level = dwell_score * (1.0 / NOTABLE_DWELL_SECONDS);
        if level >= 1.0 && slot.age() >= settings.listing.min_age { level } else { 0.0 }
    }

    #[inline]
    pub(super) fn of(
        slot: &SlotSnapshot,
        ages: Ages,
        harm: &Harm,
        dwell_score: f32,
        held_up: u64,
        settings: &AggregateSettings,
    ) -> Self {
        let (listing, queue) = (&settings.listing, slot.queue(QueueKind::User));
        let (peak, peak_ago) = queue.peak();
        let (running, suspended) = (slot.handler().map(|(_, running)| running), slot.suspended());
        let old = settings.standstill_after().as_secs_f32();
        let time = |time: Duration| time.as_secs_f32() / old;
        let length = |length: u64| length as f32 / listing.backlog as f32;
        // These come and go in healthy short-lived actors, whose series would churn.
        let if_settled = |level: f32| if slot.age() >= listing.min_age { level } else { 0.0 };
        let mut levels = [
            time(ages.stalled),
            time(running.unwrap_or_default()),
            time(suspended.unwrap_or_default()),
            length(queue.length().saturating_add(slot.stashed())),
            time(ages.oldest),
            Self::of_dwell(slot, dwell_score, settings),
            if_settled(slot.capacity().map_or(0.0, |most| queue.length() as f32 / most.max(1) as f32 / NOTABLE_FILL)),
            if_settled(if peak_ago <= settings.window { length(peak) } else { 0.0 }),
            held_up as f32,
            time(harm.longest()),
        ];
        levels.iter_mut().for_each(|level| *level = if *level >= 1.0 { *level } else { 0.0 });
        let is_stuck = running.is_some_and(|running| running >= settings.stalled_after);
        let is_stalled = ages.stalled >= settings.stalled_after;
        let urgency = match (held_up > 0, harm.longest() >= settings.stalled_after || harm.is_outgrown, is_stalled) {
            (true, ..) => Urgency::Culprit,
            (_, true, _) => Urgency::Harmful,
            (.., true) => Urgency::Stalled,
            _ => Urgency::None,
        };
        Self { levels, is_stalled, is_stuck, urgency }
    }

    /// Whether a page may have to name it.
    pub(super) fn has_stopped(&self) -> bool {
        self.is_stuck || self.urgency >= Urgency::Harmful
    }

    /// Zero unless the criterion is notable.
    #[inline]
    pub(super) fn level(&self, criterion: usize) -> f32 {
        self.levels[criterion]
    }

    #[inline]
    pub(super) fn is_notable(&self) -> bool {
        self.levels != [0.0; CRITERIA]
    }
}
