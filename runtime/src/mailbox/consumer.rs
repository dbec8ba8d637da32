//! The one consumer of a mailbox: what it takes next, its stash, and the end of the mailbox when it is dropped.

use alloc::{boxed::Box, collections::VecDeque};
use core::{mem, task::Waker};

use super::{Envelope, Mailbox, MailboxConfig, Queue, Store, system_list::Batch};
use crate::{
    DeadLetterReason, StashError, StopReason,
    cell::{Cell, Signal, Stamped},
    events::MailboxMetricsKind,
    sync::Arc,
};

/// Past this many places, an empty queue gives its memory back.
const KEPT_CAPACITY: usize = 4096;
/// With no hub to choose them, one message in so many gets a metrics event.
const EVENT_EVERY: u8 = 64;

pub(crate) enum Next<M> {
    System(Signal),
    User(Envelope<M>),
    Empty,
    Suspended,
    /// The mailbox is closed, and empty.
    Drained,
}

pub(crate) struct Consumer<M> {
    pub(crate) mailbox: Arc<Mailbox<M>>,
    /// The front of the queue: the rest of the last batch, and whatever was unstashed.
    held: VecDeque<Envelope<M>>,
    signals: Batch<Stamped>,
    stash: Option<Box<Stash<M>>>,
    taken: u8,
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
        Self { mailbox, held: VecDeque::new(), signals: Batch::default(), stash, taken: 0 }
    }

    #[inline]
    pub(crate) fn cell(&self) -> &Arc<Cell> {
        &self.mailbox.cell
    }

    /// System messages go first, and go on while the mailbox is suspended. After `Empty`, the next send schedules it.
    #[inline]
    pub(crate) fn next(&mut self) -> Next<M> {
        if let Some(signal) = self.next_signal() {
            return Next::System(signal);
        }
        if self.cell().state.load().suspensions() > 0 {
            return Next::Suspended;
        }
        let envelope = match self.held.pop_front() {
            Some(envelope) => {
                self.cell().set_held(self.held.len());
                self.cell().telemetry.dequeued(envelope.stamp);
                if self.held.len() == self.mailbox.low_watermark {
                    self.mailbox.queue.with(|queue| self.mailbox.update_pressure(queue));
                }
                envelope
            }
            None => match self.take_from_queue() {
                Ok(envelope) => envelope,
                Err(nothing) => return nothing,
            },
        };
        let telemetry = &self.mailbox.cell.telemetry;
        let dwell = telemetry.dwell(envelope.stamp);
        if dwell.is_some() || (self.taken.is_multiple_of(EVENT_EVERY) && !telemetry.is_enabled()) {
            self.cell().publish_metrics(MailboxMetricsKind::Dequeued(dwell), || self.mailbox.lengths().0);
        }
        self.taken = self.taken.wrapping_add(1);
        Next::User(envelope)
    }

    #[inline]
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

    fn take_from_queue(&mut self) -> Result<Envelope<M>, Next<M>> {
        let Self { mailbox, held, .. } = self;
        let mut sender = None;
        let taken = mailbox.queue.with(|queue| {
            let envelope = match &mut queue.store {
                // A bound has to see every waiting message, and a priority may be overtaken until the last moment.
                Store::Fifo(waiting) if queue.bound.is_none() && waiting.len() > 1 => {
                    mem::swap(held, waiting);
                    held.pop_front()
                }
                store => store.pop_next(),
            };
            // Before its place can go to another, so that no reader sees more than the capacity.
            envelope.iter().for_each(|envelope| mailbox.telemetry.dequeued(envelope.stamp));
            queue.batch = held.len();
            mailbox.cell.set_held(held.len());
            queue.is_consumer_waiting = envelope.is_none();
            if queue.is_under_pressure {
                mailbox.update_pressure(queue);
            }
            sender = envelope.as_ref().and_then(|_| queue.next_sender());
            envelope.ok_or_else(|| rest(queue, held))
        });
        sender.into_iter().for_each(Waker::wake);
        taken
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
        self.held.extend(
            stash.messages.drain(..count).map(|message| Envelope { stamp: mailbox.telemetry.enqueued(), message }),
        );
        self.held.rotate_right(count);
        mailbox.cell.set_held(self.held.len());
        mailbox.queue.with(|queue| mailbox.update_pressure(queue));
        count
    }

    /// Closes the mailbox, and sends what is waiting or stashed to dead letters.
    pub(crate) fn abandon(&mut self) {
        let mailbox = &self.mailbox;
        mailbox.close();
        let mut held = mem::take(&mut self.held);
        mailbox.cell.set_held(0);
        let mut store = mailbox.queue.with(|queue| {
            let store = mem::replace(&mut queue.store, Store::new(false));
            mailbox.update_pressure(queue);
            store
        });
        let stashed = self.stash.as_mut().map(|stash| mem::take(&mut stash.messages)).unwrap_or_default();
        mailbox.telemetry.abandoned(held.len() + store.len());
        mailbox.telemetry.unstashed(stashed.len());

        let waiting = core::iter::from_fn(|| held.pop_front().or_else(|| store.pop_next()));
        for message in stashed.into_iter().chain(waiting.map(|envelope| envelope.message)) {
            // A message's name and its `Drop` are users' code, and the rest still has to be counted.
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

/// What an empty queue tells its consumer.
fn rest<M>(queue: &mut Queue<M>, held: &mut VecDeque<Envelope<M>>) -> Next<M> {
    if let Store::Fifo(waiting) = &mut queue.store {
        for buffer in [waiting, held].into_iter().filter(|buffer| buffer.capacity() > KEPT_CAPACITY) {
            *buffer = VecDeque::new();
        }
    }
    if queue.is_closed { Next::Drained } else { Next::Empty }
}

impl<M> Drop for Consumer<M> {
    fn drop(&mut self) {
        self.end(StopReason::Normal);
    }
}
