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
    /// By the message's number.
    stamps: Mutex<VecDeque<(u64, Stamp)>>,
    /// The first of those numbers.
    due: AtomicU64,
    consumer: ReceiverCounts,
}

/// Only the receiver writes these, so they keep away from the line that senders read.
#[derive(Debug)]
#[repr(align(64))]
struct ReceiverCounts {
    /// The number of the last message that left.
    left: AtomicU64,
    /// The actor is stopping, and what it receives it does not handle.
    is_draining: AtomicBool,
    /// Those messages. After a restart, kameo delivers the tells among them first, without counting them again.
    drained: AtomicU64,
}

impl CountedMailbox {
    pub(super) fn new(probe: MailboxProbe) -> Self {
        let consumer =
            ReceiverCounts { left: probe.last_number().into(), is_draining: false.into(), drained: 0.into() };
        Self { probe, stamps: Mutex::default(), due: u64::MAX.into(), consumer }
    }

    /// A message has been pushed, and may have been taken already.
    #[inline]
    pub(super) fn sent(&self) {
        let (number, stamp) = self.probe.enqueue_numbered();
        if stamp.is_picked() {
            self.store_stamp(number, stamp);
        }
    }

    /// The receiver has taken a message, or else another signal.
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

    /// A message has reached the actor.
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
        // A stamp that was filed only after its message had left tells that it did not wait.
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

    /// The stamp of this message, if it has one. Those of earlier ones go to `passed`.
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
