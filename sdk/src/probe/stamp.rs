//! The small values that a probe hands out when something starts, and takes back when it ends.

use super::Wait;
use crate::{
    MessageType,
    layout::{Bits, TICK_NS},
};

const WEIGHT: Bits = Bits::new(0, 16);
const TICKS: Bits = WEIGHT.then(48);

/// Eight bytes that travel with a message: when it was accepted and its weight, if it was picked as a sample.
///
/// The default is a message that was not picked.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use std::time::Duration;
/// use actorscope::{MailboxProbe, ManualClock, ObservabilityHub, QueueKind::User};
///
/// let clock = ManualClock::new();
/// let hub = ObservabilityHub::builder("shop").clock(clock.clone()).build().unwrap();
/// let probe = MailboxProbe::builder("orders").hub(&hub).build();
///
/// let stamp = probe.enqueue(User); // A mailbox's first message is always picked.
/// clock.advance(Duration::from_millis(5));
/// assert_eq!(probe.waited(stamp), Some(Duration::from_millis(5)));
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub(crate) u64);

impl Stamp {
    pub(super) const UNPICKED: Self = Self(0);

    pub(super) fn new(now_ns: u64, weight: u16) -> Self {
        Self(TICKS.with(now_ns / TICK_NS) | WEIGHT.with(weight.into()))
    }

    #[inline]
    pub(crate) fn is_picked(self) -> bool {
        self.weight() != 0
    }

    /// A stamp with a time and no weight, for a message that may be picked later. Its time is at least one tick,
    /// because zero means no time.
    pub(super) fn dated(now_ns: u64) -> Self {
        Self(Self::new(now_ns, 0).0.max(TICKS.with(1)))
    }

    /// Returns a stamp with the same time and weight 1.
    pub(super) fn forced(self) -> Self {
        if self == Self::UNPICKED { self } else { Self(TICKS.with(TICKS.of(self.0)) | WEIGHT.with(1)) }
    }

    #[inline]
    pub(super) fn weight(self) -> u16 {
        WEIGHT.of(self.0) as u16
    }

    /// The ticks from the stamp's time to `now_ns`, or zero if the clock has stepped back.
    pub(super) fn ticks_until(self, now_ns: u64) -> u64 {
        TICKS.elapsed(self.0, now_ns / TICK_NS)
    }
}

/// A handler that has started. Give it to [`MailboxProbe::end_handler`](crate::MailboxProbe::end_handler).
///
/// [`MailboxProbe::start_handler`](crate::MailboxProbe::start_handler) has an example.
#[derive(Debug)]
#[must_use = "until it is ended, the handler shows as running"]
pub struct HandlerRun {
    pub(super) start: Stamp,
    pub(super) message_type: MessageType,
}

/// A sender that waits. Give it to [`MailboxProbe::end_blocked_send`](crate::MailboxProbe::end_blocked_send).
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let probe = MailboxProbe::new("orders");
/// let blocked = probe.start_blocked_send();
///
/// reader.refresh().unwrap();
/// let slot = reader.slot(0).unwrap();
/// assert_eq!(slot.blocked_senders(), 1);
/// probe.end_blocked_send(blocked);
/// # }
/// ```
#[derive(Debug)]
#[must_use = "until it is ended, the sender shows as blocked"]
pub struct BlockedSend {
    pub(super) start: Stamp,
    pub(super) wait: Wait,
}

impl BlockedSend {
    /// As [`Wait::renew`].
    #[inline]
    pub fn renew(&self) {
        self.wait.renew();
    }
}
