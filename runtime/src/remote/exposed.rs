//! An actor that other processes may reach, and the delivery of a batch to it.

use core::{fmt, panic::AssertUnwindSafe};
use std::{boxed::Box, format, panic::catch_unwind, string::String, sync::Arc, vec::Vec};

use futures_util::future::{BoxFuture, join, poll_immediate};
use tokio::sync::Semaphore;

use super::{
    ErrorKind, Message, Question, SetupError,
    error::DeliveryError,
    message,
    session::{Receipts, RemoteAsker},
    wire::{self, Batch, BatchEntry, MAX_NAME_BYTES},
};
use crate::{ActorRef, RejectReason, ReplyTo};

/// A future for the encoded reply to a question.
pub(super) type ReplyFuture = BoxFuture<'static, Result<Vec<u8>, DeliveryError>>;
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
    /// This is closed when the name is withdrawn or given to another actor, which ends any wait for room. It has no
    /// permits.
    withdrawn: Semaphore,
}

struct Route<M> {
    message_type: &'static str,
    is_question: bool,
    decode: DecodeFn<M>,
}

impl<M: Send + 'static> Exposed<M> {
    /// Prepares to expose `actor` under a name of 1 to 255 bytes, which need not be the actor's own.
    pub fn new(name: impl Into<String>, actor: &ActorRef<M>) -> Self {
        Self { name: name.into(), actor: actor.clone(), routes: Vec::new(), withdrawn: Semaphore::new(0) }
    }

    /// Lets other processes tell the actor a `T`. If that is the actor's own type, pass `|message| message`.
    pub fn tell<T: Message>(mut self, convert: impl Fn(T) -> M + Send + Sync + 'static) -> Self {
        let decode = Box::new(move |bytes: &[u8]| Ok((convert(message::decode(bytes, T::NAME)?), None)));
        self.routes.push(Route { message_type: message::name_of::<T>(), is_question: false, decode });
        self
    }

    /// Lets other processes ask the actor a `Q`.
    pub fn ask<Q: Question>(mut self, convert: impl Fn(Q, ReplyTo<Q::Reply>) -> M + Send + Sync + 'static) -> Self {
        let actor = self.actor.clone();
        let decode = Box::new(move |bytes: &[u8]| {
            let question = message::decode(bytes, Q::NAME)?;
            let (reply_to, reply) = crate::ask::pair(&actor);
            let reply: ReplyFuture = Box::pin(async move {
                let dropped = "the actor failed, stopped or dropped the question without a reply";
                let reply = reply.await.ok_or(DeliveryError::new(ErrorKind::NoReply, dropped))?;
                catch_panic(|| message::encode(&reply, "the reply"))
            });
            Ok((convert(question, reply_to), Some(reply)))
        });
        self.routes.push(Route { message_type: message::name_of::<Q>(), is_question: true, decode });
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
        for (place, Route { message_type, is_question, .. }) in self.routes.iter().enumerate() {
            if self.routes[..place].iter().any(|earlier| earlier.is_for(message_type, *is_question)) {
                let advice = "give each message type a NAME of its own";
                return Err(SetupError(format!("{name:?} is exposed twice for {message_type:?}; {advice}")));
            }
        }
        Ok((name, Arc::new(self)))
    }

    fn decode(&self, entry: &BatchEntry<'_>) -> Result<(M, Option<ReplyFuture>), DeliveryError> {
        let BatchEntry { message_type, question, payload } = entry;
        let Some(route) = self.routes.iter().find(|route| route.is_for(message_type, question.is_some())) else {
            let (name, how) = (&self.name, if question.is_some() { "ask" } else { "tell" });
            let text = format!("{name:?} is not exposed to {how} a {message_type:?}; add it with Exposed::{how}");
            return Err(DeliveryError::new(ErrorKind::UnknownType, text));
        };
        catch_panic(|| (route.decode)(payload))
    }

    async fn send(&self, message: M, receipts: &mut Receipts<'_>) -> Result<(), DeliveryError> {
        let mut offer = self.actor.tell(message);
        let sent = match poll_immediate(&mut offer).await {
            Some(sent) => sent,
            None => {
                let room = async {
                    tokio::select! {
                        biased;
                        sent = offer => Ok(sent),
                        _ = self.withdrawn.acquire() => {
                            let text = format!("{:?} was withdrawn or replaced while its mailbox was full", self.name);
                            Err(DeliveryError::new(ErrorKind::UnknownActor, text))
                        }
                    }
                };
                // The wait may be long, so send the receipts for the earlier messages meanwhile.
                join(room, receipts.flush()).await.0?
            }
        };
        sent.map_err(|error| {
            let kind = match error.reason() {
                RejectReason::Closed => ErrorKind::Closed,
                RejectReason::Timeout => ErrorKind::Timeout,
                _ => ErrorKind::Full,
            };
            DeliveryError::new(kind, format!("{:?} refused it: {error}", self.name))
        })
    }
}

impl<M> Route<M> {
    fn is_for(&self, message_type: &str, is_question: bool) -> bool {
        self.message_type == message_type && self.is_question == is_question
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

    /// Ends every current and later wait for room, so that a stuck actor does not hold up the next actor with its name.
    fn withdraw(&self);
}

impl<M: Send + 'static> AnyExposed for Exposed<M> {
    fn withdraw(&self) {
        self.withdrawn.close();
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
                let outcome = match self.decode(entry) {
                    Ok((message, reply)) => self.send(message, &mut receipts).await.map(|()| {
                        asker.zip(reply).into_iter().for_each(|(asker, reply)| asker.answer_with(reply));
                    }),
                    Err(problem) => Err(problem),
                };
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
