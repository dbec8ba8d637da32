//! What every kind of ready queue does. The tests hold each to it.
//!
//! 1. Each registration is drained once, by one worker. They begin in order, or nearly so if the queue is long.
//!    A job's state word allows it only one registration at a time.
//! 2. Each registration wakes one waiting worker, if there is one.
//! 3. A worker is never left waiting while a registration is undrained, unless another worker is awake to drain it.

use core::task::{Context, Poll};

/// The ready queue is full, and hands the job back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejected<T>(pub T);

/// One dispatcher's ready queue: jobs that have work, and workers that have none.
pub trait ReadyQueueCoordinator<T>: Send + Sync {
    /// Queues a job, and wakes a worker.
    fn register_ready(&self, job: T) -> Result<(), Rejected<T>>;

    /// Queues a job whose turn has just ended. No worker is woken, because the caller is about to drain the queue again.
    fn requeue(&self, job: T) -> Result<(), Rejected<T>>;

    /// Takes the next job, for a caller that is not one of the regular workers.
    fn drain_ready_cycle(&self) -> Option<T>;

    /// Takes the next job or waits for one, and gives `None` once the queue is closed. `worker` tells the waiting
    /// workers apart, and `has_waited` says whether its last call was pending.
    fn poll_next(&self, worker: usize, has_waited: bool, cx: &mut Context<'_>) -> Poll<Option<T>>;

    /// How many jobs are queued.
    fn queued(&self) -> usize;

    /// Wakes every worker, and drops the jobs that are queued now or later.
    fn close(&self);
}
