//! The state that all of a system's actors and handles share, and its end.

use alloc::boxed::Box;
use core::time::Duration;

use super::{
    group::SupervisionGroup,
    live::LiveActors,
    names::NameRegistry,
    progress::{ShutdownProgress, ShutdownStep},
};
use crate::{
    cell::ActorCell,
    config::SystemConfig,
    dispatch::{Dispatcher, DispatcherDescriptor, Watchdog, WorkerExecutor},
    services::Services,
    supervision::Supervisor,
    sync::Arc,
};

pub(crate) struct SystemState {
    pub(crate) services: Arc<Services>,
    pub(crate) config: SystemConfig,
    /// The mailbox and the dispatcher of an actor that chooses neither, unless that has to be worked out for each.
    #[cfg(feature = "std")]
    pub(crate) defaults: Option<(crate::mailbox::MailboxConfig, usize)>,
    /// In the same order as in the config.
    pub(crate) dispatchers: Box<[Arc<Dispatcher<ActorCell>>]>,
    pub(crate) names: NameRegistry,
    pub(crate) actors: LiveActors,
    /// The group of the top-level actors that have no guardian of their own.
    pub(crate) root: Arc<SupervisionGroup>,
    pub(crate) shutdown: ShutdownProgress,
    pub(super) shutdown_timeout: Duration,
    watchdog: Watchdog,
}

impl SystemState {
    pub(crate) fn start(
        services: Arc<Services>,
        config: SystemConfig,
        guardian: Supervisor,
        shutdown_timeout: Duration,
    ) -> Arc<Self> {
        let threads = services.handle().parallelism();
        // An invalid dispatcher is built with the defaults. It never runs anything, because every spawn on it fails
        // with the reason.
        let valid = |descriptor: DispatcherDescriptor| descriptor.check().map(|()| descriptor).unwrap_or_default();
        let dispatchers: Box<[_]> =
            config.descriptors().map(|(_, descriptor)| Arc::new(Dispatcher::new(valid(descriptor), threads))).collect();
        let system = Arc::new(Self {
            watchdog: Watchdog::start(&services, &dispatchers),
            services,
            #[cfg(feature = "std")]
            defaults: config.resolve_default(),
            config,
            dispatchers,
            names: NameRegistry::default(),
            actors: LiveActors::new(threads),
            root: SupervisionGroup::new(None, guardian),
            shutdown: ShutdownProgress::default(),
            shutdown_timeout,
        });
        let guard = EndSystemOnDrop(system.clone());
        system.services.handle().spawn(Box::pin(async move { guard.0.services.timers.run().await }));
        system
    }

    /// The dispatcher with this number. Its workers are started if this is its first use.
    pub(crate) fn started_dispatcher(system: &Arc<Self>, number: usize) -> &Arc<Dispatcher<ActorCell>> {
        let dispatcher = &system.dispatchers[number];
        WorkerExecutor::start(dispatcher, &system.services, || {
            let guard = EndSystemOnDrop(system.clone());
            move || guard.0.watchdog.wake()
        });
        dispatcher
    }

    /// Whether a new actor may start. During a shutdown children may, because their parent may need them to finish its
    /// messages, and waits for them before it stops.
    pub(crate) fn admits(&self, is_child: bool) -> bool {
        !self.shutdown.has_reached(if is_child { ShutdownStep::Ending } else { ShutdownStep::Draining })
    }

    /// Ends the workers, the timers, and every actor that is left. One that is running ends with its turn.
    pub(super) fn end(&self) {
        if self.shutdown.advance_to(ShutdownStep::Ending) {
            self.dispatchers.iter().for_each(|dispatcher| dispatcher.close());
            self.actors.all().iter().for_each(|actor| actor.cell().cancel());
            #[cfg(feature = "std")]
            self.shutdown.parts().iter().for_each(|part| part.end());
            self.services.timers.close();
            self.services.events.end();
            self.watchdog.stop();
            self.shutdown.advance_to(ShutdownStep::Ended);
        }
    }
}

/// Each of the system's tasks holds one, so the system ends when any of them does, for whatever reason.
pub(super) struct EndSystemOnDrop(pub(super) Arc<SystemState>);

impl Drop for EndSystemOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}
