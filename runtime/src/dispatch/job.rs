//! Something that workers run in turns, and the atomic word that keeps it from being queued twice or run by two at once.
//!
//! The thread that sets *scheduled* on an idle job has to put it on the ready queue. If the job is running, its worker
//! does so at the end of the turn.

use crate::sync::{
    AtomicU32,
    Ordering::{AcqRel, Acquire, Relaxed},
    UnsafeCell,
};

const SCHEDULED: u32 = 1;
/// One thread has the body to itself.
const RUNNING: u32 = 1 << 1;
/// The thread that sets this drops the body, or else the one that is running it does.
const ENDED: u32 = 1 << 2;
/// It has no body yet. It counts as running meanwhile, so that nobody queues it.
const NEW: u32 = 1 << 3;

pub(crate) struct Job<B> {
    state: AtomicU32,
    body: UnsafeCell<Option<B>>,
}

// SAFETY: the state word gives the body to one thread at a time, and orders each after the last.
unsafe impl<B: Send> Sync for Job<B> {}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "ignoring `Yielded` strands the waiting messages"]
pub(crate) enum InvokeResult {
    /// There is nothing to do until the job is scheduled again.
    Completed,
    /// The turn has reached its limit, or more work came during it.
    Yielded,
    /// The job is over.
    Stopped,
}

impl<B> Job<B> {
    pub(crate) fn new() -> Self {
        Self { state: AtomicU32::new(NEW | RUNNING), body: UnsafeCell::default() }
    }

    /// Gives a new job its body. Returns whether the caller has to queue it, as it does unless the job was cancelled.
    #[must_use]
    pub(super) fn launch(&self, body: B) -> bool {
        assert!(self.state.fetch_and(!NEW, AcqRel) & NEW != 0, "a job is launched once");
        // SAFETY: a new job counts as running, and this is the one call that has found it new.
        unsafe {
            self.body.with_mut(|place| *place = Some(body));
            self.end_turn(InvokeResult::Yielded) == InvokeResult::Yielded
        }
    }

    /// Asks for a turn. Returns whether the caller has to queue the job.
    #[inline]
    #[must_use]
    pub(super) fn schedule(&self) -> bool {
        // `fetch_or` alone would read the word first, and so fetch its cache line twice.
        self.state.compare_exchange(0, SCHEDULED, AcqRel, Relaxed).is_ok()
            || self.state.fetch_or(SCHEDULED, AcqRel) == 0
    }

    /// Runs one turn, which must not unwind. After `Yielded` the caller has to queue the job again.
    ///
    /// # Safety
    /// There is one call for each time that the job was to be queued.
    #[inline]
    pub(super) unsafe fn run(&self, turn: impl FnOnce(&mut B) -> InvokeResult) -> InvokeResult {
        if self.state.fetch_add(RUNNING - SCHEDULED, AcqRel) & ENDED != 0 {
            return InvokeResult::Stopped;
        }
        // SAFETY: it was scheduled and not running, and this thread has now set running.
        unsafe { self.end_turn(self.body.with_mut(|body| (*body).as_mut().map_or(InvokeResult::Stopped, turn))) }
    }

    /// # Safety
    /// This thread has set running.
    #[inline]
    unsafe fn end_turn(&self, result: InvokeResult) -> InvokeResult {
        match result {
            InvokeResult::Completed => {}
            InvokeResult::Yielded => _ = self.state.fetch_or(SCHEDULED, AcqRel),
            InvokeResult::Stopped => _ = self.state.fetch_or(ENDED, AcqRel),
        }
        // Going idle and looking for work are one step, because work that came between two would never be scheduled.
        match self.state.fetch_sub(RUNNING, AcqRel) & (SCHEDULED | ENDED) {
            0 => InvokeResult::Completed,
            SCHEDULED => InvokeResult::Yielded,
            _ => {
                // SAFETY: it ended while this thread ran it, so no other thread touches the body again.
                drop(self.body.with_mut(|body| unsafe { (*body).take() }));
                InvokeResult::Stopped
            }
        }
    }

    /// Drops the body now, or at the end of the turn if one is running.
    pub(crate) fn cancel(&self) {
        if self.state.fetch_or(ENDED, AcqRel) & (RUNNING | ENDED) == 0 {
            // SAFETY: no turn is running, and none starts once the job has ended.
            drop(self.body.with_mut(|body| unsafe { (*body).take() }));
        }
    }

    pub(crate) fn is_running_and_scheduled(&self) -> (bool, bool) {
        let state = self.state.load(Acquire);
        (state & RUNNING != 0, state & SCHEDULED != 0)
    }
}
