//! What an actor shares with those who refer to it: how it is woken, suspended and watched.

use alloc::{boxed::Box, collections::BTreeMap};
use core::{
    mem::ManuallyDrop,
    ops::Deref,
    task::{Poll, Waker},
    time::Duration,
};

use super::{
    invoker::Invoker,
    state::ActorState,
    turn::{LifecyclePhase, PendingReason, TurnStatus},
};
use crate::{
    dispatch::{Dispatcher, InvokeResult, Job, Runnable},
    events::{ExecutionRejected, MailboxMetricsEvent, MailboxMetricsKind},
    info::ActorId,
    mailbox::{Control, Owner, Signal},
    stop::{StopReason, Terminated},
    sync::{Arc, Lock, wake_by},
    waiters::{WaiterGuard, Waiters},
};

/// Who takes a mailbox's messages.
pub(crate) enum ConsumerKind {
    Worker {
        dispatcher: Arc<Dispatcher<ActorCell>>,
        is_top_level: bool,
        /// It passes each message on to another actor, and tells an asker which.
        #[cfg(feature = "std")]
        is_pool: bool,
    },
    /// Whichever task awaits the mailbox's [`Inbox`](crate::Inbox).
    Task(Box<Lock<Option<Waker>>>),
}

/// A handle, whose clones share one actor.
#[derive(Clone)]
pub(crate) struct ActorCell(Arc<CellState>);

/// What changes at each turn comes first, beside the `Arc`'s counts, so that few cache lines pass between threads.
#[repr(C)]
pub(crate) struct CellState {
    pub(crate) turn_status: TurnStatus,
    /// Whether it has been woken since it last asked. A turn that a message causes leaves this false.
    #[cfg(feature = "tasks")]
    was_woken: core::sync::atomic::AtomicBool,
    job: Job<Invoker>,
    control: Control,
    pub(crate) consumer_kind: ConsumerKind,
    cold: Lock<Option<Box<ColdState>>>,
}

/// The state that only a watched, suspended or stopped actor needs.
#[derive(Default)]
struct ColdState {
    /// Why it is stopping. With no reason, it was killed.
    reason: Option<StopReason>,
    has_stopped: bool,
    watchers: BTreeMap<ActorId, ActorCell>,
    /// The tasks that wait for the stop.
    waiters: Waiters,
    #[cfg(feature = "std")]
    wakes_at_resume: Option<ActorCell>,
    suspended_at: Duration,
    /// The number of suspensions made by `ActorRef::suspend`. `ActorRef::resume` may end only these.
    requested_suspensions: u32,
}

/// Who suspends or resumes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SuspendedBy {
    Reference,
    Supervision,
}

impl Deref for ActorCell {
    type Target = CellState;

    #[inline]
    fn deref(&self) -> &CellState {
        &self.0
    }
}

impl Deref for CellState {
    type Target = Control;

    #[inline]
    fn deref(&self) -> &Control {
        &self.control
    }
}

wake_by!(CellState, |state| ActorCell(state).wake_up());

impl Owner for ActorCell {
    #[inline]
    fn control(&self) -> &Control {
        &self.control
    }

    #[inline]
    fn wake_for_message(&self) {
        match &self.consumer_kind {
            ConsumerKind::Worker { dispatcher, .. } => dispatcher.schedule(self),
            ConsumerKind::Task(waker) => waker.with(Option::take).into_iter().for_each(Waker::wake),
        }
    }
}

impl Runnable for ActorCell {
    type Body = Invoker;

    #[inline]
    fn job(&self) -> &Job<Invoker> {
        &self.job
    }

    #[inline]
    fn id(&self) -> u64 {
        self.info.id().0
    }

