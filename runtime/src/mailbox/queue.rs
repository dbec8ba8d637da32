//! The queue of user messages, and what senders do with it.

use alloc::boxed::Box;
use core::{
    mem::{self, ManuallyDrop},
    task::Waker,
    time::Duration,
};

use actorscope::{DeadLetterReason, RejectReason};

use super::{
    bound::{Bound, IfFull},
    config::{MailboxConfig, Overflow, UNBOUNDED_WATERMARKS},
    control::{Control, Owner},
    envelope::Envelope,
    store::MessageStore,
};
#[cfg(feature = "std")]
use crate::trace::{self, Origin};
use crate::{
    error::SendError,
    events::MailboxPressure,
    running,
    sync::{AtomicBool, Lock, Ordering::Relaxed},
    telemetry::Stamp,
    waiters::{WaiterId, Waiters},
};

/// The functions that give a message's name and its priority.
pub(crate) struct MessageAccessors<M> {
    pub(crate) name: fn(&M) -> Option<&'static str>,
    pub(crate) priority: fn(&M) -> i32,
}

impl<M> MessageAccessors<M> {
    pub(crate) const NONE: Self = Self { name: |_| None, priority: |_| 0 };
}

pub(crate) struct Mailbox<M, O> {
    pub(crate) owner: O,
    name: fn(&M) -> Option<&'static str>,
    /// `None` for the default kind of mailbox.
    rules: Option<Box<Rules<M>>>,
    /// The consumer has emptied the queue, and nothing has happened since; so whoever sends next has to wake it. This is
    /// written under the lock. The consumer may read it without, because a change that it misses is followed by a wake.
    pub(super) is_consumer_waiting: AtomicBool,
    queue: Lock<UserQueue<M>>,
}

struct Rules<M> {
    priority: Option<fn(&M) -> i32>,
    watermarks: (usize, usize),
    push_timeout: Option<Duration>,
    stash_capacity: Option<usize>,
}

pub(super) struct UserQueue<M> {
    pub(super) store: MessageStore<M>,
    pub(super) bound: Option<Box<Bound>>,
    /// While the store holds fewer messages than this, a send only has to append its own.
    appends_below: u32,
    pub(super) is_under_pressure: bool,
    /// Its consumer takes no more messages, not even those that it is draining for.
    pub(super) is_abandoned: bool,
    /// A pressure event has been buffered, and its subscribers have to be woken once the lock is released.
    must_wake_subscribers: bool,
}

#[must_use = "a message that is not accepted has to be handed back"]
pub(super) enum PushOutcome<M> {
    Accepted,
    Refused(RejectReason, Envelope<M>),
    MustWait(Envelope<M>),
}

impl<M, O: Owner> Mailbox<M, O> {
    pub(crate) fn new(owner: O, config: &MailboxConfig, accessors: MessageAccessors<M>) -> Self {
        let queue = UserQueue {
            store: MessageStore::new(config.is_priority),
            bound: config.limit().map(|capacity| Box::new(Bound::new(capacity, config.overflow))),
            appends_below: 0,
            is_under_pressure: false,
            is_abandoned: false,
            must_wake_subscribers: false,
        };
        let rules = (*config != MailboxConfig::unbounded().intent(config.intent)).then(|| {
            Box::new(Rules {
                priority: config.is_priority.then_some(accessors.priority),
                watermarks: config.high_and_low(),
                push_timeout: config.push_timeout,
                stash_capacity: config.stash_capacity,
            })
        });
        Self {
            owner,
            name: accessors.name,
            rules,
            is_consumer_waiting: AtomicBool::new(false),
            queue: Lock::new(queue),
        }
    }

    #[inline]
    pub(crate) fn control(&self) -> &Control {
        self.owner.control()
    }

    /// Puts a message in an envelope, with the caller's span if it is in one.
    #[inline]
    pub(crate) fn envelope(&self, message: M) -> Envelope<M> {
        #[cfg(feature = "std")]
        if trace::is_on() {
            return self.traced_envelope(message);
        }
        Envelope::plain(message)
    }

