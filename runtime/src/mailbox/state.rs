//! A mailbox's one atomic word: whether it is idle, scheduled or running, how many times it is suspended, and whether
//! it is closed. The thread that sets *scheduled* has to put the mailbox on the ready queue, so a mailbox is never
//! queued twice or run by two workers.
//!
//! ```text
//!            schedule                start
//!   idle ──────────────► scheduled ────────► running ── end_turn ──► idle, or scheduled
//!     ▲                      │                  │ schedule
//!     └────── roll_back ─────┘                  ▼
//!                                         running, notified
//! ```
//! Scheduled and running are never set together, and notified only with running.

use crate::sync::{
    AtomicU32,
    Ordering::{AcqRel, Acquire},
};

const SCHEDULED: u32 = 1;
const RUNNING: u32 = 1 << 1;
/// Work arrived during this turn, perhaps after the worker last checked for any.
const NOTIFIED: u32 = 1 << 2;
/// The mailbox is on its dispatcher's list of rejected executions.
const REJECTED: u32 = 1 << 3;
const KILLED: u32 = 1 << 4;
const CLOSED: u32 = 1 << 5;
const ONE_SUSPENSION: u32 = 1 << 8;

#[derive(Debug)]
pub(crate) struct MailboxState(AtomicU32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "ignoring `Enqueue` strands the waiting messages"]
pub(crate) enum ScheduleAction {
    /// The caller has to put the mailbox on the ready queue.
    Enqueue,
    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct StateSnapshot(u32);

impl StateSnapshot {
    pub(crate) fn is_scheduled(self) -> bool {
        self.0 & SCHEDULED != 0
    }

    pub(crate) fn is_running(self) -> bool {
        self.0 & RUNNING != 0
    }

    #[inline]
    pub(crate) fn is_notified(self) -> bool {
        self.0 & NOTIFIED != 0
    }

    /// Whether a turn is still to begin. That turn will see every message that was queued before this snapshot.
    #[inline]
    pub(crate) fn has_turn_due(self) -> bool {
        self.0 & (SCHEDULED | NOTIFIED) != 0
    }

    pub(crate) fn is_rejected(self) -> bool {
        self.0 & REJECTED != 0
    }

    #[inline]
    pub(crate) fn is_killed(self) -> bool {
        self.0 & KILLED != 0
    }

    pub(crate) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    #[inline]
    pub(crate) fn suspensions(self) -> u32 {
        self.0 / ONE_SUSPENSION
    }
}

impl MailboxState {
    /// A new mailbox starts as scheduled, so that no sender queues it before its spawner has.
    pub(crate) fn new() -> Self {
        Self(AtomicU32::new(SCHEDULED))
    }

    #[inline]
    pub(crate) fn load(&self) -> StateSnapshot {
        StateSnapshot(self.0.load(Acquire))
    }

    /// Asks for a turn. User work is ignored while the mailbox is suspended. System work, which includes a handler's
    /// wake-up, never is.
    #[inline]
    pub(crate) fn schedule(&self, has_user_work: bool, has_system_work: bool) -> ScheduleAction {
        let before = self.0.fetch_update(AcqRel, Acquire, |state| {
            let wants_turn = has_system_work || (has_user_work && state < ONE_SUSPENSION);
            let wanted = state | if state & RUNNING != 0 { NOTIFIED } else { SCHEDULED };
            // A user message is ordered by its queue's lock, so a turn that is already due will see it. System work
            // needs this write even if it changes no bit, because `start` and `end_turn` synchronize with it.
            (wants_turn && state & CLOSED == 0 && (wanted != state || has_system_work)).then_some(wanted)
        });
        if before.is_ok_and(|state| state & (SCHEDULED | RUNNING) == 0) {
            ScheduleAction::Enqueue
        } else {
            ScheduleAction::Nothing
        }
    }

    /// Begins the turn of a mailbox that came off the ready queue.
    #[inline]
    pub(crate) fn start(&self) {
        let before = self.0.fetch_xor(SCHEDULED | RUNNING, AcqRel);
        debug_assert_eq!(before & (SCHEDULED | RUNNING), SCHEDULED);
    }

    /// Ends a turn. It goes idle and checks for a notification in one atomic step, because work that arrived between
    /// two separate steps would never be scheduled.
    #[inline]
    pub(crate) fn end_turn(&self, has_more: bool) -> ScheduleAction {
        let goes_on = |state| has_more || state & NOTIFIED != 0;
        let before = self.update(|state| state & !(RUNNING | NOTIFIED) | if goes_on(state) { SCHEDULED } else { 0 });
        if goes_on(before) { ScheduleAction::Enqueue } else { ScheduleAction::Nothing }
    }

    /// Undoes a `schedule` that the ready queue refused. Returns whether the caller has to list the mailbox as rejected.
    #[must_use]
    pub(crate) fn roll_back(&self) -> bool {
        self.update(|state| state & !SCHEDULED | REJECTED) & REJECTED == 0
    }

    /// Schedules a mailbox that has been taken off the list of rejected executions.
    pub(crate) fn retry(&self) -> ScheduleAction {
        self.0.fetch_and(!REJECTED, AcqRel);
        self.schedule(false, true)
    }

    /// Adds a suspension, and returns whether it is the first.
    pub(crate) fn suspend(&self) -> bool {
        self.update(|state| state.checked_add(ONE_SUSPENSION).unwrap_or(state)) < ONE_SUSPENSION
    }

    /// Ends a suspension, and returns whether it was the last.
    pub(crate) fn resume(&self) -> bool {
        let before = self.0.fetch_update(AcqRel, Acquire, |state| state.checked_sub(ONE_SUSPENSION));
        before.is_ok_and(|state| state < 2 * ONE_SUSPENSION)
    }

    pub(crate) fn kill(&self) {
        self.0.fetch_or(KILLED, AcqRel);
    }

    pub(crate) fn close(&self) {
        self.0.fetch_or(CLOSED, AcqRel);
    }

    /// Applies `change` atomically, and returns the previous state.
    #[inline]
    fn update(&self, change: impl Fn(u32) -> u32) -> u32 {
        self.0.fetch_update(AcqRel, Acquire, |state| Some(change(state))).unwrap_or_else(|state| state)
    }
}
