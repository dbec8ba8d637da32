//! Shows an actor to actorscope's watchdog as a task of its own, whichever worker runs it.

use core::{
    panic::Location,
    task::{Context, Poll},
};

use actorscope::task::WatchedActor;

use crate::{handle::Task, mailbox::Control};

pub(crate) struct ActorWatch {
    actor: WatchedActor,
    /// Its dispatcher is one for handlers that block.
    may_block: bool,
    /// Its last turn ended at an await of its own code.
    is_awaiting: bool,
}

impl ActorWatch {
    pub(crate) fn new(control: &Control, site: &'static Location<'static>, may_block: bool) -> Self {
        let actor = WatchedActor::new(control.info.actor_type(), site, control.telemetry.probe());
        Self { actor, may_block, is_awaiting: false }
    }

    #[inline]
    pub(super) fn poll(&mut self, was_woken: impl FnOnce() -> bool, life: &mut Task, cx: &mut Context<'_>) -> Poll<()> {
        // A new message may give a handler that waits another poll, which does not show that it is getting anywhere.
        let was_awaiting = core::mem::replace(&mut self.is_awaiting, true);
        let is_progress = !was_awaiting || was_woken();
        self.actor.poll_as(is_progress, self.may_block, cx, |cx| life.as_mut().poll(cx))
    }

    #[inline]
    pub(super) fn rest(&mut self) {
        self.is_awaiting = false;
        self.actor.rest();
    }

    pub(super) fn end(&self, life: Task) {
        self.actor.dropping(|| drop(life));
    }
}
