//! Why an actor is stalled, or its handler stuck.

use std::time::Duration;

use actorscope::{Measures, MessageType, QueueKind, read::SlotSnapshot};
use serde::{Deserialize, Serialize};

use super::waits::Link;
use crate::aggregate::Harm;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Handler,
    WaitingOnActor,
    Deadlock,
    RecurringDeadlock,
    Suspended,
    NotScheduled,
    PermitsHeld,
    PoolEmpty,
    ConsumerGone,
    // The rest need a dump.
    WaitingOnLock,
    WaitingOnTask,
    Io,
    Awaiting,
    LostWakeUp,
    NotReceiving,
    BlockedThread,
    ExecutorStopped,
    Futurelock,
    PermitsForgotten,
    GuardLeaked,
    HolderBusy,
    Lagging,
    /// The actor is not stalled, and an asker waits for a reply that it has put by or passed on.
    ReplyKept,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Cause {
    #[cfg(feature = "cli")]
    pub(crate) const ALL: [Self; 24] = [
        Self::Handler,
        Self::WaitingOnActor,
        Self::Deadlock,
        Self::RecurringDeadlock,
        Self::Suspended,
        Self::NotScheduled,
        Self::PermitsHeld,
        Self::PoolEmpty,
        Self::ConsumerGone,
        Self::WaitingOnLock,
        Self::WaitingOnTask,
        Self::Io,
        Self::Awaiting,
        Self::LostWakeUp,
        Self::NotReceiving,
        Self::BlockedThread,
        Self::ExecutorStopped,
        Self::Futurelock,
        Self::PermitsForgotten,
        Self::GuardLeaked,
        Self::HolderBusy,
        Self::Lagging,
        Self::ReplyKept,
        Self::Unknown,
    ];

    pub(crate) fn is_deadlock(self) -> bool {
        matches!(self, Self::Deadlock | Self::RecurringDeadlock)
    }

    /// Whether a stalled actor can have it.
    #[cfg(feature = "cli")]
    pub(crate) fn is_of_actor(self) -> bool {
        !matches!(
            self,
            Self::Futurelock | Self::PermitsForgotten | Self::GuardLeaked | Self::HolderBusy | Self::Lagging
        )
    }

    /// Whether the root of a chain can have it.
    #[cfg(feature = "cli")]
    pub(crate) fn is_of_hang(self) -> bool {
        use Cause::*;
        !matches!(
            self,
            Handler
                | RecurringDeadlock
                | Suspended
                | NotScheduled
                | PermitsHeld
                | PoolEmpty
                | ConsumerGone
                | ReplyKept
                | Unknown
        )
    }

    /// An actor's cause, given what its consumer's task has been found to do. The slots' word stands where it says more.
    pub(crate) fn refined_by(self, of_consumer: Option<Self>) -> Self {
        match (self, of_consumer) {
            (_, None | Some(Self::Unknown | Self::WaitingOnActor)) => self,
            (Self::Handler, Some(Self::Awaiting | Self::NotReceiving)) => self,
            (Self::Handler | Self::NotScheduled | Self::Unknown, Some(found)) => found,
            _ => self,
        }
    }

    /// A sentence for the record of an incident, which is read after its end.
    pub(crate) fn in_hindsight(self) -> &'static str {
        match self {
            Self::Handler => "Its handler did not return",
            Self::WaitingOnActor => "It waited on another actor",
            Self::Deadlock => "A cycle of waits led back to it",
            Self::RecurringDeadlock => "A cycle of waits formed again after each timeout",
            Self::Suspended => "Its mailbox was suspended",
            Self::NotScheduled => "It was ready, but no worker ran it",
            Self::PermitsHeld => "Every permit was reserved and held",
            Self::PoolEmpty => "What was taken from the pool did not come back",
            Self::ConsumerGone => "Its consumer panicked, returned or was stopped",
            Self::WaitingOnLock => "It waited for a lock or a permit",
            Self::WaitingOnTask => "It waited for another task to end",
            Self::Io => "A task waited for I/O",
            Self::Awaiting => "A task was in an await that did not end",
            Self::LostWakeUp => "A future stored no waker, so nothing could wake its task",
            Self::NotReceiving => "Its consumer ran, and did not receive",
            Self::BlockedThread => "A poll did not return, and blocked its thread",
            Self::ExecutorStopped => "The executor stopped running tasks",
            Self::Futurelock => "The lock went to a future that was no longer polled",
            Self::PermitsForgotten => "Its permits were forgotten",
            Self::GuardLeaked => "Its holder ended without releasing it",
            Self::HolderBusy => "Its holder was still running",
            Self::Lagging => "A receiver read too slowly, or stopped",
            Self::ReplyKept => "It was not stalled, and had put the reply by or passed it on",
            Self::Unknown => "Its consumer stopped receiving",
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Handler => "handler",
            Self::WaitingOnActor => "waiting_on_actor",
            Self::Deadlock => "deadlock",
            Self::Suspended => "suspended",
            Self::NotScheduled => "not_scheduled",
            Self::RecurringDeadlock => "recurring_deadlock",
            Self::PermitsHeld => "permits_held",
            Self::PoolEmpty => "pool_empty",
            Self::ConsumerGone => "consumer_gone",
            Self::WaitingOnLock => "waiting_on_lock",
            Self::WaitingOnTask => "waiting_on_task",
            Self::Io => "io",
            Self::Awaiting => "awaiting",
            Self::LostWakeUp => "lost_wake_up",
            Self::NotReceiving => "not_receiving",
            Self::BlockedThread => "blocked_thread",
            Self::ExecutorStopped => "executor_stopped",
            Self::Futurelock => "futurelock",
            Self::PermitsForgotten => "permits_forgotten",
            Self::GuardLeaked => "guard_leaked",
            Self::HolderBusy => "holder_busy",
            Self::Lagging => "lagging",
            Self::ReplyKept => "reply_kept",
            Self::Unknown => "unknown",
        }
    }
}

