//! What `exit` and `fork` do to this process's shared regions.

use std::{
    cell::Cell,
    io,
    mem::ManuallyDrop,
    sync::{
        Arc, Mutex, MutexGuard, Once, PoisonError, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    vec::Vec,
};

use super::{Region, daemon};
use crate::main_panic;

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// How many forks lie between this process and the ancestor that first made a region.
#[inline]
pub(crate) fn forks() -> usize {
    FORKS.load(Relaxed)
}

/// Installs the hooks, and returns [`forks`].
pub(super) fn watch_forks() -> usize {
    static HOOKS: Once = Once::new();
    // SAFETY: the four functions take no arguments, live as long as this code does, and never unwind.
    HOOKS.call_once(|| unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child));
    });
    forks()
}

type NoForks = MutexGuard<'static, ()>;

/// Keeps other threads from forking, so that no child gets a descriptor or a mapping that its region does not know yet.
pub(super) fn hold_off_forks() -> NoForks {
    static NO_FORKS: Mutex<()> = Mutex::new(());
    NO_FORKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a region that the hooks look after.
pub(super) fn register(make: impl FnOnce() -> io::Result<Region>) -> io::Result<Arc<Region>> {
    watch_forks();
    let _no_forks = hold_off_forks();
    let region = Arc::new(make()?);
    let mut regions = regions();
    regions.retain(|region| region.strong_count() > 0);
    regions.push(Arc::downgrade(&region));
    Ok(region)
}

type Regions = MutexGuard<'static, Vec<Weak<Region>>>;

fn regions() -> Regions {
    static REGIONS: Mutex<Vec<Weak<Region>>> = Mutex::new(Vec::new());
    REGIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn at_exit() {
    for region in regions().iter().filter_map(Weak::upgrade).filter(|region| region.file().is_some()) {
        if region.is_inherited() {
            region.announce_daemon(false);
        } else if main_panic::has_happened() {
            daemon::rule_out(region.words());
        } else {
            region.mark_exited();
        }
    }
    #[cfg(feature = "tasks")]
    super::transient::remove(main_panic::has_happened());
}

std::thread_local! {
    /// Holds the locks across a `fork`, so that the child gets consistent regions. The value has no destructor, so it is
    /// usable even while its thread exits.
    static FORKING: Cell<Option<ManuallyDrop<(NoForks, Regions)>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    FORKING.set(Some(ManuallyDrop::new((hold_off_forks(), regions()))));
    daemon::before_fork();
}

extern "C" fn after_fork_in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    if let Some((_no_forks, regions)) = FORKING.take().map(ManuallyDrop::into_inner) {
        // A region that the parent had inherited is detached already.
        for region in regions.iter().filter_map(Weak::upgrade).filter(|region| !region.is_inherited()) {
            region.detach_in_child();
        }
    }
    FORKS.fetch_add(1, Relaxed);
}
