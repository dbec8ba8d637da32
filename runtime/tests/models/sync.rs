//! What stands for the crate's `sync`. `Arc` is the standard one, since loom's cannot be a `Waker` or hold a trait object.

pub(crate) use std::sync::Arc;

pub(crate) use loom::{
    cell::UnsafeCell,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence},
};

#[derive(Debug, Default)]
pub(crate) struct Lock<T>(loom::sync::Mutex<T>);

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.lock().unwrap())
    }
}

macro_rules! wake_by {
    ($type:ty, $wake:expr) => {
        impl std::task::Wake for $type {
            fn wake(self: std::sync::Arc<Self>) {
                $wake(self);
            }
        }
    };
}
pub(crate) use wake_by;
