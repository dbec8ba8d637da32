//! A system's options.

use alloc::boxed::Box;
use core::time::Duration;

use actorscope::ObservabilityHub;

use super::{ActorSystem, System, shutdown::EndSystemOnDrop};
use crate::{
    DispatcherDescriptor, MailboxConfig, RuntimeHandle, Supervisor, SystemConfig,
    cell::supervision_group::SupervisionGroup,
    dispatch::{Dispatcher, Watchdog},
    events::EventStream,
    sync::{Arc, AtomicU64, AtomicUsize},
};

/// Sets up an [`ActorSystem`].
///
/// An invalid mailbox or dispatcher does not fail the build. Each spawn that uses it fails instead.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// let runtime = TestRuntime::new();
/// let system = ActorSystem::builder()
///     .mailbox("small", MailboxConfig::bounded(10))
///     .shutdown_timeout(Duration::from_secs(5))
///     .build_on(runtime.handle());
///
/// assert!(system.spawn(Props::new(|| Counter(0)).mailbox_id("small")).is_ok());
/// assert!(system.spawn(Props::new(|| Counter(0)).mailbox_id("large")).is_err());
/// ```
#[derive(Debug)]
#[must_use = "a builder does nothing until it is built"]
pub struct SystemBuilder {
    config: SystemConfig,
    guardian: Supervisor,
    hub: Option<ObservabilityHub>,
    shutdown_timeout: Duration,
}

impl SystemBuilder {
    pub(super) fn new() -> Self {
        let shutdown_timeout = Duration::from_secs(30);
        Self { config: SystemConfig::new(), guardian: Supervisor::default(), hub: None, shutdown_timeout }
    }

    /// Sets the mailboxes, dispatchers and deployments, in place of any given so far.
    pub fn config(mut self, config: SystemConfig) -> Self {
        self.config = config;
        self
    }

    /// Adds a kind of mailbox, or replaces one such as `default`.
    pub fn mailbox(mut self, id: &str, mailbox: MailboxConfig) -> Self {
        self.config.mailboxes().register(id, mailbox);
        self
    }

    /// Adds a dispatcher, or replaces `default` or `blocking`.
    pub fn dispatcher(mut self, id: &str, descriptor: DispatcherDescriptor) -> Self {
        self.config.dispatchers().register(id, descriptor);
        self
    }

    /// The strategy for the actors that [`ActorSystem::spawn`] makes.
    pub fn guardian(mut self, supervisor: Supervisor) -> Self {
        self.guardian = supervisor;
        self
    }

    /// Reports to this hub, rather than the one that is installed when the system is built.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # #[cfg(feature = "std")] {
    /// let hub = actorscope::ObservabilityHub::builder("shop").private().build().unwrap();
    /// let runtime = TestRuntime::new();
    /// let system = ActorSystem::builder().hub(&hub).build_on(runtime.handle());
    /// system.spawn(|| Counter(0)).unwrap();
    ///
    /// let reader = hub.sync_handle().unwrap();
    /// assert_eq!(reader.actor_types().next().unwrap().name(), "Counter");
    /// # }
    /// ```
    pub fn hub(mut self, hub: &ObservabilityHub) -> Self {
        self.hub = Some(hub.clone());
        self
    }

    /// How long a [shutdown](ActorSystem::shutdown) waits before it kills. Default: 30 s.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.shutdown_timeout = timeout;
        self
    }

    /// Starts the system on the tokio runtime that the caller is in.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let system = ActorSystem::builder().shutdown_timeout(Duration::from_secs(60)).build();
    /// assert!(system.shutdown().await.is_ok());
    /// # }
    /// ```
    ///
    /// # Panics
    /// Outside a tokio runtime, or in one with no timers.
    #[cfg(feature = "tokio")]
    #[track_caller]
    pub fn build(self) -> ActorSystem {
        self.build_on(crate::TokioHandle::current())
    }

    /// Starts the system on any executor.
    pub fn build_on(self, handle: impl RuntimeHandle) -> ActorSystem {
        // An invalid dispatcher is built with the defaults. It never runs anything, because every spawn on it fails
        // with the reason.
        let dispatchers = self.config.descriptors().map(|(id, descriptor)| {
            Dispatcher::new(
                id.into(),
                descriptor.check().map_or_else(|_| DispatcherDescriptor::new(), |()| descriptor),
                handle.parallelism(),
            )
        });
        let system = Arc::new(System {
            dispatchers: dispatchers.collect(),
            handle: Box::new(handle),
            hub: self.hub.unwrap_or_else(ObservabilityHub::installed),
            config: self.config,
            events: EventStream::new(),
            root: SupervisionGroup::new(None, self.guardian),
            shutdown_timeout: self.shutdown_timeout,
            timers: Default::default(),
            names: Default::default(),
            watchdog: Watchdog::default(),
            shutdown_state: Default::default(),
            dead_letters: AtomicU64::new(0),
            actor_count: AtomicUsize::new(0),
        });
        let guard = EndSystemOnDrop(system.clone());
        system.handle.spawn(Box::pin(async move { crate::timer::run(&guard.0).await }));
        Watchdog::start(&system);
        ActorSystem(system)
    }
}
