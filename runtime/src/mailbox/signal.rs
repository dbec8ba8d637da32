//! System messages.

use crate::{
    failure::Failure,
    info::ActorId,
    stop::{StopReason, Terminated},
};

pub(crate) enum Signal {
    Stop(StopReason),
    /// The actor has stopped itself while it was being drained. Its children are still drained.
    EndDrain,
    /// The shutdown has closed the mailbox. A suspended actor has to stop, because nobody is going to resume it.
    Shutdown,
    /// One of the actor's timers, streams or futures panicked.
    Failed(Failure),
    /// A sibling failed under all-for-one, and so began the restart with this number.
    Restart(Failure, u32),
    /// A child escalated its failure, and is waiting for the decision.
    Escalated(ActorId, Failure),
    /// The parent that this actor escalated to has been resumed.
    Resume,
    Terminated(Terminated),
}

impl Signal {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Stop(_) | Self::EndDrain | Self::Shutdown => "system: stop",
            Self::Failed(_) => "system: failed",
            Self::Restart(..) => "system: restart",
            Self::Escalated(..) => "system: escalated",
            Self::Resume => "system: resume",
            Self::Terminated(_) => "system: terminated",
        }
    }
}
