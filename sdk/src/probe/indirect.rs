//! Probe methods for adapters whose library cannot carry a stamp with a message, or reports an event only afterwards.

use core::time::Duration;

use super::{MailboxProbe, Stamp};
use crate::{
    Clock, Measures, QueueKind,
    layout::{TICK_NS, Word, actor_type},
    terms::SampleKind,
};

impl MailboxProbe {
    /// Decides whether to time a handler whose message has no stamp. It uses the system queue's sampler, because no
    /// adapter has a system queue.
    #[inline]
    pub(crate) fn sample_handler(&self, is_exclusive: bool) -> Stamp {
        self.tracked.as_ref().map_or(Stamp::UNPICKED, |tracked| tracked.offer(QueueKind::System, is_exclusive))
    }

    /// [`enqueue`](Self::enqueue), with the message's number.
    #[inline]
    pub(crate) fn enqueue_numbered(&self) -> (u64, Stamp) {
        self.tracked.as_ref().map(|tracked| tracked.enqueue_numbered(QueueKind::User)).unwrap_or_default()
    }

    /// The number of the last message that was counted.
    pub(crate) fn last_number(&self) -> u64 {
        self.tracked.as_ref().map_or(0, |tracked| tracked.queue_words(QueueKind::User).enqueued())
    }

    /// Returns a stamp with the same weight and the current time.
    pub(crate) fn restamp(&self, stamp: Stamp) -> Stamp {
        let tracked = self.tracked.as_ref().filter(|_| stamp.is_picked());
        tracked.map_or(Stamp::UNPICKED, |tracked| tracked.stamp(stamp.weight()))
    }

    /// Records a time that was measured elsewhere, with the weight of a stamp that was picked.
    pub(crate) fn record(&self, kind: SampleKind, duration: Duration, picked: Stamp) {
        let ticks = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX) / TICK_NS;
        self.with(|tracked| tracked.record(kind, ticks, picked.weight(), tracked.hub.clock.now_ns()));
    }

    /// Records that the running handler's own message has just been dequeued, for a library that starts the handler
    /// first.
    #[inline]
    pub(crate) fn took_in_handler(&self) {
        self.with(|tracked| tracked.lease.slot().revise_handler(None));
    }

    /// Adds to what the actor type is known to measure.
    pub(crate) fn declare(&self, measures: Measures) {
        self.with(|tracked| {
            let declared = &tracked.lease.type_words()[actor_type::MEASURES];
            tracked.hub.with_registry(|_| declared.set(declared.get() | u64::from(measures.0)));
        });
    }

    pub(crate) fn set_capacity(&self, messages: Option<usize>) {
        self.with(|tracked| tracked.lease.slot().set_capacity(messages.map(|messages| messages as u64)));
    }
}
