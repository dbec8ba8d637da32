//! Why an actor is stalled, or its handler stuck.

use std::time::Duration;

use actorscope::{Measures, MessageType, read::SlotSnapshot};
use serde::{Deserialize, Serialize};

use super::waits::Link;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Handler,
    WaitingOnActor,
    Deadlock,
    Suspended,
    NotScheduled,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Cause {
    #[cfg(feature = "cli")]
    pub(crate) const ALL: [Self; 6] =
        [Self::Handler, Self::WaitingOnActor, Self::Deadlock, Self::Suspended, Self::NotScheduled, Self::Unknown];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Handler => "handler",
            Self::WaitingOnActor => "waiting_on_actor",
            Self::Deadlock => "deadlock",
            Self::Suspended => "suspended",
            Self::NotScheduled => "not_scheduled",
            Self::Unknown => "unknown",
        }
    }
}

/// The cause, and the type of the message that the actor is stuck in.
///
/// `None` unless the actor is deadlocked, or messages have waited or one handler has run for `stalled_after`.
#[inline]
pub(crate) fn diagnose(
    slot: &SlotSnapshot,
    link: Option<Link<'_>>,
    stalled: Duration,
    stalled_after: Duration,
) -> Option<(Cause, Option<MessageType>)> {
    let is_stalled = stalled >= stalled_after;
    // A short handler in a stalled mailbox is the work of a system message, not the cause.
    let handler =
        slot.handler().filter(|&(_, running)| running >= stalled_after || (is_stalled && running >= stalled / 2));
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
    Some((cause, running.map(|(message_type, _)| message_type)))
}