    #[cfg(feature = "std")]
    #[cold]
    #[inline(never)]
    fn traced_envelope(&self, message: M) -> Envelope<M> {
        let trace = Origin::current().map(|origin| origin.queued(&self.control().info, self.name_of(&message)));
        Envelope { extras: super::envelope::Extras::traced(trace), ..Envelope::plain(message) }
    }

    #[inline]
    pub(crate) fn try_tell(&self, message: M) -> Result<(), SendError<M>> {
        // Each move of the message through a closure or an enum would cost more than the lock does.
        let mut message = ManuallyDrop::new(message);
        // SAFETY: `append` either calls this and returns true, or does neither.
        let take = |stamp| Envelope { stamp, ..Envelope::plain(unsafe { ManuallyDrop::take(&mut message) }) };
        #[cfg(feature = "std")]
        let is_appended = !trace::is_on() && self.append(take);
        #[cfg(not(feature = "std"))]
        let is_appended = self.append(take);
        // SAFETY: it has not been taken.
        if is_appended { Ok(()) } else { unsafe { self.try_tell_slowly(&mut message) } }
    }

    /// Takes the message out of its place.
    ///
    /// # Safety
    /// The message is still there, and is not used again.
    #[inline(never)]
    unsafe fn try_tell_slowly(&self, message: &mut ManuallyDrop<M>) -> Result<(), SendError<M>> {
        // SAFETY: the caller's promise.
        self.try_send(self.envelope(unsafe { ManuallyDrop::take(message) }))
    }

    pub(crate) fn try_send(&self, envelope: Envelope<M>) -> Result<(), SendError<M>> {
        let mut unsent = Some(envelope);
        self.append(|stamp| Envelope { stamp, ..unsent.take().expect("it is taken once") });
        unsent.map_or(Ok(()), |envelope| self.send_result(self.push(envelope, IfFull::GiveUp)))
    }

    /// Sends a message even if the mailbox is full. It is for a sender such as a timer, which cannot wait and must not
    /// lose the message.
    pub(crate) fn send_past_capacity(&self, envelope: Envelope<M>) -> Result<(), SendError<M>> {
        self.send_result(self.push(envelope, IfFull::Exceed))
    }

    /// Sends the result of the consumer's own work, even if the mailbox is full or being drained. In a drain, the caller
    /// has to wake the consumer.
    #[cfg(feature = "std")]
    pub(crate) fn send_result_of_work(&self, envelope: Envelope<M>) -> Result<(), SendError<M>> {
        self.send_result(self.push(envelope, IfFull::FinishWork))
    }

    /// Whether it refuses or drops messages when it is full.
    #[cfg(feature = "remote")]
    pub(crate) fn sheds_load(&self) -> bool {
        self.rules.is_some()
            && self.queue.with(|queue| queue.bound.as_ref().is_some_and(|it| it.overflow != Overflow::Wait))
    }

    /// Like `try_send`, but where a `tell` would wait, it hands the envelope back and counts no refusal.
    #[cfg(feature = "std")]
    pub(crate) fn send_unless_waiting(&self, envelope: Envelope<M>) -> Result<Result<(), SendError<M>>, Envelope<M>> {
        match self.push(envelope, IfFull::ComeBack) {
            PushOutcome::MustWait(envelope) => Err(envelope),
            pushed => Ok(self.send_result(pushed)),
        }
    }

    /// The fast path, for the default kind of mailbox. `push` would give the same result, but moves the message several more
    /// times. Returns whether it has called `take`. Without `std` it is left out, to save flash.
    #[inline]
    pub(super) fn append(&self, take: impl FnOnce(Stamp) -> Envelope<M>) -> bool {
        if cfg!(not(feature = "std")) || self.rules.is_some() {
            return false;
        }
        let must_wake = self.queue.with(|queue| match &mut queue.store {
            MessageStore::Fifo(waiting) if waiting.len() < waiting.capacity().min(queue.appends_below as usize) => {
                let stamp = self.control().telemetry.enqueued();
                // SAFETY: this was checked above, which the compiler forgets over the probe's call.
                unsafe { core::hint::assert_unchecked(waiting.len() < waiting.capacity()) };
                waiting.push_back(take(stamp));
                Some(self.end_consumers_wait())
            }
            _ => None,
        });
        if must_wake == Some(true) {
            self.owner.wake_for_message();
        }
        must_wake.is_some()
    }

