//! The senders that wait for room, first come, first served.
//!
//! No room is reserved for a sender. When there is room for `free` messages, the first `free` waiting senders may send,
//! and a new sender may if fewer than that are waiting. So a cancelled sender only has to leave the list.

use alloc::collections::VecDeque;
use core::task::Waker;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaiterId(u64);

#[derive(Default)]
pub(super) struct BlockedSenders {
    waiting: VecDeque<(WaiterId, Waker)>,
    issued: u64,
}

impl BlockedSenders {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    /// How many senders are ahead of this one, or of a new sender if there is no id.
    pub(super) fn place(&self, waiter_id: Option<WaiterId>) -> usize {
        waiter_id.and_then(|waiter_id| self.find(waiter_id)).unwrap_or(self.waiting.len())
    }

    /// Adds a sender to the end of the list, or updates its waker if it is already there.
    pub(super) fn wait(&mut self, waiter_id: Option<WaiterId>, waker: &Waker) -> WaiterId {
        if let Some(place) = waiter_id.and_then(|waiter_id| self.find(waiter_id)) {
            self.waiting[place].1.clone_from(waker);
            return self.waiting[place].0;
        }
        self.issued += 1;
        self.waiting.push_back((WaiterId(self.issued), waker.clone()));
        WaiterId(self.issued)
    }

    pub(super) fn leave(&mut self, waiter_id: WaiterId) {
        if let Some(place) = self.find(waiter_id) {
            self.waiting.remove(place);
        }
    }

    /// The waker of the last sender that may send when there is room for `free` messages.
    pub(super) fn last_with_room(&self, free: usize) -> Option<Waker> {
        self.waiting.get(free.checked_sub(1)?).map(|(_, waker)| waker.clone())
    }

    /// Empties the list, and returns the senders' wakers. Their ids are never issued again.
    pub(super) fn take_wakers(&mut self) -> impl Iterator<Item = Waker> + use<> {
        core::mem::take(&mut self.waiting).into_iter().map(|(_, waker)| waker)
    }

    fn find(&self, waiter_id: WaiterId) -> Option<usize> {
        self.waiting.binary_search_by_key(&waiter_id, |&(waiter_id, _)| waiter_id).ok()
    }
}
