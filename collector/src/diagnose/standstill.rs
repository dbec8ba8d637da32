//! How long an actor has stood still.

use std::time::Duration;

use actorscope::{QueueKind, read::SlotSnapshot};

/// How long the actor has taken no message, as far as its slot alone can tell.
pub(super) fn standstill(slot: &SlotSnapshot) -> Duration {
    let busy = slot.handler().map(|(_, running)| running).max(slot.suspended());
    busy.unwrap_or_default().max(slot.queue(QueueKind::User).stalled())
}
