//! An actor that other processes may reach, and the delivery of a batch to it.

use core::{
    fmt,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use std::{boxed::Box, format, panic::catch_unwind, string::String, sync::Arc, vec::Vec};

use actorscope::RejectReason;
use futures_util::future::{BoxFuture, join, poll_immediate};
use tokio::sync::{Semaphore, SetOnce};

use super::{
    error::{DeliveryError, ErrorKind, SetupError},
    message::{self, Message, Question},
    questions::{RemoteAsker, ReplyFuture},
    receipts::Receipts,
    trace_context,
    wire::{self, Batch, BatchEntry, MAX_NAME_BYTES},
};
use crate::{
    failure::Failure,
    mailbox::Sending,
    reference::{ActorRef, ReplyTo, reply_with_cause},
    timer::Deadline,
};

/// The questions in an actor's mailbox may be expected to have this many bytes of replies. Further ones wait for their
/// turn, because a reply cannot be made to wait: the actor has made it by then.
const EXPECTED_BYTES: u32 = 32 << 20;
/// What a type of question is expected to get until it has had its first reply.
const FIRST_GUESS_BYTES: u32 = 256 << 10;

/// Makes the actor's own message from a remote one's bytes.
type DecodeFn<M> = Box<dyn Fn(&[u8]) -> Result<(M, Option<ReplyFuture>), DeliveryError> + Send + Sync>;

/// An actor under a name, with the message types that other processes may send it. No other type reaches it.
///
/// Each type comes with a function that converts it to the actor's own message, so the actor needs no change.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// let (stock, mut inbox) = system.inbox::<StockCommand>();
/// let exposed = Exposed::new("stock", &stock)
///     .tell(|Restock(items)| StockCommand::Add(items))
///     .ask(|InStock, reply| StockCommand::Count(reply));
/// let listener = Listener::builder().expose(exposed).bind(&system).await?;
///
/// let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
/// peer.actor("stock").tell(Restock(3)).await?;
/// assert!(matches!(inbox.recv().await, Some(StockCommand::Add(3))));
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is reachable until a listener exposes it"]
pub struct Exposed<M> {
    name: String,
    actor: ActorRef<M>,
    routes: Vec<Route<M>>,
    /// Setting this ends any wait for room, with this error.
    withdrawn: SetOnce<DeliveryError>,
    /// It has a permit for each of the `EXPECTED_BYTES`.
    reply_room: Arc<Semaphore>,
}

struct Route<M> {
    message_type: &'static str,
    /// For a question, the size of its recent replies, or zero before the first.
    reply_bytes: Option<Arc<AtomicU32>>,
    decode: DecodeFn<M>,
}

impl<M: Send + 'static> Exposed<M> {
    /// Prepares to expose `actor` under a name of 1 to 255 bytes, which need not be the actor's own.
    pub fn new(name: impl Into<String>, actor: &ActorRef<M>) -> Self {
        let (withdrawn, reply_room) = (SetOnce::new(), Arc::new(Semaphore::new(EXPECTED_BYTES as usize)));
        Self { name: name.into(), actor: actor.clone(), routes: Vec::new(), withdrawn, reply_room }
    }

    /// Lets other processes tell the actor a `T`. If that is the actor's own type, pass `|message| message`.
    pub fn tell<T: Message>(mut self, convert: impl Fn(T) -> M + Send + Sync + 'static) -> Self {
        let decode = Box::new(move |bytes: &[u8]| Ok((convert(message::decode(bytes, T::NAME)?), None)));
        self.routes.push(Route { message_type: message::name_of::<T>(), reply_bytes: None, decode });
        self
    }

    /// Lets other processes ask the actor a `Q`.
    pub fn ask<Q: Question>(mut self, convert: impl Fn(Q, ReplyTo<Q::Reply>) -> M + Send + Sync + 'static) -> Self {
        let (actor, reply_bytes) = (self.actor.cell().clone(), Arc::<AtomicU32>::default());
        let recent = reply_bytes.clone();
        let decode = Box::new(move |bytes: &[u8]| {
            let question = message::decode(bytes, Q::NAME)?;
            let ((reply_to, reply), recent) = (reply_with_cause(actor.clone()), recent.clone());
            let reply: ReplyFuture = Box::pin(async move {
                let reply = reply.await.map_err(no_reply)?;
                let bytes = catch_panic(|| message::encode(&reply, "the reply"))?;
                // A large reply counts at once, and is forgotten slowly.
                recent.store((bytes.len() as u32).max(recent.load(Relaxed) / 8 * 7), Relaxed);
                Ok(bytes)
            });
            Ok((convert(question, reply_to), Some(reply)))
        });
        self.routes.push(Route { message_type: message::name_of::<Q>(), reply_bytes: Some(reply_bytes), decode });
        self
    }

    pub(super) fn into_any(self) -> Result<(String, Arc<dyn AnyExposed>), SetupError> {
        let name = self.name.clone();
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(SetupError(format!("an actor cannot be exposed as {name:?}; use 1 to {MAX_NAME_BYTES} bytes")));
        }
        if self.routes.is_empty() {
            return Err(SetupError(format!("{name:?} is exposed for no message type; add one with tell or ask")));
        }
        for (place, Route { message_type, reply_bytes, .. }) in self.routes.iter().enumerate() {
            if self.routes[..place].iter().any(|earlier| earlier.is_for(message_type, reply_bytes.is_some())) {
                let advice = "give each message type a NAME of its own";
                return Err(SetupError(format!("{name:?} is exposed twice for {message_type:?}; {advice}")));
            }
        }
        Ok((name, Arc::new(self)))
    }

    fn route(&self, BatchEntry { message_type, question, .. }: &BatchEntry<'_>) -> Result<&Route<M>, DeliveryError> {
        self.routes.iter().find(|route| route.is_for(message_type, question.is_some())).ok_or_else(|| {
            let (name, how) = (&self.name, if question.is_some() { "ask" } else { "tell" });
            let text = format!("{name:?} is not exposed to {how} a {message_type:?}; add it with Exposed::{how}");
            DeliveryError::new(ErrorKind::UnknownType, text)
        })
    }

    /// Gives one message to the actor. For a question, it returns the future of its reply.
    async fn send(
        &self,
        entry: &BatchEntry<'_>,
        receipts: &mut Receipts<'_>,
    ) -> Result<Option<ReplyFuture>, DeliveryError> {
        let (route, mailbox, link) = (self.route(entry)?, &*self.actor.0, receipts.link);
        let (message, reply) = catch_panic(|| (route.decode)(entry.payload))?;
        let mut envelope = match entry.trace {
            None => mailbox.envelope(message),
            Some(context) => {
                trace_context::arrival(context, &self.name, entry.message_type).in_scope(|| mailbox.envelope(message))
            }
        };
        if let Some(recent) = &route.reply_bytes {
            let expected = Some(recent.load(Relaxed)).filter(|&bytes| bytes > 0).unwrap_or(FIRST_GUESS_BYTES);
            // A mailbox that sheds load limits its questions itself, and its askers expect a refusal rather than a wait.
            let expected = if mailbox.sheds_load() { 0 } else { expected };
            let room = async {
                link.room_for_replies().await;
                self.reply_room.clone().acquire_many_owned(expected).await
            };
            envelope = envelope.with(self.unless_withdrawn(room, receipts).await?);
        }
        let sent = self.unless_withdrawn(Sending::new(mailbox, envelope, Deadline::NEVER), receipts).await?;
        sent.map(|()| reply).map_err(|error| {
            let kind = match error.reason() {
                RejectReason::Closed => ErrorKind::Closed,
                RejectReason::Timeout => ErrorKind::Timeout,
                _ => ErrorKind::Full,
            };
            DeliveryError::new(kind, format!("{:?} refused it: {error}", self.name))
        })
    }

    async fn unless_withdrawn<T>(
        &self,
        room: impl Future<Output = T>,
        receipts: &mut Receipts<'_>,
    ) -> Result<T, DeliveryError> {
        // Only a real lack of room may fail, so tokio's budget must not make the first poll pending.
        let mut room = pin!(tokio::task::coop::unconstrained(room));
        if let Some(at_once) = poll_immediate(&mut room).await {
            return Ok(at_once);
        }
        let waiting = async {
            tokio::select! {
                biased;
                room = room => Ok(room),
                problem = self.withdrawn.wait() => Err(problem.clone()),
            }
        };
        // The wait may be long, so send the receipts for the earlier messages meanwhile.
        join(waiting, receipts.flush()).await.0
    }
}