/// The cause, and the type of the message that the actor is stuck in.
///
/// `None` unless the actor is deadlocked or gone, or it has kept something waiting or run one handler for `stalled_after`.
#[inline]
pub(crate) fn diagnose(
    slot: &SlotSnapshot,
    link: Option<Link<'_>>,
    stalled: Duration,
    harm: &Harm,
    stalled_after: Duration,
) -> Option<(Cause, Option<MessageType>)> {
    if !harm.refusing.is_zero() {
        return Some((Cause::ConsumerGone, None));
    }
    // Only a pool is overdue without being stalled.
    if harm.overdue >= stalled_after && stalled.is_zero() {
        return Some((Cause::PoolEmpty, None));
    }
    let is_stalled = stalled >= stalled_after;
    let holds_ask = harm.unanswered >= stalled_after && (harm.away >= stalled_after || link.is_some());
    let is_empty = QueueKind::ALL.iter().all(|&kind| slot.queue(kind).length() == 0);
    // A short handler in a stalled mailbox is the work of a system message, not the cause.
    let handler =
        slot.handler().filter(|&(_, running)| running >= stalled_after || (is_stalled && running >= stalled / 2));
    let cause = match link {
        Some(Link { cycle: Some(cycle), .. }) if cycle.rounds.is_some() => Cause::RecurringDeadlock,
        Some(Link { cycle: Some(_), .. }) => Cause::Deadlock,
        _ if !is_stalled && !holds_ask && handler.is_none() => return None,
        Some(_) => Cause::WaitingOnActor,
        None if handler.is_some() => Cause::Handler,
        None if is_stalled && is_empty && slot.capacity() > Some(0) => Cause::PermitsHeld,
        None if slot.suspended().is_some() => Cause::Suspended,
        // Only an owner that reports every handler can say that none is running.
        None if slot.handler().is_none() && slot.declared().contains(Measures::HANDLERS) => Cause::NotScheduled,
        None => Cause::Unknown,
    };
    let running = if link.is_some() { slot.handler() } else { handler };
    Some((cause, running.map(|(message_type, _)| message_type)))
}