    /// Returns whether the consumer was waiting. The caller holds the lock.
    #[inline]
    pub(super) fn end_consumers_wait(&self) -> bool {
        let was_waiting = self.is_consumer_waiting.load(Relaxed);
        if was_waiting {
            self.is_consumer_waiting.store(false, Relaxed);
        }
        was_waiting
    }

    #[inline]
    pub(super) fn send_result(&self, pushed: PushOutcome<M>) -> Result<(), SendError<M>> {
        match pushed {
            PushOutcome::Accepted => Ok(()),
            PushOutcome::Refused(reason, envelope) => Err(self.refuse(reason, envelope)),
            PushOutcome::MustWait(envelope) => Err(self.refuse(RejectReason::Timeout, envelope)),
        }
    }

    #[inline(never)]
    pub(super) fn push(&self, mut envelope: Envelope<M>, if_full: IfFull<'_>) -> PushOutcome<M> {
        let priority = self.rules.as_ref().and_then(|rules| rules.priority).map_or(0, |of| of(&envelope.message));
        let (mut dropped, mut must_wake) = (None, false);
        let pushed = self.with_queue(|queue| {
            let is_closed = if if_full.finishes_work() { queue.is_abandoned } else { self.is_closed() };
            if is_closed {
                return PushOutcome::Refused(RejectReason::Closed, envelope);
            }
            match queue.bound.as_mut().and_then(|bound| bound.admit(queue.store.len(), if_full)) {
                None | Some(Overflow::Grow) => {}
                Some(Overflow::Wait) => return PushOutcome::MustWait(envelope),
                Some(Overflow::Reject) => return PushOutcome::Refused(RejectReason::Full, envelope),
                Some(Overflow::DropNewest) => {
                    dropped = Some(Envelope { stamp: self.control().telemetry.enqueued(), ..envelope });
                    self.control().telemetry.evicted();
                    return PushOutcome::Accepted;
                }
                Some(Overflow::DropOldest) => {
                    dropped = queue.store.pop_oldest();
                    self.control().telemetry.evicted();
                }
            }
            envelope.stamp = self.control().telemetry.enqueued();
            queue.store.push(envelope, priority);
            if !queue.is_under_pressure {
                self.update_pressure(queue);
            }
            must_wake = self.end_consumers_wait();
            PushOutcome::Accepted
        });
        if must_wake {
            self.owner.wake_for_message();
        }
        if let Some(envelope) = dropped {
            self.dead_letter(DeadLetterReason::Overflow, &envelope.message);
        }
        pushed
    }

    #[inline]
    pub(super) fn with_queue<R>(&self, f: impl FnOnce(&mut UserQueue<M>) -> R) -> R {
        let mut must_wake_subscribers = false;
        let result = self.queue.with(|queue| {
            let result = f(queue);
            must_wake_subscribers = mem::take(&mut queue.must_wake_subscribers);
            result
        });
        if must_wake_subscribers {
            self.control().services.events.wake::<MailboxPressure>();
        }
        result
    }

    /// Sets whether senders are accepted past the capacity rather than made to wait.
    pub(crate) fn lift_bound(&self, is_lifted: bool) {
        self.queue.with(|queue| queue.bound.as_mut()?.lift(is_lifted)).into_iter().for_each(Waiters::wake_all);
    }

    /// Removes a sender that has stopped waiting, and wakes the next one if there is room for it.
    pub(super) fn remove_blocked_sender(&self, id: WaiterId) {
        self.queue.with(|queue| queue.bound.as_mut()?.leave(id, queue.store.len())).into_iter().for_each(Waker::wake);
    }

