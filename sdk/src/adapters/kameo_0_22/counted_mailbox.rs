//! Counts and times messages that carry no stamp, by pairing the nth send with the nth receive.
//!
//! Senders that race may swap neighbouring stamps. A timed message takes a lock on each side.

use alloc::collections::VecDeque;
use core::time::Duration;
use std::sync::Mutex;

use portable_atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{MailboxProbe, QueueKind::User, Stamp, adapters::lock, terms::SampleKind};

#[derive(Debug)]
pub(super) struct CountedMailbox {
    pub(super) probe: MailboxProbe,
    /// The stamps of the timed messages that are waiting, ordered by message number.
    stamps: Mutex<VecDeque<(u64, Stamp)>>,
    /// The lowest message number in `stamps`, so that the receiver can skip the lock until then.
    due: AtomicU64,
    consumer: ReceiverCounts,
}

/// The counts that only the receiver writes. They have a cache line of their own, apart from the one that senders read.
#[derive(Debug)]
#[repr(align(64))]
struct ReceiverCounts {
    /// The number of the last message that left.
    left: AtomicU64,
    /// Whether the actor is stopping, and so receives messages without handling them.
    is_draining: AtomicBool,
    /// How many messages were received while draining. After a restart, kameo first delivers the tells among them,
    /// without counting them again.
    drained: AtomicU64,
}

impl CountedMailbox {
    pub(super) fn new(probe: MailboxProbe) -> Self {
        let consumer =
            ReceiverCounts { left: probe.last_number().into(), is_draining: false.into(), drained: 0.into() };
        Self { probe, stamps: Mutex::default(), due: u64::MAX.into(), consumer }
    }

    /// Counts a message that has been pushed. The receiver may have taken it already.
    #[inline]
    pub(super) fn sent(&self) {
        let (number, stamp) = self.probe.enqueue_numbered();
        if stamp.is_picked() {
            self.store_stamp(number, stamp);
        }
    }

    /// Records that the receiver has taken a signal. `is_message` says whether it is a message.
    #[inline]
    pub(super) fn received(&self, is_message: bool) {
        let ReceiverCounts { left, is_draining, drained } = &self.consumer;
        if is_draining.load(Relaxed) {
            return drained.store(drained.load(Relaxed) + u64::from(is_message), Relaxed);
        }
        if let discarded @ 1.. = drained.load(Relaxed) {
            drained.store(0, Relaxed);
            self.probe.abandon(User, discarded as usize);
            self.take_stamp(left.fetch_add(discarded, Relaxed) + discarded, |_| {});
        }
        if is_message {
            self.dequeue();
        }
    }

    /// Records that a message has reached the actor. One that was drained before a restart counts as dequeued now.
    #[inline]
    pub(super) fn delivered(&self) {
        if let Some(rest) = self.consumer.drained.load(Relaxed).checked_sub(1) {
            self.consumer.drained.store(rest, Relaxed);
            self.dequeue();
        }
    }

    pub(super) fn set_draining(&self, is_draining: bool) {
        self.consumer.is_draining.store(is_draining, Relaxed);
    }

    #[inline]
    fn dequeue(&self) {
        let number = self.consumer.left.load(Relaxed) + 1;
        self.consumer.left.store(number, Relaxed);
        // If a stamp was stored only after its message had left, that message did not wait, so its dwell is zero.
        let unwaited = |late| self.probe.record(SampleKind::Dwell(User), Duration::ZERO, late);
        let stamp = if self.due.load(Relaxed) <= number { self.take_stamp(number, unwaited) } else { Stamp::default() };
        self.probe.dequeue(User, stamp);
    }

    #[cold]
    fn store_stamp(&self, number: u64, stamp: Stamp) {
        let mut stamps = lock(&self.stamps);
        let place = stamps.partition_point(|&(other, _)| other < number);
        stamps.insert(place, (number, stamp));
        self.due.store(stamps[0].0, Relaxed);
    }

    /// Takes the stamp of this message, if it has one. The stamps of earlier messages are given to `passed`.
    #[cold]
    fn take_stamp(&self, number: u64, passed: impl Fn(Stamp)) -> Stamp {
        let mut stamps = lock(&self.stamps);
        while let Some((_, stamp)) = stamps.pop_front_if(|(other, _)| *other < number) {
            passed(stamp);
        }
        let own = stamps.pop_front_if(|(other, _)| *other == number);
        self.due.store(stamps.front().map_or(u64::MAX, |&(next, _)| next), Relaxed);
        own.unwrap_or_default().1
    }
}
