//! Topics: each subscriber gets a clone of each message, in a mailbox of its own.

use std::{
    boxed::Box,
    collections::BTreeMap,
    fmt,
    future::{poll_fn, ready},
    pin::Pin,
    string::String,
    task::{Context, Poll},
    vec::Vec,
};

use actorscope::DeadLetterReason;
use futures_util::{StreamExt, stream::FuturesUnordered};

use crate::{
    cell::ActorCell,
    error::SpawnError,
    info::{ActorId, ActorInfo},
    mailbox::{MailboxConfig, Sending},
    reference::{ActorRef, Inbox},
    sync::{Arc, Lock},
    system::ActorSystem,
    system_state::{ShutdownPart, ShutdownStep, SystemState},
    timer::Deadline,
};

/// Gives each message to all who have subscribed: actors, or [inboxes](Self::inbox) that tasks read. Clones are handles
/// to the same topic.
///
/// A subscriber's own mailbox holds what it has yet to read, and that mailbox's [`Overflow`](crate::Overflow) says what
/// happens when it falls behind. Whatever it misses is a dead letter of that mailbox. One that stops is unsubscribed.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let prices = Topic::new(&system, "prices");
/// let mut latest = prices.inbox(MailboxConfig::bounded(1).overflow(Overflow::DropOldest)).unwrap();
/// let counter = system.spawn(|| Counter(0)).unwrap();
/// prices.subscribe(&counter, Command::Add);
///
/// prices.publish(250).await;
/// prices.publish(260).await;
/// assert_eq!(latest.recv().await, Some(260));
/// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 510);
/// # });
/// ```
pub struct Topic<M>(Arc<TopicState<M>>);

struct TopicState<M> {
    name: String,
    system: Arc<SystemState>,
    subscribers: Lock<Subscribers<M>>,
}

struct Subscribers<M> {
    all: BTreeMap<ActorId, Arc<dyn Subscriber<M>>>,
    /// Past this length, a new subscriber removes those that have stopped.
    tidy_at: usize,
}

/// A send that waits for room. It gives whether the message was accepted.
type Delivery<'a> = Pin<Box<dyn Future<Output = bool> + Send + 'a>>;

trait Subscriber<M>: Send + Sync {
    /// Returns whether the message was accepted, or the wait for room if `may_wait` and the mailbox's policy allow one.
    fn offer(&self, message: M, may_wait: bool) -> Result<bool, Delivery<'_>>;
    fn is_closed(&self) -> bool;
    /// Tells it that no more messages will come.
    fn end(&self);
}

/// If it is dropped while it waits, its message is a dead letter.
struct Waiting<'a, T>(Sending<'a, T, ActorCell>);

impl<T> Waiting<'_, T> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        Pin::new(&mut self.0).poll(cx).map(|sent| self.0.mailbox.is_delivered(sent))
    }
}

impl<T> Drop for Waiting<'_, T> {
    fn drop(&mut self) {
        if let Some(unsent) = self.0.withdraw() {
            self.0.mailbox.dead_letter(DeadLetterReason::Timeout, &unsent.message);
        }
    }
}

struct Subscribed<T, F> {
    actor: ActorRef<T>,
    convert: F,
    /// The topic made this mailbox, and is its only sender.
    is_own: bool,
}

impl<M, T: Send + 'static, F: Fn(M) -> T + Send + Sync> Subscriber<M> for Subscribed<T, F> {
    fn offer(&self, message: M, may_wait: bool) -> Result<bool, Delivery<'_>> {
        let mailbox = &*self.actor.0;
        let envelope = mailbox.envelope((self.convert)(message));
        let sent = if may_wait { mailbox.send_unless_waiting(envelope) } else { Ok(mailbox.try_send(envelope)) };
        sent.map(|sent| mailbox.is_delivered(sent)).map_err(|envelope| {
            let mut waiting = Waiting(Sending::new(mailbox, envelope, Deadline::NEVER));
            Box::pin(poll_fn(move |cx| waiting.poll(cx))) as _
        })
    }

    fn is_closed(&self) -> bool {
        self.actor.is_closed()
    }

    fn end(&self) {
        if self.is_own {
            self.actor.drain();
        }
    }
}

