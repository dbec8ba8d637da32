//! The one hub that a process's probes use unless they are handed another.

use alloc::boxed::Box;
use core::{ops::Deref, ptr};

use portable_atomic::{AtomicPtr, Ordering};

use super::{Hub, HubError, ObservabilityHub};
use crate::portable::Arc;

/// The installed hub. The pointer is null, or points to a box that is never freed.
static INSTALLED: AtomicPtr<Arc<Hub>> = AtomicPtr::new(ptr::null_mut());

fn hub_at(pointer: *mut Arc<Hub>) -> Option<&'static Arc<Hub>> {
    // SAFETY: the pointer came from `INSTALLED`, by a load that pairs with the release in `install`.
    unsafe { pointer.as_ref() }
}

/// A forked child has its parent's pointer but cannot use that hub, and may install its own.
fn is_own(hub: &&Arc<Hub>) -> bool {
    !hub.segment.region().is_inherited()
}

/// How often a forked child that has no hub asks the system whether it has become a daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DaemonCheck {
    Always,
    /// For a caller that runs for each message.
    #[cfg(feature = "std")]
    Once,
}

#[inline]
pub(super) fn with<R>(check: DaemonCheck, f: impl Fn(Option<&Arc<Hub>>) -> R) -> R {
    #[cfg(feature = "std")]
    if let Ok(Some(result)) = ENTERED.try_with(|entered| entered.borrow().as_ref().map(|hub| f(hub.0.as_ref()))) {
        return result;
    }
    f(of_process(check))
}

#[inline]
pub(super) fn of_process(check: DaemonCheck) -> Option<&'static Arc<Hub>> {
    let hub = hub_at(INSTALLED.load(Ordering::Acquire));
    #[cfg(all(feature = "tasks", unix))]
    let hub = hub.or_else(|| {
        (super::automatic::HOOKS.get()?.start)();
        hub_at(INSTALLED.load(Ordering::Acquire))
    });
    hub.and_then(|hub| Some(hub).filter(is_own).or_else(|| succeed(hub, check)))
}

/// Gives a daemon a hub like the one that it inherited. The mailboxes that it inherited stay unmeasured: at the fork it
/// looked like any other child, which must not write to its parent's counts.
#[cfg(all(feature = "std", unix))]
#[cold]
fn succeed(inherited: &Hub, check: DaemonCheck) -> Option<&'static Arc<Hub>> {
    use portable_atomic::AtomicUsize;

    // Each holds the number of forks of the last process to get that far. A lock would not do, since a further fork
    // could leave it held.
    static CHECKED: AtomicUsize = AtomicUsize::new(0);
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    static FINISHED: AtomicUsize = AtomicUsize::new(0);

    let (forks, region) = (crate::memory::hooks::forks(), inherited.segment.region());
    let (options, predecessor) = inherited.options.as_ref().zip(region.absolute_path())?;
    if STARTED.load(Ordering::Relaxed) != forks {
        if check == DaemonCheck::Once && CHECKED.load(Ordering::Relaxed) == forks {
            return None;
        }
        if !region.announce_daemon(true) {
            CHECKED.store(forks, Ordering::Relaxed);
            return None;
        }
        if STARTED.swap(forks, Ordering::Relaxed) != forks {
            let mut options = options.clone();
            (options.dir, options.predecessor) = (predecessor.parent().map(Into::into), Some(predecessor.into()));
            // It has no watchdog to publish a draft.
            options.is_automatic = false;
            // A failure gives no warning, because a daemon's standard error may by now be any of its files.
            let _ = install(|| options.build(None));
            FINISHED.store(forks, Ordering::Release);
        }
    }
    while FINISHED.load(Ordering::Acquire) != forks {
        std::thread::sleep(core::time::Duration::from_micros(200));
    }
    hub_at(INSTALLED.load(Ordering::Acquire)).filter(is_own)
}

#[cfg(not(all(feature = "std", unix)))]
fn succeed(_: &Hub, _: DaemonCheck) -> Option<&'static Arc<Hub>> {
    None
}

#[cfg(feature = "std")]
std::thread_local! {
    static ENTERED: core::cell::RefCell<Option<ObservabilityHub>> = const { core::cell::RefCell::new(None) };
}

/// The guard that [`ObservabilityHub::enter`] returns. Dropping it brings back the hub that the thread had before.
///
/// [`ObservabilityHub::enter`] has an example.
#[cfg(feature = "std")]
#[derive(Debug)]
#[must_use = "the hub is left again when this is dropped"]
pub struct EnteredHub {
    before: Option<ObservabilityHub>,
    _of_one_thread: core::marker::PhantomData<*const ()>,
}

#[cfg(feature = "std")]
impl EnteredHub {
    pub(super) fn new(hub: ObservabilityHub) -> Self {
        Self { before: ENTERED.replace(Some(hub)), _of_one_thread: core::marker::PhantomData }
    }
}

#[cfg(feature = "std")]
impl Drop for EnteredHub {
    fn drop(&mut self) {
        let _ = ENTERED.try_with(|entered| entered.replace(self.before.take()));
    }
}

