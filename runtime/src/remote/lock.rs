//! A wrapper of the standard mutex. The runtime's own lock spins, which does not suit locks that are held for a whole
//! batch.

use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub(super) struct BlockingLock<T>(Mutex<T>);

impl<T> BlockingLock<T> {
    pub(super) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(super) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