    #[inline]
    fn invoke_batch(&self, invoker: &mut Invoker) -> (InvokeResult, u32) {
        // SAFETY: the copy of the `Arc` is never dropped, and is not used beyond the borrow of the original.
        let waker = ManuallyDrop::new(Waker::from(unsafe { core::ptr::read(&self.0) }));
        #[cfg(feature = "tasks")]
        let was_woken = || self.was_woken.swap(false, core::sync::atomic::Ordering::Relaxed);
        #[cfg(not(feature = "tasks"))]
        let was_woken = || true;
        (invoker.invoke(self, &self.turn_status, &waker, was_woken), self.turn_status.messages())
    }

    fn report_rejection(&self) {
        self.services.events.publish_with(|| ExecutionRejected { actor: self.info.clone() });
    }
}

impl ActorCell {
    pub(crate) fn new(control: Control, consumer_kind: ConsumerKind) -> Self {
        Self(Arc::new(CellState {
            control,
            consumer_kind,
            job: Job::new(),
            turn_status: TurnStatus::default(),
            #[cfg(feature = "tasks")]
            was_woken: false.into(),
            cold: Lock::default(),
        }))
    }

    pub(crate) fn wake_up(&self) {
        // Scheduling orders this store before the turn.
        #[cfg(feature = "tasks")]
        self.was_woken.store(true, core::sync::atomic::Ordering::Relaxed);
        self.wake_for_message();
    }

    /// What a future calls before it waits to be woken by `wake_up`. A trace learns where a task waits from the clones of
    /// its waker, and takes a task that makes none for one that nothing can wake.
    pub(crate) fn expect_wake_up(_task: &core::task::Context<'_>) {
        #[cfg(feature = "tasks")]
        drop(_task.waker().clone());
    }

    /// Gives a new actor its future, and schedules its first turn.
    pub(crate) fn launch(&self, invoker: Invoker) {
        if let ConsumerKind::Worker { dispatcher, .. } = &self.consumer_kind {
            dispatcher.launch(self, invoker);
        }
    }

    /// Ends the actor now, or at the end of its turn, even if no worker is left to run it.
    pub(crate) fn cancel(&self) {
        self.job.cancel();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if self.push_signal(signal) {
            self.wake_up();
        }
    }

    pub(crate) fn kill(&self) {
        self.control.kill();
        self.wake_up();
    }

    /// Adds one suspension; they nest. The probe and the event stream are updated under the lock, so that they see
    /// suspensions and resumes in the order in which these happened.
    pub(crate) fn suspend(&self, by: SuspendedBy, length: usize) {
        let now = self.services.now();
        self.change_suspension(length, |cold| {
            cold.requested_suspensions += u32::from(by == SuspendedBy::Reference);
            self.control.suspend().then(|| cold.suspended_at = now)?;
            Some(MailboxMetricsKind::Suspended)
        });
    }

    pub(crate) fn resume(&self, by: SuspendedBy, length: usize) {
        let now = self.services.now();
        self.change_suspension(length, |cold| {
            cold.requested_suspensions =
                cold.requested_suspensions.checked_sub((by == SuspendedBy::Reference).into())?;
            self.control.resume().then(|| MailboxMetricsKind::Resumed(now.saturating_sub(cold.suspended_at)))
        });
        self.wake_up();
        #[cfg(feature = "std")]
        self.with_cold(|cold| cold.wakes_at_resume.take()).iter().for_each(Self::wake_up);
    }

    fn change_suspension(&self, length: usize, change: impl FnOnce(&mut ColdState) -> Option<MailboxMetricsKind>) {
        let is_buffered = self.with_cold(|cold| {
            let kind = (!cold.has_stopped).then(|| change(cold))??;
            self.telemetry.suspension_changed(kind == MailboxMetricsKind::Suspended);
            Some(self.services.events.buffer_event(|| self.metrics_event(kind, length)))
        });
        if is_buffered == Some(true) {
            self.services.events.wake::<MailboxMetricsEvent>();
        }
    }

