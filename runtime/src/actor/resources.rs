//! What an actor holds besides its mailbox. It is boxed, because most actors have none of it.

use alloc::{collections::BTreeMap, vec::Vec};

use crate::{
    cell::ActorCell, info::ActorId, supervision::RestartHistory, sync::Arc, system_state::SupervisionGroup,
    timer::TimerId,
};
#[cfg(feature = "std")]
use {super::work_task::OwnedWork, crate::mailbox::Attachment};

#[derive(Default)]
pub(super) struct Resources {
    pub(super) children: Option<Arc<SupervisionGroup>>,
    pub(super) watched: BTreeMap<ActorId, ActorCell>,
    pub(super) timers: Vec<TimerId>,
    pub(super) history: RestartHistory,
    /// Set once a child's failure has restarted it during its drain. It starts at how many messages it had consumed at the
    /// last such restart, and ends at how many it had received at the first.
    #[cfg(feature = "std")]
    pub(super) left_to_drain: Option<core::ops::Range<i64>>,
    #[cfg(feature = "std")]
    pub(super) work: OwnedWork,
    /// That of the message that is being handled, or that has failed.
    #[cfg(feature = "std")]
    pub(super) attachment: Option<Attachment>,
}

impl Resources {
    /// Cancels what belongs to one instance: its timers, streams, futures and watches.
    pub(super) fn cancel(&mut self, cell: &ActorCell) {
        self.timers.drain(..).for_each(|timer| _ = cell.services.timers.cancel(timer));
        core::mem::take(&mut self.watched).values().for_each(|watched| watched.unwatch(cell.info.id()));
        #[cfg(feature = "std")]
        self.work.cancel_all();
    }

    /// Whether no child is left, nor any cancelled stream or future that another thread has yet to drop.
    pub(super) fn have_ended(&mut self) -> bool {
        #[cfg(feature = "std")]
        if !self.work.has_ended() {
            return false;
        }
        self.children.as_ref().is_none_or(|children| children.is_empty())
    }
}
