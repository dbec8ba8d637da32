//! What kind of dispatcher an actor runs on.

use alloc::string::String;
use core::time::Duration;

/// How a dispatcher's ready queue is built.
///
/// ```
/// use actorscope_runtime::{CoordinatorKind, DispatcherDescriptor};
///
/// let default = DispatcherDescriptor::new();
/// assert_eq!(default.coordinator(CoordinatorKind::Adaptive), default);
/// assert_ne!(default.coordinator(CoordinatorKind::Locked), default);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CoordinatorKind {
    /// Uses a locked queue for one worker, and a lock-free one for more.
    #[default]
    Adaptive,
    /// One lock around one queue, which is the cheapest when nobody contends for it.
    Locked,
    /// A lock-free queue. On cores with no compare-and-swap, this too is locked.
    LockFree,
}

/// A pool of workers that share the actors given to it.
///
/// An invalid option, such as zero workers, makes every spawn on the dispatcher fail with
/// [`SpawnError::Invalid`](crate::SpawnError::Invalid).
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// let runtime = TestRuntime::new();
/// let system = ActorSystem::builder()
///     .dispatcher("database", DispatcherDescriptor::blocking().workers(4))
///     .dispatcher("fair", DispatcherDescriptor::new().throughput(1))
///     .build_on(runtime.handle());
///
/// system.spawn(Props::new(|| Counter(0)).dispatcher("database")).unwrap();
/// assert_eq!(system.dump()[0].workers.len(), 4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct DispatcherDescriptor {
    pub(crate) is_blocking: bool,
    pub(crate) workers: Option<usize>,
    pub(crate) throughput: u32,
    pub(crate) throughput_deadline: Option<Duration>,
    pub(crate) coordinator: CoordinatorKind,
    pub(crate) ready_queue_capacity: Option<usize>,
}

const MOST_WORKERS: usize = 4096;

impl DispatcherDescriptor {
    /// A dispatcher whose workers are tasks of the executor, one for each of its threads.
    pub fn new() -> Self {
        Self {
            is_blocking: false,
            workers: None,
            throughput: 64,
            throughput_deadline: None,
            coordinator: CoordinatorKind::Adaptive,
            ready_queue_capacity: None,
        }
    }

    /// A dispatcher whose workers have a thread each, 16 by default, for handlers that block or compute at length. Its
    /// throughput is 1.
    ///
    /// Without `std` the default is one worker: there are no threads, and the tables for 16 would take 9 KiB.
    pub fn blocking() -> Self {
        let workers = if cfg!(feature = "std") { 16 } else { 1 };
        Self { is_blocking: true, workers: Some(workers), throughput: 1, ..Self::new() }
    }

    /// The most actors that run at once. The workers start with the dispatcher's first actor.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = Some(workers);
        self
    }

    /// The most messages that one actor handles before the next has its turn. Default: 64.
    pub fn throughput(mut self, messages: u32) -> Self {
        self.throughput = messages;
        self
    }

    /// Also ends a turn, between two messages, once it has taken this long. That costs a clock reading for each message.
    pub fn throughput_deadline(mut self, time: Duration) -> Self {
        self.throughput_deadline = Some(time).filter(|time| !time.is_zero());
        self
    }

    /// How the ready queue is built.
    pub fn coordinator(mut self, kind: CoordinatorKind) -> Self {
        self.coordinator = kind;
        self
    }

    /// Bounds the ready queue. A mailbox that finds it full waits on a separate list, and is
    /// [reported](crate::events::ExecutionRejected). By default there is room for every actor.
    pub fn ready_queue_capacity(mut self, mailboxes: usize) -> Self {
        self.ready_queue_capacity = Some(mailboxes);
        self
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.workers.is_some_and(|workers| !(1..=MOST_WORKERS).contains(&workers)) {
            return Err(alloc::format!("the number of workers has to be from 1 to {MOST_WORKERS}"));
        }
        if self.throughput == 0 || self.ready_queue_capacity == Some(0) {
            return Err("with a throughput or a ready queue of 0, nothing would run; use 1 or more".into());
        }
        Ok(())
    }
}

impl Default for DispatcherDescriptor {
    fn default() -> Self {
        Self::new()
    }
}
