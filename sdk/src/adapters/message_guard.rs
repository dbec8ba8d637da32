//! Stamps for libraries that take the message first, and say later whether it got a place.

use std::sync::Arc;

use portable_atomic::{AtomicBool, AtomicU64, Ordering};

use crate::{MailboxProbe, QueueKind::User, Stamp};

/// Shared by a sender that has to wait and its message, which is out of its reach by the time that it is admitted.
#[derive(Debug, Default)]
pub(super) struct Admission {
    stamp: AtomicU64,
    is_counted: AtomicBool,
    /// Set by the admission, and by the message's being dropped. Whichever comes second counts it as abandoned.
    is_admitted_or_dropped: AtomicBool,
}

impl Admission {
    /// Counts the message and starts its dwell, unless that has been done.
    pub(super) fn grant(&self, probe: &MailboxProbe, offered: Stamp) {
        if !self.is_counted.swap(true, Ordering::Relaxed) {
            self.stamp.store(probe.restamp(offered).0, Ordering::Relaxed);
            probe.accept(User, offered);
            self.abandon_if_second(probe);
        }
    }

    /// A consumer that is quicker than the sender's return counts the message itself, as one that has not waited.
    pub(super) fn stamp(&self, probe: &MailboxProbe, offered: Stamp) -> Stamp {
        self.grant(probe, offered);
        Some(Stamp(self.stamp.load(Ordering::Relaxed)))
            .filter(|it| it.is_picked())
            .unwrap_or_else(|| probe.restamp(offered))
    }

    fn abandon_if_second(&self, probe: &MailboxProbe) {
        if self.is_admitted_or_dropped.swap(true, Ordering::AcqRel) {
            probe.abandon(User, 1);
        }
    }
}

/// Travels with a message. Unless it is taken or voided, dropping it counts the message as abandoned, so a library
/// that discards messages in silence leaves none counted as waiting.
#[derive(Debug, Default)]
pub(super) struct MessageGuard {
    probe: MailboxProbe,
    stamp: Stamp,
    admission: Option<Arc<Admission>>,
}

impl MessageGuard {
    /// For a message that is sure of its place.
    #[inline]
    pub(super) fn enqueue(probe: &MailboxProbe) -> Self {
        Self { stamp: probe.enqueue(User), probe: probe.clone(), admission: None }
    }

    /// For a push that succeeds or fails at once. Follow it with `accept`, or with [`disarm`](Self::disarm).
    #[inline]
    pub(super) fn offer(probe: &MailboxProbe, stamp: Stamp) -> Self {
        Self { stamp, probe: probe.clone(), admission: None }
    }

    /// For a push that waits. It needs no voiding.
    pub(super) fn pending(probe: &MailboxProbe, stamp: Stamp, admission: &Arc<Admission>) -> Self {
        Self { stamp, probe: probe.clone(), admission: Some(admission.clone()) }
    }

    pub(super) fn disarm(&mut self) {
        self.probe = MailboxProbe::disabled();
    }

    /// Counts the message as dequeued, and gives its mailbox and its stamp.
    #[inline(always)]
    pub(super) fn take(&mut self) -> (MailboxProbe, Stamp) {
        let probe = core::mem::take(&mut self.probe);
        let stamp = self.admission.take().map_or(self.stamp, |admission| admission.stamp(&probe, self.stamp));
        probe.dequeue(User, stamp);
        (probe, stamp)
    }
}

impl Drop for MessageGuard {
    #[inline]
    fn drop(&mut self) {
        match &self.admission {
            Some(admission) => admission.abandon_if_second(&self.probe),
            None => self.probe.abandon(User, 1),
        }
    }
}
