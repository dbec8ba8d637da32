//! The kinds of ready queue, and the choice between them.

#[cfg(target_has_atomic = "ptr")]
mod batches;
#[cfg(target_has_atomic = "ptr")]
mod idle_workers;
mod interface;
#[cfg(target_has_atomic = "ptr")]
mod lock_free;
mod locked;

use alloc::boxed::Box;

pub use interface::{ReadyQueueCoordinator, Rejected};

use super::descriptor::{CoordinatorKind, DispatcherDescriptor};

/// The coordinator that a descriptor asks for.
pub fn coordinator<T: Send + 'static>(
    descriptor: &DispatcherDescriptor,
    workers: usize,
) -> Box<dyn ReadyQueueCoordinator<T>> {
    let is_lock_free = match descriptor.coordinator {
        CoordinatorKind::Adaptive => workers > 1,
        kind => kind == CoordinatorKind::LockFree,
    };
    match is_lock_free {
        #[cfg(target_has_atomic = "ptr")]
        true => Box::new(lock_free::LockFree::new(descriptor, workers)),
        _ => Box::new(locked::Locked::new(descriptor.ready_queue_capacity)),
    }
}
