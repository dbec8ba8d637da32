//! The trait that the runtime needs an executor to implement, and the implementations that come with it.

#[cfg(feature = "embassy-0_10")]
mod embassy;
#[cfg(any(feature = "std", test))]
pub(crate) mod park;
mod test;
#[cfg(feature = "tokio")]
mod tokio;

use alloc::boxed::Box;
use core::{pin::Pin, time::Duration};

#[cfg(feature = "embassy-0_10")]
pub use embassy::EmbassyRuntimeHandle;
pub use test::{TestHandle, TestRuntime};

#[cfg(feature = "tokio")]
pub use self::tokio::TokioHandle;

/// A future for an executor to run.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// An executor with a clock. A system spawns a task for each worker and one for its timers, however many actors it has.
pub trait RuntimeHandle: Send + Sync + 'static {
    /// Runs a task to its end. Dropping it earlier, as an executor that shuts down does, kills the system's actors.
    fn spawn(&self, task: Task);

    /// Runs a task that may block, on a thread of its own if there can be one.
    fn spawn_blocking(&self, task: Task) {
        self.spawn(task);
    }

    /// The time since any fixed moment. It never goes back.
    fn now(&self) -> Duration;

    /// A future that is ready once [`now`](Self::now) has reached `deadline`.
    fn sleep_until(&self, deadline: Duration) -> Task;

    /// How many tasks can run at once.
    fn parallelism(&self) -> usize {
        1
    }
}
