//! The messages that a writer has accepted and has no receipt for. Each is either waiting in its actor's queue or in
//! flight, and is removed only by `remove_messages`.

use core::mem;
use std::{
    boxed::Box,
    collections::{BTreeMap, HashMap, VecDeque},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};

use actorscope::{DeadLetterReason, Stamp};
use tokio::sync::{Notify, oneshot};

use super::{
    shared::{AskOutcome, Capacity, EncodedMessage, PushError, WriterShared, closed},
    telemetry::BacklogState,
};
use crate::remote::{
    error::{DeliveryError, ErrorKind},
    wire::{self, Batch, BatchEntry, Frame, MAX_BATCH, TraceContext},
};

/// An actor with fewer messages than this in the mailbox may be sent more even when the mailbox is full.
const RESERVE: usize = 64;
/// The most messages by which the mailbox may exceed its capacity, for all actors together.
const MAX_EXCESS: usize = 4096;
/// The size limit of a batch of more than one message. It is small, so that one actor's batches do not delay another's
/// for long.
const BATCH_BYTES: usize = 64 << 10;

/// What has become of the messages that a [`Peer`](crate::remote::Peer) accepted. At any moment,
/// `accepted = waiting + delivered + undelivered + lost_in_flight`.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// # let listener = listen(&system).await;
/// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
/// peer.actor("stock").tell(Restock(3)).await?;
/// peer.actor("nobody").tell(Restock(3)).await?;
/// peer.flush().await;
///
/// let counts = peer.counts();
/// assert_eq!((counts.accepted, counts.delivered, counts.undelivered), (2, 1, 1));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Every message that the mailbox accepted.
    pub accepted: u64,
    /// The messages in the mailbox: not yet sent, or with no receipt yet.
    pub waiting: u64,
    /// The messages that the remote actor's mailbox took.
    pub delivered: u64,
    /// Dead letters that the actor never got: the other end refused them, or the peer was closed before they were sent.
    pub undelivered: u64,
    /// Dead letters that were in flight when a link broke. The actor may have got them.
    pub lost_in_flight: u64,
}

pub(super) struct UnackedMessages {
    shared: Arc<WriterShared>,
    pub(super) counts: Counts,
    pub(super) link_error: Option<String>,
    /// The size of each actor's flow-control window, or `None` while there is no link.
    window: Option<usize>,
    link_version: u16,
    link_step: LinkStep,
    reserve: usize,
    /// How many places were taken past the capacity. That many have to come free before a permit is released.
    excess: usize,
    /// A sender waits because the mailbox may not exceed its capacity any further.
    is_excess_awaited: bool,
    /// The size of all the messages.
    bytes: usize,
    /// The queue of each remote actor that has messages.
    queues: BTreeMap<Arc<str>, OutboundQueue>,
    /// The actors whose queues can send, in round-robin order.
    ready: VecDeque<Arc<str>>,
    /// The messages of each sent batch that have no receipt yet, keyed by the number of the first of them.
    in_flight: BTreeMap<u64, (Arc<str>, VecDeque<InFlightMessage>)>,
    next_number: u64,
    askers: HashMap<u64, PendingAsk>,
    next_question: u64,
    cancelled: Vec<u64>,
    backlog: BacklogState,
}

#[derive(PartialEq, Eq)]
enum LinkStep {
    Sending,
    /// The listener is closing, and has yet to be told that no batch follows.
    Finishing,
    Finished,
}

#[derive(Default)]
struct OutboundQueue {
    waiting: VecDeque<(Stamp, EncodedMessage)>,
    /// The number of messages, including those in flight.
    length: usize,
    cost_in_flight: usize,
    is_ready: bool,
    /// This is notified when the length falls below the reserve.
    below_reserve: Option<Arc<Notify>>,
}

struct InFlightMessage {
    stamp: Stamp,
    message_type: &'static str,
    question: Option<u64>,
    cost: usize,
    bytes: usize,
}

struct PendingAsk {
    answer: oneshot::Sender<AskOutcome>,
    is_sent: bool,
}

