//! A mailbox's user queue, and the senders' side of it. The rest of a mailbox is untyped, and is in its [`ActorCell`].
//!
//! One short lock orders the senders and decides every overflow. The consumer of an unbounded queue takes all that is
//! waiting at once, so under load it pays for the lock once in many messages.

mod blocked_senders;
mod config;
mod consumer;
mod offer;
pub(crate) mod state;
mod store;
pub(crate) mod system_list;

use alloc::boxed::Box;
use core::{task::Waker, time::Duration};

use blocked_senders::{BlockedSenders, WaiterId};
pub use config::{MailboxConfig, Overflow, RequiresMessageQueue};
pub(crate) use consumer::{Consumer, NextItem};
pub use offer::Offer;
pub(crate) use store::Envelope;
use store::MessageStore;

use crate::{
    DeadLetterReason, RejectReason, SendError,
    cell::ActorCell,
    events::MailboxPressure,
    sync::{Arc, Lock},
    telemetry::Telemetry,
};

/// The functions that give a message's name and its priority.
pub(crate) struct MessageAccessors<M> {
    pub(crate) name: fn(&M) -> Option<&'static str>,
    pub(crate) priority: Option<fn(&M) -> i32>,
}

pub(crate) struct Mailbox<M> {
    pub(crate) cell: Arc<ActorCell>,
    /// A copy of the cell's telemetry, so that a send touches none of the memory that the consumer writes.
    telemetry: Telemetry,
    accessors: MessageAccessors<M>,
    /// Whether the mailbox is unbounded and first in, first out, which lets sends take the fast path.
    is_unbounded_fifo: bool,
    high_watermark: usize,
    low_watermark: usize,
    queue: Lock<UserQueue<M>>,
}

struct UserQueue<M> {
    store: MessageStore<M>,
    bound: Option<Box<Bound>>,
    /// An upper bound on the messages that the consumer still holds from its last batch.
    batch: usize,
    is_closed: bool,
    /// The consumer emptied the queue and has not checked it since, so a sender has to schedule the mailbox.
    is_consumer_waiting: bool,
    is_under_pressure: bool,
    /// A pressure event has been buffered, and its subscribers have to be woken once the lock is released.
    must_wake_subscribers: bool,
}

struct Bound {
    capacity: usize,
    overflow: Overflow,
    push_timeout: Option<Duration>,
    blocked_senders: BlockedSenders,
    /// While this is set, senders that would have to wait are accepted past the capacity.
    is_lifted: bool,
}

/// What a sender will do if the mailbox is full.
enum IfFull<'a> {
    GiveUp,
    Wait(&'a mut Option<WaiterId>, &'a Waker),
    Exceed,
}

#[must_use = "a message that is not accepted has to be handed back"]
enum PushOutcome<M> {
    Accepted,
    Refused(RejectReason, M),
    /// The sender has to wait for room. This holds its message and the mailbox's push timeout.
    MustWait(M, Option<Duration>),
}

impl<M> Mailbox<M> {
    pub(crate) fn new(cell: Arc<ActorCell>, config: &MailboxConfig, accessors: MessageAccessors<M>) -> Self {
        let (overflow, push_timeout) = (config.overflow, config.push_timeout);
        let queue = UserQueue {
            store: MessageStore::new(config.is_priority),
            bound: config.limit().map(|capacity| {
                Box::new(Bound {
                    capacity,
                    overflow,
                    push_timeout,
                    blocked_senders: BlockedSenders::default(),
                    is_lifted: false,
                })
            }),
            batch: 0,
            is_closed: false,
            is_consumer_waiting: false,
            is_under_pressure: false,
            must_wake_subscribers: false,
        };
        let (high_watermark, low_watermark) = config.high_and_low();
        Self {
            telemetry: cell.telemetry.clone(),
            cell,
            accessors,
            is_unbounded_fifo: config.limit().is_none() && !config.is_priority,
            high_watermark,
            low_watermark,
            queue: Lock::new(queue),
        }
    }

