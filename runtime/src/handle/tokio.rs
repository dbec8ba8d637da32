//! tokio as the executor.

use std::{boxed::Box, thread, time::Duration};

use tokio::{runtime::Handle, time::Instant};

use super::{RuntimeHandle, Task, park};

/// Runs a system on a tokio runtime, which needs its timers enabled. It follows tokio's clock, paused or not.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
/// let system = ActorSystem::builder().build_on(TokioHandle::new(runtime.handle().clone()));
///
/// let counter = system.spawn(|| Counter(7)).unwrap();
/// assert_eq!(runtime.block_on(counter.ask(Command::Get, Duration::from_secs(60))).unwrap(), 7);
/// ```
#[derive(Clone, Debug)]
pub struct TokioHandle {
    runtime: Handle,
    origin: Instant,
}

impl TokioHandle {
    /// A handle to the tokio runtime that the caller is in.
    ///
    /// # Panics
    /// Outside a tokio runtime, or in one with no timers.
    #[track_caller]
    pub fn current() -> Self {
        Self::new(Handle::current())
    }

    /// A handle to the given tokio runtime.
    ///
    /// # Panics
    /// If it has no timers.
    #[track_caller]
    pub fn new(runtime: Handle) -> Self {
        let origin = {
            let _runtime = runtime.enter();
            // Making a sleep panics with tokio's own advice if timers are off. That is better now than at the first
            // timeout.
            tokio::time::sleep(Duration::ZERO).deadline()
        };
        Self { runtime, origin }
    }
}

impl RuntimeHandle for TokioHandle {
    fn spawn(&self, task: Task) {
        self.runtime.spawn(task);
    }

    /// Runs the task on a thread of its own. tokio's blocking pool is not used, because its shutdown would wait for a
    /// worker that ends only with the system. The thread enters the runtime but does not drive it, so a handler can use
    /// tokio's timers and sockets, and may also block.
    fn spawn_blocking(&self, task: Task) {
        let runtime = self.runtime.clone();
        let spawned = thread::Builder::new().name("actorscope-block".into()).spawn(move || {
            let _runtime = runtime.enter();
            park::block_on(task);
        });
        if let Err(error) = spawned {
            tracing::error!(%error, "no thread for a blocking worker, so the actor system ends; check the limit on threads");
        }
    }

    #[inline]
    fn now(&self) -> Duration {
        Instant::now().saturating_duration_since(self.origin)
    }

    fn sleep_until(&self, deadline: Duration) -> Task {
        let _runtime = self.runtime.enter();
        match self.origin.checked_add(deadline) {
            Some(deadline) => Box::pin(tokio::time::sleep_until(deadline)),
            None => Box::pin(std::future::pending()),
        }
    }

    fn parallelism(&self) -> usize {
        self.runtime.metrics().num_workers()
    }
}
