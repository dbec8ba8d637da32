//! The workers of one dispatcher: tasks that take a job off the ready queue, give it a turn, and go on to the next.

use alloc::boxed::Box;
use core::{future::poll_fn, mem, task::Poll, time::Duration};

use super::dispatcher::{Dispatcher, Runnable, WorkerStatus};
use crate::{
    services::Services,
    sync::{Arc, Ordering::Relaxed},
};

/// A worker lets its executor run other tasks after about this many messages, as tokio's own resources do.
const MESSAGES_PER_YIELD: u32 = 128;
/// A yield can cost more than 128 quick messages, since it wakes another thread. So a worker goes on while it has taken
/// less than this time, but not past this many messages, in case its clock stands still.
const QUICK_RUN: Duration = Duration::from_micros(100);
const LONGEST_QUICK_RUN: u32 = 2048;
/// The fixed cost of a turn, counted in messages. It also stands for the messages of a turn that ends in an `await`,
/// which cannot report its count.
const TURN_COST: u32 = 2;

/// Starts a dispatcher's workers on a [`RuntimeHandle`](crate::RuntimeHandle).
pub(crate) struct WorkerExecutor;

impl WorkerExecutor {
    /// Does nothing if they have been started. Each worker gets a closure from `make_on_wake`, which it calls whenever
    /// it wakes, and drops when it ends.
    pub(crate) fn start<R: Runnable, F: Fn() + Send + 'static>(
        dispatcher: &Arc<Dispatcher<R>>,
        services: &Arc<Services>,
        make_on_wake: impl Fn() -> F,
    ) {
        if dispatcher.is_started() || dispatcher.is_started.swap(true, Relaxed) {
            return;
        }
        for worker in 0..dispatcher.workers {
            let (task, handle) =
                (Box::pin(work(dispatcher.clone(), services.clone(), worker, make_on_wake())), services.handle());
            if dispatcher.descriptor.is_blocking { handle.spawn_blocking(task) } else { handle.spawn(task) }
        }
    }
}

/// Runs turns until the dispatcher is closed.
fn work<R: Runnable>(
    dispatcher: Arc<Dispatcher<R>>,
    services: Arc<Services>,
    worker: usize,
    on_wake: impl Fn(),
) -> impl Future<Output = ()> {
    let mut has_waited = false;
    poll_fn(move |cx| {
        on_wake();
        let (mut spent, mut look_at, mut start) = (0, MESSAGES_PER_YIELD / 2, None);
        loop {
            // The clock is first read halfway, so that a short run never reads it.
            if cfg!(not(feature = "std")) && spent >= MESSAGES_PER_YIELD {
                break;
            } else if cfg!(feature = "std") && spent >= look_at {
                let now = services.now();
                let is_slow = now.saturating_sub(*start.get_or_insert(now)) >= QUICK_RUN;
                if is_slow || spent >= LONGEST_QUICK_RUN {
                    break;
                }
                look_at = spent + MESSAGES_PER_YIELD / 2;
            }
            match dispatcher.ready.poll_next(worker, mem::take(&mut has_waited), cx) {
                Poll::Ready(Some(job)) => {
                    // SAFETY: it has just been taken off the ready queue.
                    spent += unsafe { run(&dispatcher, job, &dispatcher.worker_statuses[worker]) }
                }
                Poll::Ready(None) => return Poll::Ready(()),
                Poll::Pending => {
                    has_waited = true;
                    return Poll::Pending;
                }
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Runs turns until the ready queue is empty.
#[cfg(feature = "std")]
pub(super) async fn drain<R: Runnable>(dispatcher: &Dispatcher<R>, status: &WorkerStatus) {
    let mut spent = 0;
    while let Some(job) = dispatcher.ready.drain_ready_cycle() {
        // SAFETY: it has just been taken off the ready queue.
        spent += unsafe { run(dispatcher, job, status) };
        if spent >= MESSAGES_PER_YIELD {
            spent = 0;
            yield_now().await;
        }
    }
}

/// Runs a turn, and returns its cost in messages.
///
/// # Safety
/// As for [`Dispatcher::run_turn`].
#[inline]
unsafe fn run<R: Runnable>(dispatcher: &Dispatcher<R>, job: R, status: &WorkerStatus) -> u32 {
    // SAFETY: the caller's promise.
    TURN_COST + unsafe { dispatcher.run_turn(job, status) }.min(MESSAGES_PER_YIELD)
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
