//! How a channel's consumer has behaved, in two words. It is renewed at each take of a sampled message.
//!
//! The app keeps it, so that a collector that has just started, or one run of `dump`, judges as an old one does.

use super::Bits;

const FIRST_FILL: Bits = Bits::new(0, 21);
const HIGH: Bits = FIRST_FILL.then(21);
const DRAINED_FROM: Bits = HIGH.then(21);

const LAST_TAKE_MS: Bits = Bits::new(0, 32);
const PAUSE_S: Bits = LAST_TAKE_MS.then(14);
const CALM: Bits = PAUSE_S.then(9);
const BUSY_S: Bits = CALM.then(4);
const HAS_TAKEN: Bits = BUSY_S.then(1);
const HAS_REFILLED: Bits = HAS_TAKEN.then(1);
const IS_AWAY: Bits = HAS_REFILLED.then(1);

/// The unit of [`History::calm`].
const STEP_MS: u64 = 125;
/// One take stands for no more time than this.
const MOST_STEPS: u64 = 5000 / STEP_MS;
/// A message that waited less was taken promptly, however many were behind it.
const PROMPT_MS: u64 = 100;
/// Messages that wait this long, with none taken, have met a pause.
const PAUSE_MS: u64 = 5000;
/// Takes that seem this many times slower than before had a pause among them.
const SLOWDOWN: u64 = 4;
/// A pause is taken to be at most this many times the wait that showed it.
const UNSEEN_PAUSE: u64 = 4;
/// The calm after which a consumer counts as keeping up: from its start, and once it has paused.
const CALM_AT_FIRST: u64 = 1000 / STEP_MS;
const CALM_AFTER_PAUSE: u64 = 30_000 / STEP_MS;
/// A first fill that is no larger is cheap to go on allowing for.
const SMALL_FILL: u64 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct History {
    /// The length at the first take. For a pool that was filled beforehand, it is the pool's size.
    pub(crate) first_fill: u64,
    /// The highest length since the queue was last drained.
    pub(crate) high: u64,
    /// The highest length that it has been drained from.
    pub(crate) drained_from: u64,
    /// About the longest of its recent pauses. It is zero again once the consumer keeps up.
    pub(crate) pause_s: u64,
    /// It rises with the time in which takes are prompt or empty the queue, and falls with the time in which they do not.
    calm: u64,
    /// In how many different seconds it has taken a message.
    busy_s: u64,
    last_take_ms: u64,
    has_taken: bool,
    /// Whether the queue has come back to half its first fill, as a pool does and a backlog from the start does not.
    has_refilled: bool,
    /// Whether the consumer has not asked for another message since the last sampled one.
    pub(crate) is_away: bool,
}

/// The take of a sampled message.
pub(crate) struct Take {
    pub(crate) dwell_ms: u64,
    /// How long the channel has existed.
    pub(crate) age_ms: u64,
    /// How many messages it left in the queue.
    pub(crate) behind: u64,
    /// How many have been taken since the last sampled one, itself included.
    pub(crate) takes: u64,
    /// The mean time between takes before that one.
    pub(crate) earlier_gap_ms: u64,
}

