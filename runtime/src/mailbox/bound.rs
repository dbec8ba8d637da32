//! A mailbox's capacity, and the senders that wait for room.
//!
//! Each place that comes free is promised to the sender that has waited longest, which is then woken to use it. So there
//! is never room for a newcomer while others wait.

use core::task::Waker;

use super::config::Overflow;
use crate::waiters::{WaiterId, Waiters};

pub(super) struct Bound {
    capacity: usize,
    pub(super) overflow: Overflow,
    waiting: Waiters,
    /// The senders that have been woken, and have neither sent nor given up yet.
    promised: usize,
    /// While this is set, senders that would have to wait are accepted past the capacity.
    is_lifted: bool,
}

/// What a sender will do if the mailbox is full.
pub(super) enum IfFull<'a> {
    GiveUp,
    /// It will come back to wait, if that is the mailbox's policy.
    #[cfg(feature = "std")]
    ComeBack,
    Wait(&'a mut Option<WaiterId>, &'a Waker),
    Exceed,
    /// Like `Exceed`, and a mailbox that is being drained accepts it too.
    #[cfg(feature = "std")]
    FinishWork,
}

impl IfFull<'_> {
    pub(super) fn finishes_work(&self) -> bool {
        #[cfg(feature = "std")]
        return matches!(self, Self::FinishWork);
        #[cfg(not(feature = "std"))]
        false
    }
}

impl Bound {
    pub(super) fn new(capacity: usize, overflow: Overflow) -> Self {
        Self { capacity, overflow, waiting: Waiters::default(), promised: 0, is_lifted: false }
    }

    pub(super) fn blocked_senders(&self) -> usize {
        self.waiting.len() + self.promised
    }

    /// Returns `None` if there is room for this sender, and otherwise the overflow strategy to apply.
    pub(super) fn admit(&mut self, length: usize, if_full: IfFull<'_>) -> Option<Overflow> {
        match if_full {
            IfFull::Exceed => None,
            _ if if_full.finishes_work() => None,
            IfFull::Wait(&mut Some(id), waker) if self.waiting.renew(id, waker) => Some(Overflow::Wait),
            IfFull::Wait(id @ Some(_), _) => {
                (*id, self.promised) = (None, self.promised - 1);
                None
            }
            _ if length + self.promised < self.capacity => None,
            IfFull::Wait(..) if self.is_lifted => None,
            IfFull::Wait(id, waker) if self.overflow == Overflow::Wait => {
                *id = Some(self.waiting.add(waker));
                Some(Overflow::Wait)
            }
            IfFull::GiveUp if self.overflow == Overflow::Wait => Some(Overflow::Reject),
            _ => Some(self.overflow),
        }
    }

    /// Promises a free place, if there is one, and returns the waker of the sender that gets it.
    #[inline]
    pub(super) fn promise_room(&mut self, length: usize) -> Option<Waker> {
        let waker = (length + self.promised < self.capacity).then(|| self.waiting.pop())??;
        self.promised += 1;
        Some(waker)
    }

    /// Removes a sender that has given up, and passes on the place that it was promised.
    pub(super) fn leave(&mut self, id: WaiterId, length: usize) -> Option<Waker> {
        self.promised -= usize::from(self.waiting.remove(id).is_none());
        self.promise_room(length)
    }

    /// Lets every waiting sender try again.
    pub(super) fn release_all(&mut self) -> Waiters {
        self.promised += self.waiting.len();
        self.waiting.take()
    }

    pub(super) fn lift(&mut self, is_lifted: bool) -> Option<Waiters> {
        self.is_lifted = is_lifted && self.overflow == Overflow::Wait;
        is_lifted.then(|| self.release_all())
    }
}
