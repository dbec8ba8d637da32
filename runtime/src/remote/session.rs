//! The listener's end of one link: the handshake, a queue for each actor, and the receipts and answers that go back.
//!
//! The session keeps reading the link. A message that cannot be delivered yet waits in its actor's queue, whose size is
//! limited by the flow-control window.

use core::{convert::Infallible, mem, time::Duration};
use std::{
    collections::{HashMap, VecDeque},
    format,
    string::String,
    sync::{Arc, Weak},
    vec::Vec,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc, oneshot};
use tonic::{Status, Streaming};

use super::{
    ErrorKind,
    error::DeliveryError,
    exposed::{AnyExposed, ReplyFuture},
    lock::BlockingLock,
    wire::{self, Batch, Frame, VERSION},
};

/// The flow-control window of each actor: 1 MiB, or 4,096 small messages.
const WINDOW: usize = 1 << 20;
/// The session stops reading while this many refusals are unsent, so a sender that never reads cannot make them pile
/// up.
const MAX_REFUSALS: usize = 64;

pub(super) type Outbound = mpsc::Sender<Result<Vec<u8>, Status>>;
type Questions = BlockingLock<HashMap<u64, oneshot::Sender<()>>>;

/// What the links of one listener share.
#[derive(Default)]
pub(super) struct ListenerState {
    pub(super) actors: BlockingLock<HashMap<String, Arc<dyn AnyExposed>>>,
    senders: BlockingLock<HashMap<u128, NewestLink>>,
}

/// The record of a sender's newest link. A sender may reconnect while its old link still has messages queued here, and
/// those must not be delivered after newer ones.
struct NewestLink {
    link: u64,
    /// The link that is delivering holds this lock, so a new link waits until the old one has ended.
    delivery_lock: Arc<Mutex<()>>,
    /// Dropping this sender ends the link.
    _cancel_on_drop: oneshot::Sender<()>,
}

struct DeliveryGuard<'a> {
    listener_state: &'a ListenerState,
    sender: u128,
    delivery_lock: Option<OwnedMutexGuard<()>>,
}

impl ListenerState {
    /// Makes this link the sender's newest: it ends the older link, and waits until that has stopped delivering.
    async fn replace_link(
        &self,
        sender: u128,
        link: u64,
    ) -> Result<(DeliveryGuard<'_>, oneshot::Receiver<()>), Status> {
        let (_cancel_on_drop, replaced) = oneshot::channel();
        let delivery_lock = self.senders.with(|senders| {
            let delivery_lock = match senders.get(&sender) {
                Some(newest) if newest.link >= link => return Err(superseded()),
                newest => newest.map(|newest| newest.delivery_lock.clone()).unwrap_or_default(),
            };
            senders.insert(sender, NewestLink { link, delivery_lock: delivery_lock.clone(), _cancel_on_drop });
            Ok(delivery_lock)
        })?;
        let mut guard = DeliveryGuard { listener_state: self, sender, delivery_lock: None };
        guard.delivery_lock = Some(delivery_lock.lock_owned().await);
        Ok((guard, replaced))
    }

    fn find(&self, actor: &str) -> Option<Arc<dyn AnyExposed>> {
        self.actors.with(|actors| actors.get(actor).cloned())
    }
}

impl Drop for DeliveryGuard<'_> {
    fn drop(&mut self) {
        self.delivery_lock = None;
        self.listener_state.senders.with(|senders| {
            // The record is kept while any link holds the delivery lock or waits for it.
            if senders.get(&self.sender).is_some_and(|newest| Arc::strong_count(&newest.delivery_lock) == 1) {
                senders.remove(&self.sender);
            }
        });
    }
}

fn superseded() -> Status {
    Status::aborted("the sender has made a newer link")
}

fn invalid_frame(error: &str) -> Status {
    Status::invalid_argument(format!("a frame from the sender {error}"))
}

async fn next(inbound: &mut Streaming<Vec<u8>>) -> Result<Vec<u8>, Status> {
    inbound.message().await?.ok_or_else(|| Status::ok(""))
}

