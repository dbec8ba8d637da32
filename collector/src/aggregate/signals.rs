//! The ways in which an actor can be in trouble, each as a multiple of the level at which it becomes notable.

use std::time::Duration;

use actorscope::{QueueKind, read::SlotSnapshot};

use super::backlog::Waits;
use crate::Config;

/// Below the lowest dwell threshold of any profile.
const NOTABLE_DWELL_SECONDS: f32 = 0.001;
const NOTABLE_FILL: f32 = 0.75;

pub(super) const SIGNALS: usize = 9;
pub(super) const DWELL: usize = 5;

/// In order: stalled time, handler time, suspension, length, oldest age, dwell, fill, peak, and the actors held up.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Signals {
    levels: [f32; SIGNALS],
    pub(super) is_stalled: bool,
    is_stuck: bool,
    /// It is deadlocked, or the root of others' waits.
    pub(super) is_culprit: bool,
}

impl Signals {
    /// Whether nothing about the actor can be notable but its dwell, and the others that it holds up.
    #[inline]
    pub(super) fn is_idle(slot: &SlotSnapshot, config: &Config) -> bool {
        QueueKind::ALL.iter().all(|&kind| slot.queue(kind).length() == 0)
            && slot.handler().is_none()
            && slot.suspended().is_none()
            && slot.queue(QueueKind::User).peak().0 < config.listing.backlog
    }

    /// The level of [`DWELL`].
    #[inline]
    pub(super) fn of_dwell(slot: &SlotSnapshot, dwell_score: f32, config: &Config) -> f32 {
        let level = dwell_score * (1.0 / NOTABLE_DWELL_SECONDS);
        if level >= 1.0 && slot.age() >= config.listing.min_age { level } else { 0.0 }
    }

    #[inline]
    pub(super) fn of(slot: &SlotSnapshot, waits: Waits, dwell_score: f32, blame: u64, config: &Config) -> Self {
        let (listing, queue) = (&config.listing, slot.queue(QueueKind::User));
        let (peak, peak_ago) = queue.peak();
        let (running, suspended) = (slot.handler().map(|(_, running)| running), slot.suspended());
        let old = config.lasting().as_secs_f32();
        let time = |time: Duration| time.as_secs_f32() / old;
        let length = |length: u64| length as f32 / listing.backlog as f32;
        // These come and go in healthy short-lived actors, whose series would churn.
        let if_settled = |level: f32| if slot.age() >= listing.min_age { level } else { 0.0 };
        let mut levels = [
            time(waits.stalled),
            time(running.unwrap_or_default()),
            time(suspended.unwrap_or_default()),
            length(queue.length()),
            time(waits.oldest),
            Self::of_dwell(slot, dwell_score, config),
            if_settled(slot.capacity().map_or(0.0, |most| queue.length() as f32 / most.max(1) as f32 / NOTABLE_FILL)),
            if_settled(if peak_ago <= config.window { length(peak) } else { 0.0 }),
            blame as f32,
        ];
        levels.iter_mut().for_each(|level| *level = if *level >= 1.0 { *level } else { 0.0 });
        let is_stuck = running.is_some_and(|running| running >= config.stalled_after);
        Self { levels, is_stalled: waits.stalled >= config.stalled_after, is_stuck, is_culprit: blame > 0 }
    }

    /// Whether a page may have to name it.
    pub(super) fn has_stopped(&self) -> bool {
        self.is_stalled || self.is_stuck || self.is_culprit
    }

    /// Zero unless the signal is notable.
    #[inline]
    pub(super) fn level(&self, signal: usize) -> f32 {
        self.levels[signal]
    }

    #[inline]
    pub(super) fn is_notable(&self) -> bool {
        self.levels != [0.0; SIGNALS]
    }
}
