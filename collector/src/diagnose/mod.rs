//! Says why an actor has stopped taking messages.

mod waits;

use std::time::Duration;

use actorscope::{MailboxSyncHandle, Measures, read::SlotSnapshot};
pub(crate) use waits::WaitGraph;

use crate::report::{Cause, Stall};

/// What a diagnosis needs besides the actor's own slot.
pub(crate) struct Diagnosis<'a> {
    pub(crate) waits: &'a WaitGraph,
    pub(crate) handle: &'a MailboxSyncHandle,
    pub(crate) stalled_after: Duration,
    /// An actor's `type/pid`.
    pub(crate) name: &'a dyn Fn(&SlotSnapshot) -> String,
}

impl Diagnosis<'_> {
    /// `None` unless the actor is deadlocked, or messages have waited or one handler has run for `stalled_after`.
    pub(crate) fn stall(&self, slot: &SlotSnapshot, stalled: Duration) -> Option<Stall> {
        let is_stalled = stalled >= self.stalled_after;
        // A short handler in a stalled mailbox is the work of a system message, not the cause.
        let handler = slot
            .handler()
            .filter(|&(_, running)| running >= self.stalled_after || (is_stalled && running >= stalled / 2));
        let link = self.waits.link(slot);
        let cause = match link {
            Some(link) if link.is_deadlocked => Cause::Deadlock,
            _ if !is_stalled && handler.is_none() => return None,
            Some(_) => Cause::WaitingOnActor,
            None if handler.is_some() => Cause::Handler,
            None if slot.suspended().is_some() => Cause::Suspended,
            // Only an owner that reports every handler can say that none is running.
            None if slot.handler().is_none() && slot.declared().contains(Measures::HANDLERS) => Cause::NotScheduled,
            None => Cause::Unknown,
        };
        let running = if link.is_some() { slot.handler() } else { handler };
        Some(Stall {
            cause,
            message_type: running.map(|(number, _)| self.handle.message_type_name(slot.actor_type(), number).into()),
            waiting_on: link.map(|link| (self.name)(link.on)),
            root: (self.name)(link.map_or(slot, |link| link.root)),
        })
    }
}
