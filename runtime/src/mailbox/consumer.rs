//! The one consumer of a mailbox: what it takes next, its stash, and the end of the mailbox when it is dropped.

use alloc::{boxed::Box, collections::VecDeque};
use core::{mem, task::Waker};

use super::{Envelope, Mailbox, MailboxConfig, MessageStore, UserQueue, system_list::SystemBatch};
use crate::{
    DeadLetterReason, StashError, StopReason, Terminated,
    cell::{ActorCell, ConsumerKind, Signal, StampedSignal},
    events::MailboxMetricsKind,
    sync::Arc,
    telemetry::Stamp,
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
    Suspended,
    /// The mailbox is closed, and empty.
    Drained,
}

pub(crate) struct Consumer<M> {
    pub(crate) mailbox: Arc<Mailbox<M>>,
    /// A copy of the mailbox's `cell`. It saves a pointer load, and avoids the memory that senders write.
    cell: Arc<ActorCell>,
    /// When this many messages are left in `prefetched`, the mailbox may have fallen to its low watermark, so its
    /// pressure is checked again.
    pressure_check_at: usize,
    /// The front of the queue: the rest of the last batch, and whatever was unstashed.
    prefetched: VecDeque<Envelope<M>>,
    signals: SystemBatch<StampedSignal>,
    stash: Option<Box<Stash<M>>>,
    taken: u64,
    /// The notices of watched actors that stopped. Each has the value that `taken` must reach before it is delivered.
    /// The queue is never empty while this is `Some`.
    #[expect(clippy::box_collection, reason = "most actors have none, and every one has this field")]
    terminations: Option<Box<VecDeque<(u64, Terminated)>>>,
    /// Whether `refill` has already counted the first message of `prefetched` as dequeued.
    is_counted: bool,
}

struct Stash<M> {
    messages: VecDeque<M>,
    /// `None` if the mailbox has no front to unstash to.
    capacity: Option<usize>,
}

impl<M> Consumer<M> {
    pub(crate) fn new(mailbox: Arc<Mailbox<M>>, config: &MailboxConfig) -> Self {
        let capacity = (!config.is_priority).then(|| config.stash_capacity.unwrap_or(usize::MAX));
        let stash = (capacity != Some(usize::MAX)).then(|| Box::new(Stash { messages: VecDeque::new(), capacity }));
        Self {
            cell: mailbox.cell.clone(),
            pressure_check_at: 0,
            mailbox,
            prefetched: VecDeque::new(),
            signals: SystemBatch::default(),
            stash,
            taken: 0,
            terminations: None,
            is_counted: false,
        }
    }

    #[inline]
    pub(crate) fn cell(&self) -> &Arc<ActorCell> {
        &self.cell
    }

    /// Says what to take next. System messages go first, even while the mailbox is suspended. After `User`, the caller
    /// has to [`take`](Self::take) the message. After `Empty`, the next send schedules the mailbox.
    #[inline]
    pub(crate) fn next(&mut self) -> NextItem {
        let state = self.cell().state.load();
        if !self.signals.is_empty() || !self.cell().signals.is_empty() {
            NextItem::System
        } else if state.suspensions() > 0 {
            NextItem::Suspended
        } else if self.terminations.as_ref().is_some_and(|terminations| terminations[0].0 <= self.taken) {
            NextItem::Terminated
        } else if !self.prefetched.is_empty() {
            NextItem::User
        } else if self.cell().turn_status.has_emptied() && !state.is_notified() && self.terminations.is_none() {
            // Any send since the last message was taken would have set the notified flag, so the queue need not be
            // locked again.
            NextItem::Empty
        } else {
            // If the queue is empty, deliver a pending notice now. The messages that were ahead of it may have been
            // evicted.
            Some(self.refill())
                .filter(|&next| next == NextItem::User || self.terminations.is_none())
                .unwrap_or(NextItem::Terminated)
        }
    }

