//! The one consumer of a mailbox: what it takes next, and the end of the mailbox.

use alloc::{boxed::Box, collections::VecDeque};
use core::{mem, task::Waker};

use actorscope::DeadLetterReason;

use super::{
    control::{Control, Owner, StampedSignal},
    envelope::Envelope,
    queue::{Mailbox, UserQueue},
    signal::Signal,
    store::MessageStore,
    system_list::SystemBatch,
};
use crate::{
    events::MailboxMetricsKind,
    stop::Terminated,
    sync::{Arc, Ordering::Relaxed},
    telemetry::Stamp,
    unwind,
};

/// An empty queue frees its buffer if that has room for more messages than this.
const KEPT_CAPACITY: usize = 4096;
/// With no hub to sample messages, one message in this many gets a metrics event.
const EVENT_EVERY: u64 = 64;

/// The kind of item that the consumer takes next. It does not hold the message, because moving a message through enums
/// costs more than all the rest of a dequeue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NextItem {
    System,
    User,
    /// A watched actor has stopped, and the messages that were waiting at that time have been taken.
    Terminated,
    Empty,
    /// It is suspended, or has been killed. Either way a wake-up ends the wait.
    Suspended,
    /// The mailbox is closed, and empty.
    Drained,
}

pub(crate) struct Consumer<M, O> {
    pub(crate) mailbox: Arc<Mailbox<M, O>>,
    /// A copy of the mailbox's. It saves a pointer load, and avoids the memory that senders write.
    pub(crate) owner: O,
    /// The front of the queue: the rest of the last batch, and whatever was unstashed.
    pub(super) prefetched: VecDeque<Envelope<M>>,
    pub(super) rare: Option<Box<RareState<M>>>,
    taken: u64,
    /// When this many messages are left in `prefetched`, the mailbox may have fallen to its low watermark, so its
    /// pressure is checked again.
    pressure_check_at: u32,
    /// How many more messages `take_plain` may take.
    pub(super) plain_left: u8,
    /// Whether `refill` has already counted the first message of `prefetched` as dequeued.
    is_counted: bool,
    /// Whether `rare` may hold signals or terminations.
    has_notices: bool,
    /// Whether the last `refill` left the queue empty. If not, the consumer goes for the lock without a look at the flag
    /// beside it, which would fetch that cache line twice.
    has_taken_last: bool,
}

/// What most consumers never need.
pub(super) struct RareState<M> {
    pub(super) stash: VecDeque<Envelope<M>>,
    /// How many times a message has been stashed or put back.
    #[cfg(feature = "std")]
    pub(super) returned: u64,
    /// The signals that were taken off the list together with an earlier one.
    signals: SystemBatch<StampedSignal>,
    /// The notices of watched actors that stopped. Each has the value that `taken` must reach before it is delivered.
    pub(super) terminations: VecDeque<(u64, Terminated)>,
}

impl<M, O: Owner> Consumer<M, O> {
    pub(crate) fn new(mailbox: Arc<Mailbox<M, O>>) -> Self {
        Self {
            owner: mailbox.owner.clone(),
            mailbox,
            prefetched: VecDeque::new(),
            rare: None,
            taken: 0,
            pressure_check_at: 0,
            plain_left: 0,
            is_counted: false,
            has_notices: false,
            has_taken_last: false,
        }
    }

    #[inline]
    pub(crate) fn control(&self) -> &Control {
        self.owner.control()
    }

    pub(super) fn rare(&mut self) -> &mut RareState<M> {
        self.rare.get_or_insert_with(|| {
            Box::new(RareState {
                stash: VecDeque::new(),
                #[cfg(feature = "std")]
                returned: 0,
                signals: Default::default(),
                terminations: VecDeque::new(),
            })
        })
    }

