//! What the adapters need where a library gives no place to carry a stamp, or tells of an event only afterwards.

use core::time::Duration;

use super::{MailboxProbe, Stamp};
use crate::{
    Clock, Measures, QueueKind,
    layout::{TICK_NS, Word, actor_type},
    terms::SampleKind,
};

impl MailboxProbe {
    /// A stamp for a handler whose message came with none. No adapter has a system queue, so that one's sampler draws.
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

    /// The same sample, starting now.
    pub(crate) fn restamp(&self, stamp: Stamp) -> Stamp {
        let tracked = self.tracked.as_ref().filter(|_| stamp.is_picked());
        tracked.map_or(Stamp::UNPICKED, |tracked| tracked.stamp(stamp.weight()))
    }

    /// Records a time that was measured elsewhere, with the weight of a stamp that was picked.
    pub(crate) fn record(&self, kind: SampleKind, duration: Duration, picked: Stamp) {
        let ticks = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX) / TICK_NS;
        self.with(|tracked| tracked.record(kind, ticks, picked.weight(), tracked.hub.clock.now_ns()));
    }

    /// Says that the message which was just dequeued is the one whose handler had already started.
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