impl History {
    /// Returns the mean time between the takes since the last sampled one.
    pub(crate) fn take(&mut self, take: &Take, capacity: Option<u64>, now_ms: u64) -> u64 {
        let (&Take { dwell_ms, behind, .. }, takes) = (take, take.takes.max(1));
        let length = behind.saturating_add(1);
        let since_ms = if self.has_taken { self.since_take_ms(now_ms) } else { 0 };
        // Takes that went unseen either came at their earlier pace, or came quickly and had one pause among them.
        let gap_ms = since_ms / takes;
        let longest_gap_ms = if gap_ms >= take.earlier_gap_ms * SLOWDOWN { since_ms } else { gap_ms };
        let away_ms = if self.has_taken { longest_gap_ms } else { take.age_ms.max(dwell_ms) };
        let units_passed = |unit_ms| now_ms / unit_ms - now_ms.saturating_sub(since_ms) / unit_ms;
        let (steps, is_caught_up) = (units_passed(STEP_MS).min(MOST_STEPS), behind == 0 || dwell_ms < PROMPT_MS);

        if dwell_ms.min(away_ms) >= PAUSE_MS {
            // With few messages, the first may have come late in the pause.
            let pause_ms = away_ms.min(dwell_ms * UNSEEN_PAUSE);
            // A shorter pause lowers it by an eighth of the difference, so that one outage is forgotten in time.
            let pause_s = pause_ms.div_ceil(1000);
            (self.pause_s, self.calm) = (pause_s + self.pause_s.saturating_sub(pause_s) * 7 / 8, 0);
        } else if is_caught_up {
            self.calm += steps.max((behind == 0 && self.pause_s == 0).into());
        } else {
            self.calm = self.calm.saturating_sub(steps);
        }
        if self.calm >= CALM_AFTER_PAUSE {
            self.pause_s = 0;
        }

        if !self.has_taken {
            self.first_fill = length;
        }
        self.has_refilled |= self.drained_from > 0 && length * 2 >= self.first_fill;
        if self.calm >= CALM.max()
            && !self.has_refilled
            && self.first_fill > SMALL_FILL
            && capacity != Some(self.first_fill)
        {
            self.first_fill = 0;
        }
        self.high = self.high.max(length);
        // Only some takes are seen here, so the one that empties a long queue may not be.
        if behind <= self.high / 16 {
            (self.drained_from, self.high) = (self.drained_from.max(self.high), 0);
        }
        self.busy_s += units_passed(1000).min(1);
        (self.last_take_ms, self.has_taken) = (now_ms, true);
        gap_ms
    }

    pub(crate) fn is_keeping_up(&self) -> bool {
        self.pause_s == 0 && self.calm >= CALM_AT_FIRST
    }

    /// Whether it has been seen for long enough to say what is usual for it.
    pub(crate) fn is_known(&self) -> bool {
        self.is_keeping_up() || self.pause_s > 0 || self.is_well_known()
    }

    /// Whether it has taken messages at many different times.
    pub(crate) fn is_well_known(&self) -> bool {
        self.busy_s >= BUSY_S.max()
    }

    pub(crate) fn since_take_ms(&self, now_ms: u64) -> u64 {
        LAST_TAKE_MS.elapsed(self.last_take_ms, now_ms)
    }

    pub(super) fn from_words([lengths, takes]: [u64; 2]) -> Self {
        Self {
            first_fill: FIRST_FILL.of(lengths),
            high: HIGH.of(lengths),
            drained_from: DRAINED_FROM.of(lengths),
            pause_s: PAUSE_S.of(takes),
            calm: CALM.of(takes),
            busy_s: BUSY_S.of(takes),
            last_take_ms: LAST_TAKE_MS.of(takes),
            has_taken: HAS_TAKEN.of(takes) == 1,
            has_refilled: HAS_REFILLED.of(takes) == 1,
            is_away: IS_AWAY.of(takes) == 1,
        }
    }

    /// A value that does not fit is stored as the largest that does.
    pub(super) fn to_words(self) -> [u64; 2] {
        let pack =
            |fields: &[(Bits, u64)]| fields.iter().map(|&(field, value)| field.with(value.min(field.max()))).sum();
        let lengths = pack(&[(FIRST_FILL, self.first_fill), (HIGH, self.high), (DRAINED_FROM, self.drained_from)]);
        let takes: u64 = pack(&[
            (PAUSE_S, self.pause_s),
            (CALM, self.calm),
            (BUSY_S, self.busy_s),
            (HAS_TAKEN, self.has_taken.into()),
            (HAS_REFILLED, self.has_refilled.into()),
            (IS_AWAY, self.is_away.into()),
        ]);
        [lengths, takes | LAST_TAKE_MS.with(self.last_take_ms)]
    }
}