/// A frame that has yet to be encoded. Encoding is done outside the lock.
pub(super) enum Outgoing {
    Batch { first: u64, actor: Arc<str>, messages: Vec<EncodedMessage>, has_traces: bool },
    Cancel { question: u64 },
    Finished,
}

impl UnackedMessages {
    pub(super) fn new(shared: Arc<WriterShared>) -> Self {
        Self {
            backlog: BacklogState::start(&shared.telemetry),
            reserve: RESERVE.min(shared.capacity.messages),
            shared,
            counts: Counts::default(),
            link_error: None,
            window: None,
            link_version: 0,
            link_step: LinkStep::Sending,
            excess: 0,
            is_excess_awaited: false,
            bytes: 0,
            queues: BTreeMap::new(),
            ready: VecDeque::new(),
            in_flight: BTreeMap::new(),
            next_number: 0,
            askers: HashMap::new(),
            next_question: 0,
            cancelled: Vec::new(),
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        self.window.is_some()
    }

    /// Adds a message to its actor's queue. `has_permit` says that the sender holds a permit for room within the
    /// capacity.
    pub(super) fn accept(
        &mut self,
        actor: &Arc<str>,
        encoded: EncodedMessage,
        has_permit: bool,
    ) -> Result<(), PushError> {
        if self.shared.room.is_closed() {
            return Err(PushError::Closed);
        }
        let (capacity @ Capacity { messages, bytes: most_bytes }, bytes) =
            (self.shared.capacity, encoded.payload.len());
        let is_far_past =
            || self.counts.waiting as usize >= messages + MAX_EXCESS || (self.bytes + bytes) / 3 * 2 > most_bytes;
        if !has_permit && (!self.is_connected() || is_far_past()) {
            self.is_excess_awaited = true;
            return Err(PushError::Full(encoded, Box::pin(self.shared.changed.clone().notified_owned())));
        }
        let queue = match self.queues.get_mut(actor) {
            Some(queue) => queue,
            None => self.queues.entry(actor.clone()).or_default(),
        };
        if !has_permit && queue.length >= self.reserve {
            return Err(PushError::Full(
                encoded,
                Box::pin(queue.below_reserve.get_or_insert_default().clone().notified_owned()),
            ));
        }
        self.excess += if has_permit { 0 } else { capacity.places_for(bytes) as usize };
        self.bytes += bytes;
        self.counts.accepted += 1;
        self.counts.waiting += 1;
        queue.length += 1;
        queue.waiting.push_back((self.backlog.enqueued(&self.shared.telemetry, self.counts.waiting), encoded));
        if queue.becomes_ready(self.window) {
            self.ready.push_back(actor.clone());
            self.shared.has_work.notify_one();
        }
        Ok(())
    }

    pub(super) fn next_outgoing(&mut self) -> Option<Outgoing> {
        let window = self.window?;
        if let Some(question) = self.cancelled.pop() {
            return Some(Outgoing::Cancel { question });
        }
        if self.link_step != LinkStep::Sending {
            return (mem::replace(&mut self.link_step, LinkStep::Finished) == LinkStep::Finishing)
                .then_some(Outgoing::Finished);
        }
        let actor = self.ready.pop_front()?;
        let queue = self.queues.get_mut(&actor).expect("a queue that is ready has messages");
        let most = queue.waiting.len().min(MAX_BATCH);
        let (mut messages, mut sent, mut bytes) = (Vec::with_capacity(most), VecDeque::with_capacity(most), 0);
        while messages.len() < most && queue.cost_in_flight < window {
            bytes += queue.waiting[0].1.payload.len();
            let fits = |_: &mut _| messages.is_empty() || bytes <= BATCH_BYTES;
            let Some((stamp, encoded)) = queue.waiting.pop_front_if(fits) else { break };
            if let Some(question) = encoded.question {
                match self.askers.get_mut(&question) {
                    Some(asker) => asker.is_sent = true,
                    None => self.cancelled.push(question),
                }
            }
            let record = InFlightMessage::of(stamp, &encoded);
            queue.cost_in_flight += record.cost;
            sent.push_back(record);
            messages.push(encoded);
        }
        queue.is_ready = false;
        if queue.becomes_ready(self.window) {
            self.ready.push_back(actor.clone());
        }
        let first = self.next_number;
        self.next_number += messages.len() as u64;
        self.in_flight.insert(first, (actor.clone(), sent));
        Some(Outgoing::Batch { first, actor, messages, has_traces: self.link_version > 1 })
    }

    /// Applies a receipt, which removes `count` messages from those in flight.
    pub(super) fn apply_receipt(
        &mut self,
        first: u64,
        count: usize,
        outcome: &Result<(), DeliveryError>,
    ) -> Result<(), &'static str> {
        if self.in_flight.get(&first).is_none_or(|(_, sent)| sent.len() < count) {
            return Err("is a receipt for messages that are not in flight");
        }
        let (actor, mut sent) = self.in_flight.remove(&first).expect("it has just been found");
        let outcome = outcome.as_ref().map_err(|problem| (problem, problem.kind.dead_letter_reason())).copied();
        self.remove_messages(&actor, sent.drain(..count), outcome);
        if !sent.is_empty() {
            self.in_flight.insert(first + count as u64, (actor, sent));
        }
        Ok(())
    }

