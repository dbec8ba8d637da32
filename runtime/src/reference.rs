//! How others name an actor, and reach it.

use alloc::{boxed::Box, string::String};
use core::{
    fmt,
    future::poll_fn,
    hash::{Hash, Hasher},
    task::Poll,
    time::Duration,
};

use crate::{
    AskError, Offer, ReplyTo, SendError, StopReason,
    cell::{ActorCell, Signal, SuspendedBy, Watcher},
    dispatch::AnyMailbox,
    mailbox::Mailbox,
    sync::{Arc, AtomicU64, Ordering::Relaxed},
};

/// Identifies one actor among all that the process has had or will have. It stays the same across restarts.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let [first, second] = [(); 2].map(|()| system.spawn(|| Counter(0)).unwrap());
/// assert_ne!(first.info().id(), second.info().id());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActorId(pub(crate) u64);

impl ActorId {
    pub(crate) fn new() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An actor's id, type and name. It displays as `Payments/p-3`, or as `Payments#17` if the actor has no name.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let counter = system.spawn(Props::new(|| Counter(0)).name("sales")).unwrap();
/// assert_eq!(counter.info().actor_type(), "Counter");
/// assert_eq!(counter.info().to_string(), "Counter/sales");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActorInfo {
    id: ActorId,
    actor_type: &'static str,
    name: Option<Arc<String>>,
}

impl ActorInfo {
    pub(crate) fn new(id: ActorId, actor_type: &'static str, name: Option<String>) -> Self {
        Self { id, actor_type, name: name.map(Arc::new) }
    }

    /// The actor's id.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The [name of the actor's type](crate::Actor::type_name).
    pub fn actor_type(&self) -> &'static str {
        self.actor_type
    }

    /// The actor's full name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.as_str())
    }
}

impl fmt::Display for ActorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{}/{name}", self.actor_type),
            None => write!(f, "{}#{}", self.actor_type, self.id),
        }
    }
}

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
    pub(crate) fn new(mailbox: Arc<Mailbox<M>>) -> Self {
        Self(mailbox)
    }

    pub(crate) fn cell(&self) -> &Arc<ActorCell> {
        &self.0.cell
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
        Offer::new(&self.0, message, None)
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
        self.0.try_send(message)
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
        crate::ask::ask(&self.0, question, timeout).await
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
        struct UnwatchOnDrop<'a>(&'a ActorCell, ActorId);

        impl Drop for UnwatchOnDrop<'_> {
            fn drop(&mut self) {
                self.0.unwatch(self.1);
            }
        }

        let watch = UnwatchOnDrop(self.cell(), ActorId::new());
        poll_fn(|cx| watch.0.watch(watch.1, Watcher::Task(cx.waker().clone())).map_or(Poll::Pending, Poll::Ready)).await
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

impl<M: Send + 'static> AnyMailbox for ActorRef<M> {
    fn cell(&self) -> &Arc<ActorCell> {
        self.cell()
    }

    fn lengths(&self) -> (usize, usize) {
        self.0.lengths()
    }

    fn close(&self) {
        self.0.close();
    }

    fn boxed(&self) -> Box<dyn AnyMailbox> {
        Box::new(self.clone())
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
        self.info().id.hash(state);
    }
}

impl<M> fmt::Debug for ActorRef<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActorRef({})", self.info())
    }
}
