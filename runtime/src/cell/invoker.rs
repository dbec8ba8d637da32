//! An actor's future, as a worker polls it.

use core::task::{Context, Waker};

use super::{
    actor_watch::ActorWatch,
    turn::{PendingReason, TurnStatus},
};
use crate::{dispatch::InvokeResult, handle::Task, mailbox::Control, running, unwind};

pub(crate) struct Invoker {
    /// Dropping it ends the actor.
    life: Task,
    watch: ActorWatch,
}

impl Invoker {
    pub(crate) fn new(life: Task, watch: ActorWatch) -> Self {
        Self { life, watch }
    }

    /// Polls the future once. `was_woken` says whether anything but a new message has asked for this turn.
    #[inline]
    pub(super) fn invoke(
        &mut self,
        control: &Control,
        status: &TurnStatus,
        waker: &Waker,
        was_woken: impl FnOnce() -> bool,
    ) -> InvokeResult {
        status.set_pending_reason(PendingReason::Awaiting, 0);
        if control.flags().is_killed() {
            return InvokeResult::Stopped;
        }
        // Panics in handlers and hooks are caught where those are called. This catches the remaining case, a panic in
        // the `Drop` of a message.
        let poll = || unwind::catch(|| self.watch.poll(was_woken, &mut self.life, &mut Context::from_waker(waker)));
        let poll = running::run_as(control.info.id(), || control.telemetry.as_actor(poll));
        #[cfg(feature = "std")]
        super::causes::settle(None);
        if !poll.is_ok_and(|poll| poll.is_pending()) {
            return InvokeResult::Stopped;
        }
        let pending_reason = status.pending_reason();
        if pending_reason != PendingReason::Awaiting {
            self.watch.rest();
        }
        if pending_reason == PendingReason::Yielded { InvokeResult::Yielded } else { InvokeResult::Completed }
    }
}

impl Drop for Invoker {
    fn drop(&mut self) {
        let life = core::mem::replace(&mut self.life, alloc::boxed::Box::pin(core::future::pending()));
        let _ = unwind::catch(|| self.watch.end(life));
    }
}
