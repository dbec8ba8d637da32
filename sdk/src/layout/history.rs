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
const IS_DEDICATED: Bits = HAS_TAKEN.then(1);
const IS_AWAY: Bits = IS_DEDICATED.then(1);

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
    pub(crate) is_dedicated: bool,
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
    pub(crate) fn take(&mut self, take: &Take, now_ms: u64) -> u64 {
        let (&Take { dwell_ms, behind, .. }, takes) = (take, take.takes.max(1));
        let length = behind.saturating_add(1);
        let since_ms = if self.has_taken { self.since_take_ms(now_ms) } else { 0 };
        // Takes that went unseen either came at their earlier pace, or came quickly and had one pause among them.
        let gap_ms = since_ms / takes;
        let longest_gap_ms = if gap_ms >= take.earlier_gap_ms * SLOWDOWN { since_ms } else { gap_ms };
        let away_ms = if self.has_taken { longest_gap_ms } else { take.age_ms.max(dwell_ms) };
        let units_passed = |unit_ms| now_ms / unit_ms - now_ms.saturating_sub(since_ms) / unit_ms;
        let (steps, is_caught_up) = (units_passed(STEP_MS).min(MOST_STEPS), behind == 0 || dwell_ms < PROMPT_MS);

        let has_paused = dwell_ms.min(away_ms) >= PAUSE_MS;
        if has_paused && self.has_long_kept_up() {
            // One pause after a long calm is an outage. Only another, soon after, makes it a habit.
            self.calm = CALM_AT_FIRST;
        } else if has_paused {
            // With few messages, the first may have come late in the pause.
            let pause_ms = away_ms.min(dwell_ms * UNSEEN_PAUSE);
            // A shorter pause lowers it by an eighth of the difference, so that one outage is forgotten in time.
            let pause_s = pause_ms.div_ceil(1000);
            (self.pause_s, self.calm) = (pause_s + self.pause_s.saturating_sub(pause_s) * 7 / 8, 0);
        } else if self.pause_s > 0 && since_ms >= self.pause_s * 1000 / 2 {
            // A batch that finds one new message looks prompt too. It could not have come round much sooner, though.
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

    pub(crate) fn has_long_kept_up(&self) -> bool {
        self.pause_s == 0 && self.calm >= CALM_AFTER_PAUSE
    }

    /// Whether another take in this very millisecond would tell nothing new, judging by the second word alone.
    pub(super) fn is_up_to_date(takes: u64, now_ms: u64) -> bool {
        LAST_TAKE_MS.since(takes, now_ms) == 0 && PAUSE_S.of(takes) == 0 && CALM.of(takes) >= CALM_AT_FIRST
    }

    /// The second word, with another value of [`is_away`](Self::is_away).
    pub(super) fn with_away(takes: u64, is_away: bool) -> u64 {
        IS_AWAY.replace(takes, is_away.into())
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
            is_dedicated: IS_DEDICATED.of(takes) == 1,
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
            (IS_DEDICATED, self.is_dedicated.into()),
            (IS_AWAY, self.is_away.into()),
        ]);
        [lengths, takes | LAST_TAKE_MS.with(self.last_take_ms)]
    }
}
