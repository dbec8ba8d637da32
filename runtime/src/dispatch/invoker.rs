//! One turn of one actor: how long it may last, and how the worker learns why it ended.

use core::{
    task::{Context, Waker},
    time::Duration,
};

use crate::{
    ActorState, ResumeCondition, SuspendReason, Task,
    cell::{Cell, unwind},
    sync::{Arc, AtomicBool, AtomicU32, Ordering::Relaxed},
};

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "ignoring `Yielded` strands the waiting messages"]
pub enum InvokeResult {
    /// The mailbox is empty.
    Completed,
    /// The turn is used up, and there may be more.
    Yielded,
    /// A handler or a hook awaits something, whose waker will schedule the actor.
    Awaiting,
    /// Only system messages flow.
    Suspended {
        /// Why.
        reason: SuspendReason,
        /// Until when.
        resume_on: ResumeCondition,
    },
    /// The actor is gone.
    Stopped,
}

/// Runs an actor for a worker.
pub(crate) trait MessageInvoker: Send {
    /// Handles system messages and up to `throughput` user messages. Also returns about how many that was.
    fn invoke_batch(&mut self, throughput: u32) -> (InvokeResult, u32);
}

pub(crate) struct Invoker {
    pub(super) cell: Arc<Cell>,
    waker: Waker,
    /// Dropping it ends the actor.
    life: Option<Task>,
}

impl Invoker {
    pub(crate) fn new(cell: Arc<Cell>, life: Task) -> Self {
        Self { waker: cell.clone().into(), cell, life: Some(life) }
    }
}

impl MessageInvoker for Invoker {
    #[inline]
    fn invoke_batch(&mut self, throughput: u32) -> (InvokeResult, u32) {
        let progress = &self.cell.progress;
        progress.throughput.store(throughput, Relaxed);
        progress.pause(Pause::Awaiting, 0);
        progress.set_emptied(false);
        // Users' code is guarded where it is called. What is left to catch here is the `Drop` of a message.
        let mut cx = Context::from_waker(&self.waker);
        let mut poll = |life: &mut Task| self.cell.telemetry.as_actor(|| unwind::catch(|| life.as_mut().poll(&mut cx)));
        let life = self.life.as_mut().filter(|_| !self.cell.state.load().is_killed());
        if !life.is_some_and(|life| poll(life).is_ok_and(|poll| poll.is_pending())) {
            return (InvokeResult::Stopped, 0);
        }
        let (pause, messages) = progress.last_pause();
        let result = match pause {
            Pause::Awaiting => InvokeResult::Awaiting,
            Pause::Idle => InvokeResult::Completed,
            Pause::Yielded => InvokeResult::Yielded,
            Pause::Suspended => {
                let (reason, resume_on) = progress.phase().suspension();
                InvokeResult::Suspended { reason, resume_on }
            }
        };
        (result, messages)
    }
}

impl Drop for Invoker {
    fn drop(&mut self) {
        let _ = unwind::catch(|| self.life = None);
    }
}

/// What an actor's future says as it returns `Pending`. One that says nothing is in a handler's `await`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    Awaiting,
    Idle,
    Yielded,
    Suspended,
}

/// Where an actor is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Starting,
    Working,
    Restarting,
    BackingOff,
    Escalated,
    Stopping,
}

impl Phase {
    fn suspension(self) -> (SuspendReason, ResumeCondition) {
        match self {
            Self::BackingOff => (SuspendReason::Backoff, ResumeCondition::Timer),
            Self::Escalated => (SuspendReason::Escalated, ResumeCondition::Supervisor),
            _ => (SuspendReason::Requested, ResumeCondition::Resume),
        }
    }
}

/// What passes between a worker and the future that it polls, and is left there for a dump to read. The state word
/// orders one turn after another, so these need no ordering of their own.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    throughput: AtomicU32,
    /// The pause in the low two bits, and the messages handled above them.
    pause: AtomicU32,
    phase: AtomicU32,
    /// In this turn the consumer has taken the last message, and has told senders to schedule it for the next.
    has_emptied: AtomicBool,
}

