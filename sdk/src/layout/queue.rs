//! One queue's words in a slot: its exact counters, and the marks that let a late reader tell its age and its peak.
//!
//! The senders' cache line:
//! ```text
//! 0 enqueued   1 sampler   2 head mark   3 waiting mark   4 peak   5 evicted   6 newest mark   7 offers
//! ```
//! `dequeued` and `abandoned` are on the consumer's line. The counters never reset, so `enqueued` also numbers the messages.
//!
//! A mark says "message N had been accepted by time T". While fewer than N have left, one of the first N is still
//! waiting, in whatever order they leave; so `now - T` is a lower bound on the age of the oldest.

use super::{Bits, Word};

const ENQUEUED: usize = 0;
const SAMPLER: usize = 1;
/// A mark for the message that was next to leave. While that message is still waiting, none has left since the mark's
/// time.
const HEAD_MARK: usize = 2;
/// A mark for the newest message at the time. It is kept until that message leaves, so it gives an age for a backlog
/// that is moving.
const WAITING_MARK: usize = 3;
const PEAK: usize = 4;
const EVICTED: usize = 5;
/// A mark for the newest message, renewed every time. It dates a burst that ended before the consumer got stuck, when
/// the messages of the other two marks have left.
const NEWEST_MARK: usize = 6;
/// Numbers the messages that are stamped before the queue has accepted them.
const OFFERS: usize = 7;

/// A mark's message number, or the peak's length.
const COUNT: Bits = Bits::new(0, 32);
const TIME_MS: Bits = COUNT.then(32);

/// How long a peak is kept. Readers cannot reset it, so a lower peak replaces it once every reader has had time to see
/// it.
const PEAK_HOLD_MS: u64 = 4_000;

pub(crate) struct QueueWords<'a, W> {
    pub(super) line: &'a [W],
    pub(super) dequeued: &'a W,
    pub(super) abandoned: &'a W,
}

/// A copy of one queue's words.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueueCopy {
    pub(crate) enqueued: u64,
    pub(crate) dequeued: u64,
    pub(crate) evicted: u64,
    pub(crate) abandoned: u64,
    head_mark: u64,
    later_marks: [u64; 2],
    peak: u64,
}

impl<'a, W: Word> QueueWords<'a, W> {
    /// Counts a message, and returns its number.
    #[inline]
    pub(crate) fn enqueue(&self, is_exclusive: bool) -> u64 {
        count_one(&self.line[ENQUEUED], is_exclusive)
    }

    /// Takes back an [`enqueue`](Self::enqueue). Only for a queue that will never accept another message.
    #[cfg(feature = "std")]
    pub(crate) fn retract(&self) {
        self.line[ENQUEUED].decrease(1);
    }

    #[inline]
    pub(crate) fn offer(&self, is_exclusive: bool) -> u64 {
        count_one(&self.line[OFFERS], is_exclusive)
    }

    /// Sets the count of offers to the count of enqueues, so that a new sampler can start from either numbering.
    pub(crate) fn restart_offers(&self) {
        self.line[OFFERS].set(self.enqueued());
    }

    #[inline]
    pub(crate) fn dequeue(&self, is_exclusive: bool) {
        count_one(self.dequeued, is_exclusive);
    }

    pub(crate) fn evict(&self) {
        self.line[EVICTED].increase(1);
    }

    pub(crate) fn abandon(&self, count: u64) {
        self.abandoned.increase(count);
    }

    pub(crate) fn enqueued(&self) -> u64 {
        self.line[ENQUEUED].get()
    }

    pub(crate) fn dequeued(&self) -> u64 {
        self.dequeued.get()
    }

    pub(crate) fn abandoned(&self) -> u64 {
        self.abandoned.get()
    }

    pub(crate) fn length(&self) -> u64 {
        self.enqueued().saturating_sub(self.removed())
    }

