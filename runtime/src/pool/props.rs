//! How to make a pool.

use std::{
    boxed::Box,
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    string::String,
};

use crate::{
    actor::{Actor, Props},
    config::{MailboxChoice, RoutingKind},
    mailbox::MailboxConfig,
    supervision::Supervisor,
    sync::Arc,
};

pub(super) type CopyOf<M> = fn(&M) -> M;
pub(super) type HashOf<M> = Arc<dyn Fn(&M) -> u64 + Send + Sync>;

/// How to make a [`Pool`](crate::Pool): its workers, and how it chooses among them. By default they take turns.
///
/// A deployment under the pool's name may set another `router` and `nr-of-instances`.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let props = PoolProps::new(4, || Counter(0))
///     .name("counters")
///     .shared_queue()
///     .mailbox(MailboxConfig::bounded(100))
///     .workers(|worker| worker.dispatcher("blocking"));
/// let pool = system.spawn_pool(props).unwrap();
/// assert_eq!(pool.workers()[0].info().to_string(), "Counter/counters/1");
/// # });
/// ```
#[must_use]
pub struct PoolProps<A: Actor> {
    pub(super) size: usize,
    pub(super) worker: Box<dyn Fn() -> Props<A> + Send + Sync>,
    pub(super) routing: RoutingKind,
    pub(super) hash: Option<HashOf<A::Message>>,
    pub(super) copy: Option<CopyOf<A::Message>>,
    pub(super) supervisor: Supervisor,
    pub(super) name: Option<String>,
    pub(super) mailbox: Option<MailboxChoice>,
}

impl<A: Actor> PoolProps<A> {
    /// A pool of 1 to 100,000 workers, each of which `make` creates, at its start and at each restart.
    pub fn new(size: usize, make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        let make = Arc::new(make);
        let worker = Box::new(move || {
            let make = make.clone();
            Props::new(move || make())
        });
        let (routing, supervisor) = (RoutingKind::RoundRobin, Supervisor::default());
        Self { size, worker, routing, hash: None, copy: None, supervisor, name: None, mailbox: None }
    }

    /// Names the pool, as [`Props::name`] does. Its workers are then `name/1`, `name/2` and so on.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the pool's own mailbox, where messages wait until a worker has room, or with a shared queue until one is free.
    pub fn mailbox(mut self, mailbox: MailboxConfig) -> Self {
        self.mailbox = Some(MailboxChoice::Config(mailbox));
        self
    }

    /// Sets each worker's mailbox, dispatcher or middleware. The pool names its workers itself.
    pub fn workers(mut self, set_up: impl Fn(Props<A>) -> Props<A> + Send + Sync + 'static) -> Self {
        let plain = self.worker;
        self.worker = Box::new(move || set_up(plain()));
        self
    }

    /// Sets the strategy for the workers. One that is stopped leaves the pool, and the pool stops with its last worker.
    pub fn supervise(mut self, supervisor: Supervisor) -> Self {
        self.supervisor = supervisor;
        self
    }

    /// Gives each message to the worker that has the fewest. One that is suspended, or waits for its restart, comes last.
    pub fn smallest_mailbox(mut self) -> Self {
        self.routing = RoutingKind::SmallestMailbox;
        self
    }

    /// Keeps the messages in the pool's mailbox, and gives the first to a worker as soon as one is free. So none waits
    /// behind a slow message while another worker is idle.
    pub fn shared_queue(mut self) -> Self {
        self.routing = RoutingKind::SharedQueue;
        self
    }

    /// Gives the messages that have the same key to the same worker, in order.
    ///
    /// When a worker joins or leaves, only its share of the keys moves. A message for such a key may then overtake one
    /// that is still waiting at the key's last worker.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let pool = system.spawn_pool(PoolProps::new(4, || Counter(0)).by_key(|_| "one customer")).unwrap();
    /// pool.tell(Command::Add(2)).await.unwrap();
    /// assert_eq!(pool.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 2);
    /// # });
    /// ```
    pub fn by_key<K: Hash>(mut self, key: impl Fn(&A::Message) -> K + Send + Sync + 'static) -> Self {
        self.hash = Some(Arc::new(move |message| BuildHasherDefault::<DefaultHasher>::new().hash_one(key(message))));
        self.routing = RoutingKind::ByKey;
        self
    }

    /// Gives every worker a clone of each message.
    pub fn broadcast(mut self) -> Self
    where
        A::Message: Clone,
    {
        self.routing = RoutingKind::Broadcast;
        self.copy = Some(Clone::clone);
        self
    }
}

impl<A: Actor> fmt::Debug for PoolProps<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut props = f.debug_struct("PoolProps");
        props.field("actor_type", &A::type_name()).field("name", &self.name).field("size", &self.size);
        props.field("routing", &self.routing).finish_non_exhaustive()
    }
}