/// Serves a link until it ends, and returns the status for the sender. Messages that are still queued then are never
/// delivered.
pub(super) async fn serve(
    listener_state: &ListenerState,
    mut inbound: Streaming<Vec<u8>>,
    outbound: &Outbound,
    hello_within: Duration,
) -> Result<Infallible, Status> {
    let hello = tokio::time::timeout(hello_within, next(&mut inbound)).await;
    let hello = hello.map_err(|_| Status::deadline_exceeded("no hello came in time"))??;
    let Frame::Hello { lowest, highest, sender, link } = Frame::decode(&hello).map_err(invalid_frame)? else {
        return Err(invalid_frame("came before its hello"));
    };
    if !(lowest..=highest).contains(&VERSION) {
        return Err(Status::failed_precondition(format!(
            "the sender speaks protocol versions {lowest} to {highest}, and the listener {VERSION}; upgrade the older one"
        )));
    }
    let (_delivery_guard, replaced) = listener_state.replace_link(sender, link).await?;
    let session = Session { listener_state, outbound, queues: BlockingLock::default(), questions: Arc::default() };
    session.send(Frame::Welcome { version: VERSION, window: WINDOW as u32 }).await;
    tokio::select! {
        biased;
        _ = replaced => Err(superseded()),
        ended = session.run(inbound) => ended,
    }
}

struct Session<'a> {
    listener_state: &'a ListenerState,
    outbound: &'a Outbound,
    /// The queues of the actors that have a delivery in progress.
    queues: BlockingLock<HashMap<String, InboundQueue>>,
    /// The open questions. Dropping an entry tells the question's task that its asker has stopped waiting.
    questions: Arc<Questions>,
}

#[derive(Default)]
struct InboundQueue {
    /// The encoded batches in the order of arrival, each with the askers of its questions.
    frames: VecDeque<(Vec<u8>, Vec<RemoteAsker>)>,
    /// How much of the window is used by messages that have no receipt yet.
    cost: usize,
}

impl Session<'_> {
    /// Reads frames and delivers them. The deliveries run inside this future, so dropping it stops them at once.
    async fn run(&self, mut inbound: Streaming<Vec<u8>>) -> Result<Infallible, Status> {
        let (mut queues, mut refusals) = (FuturesUnordered::new(), FuturesUnordered::new());
        loop {
            let bytes = tokio::select! {
                biased;
                Some(()) = queues.next() => continue,
                Some(()) = refusals.next() => continue,
                bytes = next(&mut inbound), if refusals.len() < MAX_REFUSALS => bytes?,
            };
            match Frame::decode(&bytes).map_err(invalid_frame)? {
                Frame::Batch(batch) if self.listener_state.find(batch.actor).is_none() => {
                    refusals.push(self.send(unknown_actor(&batch)));
                }
                Frame::Batch(batch) => {
                    let (actor, is_new) = (String::from(batch.actor), self.charge(&batch)?);
                    let questions = batch.entries.iter().filter_map(|entry| entry.question);
                    let askers = questions.map(|question| self.add_asker(question)).collect();
                    self.queues
                        .with(|queues| queues.get_mut(&actor).map(|queue| queue.frames.push_back((bytes, askers))));
                    if is_new {
                        queues.push(self.deliver_queue(actor));
                    }
                }
                Frame::Cancel { question } => drop(self.questions.with(|questions| questions.remove(&question))),
                _ => return Err(invalid_frame("is of a kind that a sender does not send here")),
            }
        }
    }

    /// Adds a batch's cost to what its actor has used of its window. Returns whether that created the actor's queue.
    fn charge(&self, batch: &Batch<'_>) -> Result<bool, Status> {
        self.queues.with(|queues| {
            let is_new = !queues.contains_key(batch.actor);
            let queue = queues.entry(batch.actor.into()).or_default();
            for entry in &batch.entries {
                if queue.cost >= WINDOW {
                    return Err(Status::resource_exhausted(format!("the sender overran {:?}'s window", batch.actor)));
                }
                queue.cost += wire::cost(entry.payload);
            }
            Ok(is_new)
        })
    }

    async fn deliver_queue(&self, actor: String) {
        while let Some((bytes, askers)) = self.next_queued_batch(&actor) {
            let Ok(Frame::Batch(batch)) = Frame::decode(&bytes) else { unreachable!("it was a batch when it came") };
            let mut receipts =
                Receipts { session: self, actor: &actor, first: batch.first, count: 0, cost: 0, outcome: Ok(()) };
            // The actor is looked up for each batch, since the name may have been withdrawn or given to another actor.
            match self.listener_state.find(&actor) {
                Some(exposed) => exposed.deliver(batch, askers, receipts).await,
                None => {
                    for entry in &batch.entries {
                        receipts.note(Err(not_exposed(&actor)), wire::cost(entry.payload)).await;
                    }
                    receipts.flush().await;
                }
            }
        }
    }

    fn next_queued_batch(&self, actor: &str) -> Option<(Vec<u8>, Vec<RemoteAsker>)> {
        self.queues.with(|queues| {
            let next = queues.get_mut(actor)?.frames.pop_front();
            if next.is_none() {
                queues.remove(actor);
            }
            next
        })
    }

    fn add_asker(&self, question: u64) -> RemoteAsker {
        let (interest, left) = oneshot::channel();
        self.questions.with(|questions| questions.insert(question, interest));
        RemoteAsker { question, left, questions: Arc::downgrade(&self.questions), outbound: self.outbound.clone() }
    }

    /// Sends a frame. An error is ignored, because the read loop also finds out that the stream is gone.
    async fn send(&self, frame: Frame<'_>) {
        _ = self.outbound.send(Ok(frame.encode())).await;
    }
}

