//! How a job gets onto the ready queue, and what a turn is.

use alloc::{boxed::Box, collections::VecDeque};

use super::{
    coordinator::{self, ReadyQueueCoordinator, Rejected},
    descriptor::DispatcherDescriptor,
    job::{InvokeResult, Job},
};
use crate::sync::{
    AtomicBool, AtomicU64, Lock,
    Ordering::{Relaxed, SeqCst},
    fence,
};

/// How often a rejected execution is tried again before it is put on the list of rejected ones.
const RETRIES: usize = 2;

/// A handle to something that can be scheduled. It always gives the same job.
pub(crate) trait Runnable: Clone + Send + Sync + 'static {
    type Body;

    fn job(&self) -> &Job<Self::Body>;

    /// A number other than zero, by which a dump names it.
    fn id(&self) -> u64;

    /// Runs one turn, and does not unwind. Returns why the turn ended, and roughly how many messages it handled.
    fn invoke_batch(&self, body: &mut Self::Body) -> (InvokeResult, u32);

    /// Reports that the ready queue had no room for it.
    fn report_rejection(&self);
}

/// What one worker is doing. With `std`, each has a cache line to itself.
#[derive(Default)]
#[cfg_attr(feature = "std", repr(align(64)))]
pub(super) struct WorkerStatus {
    /// The id of the job that the worker is running, or zero.
    pub(super) job: AtomicU64,
    pub(super) turns: AtomicU64,
    /// Whether a spare worker is using this status. Regular workers ignore it.
    #[cfg(feature = "std")]
    pub(super) is_taken: AtomicBool,
}

pub(crate) struct Dispatcher<R> {
    pub(crate) descriptor: DispatcherDescriptor,
    pub(super) ready: Box<dyn ReadyQueueCoordinator<R>>,
    pub(super) workers: usize,
    /// One status for each regular worker, followed by as many for the spare workers that the watchdog may start.
    pub(super) worker_statuses: Box<[WorkerStatus]>,
    /// The jobs that found a bounded ready queue full. They are scheduled, like those in the queue.
    rejected: Lock<VecDeque<R>>,
    has_rejected: AtomicBool,
    pub(super) is_started: AtomicBool,
    #[cfg(feature = "std")]
    pub(super) has_pending_spare_worker: AtomicBool,
}

impl<R: Runnable> Dispatcher<R> {
    pub(crate) fn new(descriptor: DispatcherDescriptor, parallelism: usize) -> Self {
        let workers = descriptor.workers.unwrap_or(parallelism).max(1);
        Self {
            descriptor,
            ready: coordinator::coordinator(&descriptor, workers),
            workers,
            worker_statuses: (0..if parallelism > 1 && !descriptor.is_blocking { 2 * workers } else { workers })
                .map(|_| WorkerStatus::default())
                .collect(),
            rejected: Lock::default(),
            has_rejected: AtomicBool::new(false),
            is_started: AtomicBool::new(false),
            #[cfg(feature = "std")]
            has_pending_spare_worker: AtomicBool::new(false),
        }
    }

    /// Gives a new job its body, and schedules its first turn.
    pub(crate) fn launch(&self, runnable: &R, body: R::Body) {
        if runnable.job().launch(body) {
            self.execute(runnable.clone());
        }
    }

    /// Makes sure that a turn of the job begins after this call.
    #[inline]
    pub(crate) fn schedule(&self, runnable: &R) {
        if runnable.job().schedule() {
            self.execute(runnable.clone());
        }
    }

    #[inline]
    fn execute(&self, runnable: R) {
        self.ready.register_ready(runnable).unwrap_or_else(|Rejected(runnable)| self.retry_or_reject(runnable));
    }

    #[cold]
    fn retry_or_reject(&self, mut runnable: R) {
        for _ in 0..RETRIES {
            let Err(Rejected(again)) = self.ready.register_ready(runnable) else { return };
            runnable = again;
        }
        runnable.report_rejection();
        self.change_rejected(|rejected| rejected.push_back(runnable));
        self.retry_rejected();
    }

    /// Moves rejected jobs to the ready queue for as long as it has room.
    #[cold]
    fn retry_rejected(&self) {
        while self.descriptor.ready_queue_capacity.is_none_or(|capacity| self.ready.queued() < capacity) {
            let Some(runnable) = self.change_rejected(VecDeque::pop_front) else { return };
            if let Err(Rejected(runnable)) = self.ready.register_ready(runnable) {
                // Another job took the room first. Put this one back at the front, and let the loop check again.
                self.change_rejected(|rejected| rejected.push_front(runnable));
            }
        }
    }

    fn change_rejected<T>(&self, change: impl FnOnce(&mut VecDeque<R>) -> T) -> T {
        let result = self.rejected.with(|rejected| {
            let result = change(rejected);
            self.has_rejected.store(!rejected.is_empty(), Relaxed);
            result
        });
        // The workers may have emptied the queue and gone to sleep meanwhile. This fence pairs with the one in
        // `run_turn`: either a worker sees the rejected job, or this thread sees the free room.
        fence(SeqCst);
        result
    }

    /// Gives a job its turn. Returns about how many messages it handled.
    ///
    /// # Safety
    /// The job has just been taken off this dispatcher's ready queue.
    #[inline]
    pub(super) unsafe fn run_turn(&self, runnable: R, status: &WorkerStatus) -> u32 {
        if self.descriptor.ready_queue_capacity.is_some() {
            fence(SeqCst);
            if self.has_rejected.load(Relaxed) {
                self.retry_rejected();
            }
        }
        status.turns.store(status.turns.load(Relaxed) + 1, Relaxed);
        status.job.store(runnable.id(), Relaxed);
        let mut messages = 0;
        let turn = |body: &mut R::Body| {
            let result;
            (result, messages) = runnable.invoke_batch(body);
            result
        };
        // SAFETY: a job is put on the ready queue only when it says that it has to be, and comes off it once.
        let result = unsafe { runnable.job().run(turn) };
        status.job.store(0, Relaxed);
        if result == InvokeResult::Yielded {
            self.ready.requeue(runnable).unwrap_or_else(|Rejected(runnable)| self.retry_or_reject(runnable));
        }
        messages
    }

    /// How many turns have begun.
    pub(crate) fn turns(&self) -> u64 {
        self.worker_statuses.iter().map(|status| status.turns.load(Relaxed)).sum()
    }

    pub(crate) fn is_started(&self) -> bool {
        self.is_started.load(Relaxed)
    }

    pub(crate) fn queued(&self) -> usize {
        self.ready.queued()
    }

    /// The id of the job that each worker is running, or zero. Spare workers come last, and only if they are busy.
    pub(crate) fn running(&self) -> impl Iterator<Item = u64> {
        let ids = self.worker_statuses.iter().map(|status| status.job.load(Relaxed)).enumerate();
        ids.filter(|&(number, id)| number < self.workers || id != 0).map(|(_, id)| id)
    }

    /// Ends the workers. The jobs that are left get no further turn, so their owner has to cancel them.
    pub(crate) fn close(&self) {
        self.ready.close();
        drop(self.change_rejected(core::mem::take));
    }
}
