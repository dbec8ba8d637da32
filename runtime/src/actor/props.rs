//! How to make an actor, and where to run it.

use alloc::{boxed::Box, string::String};
use core::fmt;

#[cfg(feature = "std")]
use super::wrap::{AnyWrapper, WrapHandler};
use super::{
    definition::Actor,
    middleware::{Middleware, MiddlewareStack},
};
use crate::{config::MailboxChoice, mailbox::MailboxConfig};

/// Makes the instances of an actor: any number from a closure, or a single one that was given.
pub(super) enum Factory<A> {
    Many(Box<dyn FnMut() -> A + Send>),
    Once(Option<Box<A>>),
}

impl<A> Factory<A> {
    pub(super) fn make(&mut self) -> Option<A> {
        match self {
            Self::Many(make) => Some(make()),
            Self::Once(actor) => actor.take().map(|actor| *actor),
        }
    }

    pub(super) fn can_restart(&self) -> bool {
        matches!(self, Self::Many(_))
    }
}

/// What runs around an actor's handlers.
pub(super) struct Layers<M> {
    pub(super) middleware: MiddlewareStack<M>,
    #[cfg(feature = "std")]
    pub(super) wrappers: alloc::vec::Vec<Box<dyn AnyWrapper>>,
}

/// How to make one actor, with its name, mailbox, dispatcher and middleware. A method that takes `Props` also takes a
/// closure that makes the actor.
///
/// Its options are checked at the spawn, which fails with a [`SpawnError`](crate::SpawnError).
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let props = Props::new(|| Counter(0)).name("sales").mailbox(MailboxConfig::bounded(100)).dispatcher("blocking");
/// assert_eq!(system.spawn(props).unwrap().info().name(), Some("sales"));
/// ```
#[must_use]
pub struct Props<A: Actor> {
    pub(super) factory: Factory<A>,
    pub(crate) name: Option<String>,
    pub(crate) mailbox: Option<MailboxChoice>,
    pub(crate) dispatcher: Option<String>,
    pub(super) layers: Option<Box<Layers<A::Message>>>,
}

impl<A: Actor> Props<A> {
    /// An actor that `make` creates, at the start and at each restart, on the actor's own dispatcher.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(Props::new(|| Counter(0))).unwrap();
    /// counter.tell(Command::Add(5)).await.unwrap();
    /// counter.tell(Command::Fail).await.unwrap();
    /// // The restart has made a new counter.
    /// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 0);
    /// # });
    /// ```
    pub fn new(make: impl FnMut() -> A + Send + 'static) -> Self {
        Self::of(Factory::Many(Box::new(make)))
    }

    /// An actor with only this one instance. It stops where another actor would be restarted.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let counter = system.spawn(Props::once(Counter(0))).unwrap();
    /// counter.tell(Command::Fail).await.unwrap();
    /// assert!(matches!(counter.stopped().await, StopReason::Failed(_)));
    /// # });
    /// ```
    pub fn once(actor: A) -> Self {
        Self::of(Factory::Once(Some(Box::new(actor))))
    }

    fn of(factory: Factory<A>) -> Self {
        Self { factory, name: None, mailbox: None, dispatcher: None, layers: None }
    }

    /// Sets the actor's name, for [`lookup`](crate::ActorSystem::lookup) and as its `pid` label. A child's full name is
    /// `parent/name`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the actor's mailbox. By default it gets the one called `default`, which is unbounded.
    pub fn mailbox(mut self, mailbox: MailboxConfig) -> Self {
        self.mailbox = Some(MailboxChoice::Config(mailbox));
        self
    }

    /// Sets the actor's mailbox by its id among the system's [`Mailboxes`](crate::Mailboxes).
    pub fn mailbox_id(mut self, id: impl Into<String>) -> Self {
        self.mailbox = Some(MailboxChoice::Id(id.into()));
        self
    }

    /// Sets the actor's dispatcher by its id among the system's [`Dispatchers`](crate::Dispatchers), such as
    /// `blocking`.
    pub fn dispatcher(mut self, id: impl Into<String>) -> Self {
        self.dispatcher = Some(id.into());
        self
    }

    /// Adds a layer inside those added so far.
    pub fn middleware(mut self, layer: impl Middleware<A::Message>) -> Self {
        self.layers().middleware.layers.push(Box::new(layer));
        self
    }

    /// Adds a wrapper of the handler's future, inside those added so far.
    #[cfg(feature = "std")]
    pub fn wrap(mut self, wrapper: impl WrapHandler) -> Self {
        self.layers().wrappers.push(Box::new(wrapper));
        self
    }

    fn layers(&mut self) -> &mut Layers<A::Message> {
        self.layers.get_or_insert_with(|| {
            Box::new(Layers {
                middleware: MiddlewareStack::new(),
                #[cfg(feature = "std")]
                wrappers: Default::default(),
            })
        })
    }
}

impl<A: Actor, F: FnMut() -> A + Send + 'static> From<F> for Props<A> {
    fn from(make: F) -> Self {
        Self::new(make)
    }
}

impl<A: Actor> fmt::Debug for Props<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut props = f.debug_struct("Props");
        props.field("actor_type", &A::type_name()).field("name", &self.name).field("mailbox", &self.mailbox);
        props.field("dispatcher", &self.dispatcher).finish_non_exhaustive()
    }
}