    fn remove_messages(
        &mut self,
        actor: &Arc<str>,
        messages: impl ExactSizeIterator<Item = InFlightMessage>,
        outcome: Result<(), (&DeliveryError, DeadLetterReason)>,
    ) {
        let (shared, count, mut places) = (&*self.shared, messages.len(), 0);
        let queue = self.queues.get_mut(actor).expect("a queue lasts as long as its messages");
        for message in messages {
            queue.cost_in_flight -= message.cost;
            places += shared.capacity.places_for(message.bytes) as usize;
            self.bytes -= message.bytes;
            self.counts.waiting -= 1;
            let Err((problem, reason)) = outcome else {
                self.counts.delivered += 1;
                self.backlog.delivered(&shared.telemetry, message.stamp, self.counts.waiting);
                continue;
            };
            if reason == DeadLetterReason::InFlight {
                self.counts.lost_in_flight += 1;
            } else {
                self.counts.undelivered += 1;
                if let Some(asker) = message.question.and_then(|question| self.askers.remove(&question)) {
                    _ = asker.answer.send(AskOutcome::NotDelivered(problem.clone()));
                }
            }
            self.backlog.dropped(&shared.telemetry, self.counts.waiting);
            shared.telemetry.dead_letter(Some(actor), message.message_type, reason);
        }

        if mem::take(&mut self.is_excess_awaited) {
            shared.changed.notify_waiters();
        }
        let repaid = places.min(self.excess);
        self.excess -= repaid;
        shared.room.add_permits(places - repaid);
        queue.length -= count;
        if let Some(below_reserve) = queue.below_reserve.take_if(|_| queue.length < self.reserve) {
            below_reserve.notify_waiters();
        }
        if queue.length == 0 {
            self.queues.remove(actor);
        } else if queue.becomes_ready(self.window) {
            self.ready.push_back(actor.clone());
            shared.has_work.notify_one();
        }
        if self.counts.waiting == 0 {
            shared.emptied.notify_waiters();
        }
    }

    pub(super) fn add_asker(&mut self, answer: oneshot::Sender<AskOutcome>) -> u64 {
        self.next_question += 1;
        self.askers.insert(self.next_question, PendingAsk { answer, is_sent: false });
        self.next_question
    }

    pub(super) fn remove_asker(&mut self, question: u64) {
        if self.askers.remove(&question).is_some_and(|asker| asker.is_sent) {
            self.cancelled.push(question);
            self.shared.has_work.notify_one();
        }
    }

    pub(super) fn answer(&mut self, question: u64, answer: AskOutcome) {
        match (self.askers.remove(&question), answer) {
            (Some(asker), answer) => _ = asker.answer.send(answer),
            (None, AskOutcome::Reply(_)) => self.shared.telemetry.dead_letter(None, "reply", DeadLetterReason::Timeout),
            (None, _) => {}
        }
    }

