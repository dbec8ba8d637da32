//! The listener's end of one link: the handshake, a queue for each actor, and the drain.
//!
//! The session keeps reading the link. A message that cannot be delivered yet waits in its actor's queue, whose size is
//! limited by the flow-control window.

use core::{convert::Infallible, future::ready, pin::pin, time::Duration};
use std::{
    collections::{HashMap, VecDeque},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot, watch};
use tonic::{Status, Streaming};

use super::{
    error::{DeliveryError, ErrorKind},
    exposed::AnyExposed,
    questions::{Outbound, Questions, RemoteAsker},
    receipts::Receipts,
    wire::{self, Batch, Frame, OLDEST_VERSION, VERSION},
};
use crate::sync::Lock;

/// The flow-control window of each actor: 1 MiB, or 4,096 small messages.
const WINDOW: usize = 1 << 20;
/// The session stops reading while this many refusals are unsent, so a sender that never reads cannot make them pile
/// up.
const MAX_REFUSALS: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ListenerStep {
    #[default]
    Open,
    /// Each link delivers what it has been sent, answers its questions, and ends.
    Draining,
    /// The time for that is up. What still waits for room is refused.
    Refusing,
}

/// What the links of one listener share.
#[derive(Default)]
pub(super) struct ListenerState {
    pub(super) actors: Lock<HashMap<String, Arc<dyn AnyExposed>>>,
    senders: Lock<HashMap<u128, NewestLink>>,
    pub(super) step: watch::Sender<ListenerStep>,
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

    pub(super) async fn reached(&self, step: ListenerStep) {
        _ = self.step.subscribe().wait_for(|now| *now >= step).await;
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
    let version = highest.min(VERSION);
    if version < lowest.max(OLDEST_VERSION) {
        return Err(Status::failed_precondition(format!(
            "the sender speaks protocol versions {lowest} to {highest}, and the listener {OLDEST_VERSION} to {VERSION}; \
             upgrade the older one"
        )));
    }
    let (_delivery_guard, replaced) = listener_state.replace_link(sender, link).await?;
    let link = Questions::new(outbound.clone(), version > 1);
    link.send(Frame::Welcome { version, window: WINDOW as u32 }).await;
    let session = Session { listener_state, version, queues: Lock::default(), link };
    tokio::select! {
        biased;
        _ = replaced => Err(superseded()),
        ended = session.run(inbound) => ended,
    }
}

struct Session<'a> {
    listener_state: &'a ListenerState,
    version: u16,
    /// The queues of the actors that have a delivery in progress.
    queues: Lock<HashMap<String, InboundQueue>>,
    link: Arc<Questions>,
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
        let (mut queues, mut notices) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut draining = pin!(self.listener_state.reached(ListenerStep::Draining));
        let mut refusing = pin!(self.listener_state.reached(ListenerStep::Refusing));
        let (mut step, mut takes_batches) = (ListenerStep::Open, true);
        loop {
            let has_delivered = !takes_batches && queues.is_empty() && notices.is_empty();
            let bytes = tokio::select! {
                biased;
                Some(()) = queues.next() => continue,
                Some(()) = notices.next() => continue,
                () = self.link.all_answered(), if has_delivered => return Err(closed()),
                () = ready(()), if has_delivered && step == ListenerStep::Refusing => return Err(closed()),
                () = &mut draining, if step < ListenerStep::Draining => {
                    // A sender of version 1 cannot be asked to stop, so its further batches are refused.
                    (step, takes_batches) = (ListenerStep::Draining, self.version > 1);
                    notices.extend(takes_batches.then(|| self.link.send(Frame::Closing)));
                    continue;
                }
                () = &mut refusing, if step < ListenerStep::Refusing => {
                    (step, takes_batches) = (ListenerStep::Refusing, false);
                    continue;
                }
                bytes = next(&mut inbound), if notices.len() < MAX_REFUSALS => bytes?,
            };
            match Frame::decode(&bytes).map_err(invalid_frame)? {
                Frame::Batch(batch) if !takes_batches => notices.push(self.link.send(refusal(&batch, closing()))),
                Frame::Batch(batch) if self.listener_state.find(batch.actor).is_none() => {
                    notices.push(self.link.send(refusal(&batch, not_exposed(batch.actor))));
                }
                Frame::Batch(batch) => {
                    let (actor, is_new) = (String::from(batch.actor), self.charge(&batch)?);
                    let questions = batch.entries.iter().filter_map(|entry| entry.question);
                    let askers = questions.map(|question| self.link.add(question)).collect();
                    self.queues
                        .with(|queues| queues.get_mut(&actor).map(|queue| queue.frames.push_back((bytes, askers))));
                    if is_new {
                        queues.push(self.deliver_queue(actor));
                    }
                }
                Frame::Cancel { question } => self.link.remove(question),
                Frame::Finished if step > ListenerStep::Open => takes_batches = false,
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
            let free_window =
                |cost| _ = self.queues.with(|queues| queues.get_mut(&actor).map(|queue| queue.cost -= cost));
            let mut receipts = Receipts::new(&self.link, &free_window, batch.first);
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
}

fn refusal(batch: &Batch<'_>, problem: DeliveryError) -> Frame<'static> {
    Frame::Receipt { first: batch.first, count: batch.entries.len() as u16, outcome: Err(problem) }
}

fn closed() -> Status {
    Status::unavailable("the listener has closed")
}

pub(super) fn closing() -> DeliveryError {
    DeliveryError::new(ErrorKind::Closed, "the listener closed before the actor took the message")
}

fn not_exposed(actor: &str) -> DeliveryError {
    DeliveryError::new(
        ErrorKind::UnknownActor,
        format!("no actor is exposed as {actor:?}; check the name, or expose it"),
    )
}