    /// How many messages it has taken and not handed back. It is negative if it has stashed messages of its own making.
    #[cfg(feature = "std")]
    pub(crate) fn consumed(&self) -> i64 {
        self.taken.wrapping_sub(self.rare.as_ref().map_or(0, |rare| rare.returned)).cast_signed()
    }

    /// Says what to take next. System messages go first, even while the mailbox is suspended. After `User`, the caller
    /// has to [`take`](Self::take) the message. After `Empty`, the next send wakes the consumer.
    #[inline]
    pub(crate) fn next(&mut self) -> NextItem {
        self.plain_left = 0;
        if self.has_notices {
            self.next_among_notices()
        } else {
            ahead_of_messages(self.control()).unwrap_or_else(|| self.next_message())
        }
    }

    #[inline]
    fn next_message(&mut self) -> NextItem {
        if !self.prefetched.is_empty() {
            NextItem::User
        } else if mem::take(&mut self.has_taken_last) && self.mailbox.is_consumer_waiting.load(Relaxed) {
            NextItem::Empty
        } else {
            self.refill()
        }
    }

    #[cold]
    fn next_among_notices(&mut self) -> NextItem {
        let rare = self.rare();
        let (has_signals, due) = (!rare.signals.is_empty(), rare.terminations.front().map(|(due, _)| *due));
        self.has_notices = has_signals || due.is_some();
        if has_signals {
            NextItem::System
        } else if let Some(ahead) = ahead_of_messages(self.control()) {
            ahead
        } else if due.is_some_and(|due| due <= self.taken) {
            NextItem::Terminated
        } else {
            // If the queue is empty, deliver a pending notice now. The messages that were ahead of it may have been
            // evicted.
            match self.next_message() {
                NextItem::Empty | NextItem::Drained if due.is_some() => NextItem::Terminated,
                next => next,
            }
        }
    }

    /// Lets [`take_plain`](Self::take_plain) take up to `most` messages, or fewer if one of them needs more than it does.
    /// Call it after a [`take`](Self::take).
    #[inline]
    pub(crate) fn allow_plain(&mut self, most: u32) {
        let mut run = if cfg!(feature = "std") { self.prefetched.len() } else { 0 };
        if run > 0 {
            run = run.checked_sub(self.pressure_check_at as usize + 1).unwrap_or(run);
            if !self.control().telemetry.is_enabled() {
                run = run.min((self.taken.wrapping_neg() % EVENT_EVERY) as usize);
            }
        }
        self.plain_left = if self.has_notices { 0 } else { run.min(most as usize).min(u8::MAX.into()) as u8 };
    }

    /// Whether the next item is like most messages of a batch: not sampled, with no extras, and the cause of no event.
    #[inline]
    pub(crate) fn has_plain(&self) -> bool {
        let control = self.control();
        let is_flowing = self.plain_left > 0 && control.flags().is_flowing() && control.signals.is_empty();
        is_flowing && self.prefetched.front().is_some_and(Envelope::is_plain)
    }

    /// What [`next`](Self::next) and [`take`](Self::take) do, once [`has_plain`](Self::has_plain) has said so.
    #[inline]
    pub(crate) fn take_plain(&mut self) -> M {
        // A move out of the popped envelope would copy the message in pieces, which stalls the next read of it.
        // SAFETY: the envelope that it is read from is forgotten at once.
        let message = unsafe { core::ptr::read(&self.prefetched[0].message) };
        mem::forget(self.prefetched.pop_front());
        (self.plain_left, self.taken) = (self.plain_left - 1, self.taken + 1);
        self.control().set_prefetched(self.prefetched.len());
        self.control().telemetry.dequeued(Stamp::default());
        message
    }

