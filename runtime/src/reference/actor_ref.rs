//! The reference through which others reach an actor.

use core::{
    fmt,
    hash::{Hash, Hasher},
    time::Duration,
};

use super::{ask, offer::Offer, reply::ReplyTo};
use crate::{
    cell::{ActorCell, Mailbox, SuspendedBy},
    error::{AskError, SendError},
    info::ActorInfo,
    mailbox::{Sending, Signal},
    stop::StopReason,
    sync::Arc,
    timer::Deadline,
};

/// Sends messages of type `M` to one actor. It is cheap to clone, and stays good across restarts.
///
/// An actor lives until it is stopped, however few references are left. Messages from one sender are handled in the order
/// sent, unless the mailbox goes by priority.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let counter: ActorRef<Command> = system.spawn(|| Counter(0)).unwrap();
/// counter.clone().tell(Command::Add(2)).await.unwrap();
/// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 2);
/// # });
/// ```
pub struct ActorRef<M>(pub(crate) Arc<Mailbox<M>>);

impl<M> ActorRef<M> {
    pub(crate) fn cell(&self) -> &ActorCell {
        &self.0.owner
    }

    /// Sends a message, and waits for room if the mailbox is full and its [`Overflow`](crate::Overflow) says so.
    ///
    /// It is cancel safe: if the future is dropped before it is ready, the message is dropped unsent.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let (orders, mut inbox) = system.inbox();
    /// orders.tell("socks").await.unwrap();
    /// assert_eq!(inbox.recv().await, Some("socks"));
    ///
    /// drop(inbox);
    /// assert_eq!(orders.tell("hat").await.unwrap_err().into_message(), "hat");
    /// # });
    /// ```
    ///
    /// # Errors
    /// Hands the message back if the actor has stopped, its mailbox rejects it, or the push timeout passes.
    #[inline]
    pub fn tell(&self, message: M) -> Offer<'_, M> {
        Offer { sending: Sending::new(&self.0, self.0.envelope(message), Deadline::NEVER) }
    }

    /// Sends a message without waiting, from any context. It does not overtake senders that are waiting for room.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let (orders, _inbox) = system.inbox_with(MailboxConfig::bounded(1)).unwrap();
    /// assert!(orders.try_tell("socks").is_ok());
    /// assert_eq!(orders.try_tell("hat").unwrap_err().reason(), RejectReason::Full);
    /// ```
    ///
    /// # Errors
    /// Hands the message back if the actor has stopped, or there is no room.
    #[inline]
    pub fn try_tell(&self, message: M) -> Result<(), SendError<M>> {
        self.0.try_tell(message)
    }

    /// [`tell`](Self::tell) for a thread that is not running async code.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let (orders, mut inbox) = system.inbox();
    /// std::thread::spawn(move || orders.blocking_tell("socks").unwrap()).join().unwrap();
    /// assert_eq!(inbox.try_recv(), Some("socks"));
    /// ```
    ///
    /// # Errors
    /// As for `tell`.
    #[cfg(feature = "std")]
    pub fn blocking_tell(&self, message: M) -> Result<(), SendError<M>> {
        crate::handle::park::block_on(self.tell(message))
    }

    /// Sends the message that `question` makes, and waits for its reply. The wait for room counts toward `timeout`.
    ///
    /// It is not cancel safe. If the future is dropped while it waits for room, nothing is sent. If it is dropped
    /// later, the actor still gets the question, and its reply is a dead letter.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(|| Counter(7)).unwrap();
    /// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 7);
    /// # });
    /// ```
    ///
    /// # Errors
    /// If the question is not accepted, is dropped unanswered, or the time runs out.
    pub async fn ask<R>(&self, question: impl FnOnce(ReplyTo<R>) -> M, timeout: Duration) -> Result<R, AskError<M>> {
        ask::Ask::new(&self.0, question, timeout).await
    }

    /// Like [`ask`](Self::ask), but it tells a failure from a dropped reply. That costs two more allocations.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Stock;
    ///
    /// impl Actor for Stock {
    ///     type Message = ReplyTo<u32>;
    ///
    ///     async fn handle(&mut self, _: ReplyTo<u32>, _: &mut Context<Self>) -> Result<(), Failure> {
    ///         Err(Failure::new("no database"))
    ///     }
    /// }
    ///
    /// let stock = system.spawn(|| Stock).unwrap();
    /// let answer = stock.ask_with_cause(|reply| reply, Duration::from_secs(5)).await;
    /// assert!(matches!(answer, Err(AskError::Failed(failure)) if failure.to_string() == "no database"));
    /// # });
    /// ```
    ///
    /// # Errors
    /// As for `ask`, and [`AskError::Failed`] if the [`ReplyTo`] was dropped as its holder failed: by the handler, or
    /// with the state of an actor that was restarted or stopped for a failure.
    #[cfg(feature = "std")]
    pub async fn ask_with_cause<R>(
        &self,
        question: impl FnOnce(ReplyTo<R>) -> M,
        timeout: Duration,
    ) -> Result<R, AskError<M>> {
        ask::ask_with_cause(&self.0, question, timeout).await
    }

    /// Stops the actor after its current message. The messages that are waiting go to dead letters.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(|| Counter(0)).unwrap();
    /// counter.try_tell(Command::Add(1)).unwrap();
    /// counter.stop();
    /// assert!(matches!(counter.stopped().await, StopReason::Normal));
    /// assert_eq!(system.dead_letters(), 1);
    /// # });
    /// ```
    pub fn stop(&self) {
        self.cell().signal(Signal::Stop(StopReason::Normal));
    }

    /// Refuses further messages, and stops the actor once it has handled those that are waiting. Its children do the same.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(|| Counter(0)).unwrap();
    /// counter.try_tell(Command::Add(1)).unwrap();
    /// counter.drain();
    /// counter.stopped().await;
    /// assert_eq!(system.dead_letters(), 0);
    /// # });
    /// ```
    pub fn drain(&self) {
        self.0.close();
        self.cell().wake_up();
    }

    /// Stops the actor and its children at the next point where each has to wait, even in the middle of a handler. No
    /// hook runs.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(|| Counter(0)).unwrap();
    /// counter.kill();
    /// assert!(matches!(counter.stopped().await, StopReason::Killed));
    /// # });
    /// ```
    pub fn kill(&self) {
        self.cell().kill();
    }

    /// Holds back user messages after the present one, until each `suspend` has had its [`resume`](Self::resume). The
    /// mailbox still accepts them, and system messages such as a stop still flow.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let counter = system.spawn(|| Counter(0)).unwrap();
    /// counter.suspend();
    /// counter.try_tell(Command::Add(1)).unwrap();
    /// runtime.run_until_idle();
    /// assert_eq!(counter.len(), 1);
    ///
    /// counter.resume();
    /// runtime.run_until_idle();
    /// assert_eq!(counter.len(), 0);
    /// ```
    pub fn suspend(&self) {
        self.cell().suspend(SuspendedBy::Reference, self.len());
    }

    /// Ends one [`suspend`](Self::suspend), if there is one.
    pub fn resume(&self) {
        self.cell().resume(SuspendedBy::Reference, self.len());
    }

    /// Waits until the actor has stopped and its name is free. By then its children have stopped too, unless it was
    /// killed. Cancel safe.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(Props::new(|| Counter(0)).name("sales")).unwrap();
    /// counter.stop();
    /// counter.stopped().await;
    /// assert!(system.lookup::<Command>("sales").is_none());
    /// # });
    /// ```
    pub async fn stopped(&self) -> StopReason {
        self.cell().stopped().await
    }

    /// Whether the actor takes no more messages.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// The messages waiting, without the running one and the stash.
    pub fn len(&self) -> usize {
        self.0.lengths().0
    }

    /// Whether no message is waiting.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The actor's id, type and name.
    pub fn info(&self) -> &ActorInfo {
        &self.cell().info
    }
}

impl<M> Clone for ActorRef<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> PartialEq for ActorRef<M> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<M> Eq for ActorRef<M> {}

impl<M> Hash for ActorRef<M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.info().id().hash(state);
    }
}

impl<M> fmt::Debug for ActorRef<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActorRef({})", self.info())
    }
}