    /// Whether [`next`](Self::next) is sure to return `User`, as it does in the middle of a batch.
    #[inline]
    pub(crate) fn is_mid_batch(&self) -> bool {
        let state = self.cell.state.load();
        !self.prefetched.is_empty()
            && (state.suspensions() == 0 && !state.is_killed())
            && self.cell.signals.is_empty()
            && (self.signals.is_empty() & self.terminations.is_none())
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<Envelope<M>> {
        // The message is popped last, so that it is copied only once.
        let (stamp, left) = (self.prefetched.front()?.stamp, self.prefetched.len() - 1);
        if !mem::take(&mut self.is_counted) {
            self.cell.set_prefetched(left);
            self.cell.telemetry.dequeued(stamp);
            if left == self.pressure_check_at {
                self.recheck_pressure();
            }
        }
        if stamp != Stamp::default() || (self.taken.is_multiple_of(EVENT_EVERY) && !self.cell.telemetry.is_enabled()) {
            self.publish_dequeue(stamp);
        }
        self.taken += 1;
        self.prefetched.pop_front()
    }

    #[cold]
    fn recheck_pressure(&mut self) {
        self.pressure_check_at = self.mailbox.with_queue(|queue| {
            self.mailbox.update_pressure(queue);
            self.mailbox.low_watermark.saturating_sub(queue.store.len())
        });
    }

    #[cold]
    fn publish_dequeue(&self, stamp: Stamp) {
        let Self { cell, mailbox, .. } = self;
        let kind = || MailboxMetricsKind::Dequeued(cell.telemetry.dwell(stamp));
        cell.system.events.publish_with(|| cell.metrics_event(kind(), mailbox.lengths().0));
    }

    /// Queues the notice behind the messages that are waiting now, which include the last ones that the stopped actor
    /// sent.
    pub(crate) fn queue_termination(&mut self, terminated: Terminated) {
        let due = self.taken + self.mailbox.lengths().0 as u64;
        self.terminations.get_or_insert_default().push_back((due, terminated));
    }

    pub(crate) fn take_termination(&mut self) -> Option<Terminated> {
        let (_, terminated) = self.terminations.as_mut()?.pop_front()?;
        self.terminations.take_if(|terminations| terminations.is_empty());
        Some(terminated)
    }

    pub(crate) fn next_signal(&mut self) -> Option<Signal> {
        if self.signals.is_empty() {
            if self.cell().signals.is_empty() {
                return None;
            }
            self.signals = self.cell().signals.take();
        }
        let (stamp, signal) = self.signals.next()?;
        self.cell().telemetry.system_dequeued(stamp);
        Some(signal)
    }

    #[inline]
    fn refill(&mut self) -> NextItem {
        let Self { mailbox, cell, prefetched, is_counted, pressure_check_at, .. } = self;
        *pressure_check_at = mailbox.low_watermark;
        let mut sender = None;
        let next = mailbox.with_queue(|queue| {
            match &mut queue.store {
                MessageStore::Fifo(waiting) if waiting.is_empty() => {}
                // Only an unbounded FIFO queue is taken whole. A bounded one has to count every waiting message, and in
                // a priority queue a later message may overtake until the last moment.
                MessageStore::Fifo(waiting) if queue.bound.is_none() => mem::swap(prefetched, waiting),
                store => prefetched.extend(store.pop_next()),
            }
            queue.batch = prefetched.len().saturating_sub(1);
            let is_last_message = prefetched.len() == 1
                && queue.store.is_empty_and_smaller_than(KEPT_CAPACITY)
                && prefetched.capacity() <= KEPT_CAPACITY
                && !(queue.is_closed || queue.is_under_pressure)
                && matches!(cell.consumer_kind, ConsumerKind::Dispatcher(..));
            cell.turn_status.set_emptied(is_last_message);
            queue.is_consumer_waiting = prefetched.is_empty() || is_last_message;
            let Some(first) = prefetched.front() else { return on_empty_queue(mailbox, queue, prefetched) };
            // Count the dequeue before a sender can use the freed room, so that no reader sees a length above the
            // capacity.
            cell.telemetry.dequeued(first.stamp);
            cell.set_prefetched(queue.batch);
            *is_counted = true;
            if queue.is_under_pressure {
                mailbox.update_pressure(queue);
            }
            sender = queue.next_sender();
            NextItem::User
        });
        sender.into_iter().for_each(Waker::wake);
        next
    }

    pub(crate) fn stash(&mut self, message: M) -> Result<(), StashError<M>> {
        let stash =
            self.stash.get_or_insert_with(|| Box::new(Stash { messages: VecDeque::new(), capacity: Some(usize::MAX) }));
        if stash.capacity.is_none_or(|capacity| stash.messages.len() >= capacity) {
            return Err(StashError::new(stash.capacity, message));
        }
        stash.messages.push_back(message);
        self.mailbox.telemetry.stashed();
        Ok(())
    }

    pub(crate) fn stashed(&self) -> usize {
        self.stash.as_ref().map_or(0, |stash| stash.messages.len())
    }

    /// Puts the oldest `most` of the stash at the front of the queue, in their order. Returns how many.
    pub(crate) fn unstash(&mut self, most: usize) -> usize {
        let (count, mailbox) = (most.min(self.stashed()), &self.mailbox);
        let Some(stash) = self.stash.as_mut().filter(|_| count > 0) else { return 0 };
        mailbox.telemetry.unstashed(count);
        self.terminations
            .iter_mut()
            .flat_map(|terminations| terminations.iter_mut())
            .for_each(|(due, _)| *due += count as u64);
        mailbox.with_queue(|queue| {
            self.prefetched.extend(
                stash.messages.drain(..count).map(|message| Envelope { stamp: mailbox.telemetry.enqueued(), message }),
            );
            self.prefetched.rotate_right(count);
            mailbox.cell.set_prefetched(self.prefetched.len());
            mailbox.update_pressure(queue);
        });
        count
    }

    /// Closes the mailbox, and sends what is waiting or stashed to dead letters.
    pub(crate) fn abandon(&mut self) {
        let mailbox = &self.mailbox;
        mailbox.close();
        let mut prefetched = mem::take(&mut self.prefetched);
        mailbox.cell.set_prefetched(0);
        let mut store = mailbox.with_queue(|queue| {
            let store = mem::replace(&mut queue.store, MessageStore::new(false));
            mailbox.update_pressure(queue);
            store
        });
        let stashed = self.stash.as_mut().map(|stash| mem::take(&mut stash.messages)).unwrap_or_default();
        mailbox.telemetry.abandoned(prefetched.len() + store.len());
        mailbox.telemetry.unstashed(stashed.len());

        let waiting = core::iter::from_fn(|| prefetched.pop_front().or_else(|| store.pop_next()));
        for message in stashed.into_iter().chain(waiting.map(|envelope| envelope.message)) {
            // Naming and dropping a message run users' code. A panic there is caught, so that the other messages are
            // still counted.
            let _ = crate::cell::unwind::catch(move || mailbox.dead_letter(DeadLetterReason::Abandoned, &message));
        }
    }

    /// Ends the mailbox for good, and tells its watchers. Only the first call does anything.
    pub(crate) fn end(&mut self, reason: StopReason) {
        if !self.cell().state.load().is_closed() {
            self.abandon();
            let unread = mem::take(&mut self.signals);
            self.cell().end(reason, unread);
        }
    }
}

/// Updates the pressure of an empty queue, frees its large buffers, and returns `Empty` or `Drained`.
#[inline]
fn on_empty_queue<M>(
    mailbox: &Mailbox<M>,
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
    if queue.is_closed { NextItem::Drained } else { NextItem::Empty }
}

impl<M> Drop for Consumer<M> {
    fn drop(&mut self) {
        self.end(StopReason::Normal);
    }
}
