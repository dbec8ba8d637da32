//! What an actor's future says about its turn, and how long a turn may last.

use super::state::{ResumeCondition, SuspendReason};
use crate::{
    dispatch::DispatcherDescriptor,
    mailbox::Control,
    sync::{AtomicU8, AtomicU16, Ordering::Relaxed},
};

/// Why an actor's future returned `Pending`. If the future records no reason, it is at an `await` in a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PendingReason {
    Awaiting,
    Idle,
    Yielded,
    Suspended,
}

/// What sets the wait of a pool's router apart from another handler's `await`, for a shutdown.
#[derive(Clone, Copy)]
pub(crate) enum RouterWait {
    /// It has passed its message on.
    WithNoMessage = 1 << 2,
    /// Every worker is suspended.
    ForResume = 2 << 2,
}

/// Where an actor is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LifecyclePhase {
    Starting,
    Working,
    Restarting,
    BackingOff,
    Escalated,
    Stopping,
}

impl LifecyclePhase {
    pub(super) fn suspension(self) -> (SuspendReason, ResumeCondition) {
        match self {
            Self::BackingOff => (SuspendReason::Backoff, ResumeCondition::Timer),
            Self::Escalated => (SuspendReason::Escalated, ResumeCondition::Supervisor),
            _ => (SuspendReason::Requested, ResumeCondition::Resume),
        }
    }
}

/// Its last start has failed, and it is going to try again. Only a pool asks, so it is never set without `std`.
const RETRIES_START: u8 = 1 << 7;

/// What the actor's future leaves for its worker, and for a dump. Relaxed access is enough, because the job's state word
/// orders one turn after another.
#[derive(Debug, Default)]
pub(crate) struct TurnStatus {
    /// A `PendingReason` in its two low bits, and any `RouterWait` above them.
    pending_reason: AtomicU8,
    /// A `LifecyclePhase`, and `RETRIES_START`.
    phase: AtomicU8,
    messages: AtomicU16,
}

impl TurnStatus {
    #[inline]
    pub(crate) fn set_pending_reason(&self, pending_reason: PendingReason, messages: u32) {
        self.pending_reason.store(pending_reason as u8, Relaxed);
        self.messages.store(messages.try_into().unwrap_or(u16::MAX), Relaxed);
    }

    /// It holds until the next poll.
    #[cfg(feature = "std")]
    pub(crate) fn set_router_wait(&self, wait: RouterWait) {
        self.pending_reason.store(PendingReason::Awaiting as u8 | wait as u8, Relaxed);
    }

    pub(crate) fn is_in(&self, wait: RouterWait) -> bool {
        cfg!(feature = "std") && self.pending_reason.load(Relaxed) & wait as u8 != 0
    }

    pub(crate) fn enter(&self, phase: LifecyclePhase) {
        let is_kept = cfg!(feature = "std") && phase != LifecyclePhase::Working && self.retries_start();
        self.phase.store(phase as u8 | if is_kept { RETRIES_START } else { 0 }, Relaxed);
    }

    /// It holds until the actor works again.
    #[cfg(feature = "std")]
    pub(crate) fn note_failed_start(&self) {
        self.phase.fetch_or(RETRIES_START, Relaxed);
    }

    pub(crate) fn retries_start(&self) -> bool {
        self.phase.load(Relaxed) & RETRIES_START != 0
    }

    #[inline]
    pub(super) fn pending_reason(&self) -> PendingReason {
        use PendingReason::{Awaiting, Idle, Suspended, Yielded};
        [Awaiting, Idle, Yielded, Suspended][usize::from(self.pending_reason.load(Relaxed) & 3)]
    }

    #[inline]
    pub(super) fn messages(&self) -> u32 {
        self.messages.load(Relaxed).into()
    }

    pub(crate) fn phase(&self) -> LifecyclePhase {
        use LifecyclePhase::{BackingOff, Escalated, Restarting, Starting, Stopping, Working};
        [Starting, Working, Restarting, BackingOff, Escalated, Stopping]
            [usize::from(self.phase.load(Relaxed) & !RETRIES_START)]
    }
}

/// Counts the messages and the time that an actor has used of its turn. The count is not reset when a handler awaits,
/// which at worst ends the next turn early.
#[derive(Debug)]
pub(crate) struct TurnBudget {
    messages: u32,
    throughput: u32,
    /// The longest turn in whole microseconds, or zero for no limit. Times are compared with wrapping arithmetic.
    deadline_us: u32,
    started_us: u32,
}

impl TurnBudget {
    pub(crate) fn new(dispatcher: &DispatcherDescriptor) -> Self {
        let deadline_us =
            dispatcher.throughput_deadline.map_or(0, |time| time.as_micros().clamp(1, u32::MAX.into()) as u32);
        Self { messages: 0, throughput: dispatcher.throughput, deadline_us, started_us: 0 }
    }

    #[inline]
    pub(crate) fn is_over(&mut self, control: &Control) -> bool {
        self.messages >= self.throughput
            || control.flags().is_killed()
            || (self.deadline_us != 0 && self.is_overdue(control))
    }

    /// How many more messages fit, as far as can be told without the clock.
    #[inline]
    pub(crate) fn room(&self) -> u32 {
        if self.deadline_us == 0 { self.throughput.saturating_sub(self.messages) } else { 0 }
    }

    fn is_overdue(&mut self, control: &Control) -> bool {
        let now_us = control.services.now().as_micros() as u32;
        if self.messages == 0 {
            self.started_us = now_us;
        }
        now_us.wrapping_sub(self.started_us) >= self.deadline_us
    }

    #[inline]
    pub(crate) fn count_message(&mut self) {
        self.messages += 1;
    }

    /// Ends the turn, and returns how many messages it handled.
    #[inline]
    pub(crate) fn end(&mut self) -> u32 {
        core::mem::take(&mut self.messages)
    }
}
