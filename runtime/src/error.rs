//! The errors of the public API. One that refuses a message hands it back.

use alloc::{string::String, vec::Vec};
use core::{error::Error, fmt};

use actorscope::RejectReason;
use sync_wrapper::SyncWrapper;

use crate::{failure::Failure, info::ActorInfo, sync::Arc};

/// A message was not accepted.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let (orders, _inbox) = system.inbox_with(MailboxConfig::bounded(1)).unwrap();
/// orders.try_tell("socks").unwrap();
///
/// let error = orders.try_tell("hat").unwrap_err();
/// assert_eq!(error.reason(), RejectReason::Full);
/// assert_eq!(error.into_message(), "hat");
/// ```
pub struct SendError<M> {
    reason: RejectReason,
    /// The wrapper keeps the error `Sync` even if the message is not, which `?` needs to convert it.
    message: SyncWrapper<M>,
}

impl<M> SendError<M> {
    pub(crate) fn new(reason: RejectReason, message: M) -> Self {
        Self { reason, message: SyncWrapper::new(message) }
    }

    /// Why the message was not accepted.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// Takes the message back.
    pub fn into_message(self) -> M {
        self.message.into_inner()
    }
}

impl<M> fmt::Debug for SendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<M> fmt::Display for SendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.reason {
            RejectReason::Closed => "the actor has stopped, or is stopping",
            RejectReason::Timeout => "the actor's mailbox had no room in time",
            _ => "the actor's mailbox is full",
        })
    }
}

impl<M> Error for SendError<M> {}

/// An [`ask`](crate::ActorRef::ask) got no answer.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let counter = system.spawn(|| Counter(0)).unwrap();
/// counter.suspend();
/// assert!(matches!(counter.ask(Command::Get, Duration::from_secs(5)).await, Err(AskError::Timeout)));
///
/// counter.stop();
/// counter.stopped().await;
/// assert!(matches!(counter.ask(Command::Get, Duration::from_secs(5)).await, Err(AskError::NotSent(_))));
/// # });
/// ```
#[non_exhaustive]
pub enum AskError<M> {
    /// The question never entered the mailbox, so it is safe to ask again.
    NotSent(SendError<M>),
    /// The question was accepted, and the time ran out. The actor may yet act on it.
    Timeout,
    /// The question was accepted, and its [`ReplyTo`](crate::ReplyTo) dropped: the actor failed, stopped or ignored it.
    NoReply,
    /// The handler that held the [`ReplyTo`](crate::ReplyTo) failed. Only `ask_with_cause` gives this; `ask` says
    /// `NoReply`.
    Failed(Failure),
}

impl<M> fmt::Debug for AskError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSent(error) => f.debug_tuple("NotSent").field(error).finish(),
            Self::Timeout => f.write_str("Timeout"),
            Self::NoReply => f.write_str("NoReply"),
            Self::Failed(failure) => f.debug_tuple("Failed").field(failure).finish(),
        }
    }
}

impl<M> fmt::Display for AskError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSent(error) => write!(f, "the question was not sent: {error}"),
            Self::Timeout => f.write_str("the actor did not reply in time"),
            Self::NoReply => f.write_str("the actor failed, stopped or dropped the question without a reply"),
            Self::Failed(failure) => write!(f, "the actor failed before it replied: {failure}"),
        }
    }
}

impl<M> Error for AskError<M> {}

/// A message could not be stashed.
///
/// [`Context::stash`](crate::Context::stash) returns it, and has an example.
pub struct StashError<M> {
    /// The stash's capacity, or `None` for a priority mailbox, which has no stash.
    capacity: Option<usize>,
    message: SyncWrapper<M>,
}

impl<M> StashError<M> {
    pub(crate) fn new(capacity: Option<usize>, message: M) -> Self {
        Self { capacity, message: SyncWrapper::new(message) }
    }

    /// Whether the stash was full. If not, the mailbox is of a kind that has no stash.
    pub fn is_full(&self) -> bool {
        self.capacity.is_some()
    }

    /// Takes the message back.
    pub fn into_message(self) -> M {
        self.message.into_inner()
    }
}

impl<M> fmt::Debug for StashError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StashError").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

impl<M> fmt::Display for StashError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.capacity {
            Some(capacity) => {
                write!(f, "the stash is full, with {capacity} messages; unstash, or raise stash-capacity")
            }
            None => {
                f.write_str("a priority mailbox has no stash; declare RequiresMessageQueue::DEQUE to find out at spawn")
            }
        }
    }
}

impl<M> Error for StashError<M> {}

/// An actor could not be spawned.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let sales = || Props::new(|| Counter(0)).name("sales");
/// system.spawn(sales()).unwrap();
/// assert_eq!(system.spawn(sales()).unwrap_err(), SpawnError::NameTaken("sales".into()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpawnError {
    /// A live actor has this name.
    NameTaken(String),
    /// The system is shutting down.
    ShuttingDown,
    /// A name, an id or a mailbox is invalid. The text gives the cause and the next step.
    Invalid(String),
}

impl fmt::Display for SpawnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NameTaken(name) => {
                write!(f, "an actor named {name:?} is alive; look it up, or wait until it has stopped")
            }
            Self::ShuttingDown => f.write_str("the actor system is shutting down"),
            Self::Invalid(text) => f.write_str(text),
        }
    }
}

impl Error for SpawnError {}

/// A system did not end well: the time ran out, so that actors were killed or messages lost; or a guardian escalated a
/// failure.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let guardian = system.guardian(Supervisor::one_for_one().decide(|_| Directive::Escalate));
/// guardian.spawn(|| Counter(0)).unwrap().tell(Command::Fail).await.unwrap();
///
/// let error = system.ended().await.unwrap_err();
/// assert_eq!(error.escalated().unwrap().to_string(), "told to fail");
/// # });
/// ```
#[derive(Clone, Debug)]
pub struct ShutdownError {
    pub(crate) unhandled: u64,
    pub(crate) killed: Option<Arc<Vec<ActorInfo>>>,
    pub(crate) escalated: Option<Failure>,
}

impl ShutdownError {
    /// The failure that a guardian escalated.
    pub fn escalated(&self) -> Option<&Failure> {
        self.escalated.as_ref()
    }

    /// The actors that were killed. Those whose handlers were blocking a thread come first.
    pub fn killed(&self) -> &[ActorInfo] {
        self.killed.as_ref().map_or(&[], |killed| killed)
    }

    /// How many messages were never handled to their end because the time ran out: those that were waiting or being
    /// handled, and those that one actor could no longer pass on to another.
    pub fn unhandled(&self) -> u64 {
        self.unhandled
    }
}

impl fmt::Display for ShutdownError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 5;
        if let Some(failure) = &self.escalated {
            return write!(f, "the system shut down because a guardian escalated a failure: {failure}");
        }
        f.write_str("the shutdown ran out of time")?;
        if self.unhandled > 0 {
            write!(f, " with {} of the messages unhandled", self.unhandled)?;
        }
        if !self.killed().is_empty() {
            f.write_str(", and killed")?;
        }
        self.killed().iter().take(NAMED).try_for_each(|actor| write!(f, " {actor}"))?;
        if self.killed().len() > NAMED {
            write!(f, " and {} more", self.killed().len() - NAMED)?;
        }
        f.write_str("; look for a handler that hangs, or raise shutdown_timeout")
    }
}

impl Error for ShutdownError {}
