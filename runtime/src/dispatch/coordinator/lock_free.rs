//! The coordinator for several workers. It uses crossbeam's bounded queue, which never allocates, and spills into a
//! locked queue when that is full.

use alloc::{collections::VecDeque, vec::Vec};
use core::task::{Context, Poll};

use crossbeam_queue::ArrayQueue;

use super::{InvokeResult, MailboxIndex, ReadyQueueCoordinator, Rejected, idle_workers::IdleWorkers};
use crate::sync::{
    AtomicBool, AtomicUsize, Lock,
    Ordering::{Acquire, Relaxed, Release},
};

/// The most entries that the lock-free array is allocated with. Further ones go to `spill`.
const MAX_ARRAY_CAPACITY: usize = 2048;

pub(super) struct LockFree {
    ready: ArrayQueue<MailboxIndex>,
    /// The entries that did not fit in `ready`, all of them newer than those. While it is not empty, new entries go
    /// here too, which keeps the order.
    spill: Lock<VecDeque<MailboxIndex>>,
    spilled: AtomicUsize,
    most_spilled: usize,
    idle_workers: IdleWorkers,
    is_closed: AtomicBool,
    throughput: u32,
}

impl LockFree {
    pub(super) fn new(capacity: Option<usize>, throughput: u32) -> Self {
        let capacity = capacity.unwrap_or(usize::MAX);
        Self {
            ready: ArrayQueue::new(capacity.min(MAX_ARRAY_CAPACITY)),
            spill: Lock::default(),
            spilled: AtomicUsize::new(0),
            most_spilled: capacity.saturating_sub(MAX_ARRAY_CAPACITY),
            idle_workers: IdleWorkers::default(),
            is_closed: AtomicBool::new(false),
            throughput,
        }
    }

    #[inline]
    fn push(&self, index: MailboxIndex) -> Result<(), Rejected> {
        if self.spilled.load(Relaxed) == 0 && self.ready.push(index).is_ok() {
            return Ok(());
        }
        self.with_spill(|spill| {
            self.refill(spill);
            (spill.len() < self.most_spilled).then(|| spill.push_back(index)).ok_or(Rejected)
        })
    }

    fn refill(&self, spill: &mut VecDeque<MailboxIndex>) {
        while spill.pop_front_if(|index| self.ready.push(*index).is_ok()).is_some() {}
    }

    #[cold]
    fn with_spill<R>(&self, f: impl FnOnce(&mut VecDeque<MailboxIndex>) -> R) -> R {
        self.spill.with(|spill| {
            let result = f(spill);
            // This release pairs with the acquire loads of `spilled` that come before a read of the array.
            self.spilled.store(spill.len(), Release);
            result
        })
    }
}

impl ReadyQueueCoordinator for LockFree {
    fn register_ready(&self, index: MailboxIndex) -> Result<(), Rejected> {
        self.push(index).map(|()| self.idle_workers.wake_one())
    }

    /// The array cannot be searched, so this empties it and fills it again. That is slow, but only a dispatcher that is
    /// closing calls it.
    fn unregister(&self, index: MailboxIndex) {
        self.with_spill(|spill| {
            let front: Vec<_> = core::iter::from_fn(|| self.ready.pop()).collect();
            front.into_iter().rev().for_each(|queued| spill.push_front(queued));
            spill.retain(|&queued| queued != index);
            self.refill(spill);
        });
        self.idle_workers.wake_all();
    }

    fn drain_ready_cycle(&self) -> Option<MailboxIndex> {
        self.ready.pop().or_else(|| {
            (self.spilled.load(Relaxed) > 0).then(|| self.with_spill(|spill| self.refill(spill)))?;
            self.ready.pop()
        })
    }

    fn poll_wait_signal(&self, worker: usize, cx: &mut Context<'_>) -> Poll<()> {
        // Check the spill first and the array second. In the other order, a refill between the two checks could make
        // both look empty.
        let has_work = || self.spilled.load(Acquire) > 0 || !self.ready.is_empty() || self.is_closed.load(Relaxed);
        self.idle_workers.poll_wait(worker, cx, has_work)
    }

    fn handle_invoke_result(&self, index: MailboxIndex, result: InvokeResult) -> Result<(), Rejected> {
        if result == InvokeResult::Yielded { self.push(index) } else { Ok(()) }
    }

    fn throughput_hint(&self) -> u32 {
        self.throughput
    }

    fn queued(&self) -> usize {
        self.spilled.load(Acquire) + self.ready.len()
    }

    fn close(&self) {
        // Relaxed is enough. `wake_all` takes the idle workers' lock, so a worker that joins the list afterwards sees
        // this store when it checks again.
        self.is_closed.store(true, Relaxed);
        self.idle_workers.wake_all();
    }
}