    #[inline]
    pub(crate) fn try_send(&self, message: M) -> Result<(), SendError<M>> {
        if !self.is_unbounded_fifo {
            return self.try_send_slowly(message);
        }
        // This is the fast path. `push` would give the same result, but moves the message several more times.
        let must_schedule = self.queue.with(|queue| {
            let keeps_pressure_state = |length| length + queue.batch < self.high_watermark || queue.is_under_pressure;
            match &mut queue.store {
                MessageStore::Fifo(waiting)
                    if waiting.len() < waiting.capacity()
                        && keeps_pressure_state(waiting.len() + 1)
                        && !queue.is_closed =>
                {
                    waiting.push_back(Envelope { stamp: self.telemetry.enqueued(), message });
                    Ok(queue.is_consumer_waiting)
                }
                _ => Err(message),
            }
        });
        match must_schedule {
            Ok(true) if !self.cell.has_turn_due() => self.cell.register_for_execution(true, false),
            Ok(_) => {}
            Err(message) => return self.try_send_slowly(message),
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn try_send_slowly(&self, message: M) -> Result<(), SendError<M>> {
        self.send_result(self.push(message, IfFull::GiveUp))
    }

    /// Sends a message even if the mailbox is full. It is for a sender such as a timer, which cannot wait and must not
    /// lose the message.
    pub(crate) fn send_past_capacity(&self, message: M) -> Result<(), SendError<M>> {
        self.send_result(self.push(message, IfFull::Exceed))
    }

    #[inline]
    fn send_result(&self, pushed: PushOutcome<M>) -> Result<(), SendError<M>> {
        match pushed {
            PushOutcome::Accepted => Ok(()),
            PushOutcome::Refused(reason, message) => Err(self.refuse(reason, message)),
            PushOutcome::MustWait(message, _) => Err(self.refuse(RejectReason::Timeout, message)),
        }
    }

    #[inline(never)]
    fn push(&self, message: M, if_full: IfFull<'_>) -> PushOutcome<M> {
        let priority = self.accessors.priority.map_or(0, |priority| priority(&message));
        let (mut dropped, mut must_schedule) = (None, false);
        let pushed = self.with_queue(|queue| {
            if queue.is_closed {
                return PushOutcome::Refused(RejectReason::Closed, message);
            }
            if let Some(bound) = &mut queue.bound {
                match bound.admit(queue.store.len(), if_full) {
                    None | Some(Overflow::Grow) => {}
                    Some(Overflow::Wait) => return PushOutcome::MustWait(message, bound.push_timeout),
                    Some(Overflow::Reject) => return PushOutcome::Refused(RejectReason::Full, message),
                    Some(Overflow::DropNewest) => {
                        dropped = Some(Envelope { stamp: self.telemetry.enqueued(), message });
                        self.telemetry.evicted();
                        return PushOutcome::Accepted;
                    }
                    Some(Overflow::DropOldest) => {
                        dropped = queue.store.pop_oldest();
                        self.telemetry.evicted();
                    }
                }
            }
            queue.store.push(self.telemetry.enqueued(), message, priority);
            if !queue.is_under_pressure && queue.store.len() + queue.batch >= self.high_watermark {
                self.update_pressure(queue);
            }
            must_schedule = queue.is_consumer_waiting;
            PushOutcome::Accepted
        });
        if must_schedule {
            self.cell.register_for_execution(true, false);
        }
        if let Some(envelope) = dropped {
            self.dead_letter(DeadLetterReason::Overflow, &envelope.message);
        }
        pushed
    }

    #[inline]
    fn with_queue<R>(&self, f: impl FnOnce(&mut UserQueue<M>) -> R) -> R {
        let mut must_wake_subscribers = false;
        let result = self.queue.with(|queue| {
            let result = f(queue);
            must_wake_subscribers = core::mem::take(&mut queue.must_wake_subscribers);
            result
        });
        if must_wake_subscribers {
            self.cell.system.events.wake::<MailboxPressure>();
        }
        result
    }

    /// Sets whether senders are accepted past the capacity rather than made to wait.
    pub(crate) fn lift_bound(&self, is_lifted: bool) {
        let blocked_senders = self.with_queue(|queue| {
            let bound = queue.bound.as_mut().filter(|bound| bound.overflow == Overflow::Wait)?;
            bound.is_lifted = is_lifted;
            is_lifted.then(|| bound.blocked_senders.take_wakers())
        });
        blocked_senders.into_iter().flatten().for_each(Waker::wake);
    }

    /// Removes a sender that has stopped waiting, and wakes the next one if there is room for it.
    fn remove_blocked_sender(&self, waiter_id: WaiterId) {
        let next = self.with_queue(|queue| {
            queue.bound.as_mut()?.blocked_senders.leave(waiter_id);
            queue.next_sender()
        });
        next.into_iter().for_each(Waker::wake);
    }

    /// Counts a refused send. It is also a dead letter, unless the mailbox was only full: such a sender expects the
    /// refusal, and keeps its message.
    #[cold]
    fn refuse(&self, reason: RejectReason, message: M) -> SendError<M> {
        self.telemetry.rejected(reason);
        match reason {
            RejectReason::Closed => self.dead_letter(DeadLetterReason::Closed, &message),
            RejectReason::Timeout => self.dead_letter(DeadLetterReason::Timeout, &message),
            _ => {}
        }
        SendError::new(reason, message)
    }

    pub(crate) fn dead_letter(&self, reason: DeadLetterReason, message: &M) {
        self.cell.dead_letter(reason, self.name_of(message));
    }

    pub(crate) fn name_of(&self, message: &M) -> &'static str {
        (self.accessors.name)(message).unwrap_or(core::any::type_name::<M>())
    }

    /// Buffers a pressure event if a watermark was crossed. The caller holds the queue's lock, so high and low events
    /// stay in order.
    #[cold]
    fn update_pressure(&self, queue: &mut UserQueue<M>) {
        queue.batch = self.cell.prefetched();
        let length = queue.store.len() + queue.batch;
        let is_high = if queue.is_under_pressure { length > self.low_watermark } else { length >= self.high_watermark };
        if is_high != core::mem::replace(&mut queue.is_under_pressure, is_high) {
            queue.must_wake_subscribers |= self.cell.system.events.buffer_event(|| MailboxPressure {
                actor: self.cell.info.clone(),
                is_high,
                length,
            });
        }
    }

    /// The messages waiting, and the senders waiting for room.
    pub(crate) fn lengths(&self) -> (usize, usize) {
        self.with_queue(|queue| {
            (
                queue.store.len() + self.cell.prefetched(),
                queue.bound.as_ref().map_or(0, |bound| bound.blocked_senders.len()),
            )
        })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.with_queue(|queue| queue.is_closed)
    }

    /// Refuses further messages, those of waiting senders included. What was accepted can still be taken.
    pub(crate) fn close(&self) {
        let blocked_senders = self.with_queue(|queue| {
            queue.is_closed = true;
            queue.bound.as_mut().map(|bound| bound.blocked_senders.take_wakers())
        });
        blocked_senders.into_iter().flatten().for_each(Waker::wake);
    }
}

impl<M> UserQueue<M> {
    /// The waker of the waiting sender, if any, that the most recently freed room is for.
    fn next_sender(&self) -> Option<Waker> {
        let bound = self.bound.as_ref()?;
        bound.blocked_senders.last_with_room(bound.capacity.saturating_sub(self.store.len()))
    }
}

impl Bound {
    /// Returns `None` if there is room for this sender, and otherwise the overflow strategy to apply.
    fn admit(&mut self, length: usize, if_full: IfFull<'_>) -> Option<Overflow> {
        let free = self.capacity.saturating_sub(length);
        match if_full {
            IfFull::Exceed => None,
            IfFull::Wait(waiter_id, _) if self.is_lifted || self.blocked_senders.place(*waiter_id) < free => {
                waiter_id.take().into_iter().for_each(|waiter_id| self.blocked_senders.leave(waiter_id));
                None
            }
            IfFull::Wait(waiter_id, waker) if self.overflow == Overflow::Wait => {
                *waiter_id = Some(self.blocked_senders.wait(*waiter_id, waker));
                Some(Overflow::Wait)
            }
            _ if self.blocked_senders.len() < free => None,
            _ if self.overflow == Overflow::Wait => Some(Overflow::Reject),
            _ => Some(self.overflow),
        }
    }
}