    #[inline]
    pub(crate) fn sampler(&self) -> &'a W {
        &self.line[SAMPLER]
    }

    #[inline]
    pub(super) fn removed(&self) -> u64 {
        self.dequeued.get().wrapping_add(self.line[EVICTED].get()).wrapping_add(self.abandoned.get())
    }

    /// Renews the marks and the peak after message `number` has been accepted. Returns the time that it read.
    ///
    /// Senders may race here. Every value that they store is valid, so plain stores are enough.
    #[inline]
    pub(crate) fn mark(&self, number: u64, clock_ms: impl FnOnce() -> u64) -> u64 {
        // Read the count before the time. In the other order, a pause between the two would date the last dequeue too
        // early.
        let (removed, now_ms) = (self.removed(), clock_ms());
        let Some(length @ 1..) = number.checked_sub(removed) else { return now_ms };
        let now = TIME_MS.with(now_ms);
        if position(self.line[HEAD_MARK].get(), removed) != 1 {
            self.line[HEAD_MARK].set(now | COUNT.with(removed + 1));
        }
        if !(1..=COUNT.max() / 2).contains(&position(self.line[WAITING_MARK].get(), removed)) {
            self.line[WAITING_MARK].set(now | COUNT.with(number));
        }
        self.line[NEWEST_MARK].set(now | COUNT.with(number));
        let peak = self.line[PEAK].get();
        if length >= COUNT.of(peak) || TIME_MS.elapsed(peak, now_ms) >= PEAK_HOLD_MS {
            self.line[PEAK].set(now | COUNT.with(length.min(COUNT.max())));
        }
        now_ms
    }

    /// Counts the messages that the slot's last owner left as abandoned. Readers have counted them so since the slot
    /// closed.
    pub(super) fn abandon_leftovers(&self) {
        self.abandon(self.length());
        self.line[PEAK].set(0);
        // Reset the marks. A retracted message may have left some, and the next owner's first message will have the
        // same number.
        for mark in [HEAD_MARK, WAITING_MARK, NEWEST_MARK] {
            self.line[mark].set(COUNT.with(self.removed()));
        }
    }

    #[inline]
    pub(super) fn copy(&self) -> QueueCopy {
        // Load the count of enqueues before the counts of removals. A message that passes between the loads then makes
        // the queue look shorter. In the other order it would look longer, without limit if this thread were preempted.
        let enqueued = self.line[ENQUEUED].acquire();
        let (dequeued, abandoned) = (self.dequeued.get(), self.abandoned.get());
        if enqueued | dequeued | abandoned == 0 {
            return QueueCopy::default();
        }
        let mut copy = QueueCopy {
            enqueued,
            dequeued,
            evicted: self.line[EVICTED].get(),
            abandoned,
            head_mark: self.line[HEAD_MARK].get(),
            later_marks: [self.line[WAITING_MARK].get(), self.line[NEWEST_MARK].get()],
            peak: self.line[PEAK].get(),
        };
        copy.enqueued = enqueued.max(copy.removed());
        copy
    }
}

/// Adds one, and returns the new count. A writer with exclusive access needs no atomic add.
#[inline]
fn count_one(word: &impl Word, is_exclusive: bool) -> u64 {
    if !is_exclusive {
        return word.increase(1);
    }
    let count = word.get().wrapping_add(1);
    word.publish(count);
    count
}

/// The position of a mark's message in the queue, from 1. It is zero or huge once the message has left.
#[inline]
fn position(mark: u64, removed: u64) -> u64 {
    COUNT.of(mark).wrapping_sub(removed) & COUNT.max()
}

impl QueueCopy {
    #[inline]
    pub(crate) fn removed(&self) -> u64 {
        self.dequeued.saturating_add(self.evicted).saturating_add(self.abandoned)
    }

    #[inline]
    pub(crate) fn length(&self) -> u64 {
        self.enqueued - self.removed()
    }

    /// A lower bound on how long the queue has held messages with none leaving.
    pub(crate) fn stood_still_ms(&self, now_ms: u64) -> u64 {
        let holds = self.length() > 0 && position(self.head_mark, self.removed()) == 1;
        if holds { TIME_MS.elapsed(self.head_mark, now_ms) } else { 0 }
    }

    /// A lower bound on the age of the oldest message.
    pub(crate) fn oldest_ms(&self, now_ms: u64) -> u64 {
        let waits = |&mark: &u64| (1..=self.length()).contains(&position(mark, self.removed()));
        let ages = self.later_marks.into_iter().filter(waits).map(|mark| TIME_MS.elapsed(mark, now_ms));
        ages.fold(self.stood_still_ms(now_ms), u64::max)
    }

    /// An upper bound on the age of the newest message.
    pub(crate) fn newest_ms(&self, now_ms: u64) -> u64 {
        TIME_MS.elapsed(self.later_marks[1], now_ms)
    }

    /// The last peak's length, and how long ago it was.
    #[inline]
    pub(crate) fn peak(&self, now_ms: u64) -> (u64, u64) {
        (COUNT.of(self.peak), TIME_MS.elapsed(self.peak, now_ms))
    }
}
