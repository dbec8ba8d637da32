//! Counting for libraries that take the message first, and say only later whether the mailbox accepted it.

use std::sync::Arc;

use portable_atomic::{AtomicBool, AtomicU64, Ordering};

use crate::{MailboxProbe, QueueKind::User, Stamp};

/// The state that a waiting sender shares with its message. The sender no longer has the message when it is accepted,
/// so it leaves the new stamp here.
#[derive(Debug, Default)]
pub(super) struct Admission {
    stamp: AtomicU64,
    is_counted: AtomicBool,
    /// This is set when the message is accepted, and when it is dropped unhandled. The second of the two events counts
    /// it as abandoned.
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

    /// The stamp to dequeue with. If the consumer gets the message before its sender has returned, this counts it, with
    /// a dwell of zero.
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

/// Travels with a message. Unless it is taken or disarmed, dropping it counts the message as abandoned, so a library
/// that silently discards messages leaves none counted as waiting.
#[derive(Debug, Default)]
pub(super) struct MessageGuard {
    probe: MailboxProbe,
    stamp: Stamp,
    admission: Option<Arc<Admission>>,
}

impl MessageGuard {
    /// Counts a message that the mailbox is sure to accept.
    #[inline]
    pub(super) fn enqueue(probe: &MailboxProbe) -> Self {
        Self { stamp: probe.enqueue(User), probe: probe.clone(), admission: None }
    }

    /// Guards a push that succeeds or fails at once. Follow it with the probe's `accept`, or with
    /// [`disarm`](Self::disarm).
    #[inline]
    pub(super) fn offer(probe: &MailboxProbe, stamp: Stamp) -> Self {
        Self { stamp, probe: probe.clone(), admission: None }
    }

    /// Guards a push that waits for room. If the push fails, the guard need not be disarmed.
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