    /// Counts a refused send. It is also a dead letter, unless the mailbox was only full: such a sender expects the
    /// refusal, and keeps its message.
    #[cold]
    fn refuse(&self, reason: RejectReason, Envelope { message, .. }: Envelope<M>) -> SendError<M> {
        self.control().telemetry.rejected(reason);
        match reason {
            RejectReason::Closed => {
                let is_passed_on = running::actor().is_some_and(|sender| sender != self.control().info.id());
                self.control().services.unhandled.fetch_add(is_passed_on.into(), Relaxed);
                self.dead_letter(DeadLetterReason::Closed, &message);
            }
            RejectReason::Timeout => self.dead_letter(DeadLetterReason::Timeout, &message),
            _ => {}
        }
        SendError::new(reason, message)
    }

    /// For a sender that does not keep a refused message: that is a dead letter even if the mailbox was only full.
    pub(crate) fn is_delivered(&self, sent: Result<(), SendError<M>>) -> bool {
        let Err(error) = sent else { return true };
        if error.reason() == RejectReason::Full {
            self.dead_letter(DeadLetterReason::Overflow, &error.into_message());
        }
        false
    }

    pub(crate) fn dead_letter(&self, reason: DeadLetterReason, message: &M) {
        self.control().dead_letter(reason, self.name_of(message));
    }

    pub(crate) fn name_of(&self, message: &M) -> &'static str {
        (self.name)(message).unwrap_or(core::any::type_name::<M>())
    }

    /// The high one and the low one.
    #[inline]
    pub(super) fn watermarks(&self) -> (usize, usize) {
        self.rules.as_ref().map_or(UNBOUNDED_WATERMARKS, |rules| rules.watermarks)
    }

    pub(super) fn push_timeout(&self) -> Option<Duration> {
        self.rules.as_ref()?.push_timeout
    }

    /// `None` if the mailbox has no front to unstash to.
    pub(super) fn stash_capacity(&self) -> Option<usize> {
        let Some(rules) = &self.rules else { return Some(usize::MAX) };
        rules.priority.is_none().then(|| rules.stash_capacity.unwrap_or(usize::MAX))
    }

    /// Buffers a pressure event if a watermark was crossed. The caller holds the queue's lock, so high and low events
    /// stay in order.
    pub(super) fn update_pressure(&self, queue: &mut UserQueue<M>) {
        let (control, (high, low)) = (self.control(), self.watermarks());
        let prefetched = control.prefetched();
        let length = queue.store.len() + prefetched;
        let is_high = if queue.is_under_pressure { length > low } else { length >= high };
        if is_high != mem::replace(&mut queue.is_under_pressure, is_high) {
            let event = || MailboxPressure { actor: control.info.clone(), is_high, length };
            queue.must_wake_subscribers |= control.services.events.buffer_event(event);
        }
        self.allow_appends(queue, prefetched);
    }

    /// Opens the fast path for as many messages as can come without a change of pressure.
    #[inline]
    pub(super) fn allow_appends(&self, queue: &mut UserQueue<M>, prefetched: usize) {
        queue.appends_below = if self.is_closed() {
            0
        } else if queue.is_under_pressure {
            u32::MAX
        } else {
            UNBOUNDED_WATERMARKS.0.saturating_sub(prefetched + 1) as u32
        };
    }

    /// The messages waiting, and the senders waiting for room.
    pub(crate) fn lengths(&self) -> (usize, usize) {
        self.queue.with(|queue| {
            let blocked_senders = queue.bound.as_ref().map_or(0, |bound| bound.blocked_senders());
            (queue.store.len() + self.control().prefetched(), blocked_senders)
        })
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.control().flags().is_closed()
    }

    /// Refuses further messages, those of waiting senders included. What was accepted can still be taken. The caller has
    /// to wake the consumer.
    pub(crate) fn close(&self) {
        let blocked_senders = self.queue.with(|queue| {
            self.control().close();
            self.end_consumers_wait();
            queue.appends_below = 0;
            queue.bound.as_mut().map(|bound| bound.release_all())
        });
        blocked_senders.into_iter().for_each(Waiters::wake_all);
    }
}
