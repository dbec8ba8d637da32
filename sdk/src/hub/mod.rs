//! The hub, which owns one process's segment and adds mailboxes to it.

#[cfg(all(feature = "tasks", unix))]
pub(crate) mod automatic;
mod builder;
#[cfg(feature = "std")]
mod documents;
#[cfg(feature = "std")]
mod environment;
mod installed;
mod message_types;
mod names;
mod options;
mod registry;
mod segment;

use alloc::string::String;
use core::fmt;

pub use builder::HubBuilder;
#[cfg(feature = "std")]
pub use documents::DumpWriter;
#[cfg(feature = "tasks")]
pub(crate) use documents::FatalPanicBlock;
#[cfg(feature = "std")]
pub use installed::EnteredHub;
pub use installed::HubGuard;
#[cfg(feature = "std")]
pub use installed::init;
#[cfg(all(feature = "tasks", unix))]
pub(crate) use installed::warn;
pub use names::MailboxName;
#[cfg(feature = "tasks")]
pub(crate) use names::fit as fit_name;
#[cfg(any(feature = "actix-0_13", feature = "kameo-0_22", feature = "tasks"))]
pub(crate) use names::short_type_name;
pub(crate) use registry::{MailboxSpec, SlotLease, SlotRegistry};
pub(crate) use segment::Segment;

use crate::{
    MailboxSyncHandle,
    clock::HubClock,
    portable::{Arc, Lock},
    sampler::SampleBudget,
};

/// One process's segment. Probes write to it, and [`MailboxSyncHandle`]s read it.
///
/// Most apps only call [`init`](crate::init). Clones share the segment. A hub that was not installed ends, cleanly,
/// when its last clone and its last probe are dropped.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use actorscope::{MailboxProbe, ObservabilityHub};
///
/// let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// let _probe = MailboxProbe::builder("orders").hub(&hub).build();
/// assert_eq!(hub.sync_handle().unwrap().slots().count(), 1);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ObservabilityHub(pub(crate) Option<Arc<Hub>>);

impl ObservabilityHub {
    /// Starts to set up a hub for the actor system of this name.
    pub fn builder(actor_system: impl Into<String>) -> HubBuilder {
        HubBuilder::new(actor_system.into())
    }

    /// A hub that measures nothing. Its probes read no clock and write no memory.
    pub const fn disabled() -> Self {
        Self(None)
    }

    /// The hub that this thread has [entered](Self::enter), or the one installed for the process, or a disabled one.
    pub fn installed() -> Self {
        installed::with(installed::DaemonCheck::Always, |hub| Self(hub.cloned()))
    }

    /// Stands in for the installed hub on this thread, until the guard is dropped. It gives each test a hub of its own.
    ///
    /// ```
    /// use actorscope::{MailboxProbe, ObservabilityHub};
    ///
    /// let hub = ObservabilityHub::builder("test").private().build().unwrap();
    /// let entered = hub.enter();
    /// assert!(MailboxProbe::new("orders").is_enabled());
    /// drop(entered);
    /// assert!(!MailboxProbe::new("orders").is_enabled());
    /// ```
    #[cfg(feature = "std")]
    pub fn enter(&self) -> EnteredHub {
        EnteredHub::new(self.clone())
    }

    /// Whether [`installed`](Self::installed) would be enabled.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn is_any_installed() -> bool {
        installed::with(installed::DaemonCheck::Once, |hub| hub.is_some())
    }

    /// The hub of the whole process, whichever this thread has entered.
    #[cfg(feature = "tasks")]
    #[inline]
    pub(crate) fn of_process() -> Option<&'static Arc<Hub>> {
        installed::of_process(installed::DaemonCheck::Once)
    }

    /// Whether new probes measure anything. They do not in a forked child, which needs a hub of its own.
    pub fn is_enabled(&self) -> bool {
        self.0.as_ref().is_some_and(|hub| !hub.segment.region().is_inherited())
    }

    /// The segment's file, if it has one.
    #[cfg(feature = "std")]
    pub fn path(&self) -> Option<&std::path::Path> {
        self.0.as_ref()?.path.as_deref()
    }

    /// A reader of this hub, within this process; `None` if the hub is disabled.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// let hub = actorscope::ObservabilityHub::builder("shop").private().build().unwrap();
    /// assert_eq!(hub.sync_handle().unwrap().process().actor_system(), "shop");
    /// assert!(actorscope::ObservabilityHub::disabled().sync_handle().is_none());
    /// # }
    /// ```
    pub fn sync_handle(&self) -> Option<MailboxSyncHandle> {
        let hub = self.0.as_ref()?;
        MailboxSyncHandle::of_region(hub.segment.region().clone(), hub.clock.clone(), hub.started_ns).ok()
    }
}

#[derive(Debug)]
pub(crate) struct Hub {
    pub(crate) segment: Segment,
    pub(crate) clock: HubClock,
    /// When it was made, on its clock.
    started_ns: u64,
    pub(crate) budget: SampleBudget,
    pub(crate) seed: u64,
    #[cfg(feature = "std")]
    pub(crate) tasks: crate::probe::task::ConsumerTasks,
    registry: Lock<SlotRegistry>,
    #[cfg(feature = "std")]
    path: Option<std::path::PathBuf>,
    /// What a shared hub was built from, so that a daemon can build one like it.
    #[cfg(all(feature = "std", unix))]
    options: Option<options::Options>,
    /// It started by itself, and yields to one that the app sets up.
    #[cfg(feature = "std")]
    pub(crate) is_automatic: bool,
}

impl Hub {
    /// Runs `f` under the registry's lock. Returns `None` in a forked child, where the lock may be held by a thread
    /// that only the parent has.
    pub(crate) fn with_registry<R>(&self, f: impl FnOnce(&mut SlotRegistry) -> R) -> Option<R> {
        (!self.segment.region().is_inherited()).then(|| self.registry.with(f))
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.segment.region().mark_exited();
    }
}

/// A hub could not be set up. The message gives the cause and the next step.
///
/// ```
/// # #[cfg(feature = "std")] {
/// let error = actorscope::ObservabilityHub::builder("shop").private().ring_capacity(1000).build().unwrap_err();
/// assert!(error.to_string().contains("use a power of two"));
/// # }
/// ```
#[derive(Debug)]
pub struct HubError(String);

impl fmt::Display for HubError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for HubError {}
