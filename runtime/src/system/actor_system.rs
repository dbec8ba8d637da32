//! The handle to a system.

use alloc::vec::Vec;
use core::{fmt, time::Duration};

use super::dump::{DispatcherDump, dump};
use crate::{
    actor::{Actor, Context, Props, spawn},
    error::{ShutdownError, SpawnError},
    events::EventStream,
    info::{ActorId, ActorInfo},
    mailbox::MailboxConfig,
    reference::{ActorRef, Inbox},
    services::Sleep,
    sync::{Arc, Ordering::Relaxed},
    system_state::{SystemState, shutdown},
};

/// A group of actors with their dispatchers, timers and events. Clones are handles to the same system.
///
/// It runs until it is [shut down](Self::shutdown) or its executor is, however few handles are left.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let counter = system.spawn(|| Counter(0)).unwrap();
/// counter.tell(Command::Add(2)).await.unwrap();
/// system.shutdown().await.unwrap();
/// assert!(counter.is_closed());
/// # });
/// ```
#[derive(Clone)]
pub struct ActorSystem(pub(crate) Arc<SystemState>);

impl ActorSystem {
    /// Spawns a top-level actor, from [`Props`] or a closure that makes it. It accepts messages at once.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let unnamed = system.spawn(|| Counter(0)).unwrap();
    /// let named = system.spawn(Props::new(|| Counter(0)).name("sales")).unwrap();
    /// assert_eq!((unnamed.info().name(), named.info().name()), (None, Some("sales")));
    /// ```
    ///
    /// # Errors
    /// If its name is taken, an id is unknown, its mailbox is not what it requires, or the system is shutting down.
    #[cfg_attr(feature = "tasks", track_caller)]
    pub fn spawn<A: Actor>(&self, props: impl Into<Props<A>>) -> Result<ActorRef<A::Message>, SpawnError> {
        spawn(&self.0, None, props.into())
    }

    /// The live actor with this full name; `None` if there is none, or its messages are not of type `M`.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let counter = system.spawn(Props::new(|| Counter(0)).name("sales")).unwrap();
    /// assert_eq!(system.lookup::<Command>("sales"), Some(counter));
    /// assert_eq!(system.lookup::<String>("sales"), None);
    /// ```
    pub fn lookup<M: 'static>(&self, name: &str) -> Option<ActorRef<M>> {
        self.0.names.lookup(name)
    }

    /// An unbounded mailbox that plain async code reads. Its actor type is `Inbox`.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let (orders, mut inbox) = system.inbox();
    /// orders.try_tell("socks").unwrap();
    /// assert_eq!(inbox.try_recv(), Some("socks"));
    /// ```
    pub fn inbox<M>(&self) -> (ActorRef<M>, Inbox<M>) {
        self.open_inbox(&MailboxConfig::unbounded())
    }

    /// Like [`inbox`](Self::inbox), with a mailbox of your choice.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// assert!(system.inbox_with::<u32>(MailboxConfig::bounded(10)).is_ok());
    /// assert!(system.inbox_with::<u32>(MailboxConfig::bounded(10).priority()).is_err());
    /// ```
    ///
    /// # Errors
    /// If that mailbox is invalid, or is a priority mailbox, which needs an actor to rank its messages.
    pub fn inbox_with<M>(&self, mailbox: MailboxConfig) -> Result<(ActorRef<M>, Inbox<M>), SpawnError> {
        mailbox.check_for_inbox().map_err(SpawnError::Invalid)?;
        Ok(self.open_inbox(&mailbox))
    }

    /// The system's event stream.
    pub fn events(&self) -> &EventStream {
        &self.0.services.events
    }

    /// How many [dead letters](crate::events::DeadLetter) there have been, with or without a subscriber.
    pub fn dead_letters(&self) -> u64 {
        self.0.services.dead_letters.load(Relaxed)
    }

    /// The workers, the ready queue and each mailbox's state, for each dispatcher that has had an actor.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// system.spawn(|| Counter(0)).unwrap();
    /// runtime.run_until_idle();
    ///
    /// let dump = system.dump();
    /// assert_eq!((dump[0].id.as_str(), dump[0].mailboxes[0].state), ("default", ActorState::Idle));
    /// ```
    pub fn dump(&self) -> Vec<DispatcherDump> {
        dump(&self.0)
    }

    /// The time on the system's clock, from an arbitrary start.
    pub fn now(&self) -> Duration {
        self.0.services.now()
    }

    /// Waits for `duration` on the system's clock. Cancel safe.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        Sleep::new(self.0.services.clone(), duration)
    }

    /// Shuts down once the actors have done their work, and waits for that.
    ///
    /// First streams and listeners stop bringing in messages, and the actors run on until none has any. That may take half
    /// the [timeout](crate::SystemBuilder::shutdown_timeout), or nine tenths while the number of messages keeps falling.
    /// Then each top-level actor is [drained](ActorRef::drain). A suspended one is stopped instead, and its waiting
    /// messages become dead letters, as all stashed messages do. At the timeout, the remaining actors are killed.
    ///
    /// An actor has to call [`begin_shutdown`](Self::begin_shutdown) instead, or it would wait for itself.
    ///
    /// It is cancel safe: once it has been polled, the shutdown goes on even if the future is dropped.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// system.spawn(|| Counter(0)).unwrap().tell(Command::Add(1)).await.unwrap();
    /// system.shutdown().await.unwrap();
    /// assert_eq!(system.dead_letters(), 0);
    /// assert_eq!(system.spawn(|| Counter(0)).unwrap_err(), SpawnError::ShuttingDown);
    /// # });
    /// ```
    ///
    /// # Errors
    /// If the time ran out, so that actors were killed or messages left unhandled; or a guardian had escalated a failure.
    pub async fn shutdown(&self) -> Result<(), ShutdownError> {
        self.begin_shutdown();
        self.ended().await
    }

    /// Starts a [`shutdown`](Self::shutdown), and does not wait.
    pub fn begin_shutdown(&self) {
        shutdown::begin(&self.0, None);
    }

    /// Waits until the system has been shut down, by anyone. Cancel safe.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// system.begin_shutdown();
    /// assert!(system.ended().await.is_ok());
    /// # });
    /// ```
    ///
    /// # Errors
    /// As for [`shutdown`](Self::shutdown).
    pub async fn ended(&self) -> Result<(), ShutdownError> {
        self.0.shutdown.ended().await
    }

    fn open_inbox<M>(&self, mailbox: &MailboxConfig) -> (ActorRef<M>, Inbox<M>) {
        Inbox::open(&self.0.services, ActorInfo::new(ActorId::new(), "Inbox", None), mailbox)
    }
}

impl fmt::Debug for ActorSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorSystem").field("actors", &self.0.actors.len()).finish_non_exhaustive()
    }
}

impl<A: Actor> Context<A> {
    /// The actor system.
    pub fn system(&self) -> ActorSystem {
        ActorSystem(self.system.clone())
    }
}
