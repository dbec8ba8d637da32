//! A dispatcher: a ready queue of jobs, and the workers that give each its turn. It does not know what the jobs are.

mod coordinator;
mod descriptor;
mod dispatcher;
mod job;
#[cfg_attr(not(feature = "std"), path = "no_watchdog.rs")]
mod watchdog;
mod worker;

/// Items that this project's tests and benchmarks use. They are not part of the API.
pub mod internals {
    pub use super::coordinator::{ReadyQueueCoordinator, Rejected, coordinator};
}

pub use descriptor::{CoordinatorKind, DispatcherDescriptor};
pub(crate) use dispatcher::{Dispatcher, Runnable};
pub(crate) use job::{InvokeResult, Job};
pub(crate) use watchdog::Watchdog;
pub(crate) use worker::{WorkerExecutor, yield_now};
