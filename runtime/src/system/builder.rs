//! A system's options.

use alloc::boxed::Box;
use core::time::Duration;

use actorscope::ObservabilityHub;

use super::actor_system::ActorSystem;
use crate::{
    config::SystemConfig, dispatch::DispatcherDescriptor, handle::RuntimeHandle, mailbox::MailboxConfig,
    services::Services, supervision::Supervisor, system_state::SystemState,
};

impl ActorSystem {
    /// Starts a system with the defaults, on the tokio runtime that the caller is in.
    ///
    /// It reports to the hub that `actorscope::init` has installed by now, if any.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let system = ActorSystem::new();
    /// let counter = system.spawn(|| Counter(7)).unwrap();
    /// assert_eq!(counter.ask(Command::Get, Duration::from_secs(60)).await.unwrap(), 7);
    /// # }
    /// ```
    ///
    /// # Panics
    /// Outside a tokio runtime, or in one with no timers.
    #[cfg(feature = "tokio")]
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it starts tasks, and can panic")]
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts to set up a system with other options than the defaults.
    pub fn builder() -> SystemBuilder {
        SystemBuilder::new()
    }
}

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
    fn new() -> Self {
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
        self.build_on(crate::handle::TokioHandle::current())
    }

    /// Starts the system on any executor.
    pub fn build_on(self, handle: impl RuntimeHandle) -> ActorSystem {
        let services = Services::new(Box::new(handle), self.hub.unwrap_or_else(ObservabilityHub::installed));
        ActorSystem(SystemState::start(services, self.config, self.guardian, self.shutdown_timeout))
    }
}