    pub(super) fn link_opened(&mut self, version: u16, window: usize) {
        if self.shared.room.is_closed() {
            return;
        }
        (self.window, self.link_error) = (Some(window), None);
        (self.link_version, self.link_step) = (version, LinkStep::Sending);
        for (actor, queue) in &mut self.queues {
            self.ready.extend(queue.becomes_ready(self.window).then(|| actor.clone()));
        }
        self.backlog.resume(&self.shared.telemetry, self.counts.waiting);
        self.shared.changed.notify_waiters();
    }

    /// Sends no more batches on this link.
    pub(super) fn finish_link(&mut self) {
        self.link_step = LinkStep::Finishing;
        self.shared.has_work.notify_one();
    }

    /// Records that the link broke. No message is sent twice, so those in flight become dead letters.
    pub(super) fn link_broke(&mut self, error: String) {
        if self.shared.room.is_closed() {
            return;
        }
        self.end_link(&error);
        self.backlog.suspend(&self.shared.telemetry, self.counts.waiting);
        self.link_error = Some(error);
    }

    pub(super) fn close(&mut self) {
        if self.shared.room.is_closed() {
            return;
        }
        self.shared.room.close();
        let problem = closed();
        self.end_link(&problem.text);
        while let Some(mut first) = self.queues.first_entry() {
            let waiting = mem::take(&mut first.get_mut().waiting);
            let unsent = waiting
                .iter()
                .map(|(stamp, encoded)| InFlightMessage { cost: 0, ..InFlightMessage::of(*stamp, encoded) });
            let actor = first.key().clone();
            self.remove_messages(&actor, unsent, Err((&problem, DeadLetterReason::Abandoned)));
        }
        self.link_error = Some(problem.text.into());
        self.shared.telemetry.probe.close();
        self.shared.changed.notify_waiters();
    }

    fn end_link(&mut self, error: &str) {
        if self.window.take().is_none() {
            return;
        }
        self.ready.clear();
        self.cancelled.clear();
        self.queues.values_mut().for_each(|queue| queue.is_ready = false);
        let problem = DeliveryError::new(ErrorKind::LinkLost, format!("{error}; the actor may have got the question"));
        for (actor, sent) in mem::take(&mut self.in_flight).into_values() {
            self.remove_messages(&actor, sent.into_iter(), Err((&problem, DeadLetterReason::InFlight)));
        }
        for (_, asker) in self.askers.extract_if(|_, asker| asker.is_sent) {
            _ = asker.answer.send(AskOutcome::Failed(problem.clone()));
        }
    }
}

impl OutboundQueue {
    /// Marks the queue as ready if it can send and was not marked yet. If it returns true, the caller has to add the
    /// actor to `ready`.
    #[must_use]
    fn becomes_ready(&mut self, window: Option<usize>) -> bool {
        let can_send = !self.waiting.is_empty() && window.is_some_and(|window| self.cost_in_flight < window);
        can_send && !mem::replace(&mut self.is_ready, true)
    }
}

impl InFlightMessage {
    fn of(stamp: Stamp, encoded: &EncodedMessage) -> Self {
        Self {
            stamp,
            message_type: encoded.message_type,
            question: encoded.question,
            cost: wire::cost(&encoded.payload),
            bytes: encoded.payload.len(),
        }
    }
}

impl Outgoing {
    pub(super) fn encode(&self) -> Vec<u8> {
        match self {
            Self::Batch { first, actor, messages, has_traces } => {
                let entries = messages.iter().map(|encoded| {
                    let EncodedMessage { message_type, question, trace, payload } = encoded;
                    let context = trace.as_ref().and_then(|trace| trace.context.as_ref()).filter(|_| *has_traces);
                    let trace = context.map(|it| TraceContext { parent: &*it.parent, state: &*it.state });
                    BatchEntry { message_type, question: *question, trace, payload }
                });
                Frame::Batch(Batch { first: *first, actor, entries: entries.collect() }).encode()
            }
            Self::Cancel { question } => Frame::Cancel { question: *question }.encode(),
            Self::Finished => Frame::Finished.encode(),
        }
    }
}
