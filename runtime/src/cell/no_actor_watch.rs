//! Stands for `actor_watch` without the feature `tasks`.

use core::task::{Context, Poll};

use crate::{handle::Task, mailbox::Control};

pub(crate) struct ActorWatch;

impl ActorWatch {
    #[inline]
    pub(crate) fn new(_: &Control, _: &core::panic::Location<'_>, _: bool) -> Self {
        Self
    }

    #[inline]
    pub(super) fn poll(&mut self, _: impl FnOnce() -> bool, life: &mut Task, cx: &mut Context<'_>) -> Poll<()> {
        life.as_mut().poll(cx)
    }

    #[inline]
    pub(super) fn rest(&mut self) {}

    #[inline]
    pub(super) fn end(&self, life: Task) {
        drop(life);
    }
}
