//! The ready queue: mailboxes that have work, and workers that have none.
//!
//! The contract, which `contract.rs` holds every kind to:
//!
//! 1. Each registration is drained once, by one worker, in order. The state word allows a mailbox only one.
//! 2. Each registration wakes one waiting worker, if there is one.
//! 3. A worker is never left waiting while a registration is undrained, unless another worker is awake to drain it.

#[cfg(test)]
mod contract;
#[cfg(target_has_atomic = "ptr")]
mod idle_workers;
#[cfg(target_has_atomic = "ptr")]
mod lock_free;
mod locked;

use alloc::boxed::Box;
use core::task::{Context, Poll};

use super::{CoordinatorKind, DispatcherDescriptor, InvokeResult, MailboxIndex};

/// The ready queue is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejected;

/// One dispatcher's ready queue.
pub trait ReadyQueueCoordinator: Send + Sync {
    /// Queues a mailbox, and wakes a worker.
    fn register_ready(&self, index: MailboxIndex) -> Result<(), Rejected>;

    /// Takes a mailbox off the queue, if it is there.
    fn unregister(&self, index: MailboxIndex);

    /// Takes the next mailbox. Workers take one at a time, because any that a worker took in advance would have to wait
    /// if its handler blocked.
    fn drain_ready_cycle(&self) -> Option<MailboxIndex>;

    /// Ready once there may be a mailbox to drain, or the queue is closed. `worker` tells the waiting workers apart.
    fn poll_wait_signal(&self, worker: usize, cx: &mut Context<'_>) -> Poll<()>;

    /// Ends a turn. A mailbox that `Yielded` goes to the back of the queue. No worker is woken, because the caller is
    /// about to drain the queue again.
    fn handle_invoke_result(&self, index: MailboxIndex, result: InvokeResult) -> Result<(), Rejected>;

    /// The most messages for one turn.
    fn throughput_hint(&self) -> u32;

    /// How many mailboxes are queued.
    fn queued(&self) -> usize;

    /// Wakes every worker, and makes every later wait return at once.
    fn close(&self);
}

/// The coordinator that a descriptor asks for.
pub fn coordinator(descriptor: &DispatcherDescriptor, workers: usize) -> Box<dyn ReadyQueueCoordinator> {
    let (capacity, throughput) = (descriptor.ready_queue_capacity, descriptor.throughput);
    let is_contended = match descriptor.coordinator {
        CoordinatorKind::Adaptive => workers > 1,
        kind => kind == CoordinatorKind::LockFree,
    };
    match is_contended {
        #[cfg(target_has_atomic = "ptr")]
        true => Box::new(lock_free::LockFree::new(capacity, throughput)),
        _ => Box::new(locked::Locked::new(capacity, throughput)),
    }
}
