//! Says why an actor has stopped taking messages, as far as its own slot can tell.

use std::time::Duration;

use actorscope::{MailboxSyncHandle, read::SlotSnapshot};

use crate::report::Stall;

/// `None` unless messages have waited with none taken, or one handler has run, for `stalled_after`.
pub(crate) fn stall(
    slot: &SlotSnapshot,
    stalled: Duration,
    stalled_after: Duration,
    names: &MailboxSyncHandle,
) -> Option<Stall> {
    match slot.handler() {
        // A short handler in a stalled mailbox is the work of a system message, not the cause.
        Some((message_type, running))
            if running >= stalled_after || (stalled >= stalled_after && running >= stalled / 2) =>
        {
            Some(Stall::Handler { message_type: names.message_type_name(slot.actor_type(), message_type).into() })
        }
        _ if stalled < stalled_after => None,
        _ if slot.suspended().is_some() => Some(Stall::Suspended),
        _ => Some(Stall::Unknown),
    }
}
