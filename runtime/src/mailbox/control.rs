//! The part of a mailbox that does not depend on the type of its messages: its flags and its system messages.

use actorscope::DeadLetterReason;

use super::{
    signal::Signal,
    system_list::{SystemBatch, SystemList},
};
use crate::{
    events::{DeadLetter, MailboxMetricsEvent, MailboxMetricsKind},
    info::ActorInfo,
    services::Services,
    sync::{
        Arc, AtomicU32,
        Ordering::{AcqRel, Acquire, Relaxed},
    },
    telemetry::{Stamp, Telemetry},
};

/// It accepts no more user messages. This is set under the queue's lock.
const CLOSED: u32 = 1;
const KILLED: u32 = 1 << 1;
/// Its consumer is gone.
const ENDED: u32 = 1 << 2;
const ONE_SUSPENSION: u32 = 1 << 8;

pub(super) type StampedSignal = (Stamp, Signal);

/// Whoever holds a mailbox's [`Control`], and knows how to wake its consumer.
pub(crate) trait Owner: Clone {
    fn control(&self) -> &Control;

    /// Wakes the consumer for a user message. It may have found the message already.
    fn wake_for_message(&self);
}

/// What changes comes first.
#[repr(C)]
pub(crate) struct Control {
    flags: AtomicU32,
    /// How many waiting messages the consumer has moved from the shared queue to its own buffer.
    prefetched: AtomicU32,
    pub(super) signals: SystemList<StampedSignal>,
    pub(crate) telemetry: Telemetry,
    pub(crate) services: Arc<Services>,
    pub(crate) info: ActorInfo,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Flags(u32);

impl Flags {
    #[inline]
    pub(crate) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    #[inline]
    pub(crate) fn is_killed(self) -> bool {
        self.0 & KILLED != 0
    }

    pub(crate) fn has_ended(self) -> bool {
        self.0 & ENDED != 0
    }

    #[inline]
    pub(crate) fn is_suspended(self) -> bool {
        self.0 >= ONE_SUSPENSION
    }

    /// Supervision suspends an actor at most once, so one of these suspensions was requested.
    pub(crate) fn is_suspended_twice(self) -> bool {
        self.0 >= 2 * ONE_SUSPENSION
    }

    /// Whether user messages may be taken: it is neither suspended nor killed.
    #[inline]
    pub(super) fn is_flowing(self) -> bool {
        self.0 <= CLOSED
    }
}

/// Whoever changes the flags or sends a signal has to wake the consumer afterwards.
impl Control {
    pub(crate) fn new(info: ActorInfo, services: Arc<Services>, telemetry: Telemetry) -> Self {
        let (flags, prefetched) = (AtomicU32::new(0), AtomicU32::new(0));
        Self { info, services, telemetry, flags, signals: SystemList::new(), prefetched }
    }

    #[inline]
    pub(crate) fn flags(&self) -> Flags {
        Flags(self.flags.load(Acquire))
    }

    /// Adds a suspension, and returns whether it is the first.
    pub(crate) fn suspend(&self) -> bool {
        let before = self.flags.fetch_update(AcqRel, Acquire, |flags| flags.checked_add(ONE_SUSPENSION));
        before.is_ok_and(|flags| flags < ONE_SUSPENSION)
    }

    /// Ends a suspension, and returns whether it was the last.
    pub(crate) fn resume(&self) -> bool {
        let before = self.flags.fetch_update(AcqRel, Acquire, |flags| flags.checked_sub(ONE_SUSPENSION));
        before.is_ok_and(|flags| flags < 2 * ONE_SUSPENSION)
    }

    pub(crate) fn kill(&self) {
        self.flags.fetch_or(KILLED, AcqRel);
    }

    pub(super) fn close(&self) {
        self.flags.fetch_or(CLOSED, AcqRel);
    }

    /// Returns whether the signal was accepted.
    #[must_use]
    pub(crate) fn push_signal(&self, signal: Signal) -> bool {
        let (name, is_wanted) = (signal.name(), !matches!(signal, Signal::Shutdown));
        let is_accepted = self.telemetry.system_enqueued(|stamp| self.signals.push((stamp, signal)).is_ok());
        if !is_accepted && is_wanted {
            self.dead_letter(DeadLetterReason::Closed, name);
        }
        is_accepted
    }

    /// Refuses further signals, and accounts for those that the consumer has not read.
    pub(super) fn end(&self, unread: SystemBatch<StampedSignal>) {
        self.flags.fetch_or(ENDED, AcqRel);
        for (stamp, signal) in unread.chain(self.signals.close()) {
            match signal {
                // The actor is stopping as this signal asks, so the signal is not a dead letter.
                Signal::Stop(_) | Signal::EndDrain | Signal::Shutdown => self.telemetry.system_dequeued(stamp),
                _ => self.dead_letter(DeadLetterReason::Abandoned, signal.name()),
            }
        }
        self.telemetry.closed();
    }

    #[inline]
    pub(super) fn prefetched(&self) -> usize {
        self.prefetched.load(Relaxed) as usize
    }

    #[inline]
    pub(super) fn set_prefetched(&self, messages: usize) {
        self.prefetched.store(messages.try_into().unwrap_or(u32::MAX), Relaxed);
    }

    pub(crate) fn metrics_event(&self, kind: MailboxMetricsKind, length: usize) -> MailboxMetricsEvent {
        MailboxMetricsEvent { actor: self.info.clone(), length, kind }
    }

    pub(crate) fn dead_letter(&self, reason: DeadLetterReason, message_type: &'static str) {
        self.telemetry.dead_letter(reason);
        self.services.dead_letters.fetch_add(1, Relaxed);
        self.services.events.publish_with(|| DeadLetter { actor: self.info.clone(), reason, message_type });
    }
}
