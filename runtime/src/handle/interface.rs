//! What the runtime needs of an executor.

use alloc::boxed::Box;
use core::{pin::Pin, time::Duration};

/// A future for an executor to run.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// An executor with a clock. A system spawns a task for each worker and one for its timers, however many actors it has.
/// Each attached stream and each piped future takes one more.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// use std::sync::{Arc, atomic::{AtomicUsize, Ordering::Relaxed}};
///
/// /// Counts the tasks that it passes on to another executor.
/// struct Counting(TestHandle, Arc<AtomicUsize>);
///
/// impl RuntimeHandle for Counting {
///     fn spawn(&self, task: Task) {
///         self.1.fetch_add(1, Relaxed);
///         self.0.spawn(task);
///     }
///
///     fn now(&self) -> Duration {
///         self.0.now()
///     }
///
///     fn sleep_until(&self, deadline: Duration) -> Task {
///         self.0.sleep_until(deadline)
///     }
/// }
///
/// let (runtime, tasks) = (TestRuntime::new(), Arc::new(AtomicUsize::new(0)));
/// let system = ActorSystem::builder().build_on(Counting(runtime.handle(), tasks.clone()));
/// (0..100).for_each(|_| drop(system.spawn(|| Counter(0))));
/// assert_eq!(tasks.load(Relaxed), 2); // one worker, and the timers
/// ```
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
