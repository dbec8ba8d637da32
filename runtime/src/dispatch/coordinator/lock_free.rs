//! The coordinator for several workers. It uses crossbeam's bounded queue, which never allocates, and spills into a
//! locked queue when that is full.

use alloc::collections::VecDeque;
use core::task::{Context, Poll};

use crossbeam_queue::ArrayQueue;

use super::{
    batches::Batches,
    idle_workers::IdleWorkers,
    interface::{ReadyQueueCoordinator, Rejected},
};
use crate::{
    dispatch::DispatcherDescriptor,
    sync::{
        AtomicBool, AtomicUsize, Lock,
        Ordering::{Acquire, Relaxed, Release, SeqCst},
        fence,
    },
};

/// The most entries that the lock-free array is allocated with. Further ones go to `spill`.
const MAX_ARRAY_CAPACITY: usize = 2048;

pub(super) struct LockFree<T> {
    ready: ArrayQueue<T>,
    /// The entries that did not fit in `ready`, all of them newer than those. While it is not empty, new entries go
    /// here too, which keeps the order.
    spill: Lock<VecDeque<T>>,
    spilled: AtomicUsize,
    most_spilled: usize,
    batches: Batches<T>,
    idle_workers: IdleWorkers,
    is_closed: AtomicBool,
}

impl<T> LockFree<T> {
    pub(super) fn new(descriptor: &DispatcherDescriptor, workers: usize) -> Self {
        let capacity = descriptor.ready_queue_capacity;
        // A bounded queue takes no batches, so that its capacity is exact. Turns that block are too long to gain by them.
        let batches = Batches::new(if capacity.is_none() && !descriptor.is_blocking { workers } else { 0 });
        let capacity = capacity.unwrap_or(usize::MAX);
        Self {
            ready: ArrayQueue::new(capacity.min(MAX_ARRAY_CAPACITY)),
            spill: Lock::default(),
            spilled: AtomicUsize::new(0),
            most_spilled: capacity.saturating_sub(MAX_ARRAY_CAPACITY),
            batches,
            idle_workers: IdleWorkers::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    #[inline]
    fn push(&self, job: T) -> Result<(), Rejected<T>> {
        let pushed = if self.spilled.load(Relaxed) == 0 { self.ready.push(job) } else { Err(job) };
        pushed.or_else(|job| {
            self.with_spill(|spill| {
                self.refill(spill);
                if spill.len() >= self.most_spilled {
                    return Err(Rejected(job));
                }
                spill.push_back(job);
                Ok(())
            })
        })
    }

    fn refill(&self, spill: &mut VecDeque<T>) {
        while let Some(job) = spill.pop_front() {
            if let Err(job) = self.ready.push(job) {
                return spill.push_front(job);
            }
        }
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        self.ready.pop().or_else(|| {
            (self.spilled.load(Relaxed) > 0).then(|| self.with_spill(|spill| self.refill(spill)))?;
            self.ready.pop()
        })
    }

    /// The batches come first, since their jobs are the oldest.
    #[inline]
    fn pop_any(&self) -> Option<T> {
        self.batches.any().or_else(|| self.pop())
    }

    #[inline]
    fn next_for(&self, worker: usize) -> Option<T> {
        if self.batches.take_over_from_blocked(worker) {
            self.announce_batch();
        }
        self.batches.next_for(worker).or_else(|| {
            let Some(job) = self.pop() else { return self.batches.any() };
            if self.batches.fill(worker, self.ready.len() + self.spilled.load(Relaxed), || self.pop()) {
                self.announce_batch();
            }
            Some(job)
        })
    }

    /// Another worker, or a close, may have found no job while those of a batch were on their way.
    fn announce_batch(&self) {
        self.idle_workers.wake_one();
        self.clear_if_closed();
    }

    /// Call it after a fence, so that a push which races the close is seen by one of the two.
    #[inline]
    fn clear_if_closed(&self) {
        while self.is_closed.load(Relaxed) && self.pop_any().is_some() {}
    }

    #[cold]
    fn with_spill<R>(&self, f: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        self.spill.with(|spill| {
            let result = f(spill);
            // This release pairs with the acquire loads of `spilled` that come before a read of the array.
            self.spilled.store(spill.len(), Release);
            result
        })
    }
}

impl<T: Send> ReadyQueueCoordinator<T> for LockFree<T> {
    fn register_ready(&self, job: T) -> Result<(), Rejected<T>> {
        self.push(job)?;
        self.idle_workers.wake_one();
        self.clear_if_closed();
        Ok(())
    }

    fn requeue(&self, job: T) -> Result<(), Rejected<T>> {
        self.push(job)?;
        fence(SeqCst);
        self.clear_if_closed();
        Ok(())
    }

    fn drain_ready_cycle(&self) -> Option<T> {
        self.pop_any()
    }

    fn poll_next(&self, worker: usize, has_waited: bool, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if has_waited {
            self.idle_workers.leave(worker);
        }
        // Check the spill first and the array second. In the other order, a refill between the two checks could make
        // both look empty.
        let has_work = || {
            self.spilled.load(Acquire) > 0
                || !self.ready.is_empty()
                || self.batches.len() > 0
                || self.is_closed.load(Relaxed)
        };
        loop {
            let job = self.next_for(worker);
            if job.is_some() || self.is_closed.load(Relaxed) {
                return Poll::Ready(job);
            }
            core::task::ready!(self.idle_workers.poll_wait(worker, cx, has_work));
        }
    }

    fn queued(&self) -> usize {
        self.spilled.load(Acquire) + self.ready.len() + self.batches.len()
    }

    fn close(&self) {
        // Relaxed is enough. `wake_all` takes the idle workers' lock, so a worker that joins the list afterwards sees
        // this store when it checks again.
        self.is_closed.store(true, Relaxed);
        self.idle_workers.wake_all();
        fence(SeqCst);
        self.clear_if_closed();
    }
}
