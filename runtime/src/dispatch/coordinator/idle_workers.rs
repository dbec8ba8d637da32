//! The workers that wait beside a lock-free queue. While all are busy, a registration takes no lock.
//!
//! The one who registers writes the queue and then reads the count; a worker writes the count and then reads the queue.
//! With a full fence between each pair, at least one of them sees the other.

use alloc::vec::Vec;
use core::task::{Context, Poll, Waker};

use crate::sync::{
    AtomicUsize, Lock,
    Ordering::{Relaxed, SeqCst},
    fence,
};

#[derive(Default)]
pub(crate) struct IdleWorkers {
    count: AtomicUsize,
    /// The last to come is the first to be woken, since its cache is the warmest.
    wakers: Lock<Vec<(usize, Waker)>>,
}

impl IdleWorkers {
    /// Call it after adding work.
    #[inline]
    pub(crate) fn wake_one(&self) {
        fence(SeqCst);
        if self.count.load(Relaxed) > 0 {
            self.change(Vec::pop).into_iter().for_each(|(_, waker)| waker.wake());
        }
    }

    pub(crate) fn wake_all(&self) {
        self.change(core::mem::take).into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// A worker that is told to go on is not on the list, where it would take a wake-up that was meant for another.
    pub(crate) fn poll_wait(&self, worker: usize, cx: &mut Context<'_>, has_work: impl Fn() -> bool) -> Poll<()> {
        let leave = |wakers: &mut Vec<(usize, Waker)>| wakers.retain(|&(idle_worker, _)| idle_worker != worker);
        if !has_work() {
            self.change(|wakers| {
                leave(wakers);
                wakers.push((worker, cx.waker().clone()));
            });
            fence(SeqCst);
            if !has_work() {
                return Poll::Pending;
            }
        }
        if self.count.load(Relaxed) > 0 {
            self.change(leave);
        }
        Poll::Ready(())
    }

    fn change<R>(&self, f: impl FnOnce(&mut Vec<(usize, Waker)>) -> R) -> R {
        self.wakers.with(|wakers| {
            let result = f(wakers);
            self.count.store(wakers.len(), Relaxed);
            result
        })
    }
}