    /// Whether the message that [`take`](Self::take) would return carries a trace or an attachment.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn next_has_extras(&self) -> bool {
        self.prefetched.front().is_some_and(|envelope| envelope.extras.0.is_some())
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<Envelope<M>> {
        let envelope = self.prefetched.pop_front()?;
        let (control, stamp, left) = (self.owner.control(), envelope.stamp, self.prefetched.len());
        let is_counted = mem::take(&mut self.is_counted);
        if !is_counted {
            control.set_prefetched(left);
            control.telemetry.dequeued(stamp);
        }
        let is_sampled = if control.telemetry.is_enabled() {
            stamp != Stamp::default()
        } else {
            self.taken.is_multiple_of(EVENT_EVERY)
        };
        self.taken += 1;
        if left == self.pressure_check_at as usize && !is_counted {
            self.recheck_pressure();
        }
        if is_sampled {
            self.publish_dequeue(stamp);
        }
        Some(envelope)
    }

    #[cold]
    fn recheck_pressure(&mut self) {
        let length = self.mailbox.with_queue(|queue| {
            self.mailbox.update_pressure(queue);
            queue.store.len()
        });
        self.check_pressure_beside(length);
    }

    /// Plans the next check of the pressure, given how many messages are in the shared queue.
    #[inline]
    fn check_pressure_beside(&mut self, length: usize) {
        self.pressure_check_at = self.mailbox.watermarks().1.saturating_sub(length).try_into().unwrap_or(u32::MAX);
    }

    #[cold]
    fn publish_dequeue(&self, stamp: Stamp) {
        let control = self.control();
        let kind = || MailboxMetricsKind::Dequeued(control.telemetry.dwell(stamp));
        control.services.events.publish_with(|| control.metrics_event(kind(), self.mailbox.lengths().0));
    }

    /// Queues the notice behind the messages that are waiting now, which include the last ones that the stopped actor
    /// sent.
    pub(crate) fn queue_termination(&mut self, terminated: Terminated) {
        let due = self.taken + self.mailbox.lengths().0 as u64;
        self.rare().terminations.push_back((due, terminated));
        self.has_notices = true;
    }

    pub(crate) fn take_termination(&mut self) -> Option<Terminated> {
        Some(self.rare.as_mut()?.terminations.pop_front()?.1)
    }

    #[cfg(feature = "std")]
    pub(crate) fn has_signals(&self) -> bool {
        !self.control().signals.is_empty() || self.rare.as_ref().is_some_and(|rare| !rare.signals.is_empty())
    }

    pub(crate) fn next_signal(&mut self) -> Option<Signal> {
        let (stamp, signal) = self.rare.as_mut().and_then(|rare| rare.signals.next()).or_else(|| {
            let mut batch = (!self.control().signals.is_empty()).then(|| self.control().signals.take())?;
            let first = batch.next();
            if !batch.is_empty() {
                (self.rare().signals, self.has_notices) = (batch, true);
            }
            first
        })?;
        self.control().telemetry.system_dequeued(stamp);
        Some(signal)
    }

    #[inline]
    fn refill(&mut self) -> NextItem {
        self.check_pressure_beside(0);
        let Self { mailbox, owner, prefetched, is_counted, has_taken_last, .. } = self;
        let (control, mut sender) = (owner.control(), None);
        let next = mailbox.with_queue(|queue| {
            // Since the last look, someone may have suspended or stopped the actor, and then sent a message.
            if let Some(ahead) = ahead_of_messages(control) {
                return ahead;
            }
            match &mut queue.store {
                MessageStore::Fifo(waiting) if waiting.is_empty() => {}
                // Only an unbounded FIFO queue is taken whole. A bounded one has to count every waiting message, and in
                // a priority queue a later message may overtake until the last moment.
                MessageStore::Fifo(waiting) if queue.bound.is_none() => mem::swap(prefetched, waiting),
                store => store.pop_next().into_iter().for_each(|envelope| prefetched.push_back(envelope)),
            }
            let Some(first) = prefetched.front() else { return on_empty_queue(mailbox, queue, prefetched) };
            // Count the dequeue before a sender can use the freed room, so that no reader sees a length above the
            // capacity.
            control.telemetry.dequeued(first.stamp);
            control.set_prefetched(prefetched.len() - 1);
            *is_counted = true;
            if queue.is_under_pressure {
                mailbox.update_pressure(queue);
            }
            mailbox.allow_appends(queue, prefetched.len() - 1);
            // If this is the only message and there is nothing to tidy up, the consumer need not look again.
            let is_last_message = prefetched.len() == 1
                && queue.store.is_empty_and_smaller_than(KEPT_CAPACITY)
                && prefetched.capacity() <= KEPT_CAPACITY
                && !(queue.is_under_pressure || control.flags().is_closed());
            mailbox.is_consumer_waiting.store(is_last_message, Relaxed);
            *has_taken_last = is_last_message;
            sender = queue.bound.as_mut().and_then(|bound| bound.promise_room(queue.store.len()));
            NextItem::User
        });
        sender.into_iter().for_each(Waker::wake);
        next
    }

