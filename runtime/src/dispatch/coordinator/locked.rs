//! The simple coordinator: one lock around everything.

use alloc::{collections::VecDeque, vec::Vec};
use core::{
    mem,
    task::{Context, Poll, Waker},
};

use super::interface::{ReadyQueueCoordinator, Rejected};
use crate::sync::Lock;

pub(super) struct Locked<T> {
    inner: Lock<ReadyQueueState<T>>,
    capacity: usize,
}

struct ReadyQueueState<T> {
    ready: VecDeque<T>,
    idle_workers: Vec<(usize, Waker)>,
    is_closed: bool,
}

impl<T> Locked<T> {
    pub(super) fn new(capacity: Option<usize>) -> Self {
        let state = ReadyQueueState { ready: VecDeque::new(), idle_workers: Vec::new(), is_closed: false };
        Self { inner: Lock::new(state), capacity: capacity.unwrap_or(usize::MAX) }
    }

    #[inline]
    fn push(&self, job: T, wakes: bool) -> Result<(), Rejected<T>> {
        let pushed = self.inner.with(|inner| {
            if inner.is_closed || inner.ready.len() == self.capacity {
                return Err((job, inner.is_closed));
            }
            inner.ready.push_back(job);
            Ok(inner.idle_workers.pop_if(|_| wakes))
        });
        match pushed {
            Ok(Some((_, waker))) => waker.wake(),
            Err((job, false)) => return Err(Rejected(job)),
            _ => {}
        }
        Ok(())
    }
}

impl<T: Send> ReadyQueueCoordinator<T> for Locked<T> {
    fn register_ready(&self, job: T) -> Result<(), Rejected<T>> {
        self.push(job, true)
    }

    fn requeue(&self, job: T) -> Result<(), Rejected<T>> {
        self.push(job, false)
    }

    fn drain_ready_cycle(&self) -> Option<T> {
        self.inner.with(|inner| inner.ready.pop_front())
    }

    fn poll_next(&self, worker: usize, has_waited: bool, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.inner.with(|inner| {
            if has_waited {
                inner.idle_workers.retain(|&(idle_worker, _)| idle_worker != worker);
            }
            let job = inner.ready.pop_front();
            if job.is_some() || inner.is_closed {
                return Poll::Ready(job);
            }
            inner.idle_workers.push((worker, cx.waker().clone()));
            Poll::Pending
        })
    }

    fn queued(&self) -> usize {
        self.inner.with(|inner| inner.ready.len())
    }

    fn close(&self) {
        let (_ready, idle_workers) = self.inner.with(|inner| {
            inner.is_closed = true;
            (mem::take(&mut inner.ready), mem::take(&mut inner.idle_workers))
        });
        idle_workers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}
