//! The workers that are waiting for a lock-free queue to get work. While all are busy, a registration takes no lock.
//!
//! A registering thread writes the queue and then reads the count of idle workers. A worker writes that count and then
//! reads the queue. Each has a full fence between its two steps, so at least one of them sees the other's write.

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
    /// A stack: the worker that went idle last is woken first, because its cache is the warmest.
    wakers: Lock<Vec<(usize, Waker)>>,
}

impl IdleWorkers {
    /// Wakes one idle worker, if there is one. Call it after adding work.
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

    /// Lists the worker as idle, and returns `Pending` unless there is work by then.
    pub(crate) fn poll_wait(&self, worker: usize, cx: &mut Context<'_>, has_work: impl Fn() -> bool) -> Poll<()> {
        self.change(|wakers| wakers.push((worker, cx.waker().clone())));
        fence(SeqCst);
        if !has_work() {
            return Poll::Pending;
        }
        self.leave(worker);
        Poll::Ready(())
    }

    /// Takes a worker that is awake off the list, because there it would use up a wake-up that another worker needs.
    pub(crate) fn leave(&self, worker: usize) {
        if self.count.load(Relaxed) > 0 {
            self.change(|wakers| wakers.retain(|&(idle_worker, _)| idle_worker != worker));
        }
    }

    fn change<R>(&self, f: impl FnOnce(&mut Vec<(usize, Waker)>) -> R) -> R {
        self.wakers.with(|wakers| {
            let result = f(wakers);
            self.count.store(wakers.len(), Relaxed);
            result
        })
    }
}