    /// Closes the mailbox, and sends what is waiting or stashed to dead letters.
    pub(crate) fn abandon(&mut self) {
        let (mailbox, control) = (&self.mailbox, self.owner.control());
        mailbox.close();
        let mut prefetched = mem::take(&mut self.prefetched);
        control.set_prefetched(0);
        let mut store = mailbox.with_queue(|queue| {
            let store = mem::replace(&mut queue.store, MessageStore::new(false));
            queue.is_abandoned = true;
            mailbox.update_pressure(queue);
            store
        });
        let mut stashed = self.rare.as_mut().map(|rare| mem::take(&mut rare.stash)).unwrap_or_default();
        let waiting = prefetched.len() + store.len();
        control.telemetry.abandoned(waiting);
        control.telemetry.unstashed(stashed.len());
        if waiting > 0 && !control.flags().is_suspended() {
            control.services.unhandled.fetch_add(waiting as u64, Relaxed);
        }

        while let Some(envelope) = stashed.pop_front().or_else(|| prefetched.pop_front()).or_else(|| store.pop_next()) {
            // Naming and dropping a message run users' code. A panic there is caught, so that the other messages are
            // still counted.
            let _ = unwind::catch(move || mailbox.dead_letter(DeadLetterReason::Abandoned, &{ envelope }.message));
        }
    }

    /// Ends the mailbox for good. Returns false if it had ended already.
    pub(crate) fn end(&mut self) -> bool {
        let is_first = !self.control().flags().has_ended();
        if is_first {
            self.abandon();
            let unread = self.rare.as_mut().map(|rare| mem::take(&mut rare.signals)).unwrap_or_default();
            self.control().end(unread);
        }
        is_first
    }
}

/// What goes ahead of user messages, or holds them back.
#[inline]
fn ahead_of_messages(control: &Control) -> Option<NextItem> {
    // The flags are read first, so that whoever sees a resume also sees a stop that was sent before it.
    let flags = control.flags();
    if !control.signals.is_empty() {
        Some(NextItem::System)
    } else if !flags.is_flowing() {
        Some(NextItem::Suspended)
    } else {
        None
    }
}

/// Updates the pressure of an empty queue, frees its large buffers, and returns `Empty` or `Drained`.
#[inline]
fn on_empty_queue<M, O: Owner>(
    mailbox: &Mailbox<M, O>,
    queue: &mut UserQueue<M>,
    prefetched: &mut VecDeque<Envelope<M>>,
) -> NextItem {
    if queue.is_under_pressure {
        mailbox.update_pressure(queue);
    }
    if let MessageStore::Fifo(waiting) = &mut queue.store {
        for buffer in [waiting, prefetched].into_iter().filter(|buffer| buffer.capacity() > KEPT_CAPACITY) {
            *buffer = VecDeque::new();
        }
    }
    mailbox.allow_appends(queue, 0);
    let is_open = !mailbox.is_closed();
    mailbox.is_consumer_waiting.store(is_open, Relaxed);
    if is_open { NextItem::Empty } else { NextItem::Drained }
}
