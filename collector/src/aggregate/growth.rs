//! Tells a queue or a stash that keeps growing from one that has had a burst.

use std::time::Duration;

/// A queue has to set new records for this long.
const GROWS_FOR: Duration = Duration::from_mins(2);
/// A longer gap between two records ends a spell of growth.
const RECORD_GAP: Duration = Duration::from_secs(30);
/// A stash has not grown until it has gained this many messages.
const STASH_GAIN: u64 = 10;

#[derive(Debug, Default)]
pub(super) struct QueueGrowth {
    dequeued: u64,
    spell: Option<Spell>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Spell {
    since: Duration,
    highest: u64,
    last_rise: Duration,
}

impl Spell {
    fn rise_to(&mut self, length: u64, now: Duration) {
        if length > self.highest {
            (self.highest, self.last_rise) = (length, now);
        }
    }

    fn length(&self) -> Duration {
        self.last_rise.saturating_sub(self.since)
    }
}

impl QueueGrowth {
    /// Returns whether the queue has outgrown its `usual` length, and has yet to lose half of its messages since.
    ///
    /// It grows only while its consumer takes messages. With none taken, it is stalled, or waits for its batch.
    pub(super) fn observe(&mut self, length: u64, dequeued: u64, usual: u64, now: Duration) -> bool {
        let has_taken = std::mem::replace(&mut self.dequeued, dequeued) != dequeued;
        self.spell.take_if(|spell| match spell.length() >= GROWS_FOR {
            true => length <= spell.highest / 2,
            false => spell.last_rise + RECORD_GAP < now || length <= usual,
        });
        if has_taken && length > usual {
            self.spell.get_or_insert(Spell { since: now, highest: length, last_rise: now }).rise_to(length, now);
        }
        self.spell.is_some_and(|spell| spell.length() >= GROWS_FOR)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StashGrowth {
    at_first: u64,
    spell: Spell,
}

impl StashGrowth {
    /// Returns for how long the stash has been growing, without ever shrinking.
    pub(super) fn observe(growth: &mut Option<Self>, stashed: u64, now: Duration) -> Duration {
        // A few messages that have lain there for long are not the start of today's growth.
        let has_rested =
            |it: &Self| it.spell.highest < it.at_first + STASH_GAIN && it.spell.last_rise + 10 * RECORD_GAP < now;
        growth.take_if(|growth| stashed < growth.spell.highest || has_rested(growth));
        if stashed == 0 {
            return Duration::ZERO;
        }
        let spell = Spell { since: now, highest: stashed, last_rise: now };
        let growth = growth.get_or_insert(Self { at_first: stashed, spell });
        growth.spell.rise_to(stashed, now);
        if stashed >= growth.at_first + STASH_GAIN { growth.spell.length() } else { Duration::ZERO }
    }
}
