//! Tasks that wait, first come, first served. Any of them can leave in logarithmic time.

use alloc::collections::VecDeque;
use core::task::{Context, Poll, Waker};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaiterId(u64);

#[derive(Default)]
pub(crate) struct Waiters {
    /// In the order of their ids. One that has left has no waker, and is removed once half of them have.
    entries: VecDeque<(WaiterId, Option<Waker>)>,
    len: usize,
    issued: u64,
}

impl Waiters {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn add(&mut self, waker: &Waker) -> WaiterId {
        self.issued += 1;
        self.len += 1;
        self.entries.push_back((WaiterId(self.issued), Some(waker.clone())));
        WaiterId(self.issued)
    }

    /// Updates a waiter's waker, and returns whether it is still waiting.
    pub(crate) fn renew(&mut self, id: WaiterId, waker: &Waker) -> bool {
        self.find(id).and_then(Option::as_mut).map(|stored| stored.clone_from(waker)).is_some()
    }

    /// Returns the waiter's waker, if it was still waiting.
    pub(crate) fn remove(&mut self, id: WaiterId) -> Option<Waker> {
        let waker = self.find(id)?.take()?;
        self.len -= 1;
        if self.len < self.entries.len() / 2 {
            self.entries.retain(|(_, waker)| waker.is_some());
        }
        Some(waker)
    }

    /// Removes the one that has waited longest.
    pub(crate) fn pop(&mut self) -> Option<Waker> {
        let waker = core::iter::from_fn(|| self.entries.pop_front()).find_map(|(_, waker)| waker)?;
        self.len -= 1;
        Some(waker)
    }

    /// Removes them all. Their ids are never issued again.
    pub(crate) fn take(&mut self) -> Self {
        core::mem::replace(self, Self { issued: self.issued, ..Self::default() })
    }

    pub(crate) fn wake_all(mut self) {
        core::iter::from_fn(|| self.pop()).for_each(Waker::wake);
    }

    fn find(&mut self, id: WaiterId) -> Option<&mut Option<Waker>> {
        let place = self.entries.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(&mut self.entries[place].1)
    }
}

/// One task's place among some [`Waiters`]. Dropping it calls `leave`, since the waker would keep the task's memory alive.
pub(crate) struct WaiterGuard<F: Fn(WaiterId)> {
    id: Option<WaiterId>,
    leave: F,
}

impl<F: Fn(WaiterId)> WaiterGuard<F> {
    pub(crate) fn new(leave: F) -> Self {
        Self { id: None, leave }
    }

    /// Takes a place, or keeps the one that it has.
    pub(crate) fn wait_among<T>(&mut self, waiters: &mut Waiters, cx: &Context<'_>) -> Poll<T> {
        self.id = self.id.filter(|&id| waiters.renew(id, cx.waker())).or_else(|| Some(waiters.add(cx.waker())));
        Poll::Pending
    }
}

impl<F: Fn(WaiterId)> Drop for WaiterGuard<F> {
    fn drop(&mut self) {
        self.id.into_iter().for_each(&self.leave);
    }
}