impl<M: Clone + Send + 'static> Topic<M> {
    /// Makes a topic. Its name is the `pid` of its inboxes in metrics and alerts.
    pub fn new(system: &ActorSystem, name: impl Into<String>) -> Self {
        let subscribers = Lock::new(Subscribers { all: BTreeMap::new(), tidy_at: 0 });
        let state = Arc::new(TopicState { name: name.into(), system: system.0.clone(), subscribers });
        system.0.shutdown.include(state.clone());
        Self(state)
    }

    /// Subscribes an actor, to which `convert` adapts each message. If that is the actor's own type, pass
    /// `|message| message`.
    ///
    /// An actor is subscribed once, however often this is called, so it may subscribe in `started` at each restart.
    pub fn subscribe<T: Send + 'static>(&self, actor: &ActorRef<T>, convert: impl Fn(M) -> T + Send + Sync + 'static) {
        self.add(actor.info().id(), Arc::new(Subscribed { actor: actor.clone(), convert, is_own: false }));
    }

    /// Subscribes a new mailbox for a task to read. Its actor type is `Subscriber`.
    ///
    /// Dropping it unsubscribes. After its last message, it ends once the topic's last handle is gone or the system has
    /// ended.
    ///
    /// # Errors
    /// As for [`ActorSystem::inbox_with`].
    pub fn inbox(&self, mailbox: MailboxConfig) -> Result<Inbox<M>, SpawnError> {
        mailbox.check_for_inbox().map_err(SpawnError::Invalid)?;
        let (TopicState { name, system, .. }, id) = (&*self.0, ActorId::new());
        let (actor, inbox) =
            Inbox::open(&system.services, ActorInfo::new(id, "Subscriber", Some(name.clone())), &mailbox);
        self.add(id, Arc::new(Subscribed { actor: actor.clone(), convert: |message| message, is_own: true }));
        if system.shutdown.has_reached(ShutdownStep::Ending) {
            actor.drain();
        }
        Ok(inbox)
    }

    /// Returns whether the actor was subscribed. A message that is being published may still reach it.
    pub fn unsubscribe<T>(&self, actor: &ActorRef<T>) -> bool {
        self.0.subscribers.with(|it| it.all.remove(&actor.info().id())).is_some()
    }

    /// Gives the message to each subscriber, and returns how many mailboxes accepted it.
    ///
    /// It waits for those that are full and whose policy is to wait, but only after the others have the message. If the
    /// future is dropped meanwhile, the full ones miss it.
    pub async fn publish(&self, message: M) -> usize {
        let (subscribers, mut accepted, mut waiting) = (self.0.current(), 0, Vec::new());
        for (subscriber, message) in subscribers.iter().zip(std::iter::repeat_n(message, subscribers.len())) {
            subscriber.offer(message, true).map_or_else(|wait| waiting.push(wait), |it| accepted += usize::from(it));
        }
        // The waits run side by side, so that each mailbox's push timeout counts from now.
        if !waiting.is_empty() {
            accepted += FuturesUnordered::from_iter(waiting).filter(|&is_accepted| ready(is_accepted)).count().await;
        }
        accepted
    }

    /// Like [`publish`](Self::publish), from any context. A subscriber for which that would wait misses the message.
    pub fn try_publish(&self, message: M) -> usize {
        let subscribers = self.0.current();
        let offers = subscribers.iter().zip(std::iter::repeat_n(message, subscribers.len()));
        offers.map(|(subscriber, message)| usize::from(matches!(subscriber.offer(message, false), Ok(true)))).sum()
    }

    /// How many subscribers it has.
    pub fn subscribers(&self) -> usize {
        self.0.current().len()
    }

    fn add(&self, id: ActorId, subscriber: Arc<dyn Subscriber<M>>) {
        let (_replaced, must_tidy) =
            self.0.subscribers.with(|it| (it.all.insert(id, subscriber), it.all.len() > it.tidy_at));
        if must_tidy {
            self.0.current();
        }
    }
}

impl<M> TopicState<M> {
    /// Removes the subscribers that have stopped, and returns the others.
    fn current(&self) -> Vec<Arc<dyn Subscriber<M>>> {
        let (_stopped, open) = self.subscribers.with(|it| {
            let stopped = Vec::from_iter(it.all.extract_if(.., |_, subscriber| subscriber.is_closed()));
            it.tidy_at = 2 * it.all.len();
            (stopped, it.all.values().cloned().collect())
        });
        open
    }
}

impl<M> ShutdownPart for TopicState<M> {
    fn end(&self) {
        self.current().iter().for_each(|subscriber| subscriber.end());
    }
}

impl<M> Drop for TopicState<M> {
    fn drop(&mut self) {
        self.end();
    }
}

impl<M> Clone for Topic<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> fmt::Debug for Topic<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Topic({})", self.0.name)
    }
}