impl Progress {
    #[inline]
    pub(crate) fn pause(&self, pause: Pause, messages: u32) {
        self.pause.store(pause as u32 | messages.min(u32::MAX >> 2) << 2, Relaxed);
    }

    #[inline]
    pub(crate) fn set_emptied(&self, has_emptied: bool) {
        self.has_emptied.store(has_emptied, Relaxed);
    }

    #[inline]
    pub(crate) fn has_emptied(&self) -> bool {
        self.has_emptied.load(Relaxed)
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.phase.store(phase as u32, Relaxed);
    }

    #[inline]
    fn last_pause(&self) -> (Pause, u32) {
        let word = self.pause.load(Relaxed);
        ([Pause::Awaiting, Pause::Idle, Pause::Yielded, Pause::Suspended][word as usize & 3], word >> 2)
    }

    fn phase(&self) -> Phase {
        use Phase::{BackingOff, Escalated, Restarting, Starting, Stopping, Working};
        [Starting, Working, Restarting, BackingOff, Escalated, Stopping][self.phase.load(Relaxed) as usize]
    }
}

impl Cell {
    pub(crate) fn actor_state(&self) -> ActorState {
        let (state, phase, (pause, _)) = (self.state.load(), self.progress.phase(), self.progress.last_pause());
        let (reason, resume_on) = phase.suspension();
        match phase {
            Phase::Starting => ActorState::Starting,
            Phase::Restarting => ActorState::Restarting,
            Phase::Stopping => ActorState::Stopping,
            Phase::BackingOff | Phase::Escalated => ActorState::Suspended { reason, resume_on },
            Phase::Working if state.is_running() => ActorState::Running,
            Phase::Working if state.is_scheduled() || state.is_rejected() => ActorState::Scheduled,
            Phase::Working if pause == Pause::Awaiting => ActorState::Awaiting,
            Phase::Working if state.suspensions() > 0 => ActorState::Suspended { reason, resume_on },
            Phase::Working => ActorState::Idle,
        }
    }
}

/// The actor's own count of its turn. It runs on across a handler's awaits, which at worst ends a turn early.
#[derive(Debug)]
pub(crate) struct Turn {
    messages: u32,
    /// In whole microseconds, wrapping; zero for none.
    deadline_us: u32,
    started_us: u32,
}

impl Turn {
    pub(crate) fn new(deadline: Option<Duration>) -> Self {
        let deadline_us = deadline.map_or(0, |time| time.as_micros().clamp(1, u32::MAX.into()) as u32);
        Self { messages: 0, deadline_us, started_us: 0 }
    }

    #[inline]
    pub(crate) fn is_over(&mut self, cell: &Cell) -> bool {
        self.messages >= cell.progress.throughput.load(Relaxed)
            || cell.state.load().is_killed()
            || (self.deadline_us != 0 && self.is_overdue(cell))
    }

    /// Whether another message fits, as far as can be told without the clock or the state word.
    #[inline]
    pub(crate) fn has_room(&self, cell: &Cell) -> bool {
        self.messages < cell.progress.throughput.load(Relaxed) && self.deadline_us == 0
    }

    fn is_overdue(&mut self, cell: &Cell) -> bool {
        let now_us = cell.system.handle.now().as_micros() as u32;
        if self.messages == 0 {
            self.started_us = now_us;
        }
        now_us.wrapping_sub(self.started_us) >= self.deadline_us
    }

    #[inline]
    pub(crate) fn count_message(&mut self) {
        self.messages += 1;
    }

    /// Returns the messages handled.
    #[inline]
    pub(crate) fn end(&mut self) -> u32 {
        core::mem::take(&mut self.messages)
    }
}