fn no_reply(cause: Option<Failure>) -> DeliveryError {
    let text = cause.as_ref().map(|failure| format!("the actor failed before it replied: {failure}"));
    let text = text.unwrap_or_else(|| "the actor stopped, or dropped the question without a reply".into());
    DeliveryError { has_actor_failed: cause.is_some(), ..DeliveryError::new(ErrorKind::NoReply, text) }
}

impl<M> Route<M> {
    fn is_for(&self, message_type: &str, is_question: bool) -> bool {
        self.message_type == message_type && self.reply_bytes.is_some() == is_question
    }
}

/// Turns a panic in the user's conversion or serde code into an error, so that it loses one message and not the link.
fn catch_panic<T>(code: impl FnOnce() -> Result<T, DeliveryError>) -> Result<T, DeliveryError> {
    let panicked = |_| Err(DeliveryError::new(ErrorKind::Malformed, "the listener's conversion panicked; see its log"));
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(panicked)
}

/// An [`Exposed`] of any message type.
pub(super) trait AnyExposed: Send + Sync {
    /// Gives the messages to the actor in order, waiting for room. `askers` has one entry for each question in the
    /// batch.
    fn deliver<'a>(&'a self, batch: Batch<'a>, askers: Vec<RemoteAsker>, receipts: Receipts<'a>) -> BoxFuture<'a, ()>;

    /// Ends every current and later wait for room, so that a stuck actor holds up neither the next actor with its name nor
    /// the listener's end.
    fn withdraw(&self, problem: DeliveryError);
}

impl<M: Send + 'static> AnyExposed for Exposed<M> {
    fn withdraw(&self, problem: DeliveryError) {
        _ = self.withdrawn.set(problem);
    }

    fn deliver<'a>(
        &'a self,
        batch: Batch<'a>,
        askers: Vec<RemoteAsker>,
        mut receipts: Receipts<'a>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let mut askers = askers.into_iter();
            for entry in &batch.entries {
                let asker = entry.question.and_then(|_| askers.next());
                let outcome = self.send(entry, &mut receipts).await.map(|reply| {
                    asker.zip(reply).into_iter().for_each(|(asker, reply)| asker.answer_with(reply));
                });
                receipts.note(outcome, wire::cost(entry.payload)).await;
            }
            receipts.flush().await;
        })
    }
}

impl<M> fmt::Debug for Exposed<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exposed").field("name", &self.name).field("actor", &self.actor).finish_non_exhaustive()
    }
}
