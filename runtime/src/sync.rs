//! Shared ownership, locks and atomics, on every target. The loom models put their own in this module's place.

#[cfg(target_has_atomic = "ptr")]
pub(crate) use alloc::sync::Arc;

pub(crate) use portable_atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
#[cfg(not(target_has_atomic = "ptr"))]
pub(crate) use portable_atomic_util::Arc;

/// A lock that is held for only a few instructions. Users' code never runs under one, and no message is dropped there.
///
/// Unlocking is a plain store, which halves the cost compared with the standard mutex. In exchange, unlocking wakes
/// nobody: a thread that finds the lock held spins, then yields, then sleeps briefly, so that a holder of any priority
/// gets to run.
#[derive(Debug)]
pub(crate) struct Lock<T>(
    #[cfg(feature = "std")] spin::mutex::SpinMutex<T>,
    #[cfg(not(feature = "std"))] critical_section::Mutex<core::cell::RefCell<T>>,
);

#[cfg(feature = "std")]
impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline]
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.try_lock().unwrap_or_else(|| self.wait()))
    }

    #[cold]
    fn wait(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
        let backoff = crossbeam_utils::Backoff::new();
        loop {
            if backoff.is_completed() {
                std::thread::sleep(SLEEP_BETWEEN_TRIES)
            } else {
                backoff.snooze()
            }
            if let Some(guard) = (!self.0.is_locked()).then(|| self.0.try_lock()).flatten() {
                return guard;
            }
        }
    }
}

#[cfg(feature = "std")]
const SLEEP_BETWEEN_TRIES: core::time::Duration = core::time::Duration::from_micros(20);

// The lock is unwind safe, as the standard mutex is, because no code that runs under it panics halfway through a
// change.
impl<T> core::panic::UnwindSafe for Lock<T> {}
impl<T> core::panic::RefUnwindSafe for Lock<T> {}

#[cfg(not(feature = "std"))]
impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(critical_section::Mutex::new(value.into()))
    }

    #[inline]
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        critical_section::with(|section| f(&mut self.0.borrow_ref_mut(section)))
    }
}

impl<T: Default> Default for Lock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// Lets an `Arc` of a type be a `Waker` that calls one of its methods. The two `Arc`s have different traits for it.
macro_rules! wake_by {
    ($type:ty, $method:ident) => {
        #[cfg(target_has_atomic = "ptr")]
        impl alloc::task::Wake for $type {
            fn wake(self: $crate::sync::Arc<Self>) {
                self.$method();
            }
            fn wake_by_ref(self: &$crate::sync::Arc<Self>) {
                self.$method();
            }
        }

        #[cfg(not(target_has_atomic = "ptr"))]
        impl portable_atomic_util::task::Wake for $type {
            fn wake(this: $crate::sync::Arc<Self>) {
                this.$method();
            }
            fn wake_by_ref(this: &$crate::sync::Arc<Self>) {
                this.$method();
            }
        }
    };
}
pub(crate) use wake_by;
