//! The workers of one dispatcher: tasks that take a mailbox off the ready queue, give it a turn, and go on to the next.

use alloc::boxed::Box;
use core::{future::poll_fn, task::Poll};

use super::Dispatcher;
use crate::{
    sync::{Arc, AtomicU64, Ordering::Relaxed},
    system::{System, shutdown::EndSystemOnDrop},
};

/// A worker lets its executor run other tasks after about this many messages, as tokio's own resources do.
const MESSAGES_PER_YIELD: u32 = 128;
/// The fixed cost of a turn, counted in messages. It also stands for the messages of a turn that ends in an `await`,
/// which cannot report its count.
const TURN_COST: u32 = 2;

/// What one worker is doing. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct WorkerStatus {
    /// The id of the actor that the worker is running, or zero.
    pub(super) actor: AtomicU64,
    pub(super) turns: AtomicU64,
    /// Whether a spare worker is using this status. Regular workers ignore it.
    #[cfg(feature = "std")]
    pub(super) is_taken: crate::sync::AtomicBool,
}

/// Starts a dispatcher's workers on its system's [`RuntimeHandle`](crate::RuntimeHandle).
pub(super) struct WorkerExecutor;

impl WorkerExecutor {
    pub(super) fn start(system: &Arc<System>, number: usize) {
        let dispatcher = system.dispatcher(number);
        for worker in 0..dispatcher.workers {
            let system_guard = EndSystemOnDrop(system.clone());
            let task = Box::pin(async move {
                let (system, dispatcher) = (&system_guard.0, system_guard.0.dispatcher(number));
                while !dispatcher.is_closed.load(Relaxed) {
                    drain(dispatcher, &dispatcher.worker_statuses[worker]).await;
                    poll_fn(|cx| dispatcher.ready.poll_wait_signal(worker, cx)).await;
                    system.watchdog.wake();
                }
            });
            if dispatcher.descriptor.is_blocking {
                system.handle.spawn_blocking(task)
            } else {
                system.handle.spawn(task)
            }
        }
    }
}

/// Runs turns until the ready queue is empty.
pub(super) async fn drain(dispatcher: &Dispatcher, status: &WorkerStatus) {
    let mut spent = 0;
    while let Some(index) = dispatcher.next_ready() {
        spent += TURN_COST + dispatcher.run_turn(index, status).min(MESSAGES_PER_YIELD);
        if spent >= MESSAGES_PER_YIELD {
            spent = 0;
            yield_now().await;
        }
    }
}

pub(crate) async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if core::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
