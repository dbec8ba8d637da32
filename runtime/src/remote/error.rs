//! Why a message or a reply did not arrive, and why an end could not be set up.

use core::{error::Error, fmt};
use std::{borrow::Cow, string::String};

use actorscope::DeadLetterReason;
use sync_wrapper::SyncWrapper;

/// What went wrong with a remote `tell` or `ask`.
///
/// [`RemoteError`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The writer's mailbox, or the remote actor's, had no room.
    Full,
    /// The peer has been closed, or the remote actor has stopped.
    Closed,
    /// No room or no reply came in time.
    Timeout,
    /// No actor is exposed under that name.
    UnknownActor,
    /// The actor is not exposed for that message type.
    UnknownType,
    /// The message or its reply could not be encoded or decoded.
    Malformed,
    /// The message or its reply is larger than [`MAX_MESSAGE_BYTES`](super::MAX_MESSAGE_BYTES).
    TooLarge,
    /// The actor failed, stopped or dropped the question without a reply.
    NoReply,
    /// The link broke with the question or its reply on the way. The actor may have acted on it.
    LinkLost,
}

impl ErrorKind {
    pub(super) fn dead_letter_reason(self) -> DeadLetterReason {
        match self {
            Self::Full => DeadLetterReason::Overflow,
            Self::Closed | Self::NoReply => DeadLetterReason::Closed,
            Self::Timeout => DeadLetterReason::Timeout,
            Self::UnknownActor | Self::UnknownType => DeadLetterReason::Unroutable,
            Self::Malformed | Self::TooLarge => DeadLetterReason::Malformed,
            Self::LinkLost => DeadLetterReason::InFlight,
        }
    }
}

/// An error's kind and its message, which may have come from the other process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct DeliveryError {
    pub(super) kind: ErrorKind,
    pub(super) text: Cow<'static, str>,
    pub(super) has_actor_failed: bool,
}

impl DeliveryError {
    pub(super) fn new(kind: ErrorKind, text: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, text: text.into(), has_actor_failed: false }
    }
}

/// A remote `tell` was not accepted, or an `ask` got no answer.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// # let listener = listen(&system).await;
/// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
/// peer.close();
/// let error = peer.actor("stock").try_tell(Restock(3)).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Closed);
/// assert!(matches!(error.into_message(), Some(Restock(3))));
/// # Ok(())
/// # }
/// ```
pub struct RemoteError<M> {
    problem: DeliveryError,
    /// The wrapper keeps the error `Sync` even if the message is not, which `?` needs to convert it.
    message: Option<SyncWrapper<M>>,
}

impl<M> RemoteError<M> {
    pub(super) fn new(problem: DeliveryError, message: Option<M>) -> Self {
        Self { problem, message: message.map(SyncWrapper::new) }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.problem.kind
    }

    /// Whether there was [no reply](ErrorKind::NoReply) because the actor's handler failed. The error's text then has the
    /// failure. A listener of the first release does not say.
    pub fn has_actor_failed(&self) -> bool {
        self.problem.has_actor_failed
    }

    /// Returns the message if it is certain that the actor never gets it, so that it is safe to send again. That is
    /// always so for an error from `tell`.
    pub fn into_message(self) -> Option<M> {
        self.message.map(SyncWrapper::into_inner)
    }
}

impl<M> fmt::Debug for RemoteError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeliveryError { kind, text, .. } = &self.problem;
        f.debug_struct("RemoteError").field("kind", kind).field("text", text).finish_non_exhaustive()
    }
}

impl<M> fmt::Display for RemoteError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem.text)
    }
}

impl<M> Error for RemoteError<M> {}

/// An option, a name, a certificate or an address is invalid. The text gives the cause and the next step.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// let error = Peer::builder("no port").connect(&system).unwrap_err();
/// assert!(error.to_string().contains("use host:port"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct SetupError(pub(super) String);

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for SetupError {}