fn unknown_actor(batch: &Batch<'_>) -> Frame<'static> {
    Frame::Receipt { first: batch.first, count: batch.entries.len() as u16, outcome: Err(not_exposed(batch.actor)) }
}

fn not_exposed(actor: &str) -> DeliveryError {
    DeliveryError::new(
        ErrorKind::UnknownActor,
        format!("no actor is exposed as {actor:?}; check the name, or expose it"),
    )
}

/// Gathers one batch's outcomes into as few receipts as it can.
pub(super) struct Receipts<'a> {
    session: &'a Session<'a>,
    actor: &'a str,
    first: u64,
    count: u16,
    cost: usize,
    outcome: Result<(), DeliveryError>,
}

impl Receipts<'_> {
    pub(super) async fn note(&mut self, outcome: Result<(), DeliveryError>, cost: usize) {
        if outcome != self.outcome {
            self.flush().await;
            self.outcome = outcome;
        }
        self.count += 1;
        self.cost += cost;
    }

    pub(super) async fn flush(&mut self) {
        let (first, count, cost) = (self.first, mem::take(&mut self.count), mem::take(&mut self.cost));
        if count > 0 {
            self.first += u64::from(count);
            // Free the window before sending the receipt, since the sender may use the window as soon as it has the
            // receipt.
            self.session.queues.with(|queues| queues.get_mut(self.actor).map(|queue| queue.cost -= cost));
            self.session.send(Frame::Receipt { first, count, outcome: self.outcome.clone() }).await;
        }
    }
}

/// Stands for the caller in the other process that waits for the answer to one question.
pub(super) struct RemoteAsker {
    question: u64,
    left: oneshot::Receiver<()>,
    questions: Weak<Questions>,
    outbound: Outbound,
}

impl RemoteAsker {
    /// Sends the reply back when it comes. If the asker leaves or the link ends first, the actor's `ReplyTo` is closed.
    pub(super) fn answer_with(mut self, reply: ReplyFuture) {
        tokio::spawn(async move {
            let reply = tokio::select! {
                biased;
                reply = reply => reply,
                _ = &mut self.left => return,
            };
            let frame =
                Frame::Answer { question: self.question, reply: reply.as_deref().map_err(DeliveryError::clone) };
            _ = self.outbound.send(Ok(frame.encode())).await;
        });
    }
}

impl Drop for RemoteAsker {
    fn drop(&mut self) {
        if let Some(questions) = self.questions.upgrade() {
            questions.with(|questions| questions.remove(&self.question));
        }
    }
}
