//! How a sender reaches an actor in another process.

use core::{fmt, future::poll_fn, pin::pin, time::Duration};
use std::{boxed::Box, format, sync::Arc};

use tokio::sync::oneshot;

use super::{
    error::{DeliveryError, ErrorKind, RemoteError},
    message::{self, Message, Question},
    trace_context,
    wire::MAX_NAME_BYTES,
    writer::{AskOutcome, EncodedMessage, RemoteTrace, Writer},
};
use crate::trace::Origin;

/// Sends to one named actor of a [`Peer`](super::Peer). It is cheap to clone, and stays good across reconnections.
///
/// A send succeeds once the peer's `EndpointWriterMailbox` has the message. If it then cannot be delivered, it is a
/// [`DeadLetter`](crate::events::DeadLetter) of the sender's system.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// # let listener = listen(&system).await;
/// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
/// let stock: RemoteRef = peer.actor("stock");
/// stock.tell(Restock(3)).await?;
/// assert_eq!(stock.ask(InStock, Duration::from_secs(60)).await?, 3);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RemoteRef {
    writer: Arc<Writer>,
    /// This keeps the peer open.
    _holder: Arc<oneshot::Sender<()>>,
    name: Arc<str>,
}

impl RemoteRef {
    pub(super) fn new(writer: Arc<Writer>, holder: Arc<oneshot::Sender<()>>, name: &str) -> Self {
        Self { writer, _holder: holder, name: name.into() }
    }

    /// Sends a message, and waits for room if the mailbox is full.
    ///
    /// It is cancel safe: if the future is dropped before it is ready, the message is dropped unsent.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// # let listener = listen(&system).await;
    /// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
    /// // The send succeeds although there is no such actor, and the message becomes a dead letter later.
    /// peer.actor("nobody").tell(Restock(3)).await?;
    /// peer.flush().await;
    /// assert_eq!(system.dead_letters(), 1);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// Hands the message back if the peer is closed, or the message is too large or cannot be encoded.
    pub async fn tell<M: Message>(&self, message: M) -> Result<(), RemoteError<M>> {
        let sent = match self.write(&message, None) {
            Ok(encoded) => self.writer.push(&self.name, encoded).await,
            Err(problem) => Err(problem),
        };
        sent.map_err(|problem| self.refuse(problem, message))
    }

    /// Sends a message without waiting, from any thread.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// # let listener = listen(&system).await;
    /// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
    /// peer.actor("stock").try_tell(Restock(3))?;
    /// assert_eq!(peer.counts().accepted, 1);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for [`tell`](Self::tell), and if there is no room.
    pub fn try_tell<M: Message>(&self, message: M) -> Result<(), RemoteError<M>> {
        let sent = self.write(&message, None).and_then(|encoded| self.writer.try_push(&self.name, encoded));
        sent.map_err(|problem| self.refuse(problem, message))
    }

    /// [`tell`](Self::tell) for a thread that is not running async code.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// # let listener = listen(&system).await;
    /// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
    /// let stock = peer.actor("stock");
    /// tokio::task::spawn_blocking(move || stock.blocking_tell(Restock(3))).await??;
    /// assert_eq!(peer.counts().accepted, 1);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for `tell`.
    pub fn blocking_tell<M: Message>(&self, message: M) -> Result<(), RemoteError<M>> {
        crate::handle::park::block_on(self.tell(message))
    }

    /// Sends a question, and waits for its reply. The waits for room and for the link count toward `timeout`.
    ///
    /// As with a local ask, a question that the mailbox has taken is still delivered after its time has run out.
    ///
    /// It is not cancel safe, for the same reason: dropping the future does not take such a question back. It only
    /// tells the other process that the reply is no longer wanted.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// # let listener = listen(&system).await;
    /// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
    /// let timeout = Duration::from_secs(60);
    /// assert_eq!(peer.actor("stock").ask(InStock, timeout).await?, 0);
    /// assert_eq!(peer.actor("nobody").ask(InStock, timeout).await.unwrap_err().kind(), ErrorKind::UnknownActor);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the question is refused at either end or dropped unanswered, the link breaks, or the time runs out.
    pub async fn ask<Q: Question>(&self, question: Q, timeout: Duration) -> Result<Q::Reply, RemoteError<Q>> {
        let writer = &self.writer;
        let mut timer = pin!(writer.system().sleep(timeout));
        let mut ask_guard = writer.start_asking();
        let sent = match self.write(&question, Some(ask_guard.id)) {
            Ok(encoded) => tokio::select! {
                biased;
                sent = writer.push(&self.name, encoded) => sent,
                () = &mut timer => Err(DeliveryError::new(ErrorKind::Timeout, "the peer's mailbox had no room in time")),
            },
            Err(problem) => Err(problem),
        };
        if let Err(problem) = sent {
            return Err(self.refuse(problem, question));
        }

        let wait = writer.wait_for_reply();
        let answered = poll_fn(|cx| {
            wait.renew();
            pin!(&mut ask_guard.answer).poll(cx)
        });
        let answer = tokio::select! {
            biased;
            answer = answered => answer.ok(),
            () = timer => None,
        };
        match answer {
            Some(AskOutcome::Reply(bytes)) => {
                message::decode(&bytes, "the reply").map_err(|it| RemoteError::new(it, None))
            }
            Some(AskOutcome::NotDelivered(problem)) => Err(RemoteError::new(problem, Some(question))),
            Some(AskOutcome::Failed(problem)) => Err(RemoteError::new(problem, None)),
            None => {
                let text = match writer.link_error() {
                    Some(error) => format!("{self} did not reply in time, and the link is down: {error}"),
                    None => format!("{self} did not reply in time"),
                };
                Err(RemoteError::new(DeliveryError::new(ErrorKind::Timeout, text), None))
            }
        }
    }

    /// The name that the actor is exposed under.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn write<M: Message>(&self, message: &M, question: Option<u64>) -> Result<EncodedMessage, DeliveryError> {
        if self.name.len() > MAX_NAME_BYTES {
            return Err(DeliveryError::new(
                ErrorKind::UnknownActor,
                "no actor is exposed under a name of over 255 bytes",
            ));
        }
        let message_type = message::name_of::<M>();
        let payload = message::encode(message, message_type)?;
        let trace = Origin::current().map(|origin| {
            Box::new(RemoteTrace { context: trace_context::current(), _wait: origin.queued(self, message_type) })
        });
        Ok(EncodedMessage { message_type, question, trace, payload })
    }

    fn refuse<M: Message>(&self, problem: DeliveryError, message: M) -> RemoteError<M> {
        self.writer.refused(&self.name, M::NAME, problem.kind);
        RemoteError::new(problem, Some(message))
    }
}

/// A reference displays as `peer/actor`.
impl fmt::Display for RemoteRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.writer.name(), self.name)
    }
}

impl fmt::Debug for RemoteRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RemoteRef({self})")
    }
}