pub(super) fn install(build: impl FnOnce() -> Result<ObservabilityHub, HubError>) -> Result<HubGuard, HubError> {
    let taken = || HubError("a hub is already installed, and stays in use; set one up only once".into());
    let mut before = INSTALLED.load(Ordering::Acquire);
    match hub_at(before) {
        Some(hub) if is_own(&hub) && !yields(hub) => return Err(taken()),
        #[cfg(all(feature = "std", unix))]
        Some(inherited) if !is_own(&inherited) => _ = inherited.segment.region().announce_daemon(true),
        _ => {}
    }
    let hub = build()?;
    if let Some(inner) = &hub.0 {
        let new = Box::into_raw(Box::new(inner.clone()));
        while let Err(other) = INSTALLED.compare_exchange(before, new, Ordering::AcqRel, Ordering::Acquire) {
            if !hub_at(other).is_some_and(|other| yields(other)) || yields(inner) {
                // SAFETY: the box was made just above, and nobody else has seen it.
                drop(unsafe { Box::from_raw(new) });
                return Err(taken());
            }
            before = other;
        }
        #[cfg(all(feature = "tasks", unix))]
        if let Some(old) = hub_at(before).filter(|old| is_own(old) && old.is_automatic) {
            super::automatic::retire(old);
        }
    }
    Ok(HubGuard(hub))
}

/// A hub that started by itself, or that a daemon was given, yields to one that the app sets up.
fn yields(_hub: &Hub) -> bool {
    #[cfg(all(feature = "std", unix))]
    return _hub.is_automatic || _hub.options.as_ref().is_some_and(|options| options.predecessor.is_some());
    #[cfg(not(all(feature = "std", unix)))]
    return false;
}

/// Names this process's actor system and installs its hub. Call it first in `main`, and keep what it returns.
///
/// Channels and probes that were made earlier stay unmeasured. It never fails the app: it prints a warning to standard
/// error, and goes on with a default in place of a bad variable, or with private memory in place of shared.
/// [`ObservabilityHub::builder`] offers the same with errors and options.
///
/// It takes the place of a hub that `actorscope-tokio` has started by itself.
///
/// It starts no thread. It installs a SIGBUS handler, so that the app survives if its segment is cut short; every other
/// SIGBUS goes on to the handler that was there before.
///
/// | Variable | Sets | Default |
/// |---|---|---|
/// | `ACTORSCOPE_DIR` | The folder for the segment | The user's own, on tmpfs |
/// | `ACTORSCOPE_PROCESS` | The `process` label | The host name |
/// | `ACTORSCOPE_PROFILE` | The [`Profile`](crate::Profile) | `production` |
/// | `ACTORSCOPE_SNAPSHOT_INTERVAL` | The mean gap between timed messages | The profile's |
/// | `ACTORSCOPE_DISABLED` | Nothing is measured | `false` |
/// | `OTEL_SERVICE_NAME`, `OTEL_RESOURCE_ATTRIBUTES` | The OTLP resource | The actor system's name |
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # // SAFETY: each example runs in a process of its own, and this one has no other thread.
/// # unsafe { std::env::set_var("ACTORSCOPE_DIR", dir.path()) };
/// let hub = actorscope::init("shop");
/// assert!(hub.is_enabled());
/// assert!(actorscope::MailboxProbe::new("orders").is_enabled());
/// ```
#[cfg(feature = "std")]
pub fn init(actor_system: impl Into<alloc::string::String>) -> HubGuard {
    let (options, problems) = super::options::Options::new(actor_system.into()).with_environment();
    for problem in problems.iter().filter(|_| !options.disabled) {
        warn(format_args!("ignoring {problem}"));
    }
    install(|| Ok(options.build_or_warn(warn))).unwrap_or_else(|error| {
        warn(error);
        HubGuard(ObservabilityHub::installed())
    })
}

/// Unlike `eprintln`, it does not panic if standard error is closed.
#[cfg(feature = "std")]
pub(crate) fn warn(text: impl core::fmt::Display) {
    use std::io::Write;

    let _ = writeln!(std::io::stderr(), "actorscope: {text}");
}

/// The installed hub. Keep it in `main`: a panic that unwinds past it is then reported as a crash, not a clean exit.
///
/// Dropping it ends nothing. The hub lasts until the process exits, so the work of shutting down is counted too.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use actorscope::{HubGuard, ObservabilityHub};
///
/// let hub: HubGuard = ObservabilityHub::builder("shop").private().install().unwrap();
/// drop(hub);
/// assert!(ObservabilityHub::installed().is_enabled());
/// # }
/// ```
#[derive(Debug)]
#[must_use = "keep it in `main`, as `let _hub = …`, so that a panic there is reported as a crash"]
pub struct HubGuard(ObservabilityHub);

impl Deref for HubGuard {
    type Target = ObservabilityHub;

    fn deref(&self) -> &ObservabilityHub {
        &self.0
    }
}

impl Drop for HubGuard {
    fn drop(&mut self) {
        #[cfg(all(feature = "std", unix))]
        if std::thread::panicking() && crate::main_panic::is_main_thread() {
            crate::main_panic::note_unwinding();
        }
    }
}