    /// Adds a watcher. If the actor has stopped already, it returns why instead.
    pub(crate) fn watch(&self, watcher: &Self) -> Option<StopReason> {
        self.with_cold(|cold| {
            if !cold.has_stopped {
                cold.watchers.insert(watcher.info.id(), watcher.clone());
            }
            cold.reason.clone().filter(|_| cold.has_stopped)
        })
    }

    pub(crate) async fn stopped(&self) -> StopReason {
        let mut waiter = WaiterGuard::new(|id| drop(self.with_cold(|cold| cold.waiters.remove(id))));
        core::future::poll_fn(|cx| {
            self.with_cold(|cold| match &cold.reason {
                Some(reason) if cold.has_stopped => Poll::Ready(reason.clone()),
                _ => waiter.wait_among(&mut cold.waiters, cx),
            })
        })
        .await
    }

    pub(crate) fn unwatch(&self, id: ActorId) {
        self.cold.with(|cold| cold.as_mut()?.watchers.remove(&id));
    }

    pub(crate) fn set_stop_reason(&self, reason: StopReason) {
        self.with_cold(|cold| cold.reason.replace(reason));
    }

    /// Marks the actor as stopped, tells its watchers, and returns the reason.
    pub(crate) fn announce_stop(&self) -> StopReason {
        let (reason, watchers, waiters) = self.with_cold(|cold| {
            cold.has_stopped = true;
            (
                cold.reason.get_or_insert(StopReason::Killed).clone(),
                core::mem::take(&mut cold.watchers),
                cold.waiters.take(),
            )
        });
        for watcher in watchers.into_values() {
            watcher.signal(Signal::Terminated(Terminated { actor: self.info.clone(), reason: reason.clone() }));
        }
        waiters.wake_all();
        reason
    }

    fn with_cold<R>(&self, f: impl FnOnce(&mut ColdState) -> R) -> R {
        self.cold.with(|cold| f(cold.get_or_insert_default()))
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_pool(&self) -> bool {
        matches!(self.consumer_kind, ConsumerKind::Worker { is_pool: true, .. })
    }

    /// Has `other` woken when this actor is resumed, or at once if it is not suspended.
    #[cfg(feature = "std")]
    pub(crate) fn wake_at_resume(&self, other: &Self) {
        self.with_cold(|cold| cold.wakes_at_resume = Some(other.clone()));
        if !self.flags().is_suspended() {
            other.wake_up();
        }
    }

    /// Unlike an actor that is backing off, such a one does not come back by itself.
    #[cfg(feature = "std")]
    pub(crate) fn is_suspended_on_request(&self) -> bool {
        self.flags().is_suspended() && self.turn_status.phase().suspension().0 == super::SuspendReason::Requested
    }

    pub(crate) fn is_running(&self) -> bool {
        self.job.is_running_and_scheduled().0
    }

    /// Whether it is in the middle of a handler, at an `await` or not.
    pub(crate) fn is_handling(&self) -> bool {
        self.turn_status.phase() == LifecyclePhase::Working
            && self.turn_status.pending_reason() == PendingReason::Awaiting
    }

    pub(crate) fn actor_state(&self) -> ActorState {
        let ((is_running, is_scheduled), phase) = (self.job.is_running_and_scheduled(), self.turn_status.phase());
        let (reason, resume_on) = phase.suspension();
        match phase {
            LifecyclePhase::Starting => ActorState::Starting,
            LifecyclePhase::Restarting => ActorState::Restarting,
            LifecyclePhase::Stopping => ActorState::Stopping,
            LifecyclePhase::BackingOff | LifecyclePhase::Escalated => ActorState::Suspended { reason, resume_on },
            LifecyclePhase::Working if is_running => ActorState::Running,
            LifecyclePhase::Working if is_scheduled => ActorState::Scheduled,
            LifecyclePhase::Working if self.is_handling() => ActorState::Awaiting,
            LifecyclePhase::Working if self.flags().is_suspended() => ActorState::Suspended { reason, resume_on },
            LifecyclePhase::Working => ActorState::Idle,
        }
    }
}
