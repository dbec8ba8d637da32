//! Tells a queue or a stash that keeps growing from one that has had a burst.

use std::time::Duration;

/// A queue has to be still growing this long after it has passed its usual length.
const GROWS_FOR: Duration = Duration::from_mins(2);
/// It then has to gain an eighth of its length, or this many messages.
const QUEUE_GAIN: u64 = 4096;
/// A few stashed messages that have lain for this long are not the start of what follows.
const STASH_REST: Duration = Duration::from_mins(5);
/// A stash has not grown until it has gained this many messages.
const STASH_GAIN: u64 = 10;

#[derive(Debug, Default)]
pub(super) struct QueueGrowth {
    dequeued: u64,
    spell: Option<Spell>,
    /// Its highest length in the first [`GROWS_FOR`] of the spell.
    early_high: u64,
}

#[derive(Clone, Copy, Debug)]
struct Spell {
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
        self.spell.take_if(|spell| length <= usual.max(spell.highest / 2));
        if has_taken && length > usual {
            let spell = self.spell.get_or_insert(Spell { since: now, highest: length, last_rise: now });
            spell.rise_to(length, now);
            if spell.length() < GROWS_FOR {
                self.early_high = spell.highest;
            }
        }
        self.spell.is_some_and(|spell| spell.highest - self.early_high > (self.early_high / 8).min(QUEUE_GAIN))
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
        let has_rested =
            |it: &Self| it.spell.highest < it.at_first + STASH_GAIN && it.spell.last_rise + STASH_REST < now;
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
