//! The jobs that workers have taken off a long ready queue in advance.
//!
//! Actors that are queued one after another are often neighbours in memory. If the workers took turns with them, they
//! would fight over the queue's head and over the cache lines that neighbours share. An idle worker takes from another's
//! batch at once, and a busy one checks each other worker in turn, so no job is stuck behind a handler that blocks.

use alloc::{boxed::Box, collections::VecDeque};
use core::mem;

use crate::sync::{
    AtomicUsize, Lock,
    Ordering::{Acquire, Relaxed, Release},
};

const BATCH: usize = 32;

pub(super) struct Batches<T>(Box<[Batch<T>]>);

#[repr(align(128))]
struct Batch<T> {
    jobs: Lock<VecDeque<T>>,
    len: AtomicUsize,
    /// How often its worker has looked for a job.
    looks: AtomicUsize,
    /// What `looks` was when another worker last checked it.
    looks_at_check: AtomicUsize,
}

impl<T> Batch<T> {
    #[inline]
    fn pop(&self) -> Option<T> {
        (self.len.load(Acquire) > 0).then(|| self.change(VecDeque::pop_front))?
    }

    /// Whether it has jobs, and its worker has not looked for one since this was last asked.
    fn is_stuck(&self) -> bool {
        let looks = self.looks.load(Relaxed);
        self.len.load(Acquire) > 0 && self.looks_at_check.swap(looks, Relaxed) == looks
    }

    /// Returns whether there were any.
    fn put_first(&self, mut older: VecDeque<T>) -> bool {
        let has_any = !older.is_empty();
        self.change(|jobs| {
            older.append(jobs);
            *jobs = older;
        });
        has_any
    }

    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        self.jobs.with(|jobs| {
            let result = change(jobs);
            self.len.store(jobs.len(), Release);
            result
        })
    }
}

impl<T> Batches<T> {
    /// A lone worker gets no batch.
    pub(super) fn new(workers: usize) -> Self {
        let workers = if workers > 1 { workers } else { 0 };
        let empty = |_| Batch {
            jobs: Lock::default(),
            len: AtomicUsize::new(0),
            looks: AtomicUsize::new(0),
            looks_at_check: AtomicUsize::new(0),
        };
        Self((0..workers).map(empty).collect())
    }

    /// Counts the worker's look for a job. Now and then it checks another worker, and takes over that one's batch if it
    /// has not looked since the last check. Returns whether it did.
    #[inline]
    pub(super) fn take_over_from_blocked(&self, worker: usize) -> bool {
        let Some(own) = self.0.get(worker) else { return false };
        let looks = own.looks.load(Relaxed).wrapping_add(1);
        own.looks.store(looks, Relaxed);
        looks.is_multiple_of(BATCH) && {
            let other = &self.0[(worker + 1 + looks / BATCH % (self.0.len() - 1)) % self.0.len()];
            other.is_stuck() && own.put_first(other.change(mem::take))
        }
    }

    #[inline]
    pub(super) fn next_for(&self, worker: usize) -> Option<T> {
        self.0.get(worker)?.pop()
    }

    pub(super) fn any(&self) -> Option<T> {
        self.0.iter().find_map(Batch::pop)
    }

    /// Gives the worker a batch if `queued` jobs are enough for every worker to have one. Returns whether it did.
    #[inline]
    pub(super) fn fill(&self, worker: usize, queued: usize, next: impl FnMut() -> Option<T>) -> bool {
        let own = self.0.get(worker).filter(|_| queued >= BATCH * self.0.len());
        own.map(|own| own.change(|jobs| jobs.extend(core::iter::from_fn(next).take(BATCH)))).is_some()
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|batch| batch.len.load(Acquire)).sum()
    }
}
