//! Shared ownership, locks and atomics, on every target. The loom models put their own in this module's place.

#[cfg(target_has_atomic = "ptr")]
pub(crate) use alloc::sync::Arc;

pub(crate) use portable_atomic::{
    AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
#[cfg(not(target_has_atomic = "ptr"))]
pub(crate) use portable_atomic_util::Arc;

/// A mutex, or a critical section without `std`. No message is dropped under one, and no handler runs there.
#[derive(Debug)]
pub(crate) struct Lock<T>(
    #[cfg(feature = "std")] parking_lot::Mutex<T>,
    #[cfg(not(feature = "std"))] critical_section::Mutex<core::cell::RefCell<T>>,
);

#[cfg(feature = "std")]
impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline]
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.lock())
    }
}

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

/// `core`'s cell with the methods of loom's.
#[derive(Default)]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline]
    pub(crate) fn with_mut<R>(&self, f: impl FnOnce(*mut T) -> R) -> R {
        f(self.0.get())
    }
}

/// Lets an `Arc` of a type be a `Waker` that passes it to a function. The two `Arc`s have different traits for it.
macro_rules! wake_by {
    ($type:ty, $wake:expr) => {
        #[cfg(target_has_atomic = "ptr")]
        impl alloc::task::Wake for $type {
            fn wake(self: $crate::sync::Arc<Self>) {
                $wake(self);
            }
        }

        #[cfg(not(target_has_atomic = "ptr"))]
        impl portable_atomic_util::task::Wake for $type {
            fn wake(this: $crate::sync::Arc<Self>) {
                $wake(this);
            }
        }
    };
}
pub(crate) use wake_by;
