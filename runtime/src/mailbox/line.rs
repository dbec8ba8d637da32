//! The senders that wait for room, first come, first served.
//!
//! Nothing is reserved. With `free` places, the first `free` in line may send, and a newcomer may if the line is shorter
//! than that. So a sender that is cancelled has nothing to give back but its turn.

use alloc::collections::VecDeque;
use core::task::Waker;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

#[derive(Default)]
pub(super) struct Line {
    waiting: VecDeque<(Ticket, Waker)>,
    issued: u64,
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    /// How many are ahead of this ticket, or of a newcomer.
    pub(super) fn place(&self, ticket: Option<Ticket>) -> usize {
        ticket.and_then(|ticket| self.find(ticket)).unwrap_or(self.waiting.len())
    }

    /// Joins the line, or stays in it with a new waker.
    pub(super) fn wait(&mut self, ticket: Option<Ticket>, waker: &Waker) -> Ticket {
        if let Some(place) = ticket.and_then(|ticket| self.find(ticket)) {
            self.waiting[place].1.clone_from(waker);
            return self.waiting[place].0;
        }
        self.issued += 1;
        self.waiting.push_back((Ticket(self.issued), waker.clone()));
        Ticket(self.issued)
    }

    pub(super) fn leave(&mut self, ticket: Ticket) {
        if let Some(place) = self.find(ticket) {
            self.waiting.remove(place);
        }
    }

    /// The sender for whom the last of `free` places is.
    pub(super) fn last_with_room(&self, free: usize) -> Option<Waker> {
        self.waiting.get(free.checked_sub(1)?).map(|(_, waker)| waker.clone())
    }

    /// Empties the line, and returns whom to wake. Their tickets are never issued again.
    pub(super) fn dismiss(&mut self) -> impl Iterator<Item = Waker> + use<> {
        core::mem::take(&mut self.waiting).into_iter().map(|(_, waker)| waker)
    }

    fn find(&self, ticket: Ticket) -> Option<usize> {
        self.waiting.binary_search_by_key(&ticket, |&(ticket, _)| ticket).ok()
    }
}
