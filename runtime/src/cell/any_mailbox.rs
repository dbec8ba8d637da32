//! A mailbox whose type of message does not matter.

use super::shared::ActorCell;
use crate::{
    mailbox::{Mailbox, Signal},
    sync::Arc,
};

#[derive(Clone)]
pub(crate) struct AnyMailbox(Arc<dyn Erased>);

trait Erased: Send + Sync {
    fn cell(&self) -> &ActorCell;
    fn lengths(&self) -> (usize, usize);
    fn close(&self);
}

#[cfg(target_has_atomic = "ptr")]
type Target<M> = Mailbox<M, ActorCell>;
/// The `Arc` of these targets cannot be turned into one of a trait object, so a second one holds it.
#[cfg(not(target_has_atomic = "ptr"))]
type Target<M> = Arc<Mailbox<M, ActorCell>>;

impl<M: Send> Erased for Target<M> {
    fn cell(&self) -> &ActorCell {
        &self.owner
    }

    fn lengths(&self) -> (usize, usize) {
        Mailbox::lengths(self)
    }

    fn close(&self) {
        Mailbox::close(self);
    }
}

impl AnyMailbox {
    pub(crate) fn new<M: Send + 'static>(mailbox: Arc<Mailbox<M, ActorCell>>) -> Self {
        #[cfg(not(target_has_atomic = "ptr"))]
        let mailbox = Arc::from(alloc::boxed::Box::new(mailbox) as alloc::boxed::Box<dyn Erased>);
        Self(mailbox)
    }

    pub(crate) fn cell(&self) -> &ActorCell {
        self.0.cell()
    }

    /// The messages waiting, and the senders waiting for room.
    pub(crate) fn lengths(&self) -> (usize, usize) {
        self.0.lengths()
    }

    /// Drains an actor for its parent or the shutdown. A suspended actor stops instead, because neither is going to
    /// resume it.
    pub(crate) fn drain(&self) {
        self.0.close();
        self.cell().signal(Signal::Shutdown);
    }
}
