//! The simple coordinator: one lock around everything.

use alloc::{collections::VecDeque, vec::Vec};
use core::task::{Context, Poll, Waker};

use super::{InvokeResult, MailboxIndex, ReadyQueueCoordinator, Rejected};
use crate::sync::Lock;

pub(super) struct Locked {
    inner: Lock<ReadyQueueState>,
    capacity: usize,
    throughput: u32,
}

#[derive(Default)]
struct ReadyQueueState {
    ready: VecDeque<MailboxIndex>,
    idle_workers: Vec<(usize, Waker)>,
    is_closed: bool,
}

impl Locked {
    pub(super) fn new(capacity: Option<usize>, throughput: u32) -> Self {
        Self { inner: Lock::default(), capacity: capacity.unwrap_or(usize::MAX), throughput }
    }

    fn push(&self, index: MailboxIndex, wakes: bool) -> Result<(), Rejected> {
        let idle_worker = self.inner.with(|inner| {
            (inner.ready.len() < self.capacity).then(|| inner.ready.push_back(index)).ok_or(Rejected)?;
            Ok(inner.idle_workers.pop_if(|_| wakes))
        })?;
        idle_worker.into_iter().for_each(|(_, waker)| waker.wake());
        Ok(())
    }
}

impl ReadyQueueCoordinator for Locked {
    fn register_ready(&self, index: MailboxIndex) -> Result<(), Rejected> {
        self.push(index, true)
    }

    fn unregister(&self, index: MailboxIndex) {
        self.inner.with(|inner| inner.ready.retain(|&queued| queued != index));
    }

    fn drain_ready_cycle(&self) -> Option<MailboxIndex> {
        self.inner.with(|inner| inner.ready.pop_front())
    }

    fn poll_wait_signal(&self, worker: usize, cx: &mut Context<'_>) -> Poll<()> {
        self.inner.with(|inner| {
            inner.idle_workers.retain(|&(idle_worker, _)| idle_worker != worker);
            if inner.is_closed || !inner.ready.is_empty() {
                return Poll::Ready(());
            }
            inner.idle_workers.push((worker, cx.waker().clone()));
            Poll::Pending
        })
    }

    fn handle_invoke_result(&self, index: MailboxIndex, result: InvokeResult) -> Result<(), Rejected> {
        if result == InvokeResult::Yielded { self.push(index, false) } else { Ok(()) }
    }

    fn throughput_hint(&self) -> u32 {
        self.throughput
    }

    fn queued(&self) -> usize {
        self.inner.with(|inner| inner.ready.len())
    }

    fn close(&self) {
        let idle_workers = self.inner.with(|inner| {
            inner.is_closed = true;
            core::mem::take(&mut inner.idle_workers)
        });
        idle_workers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}
