//! A deterministic executor with a clock that only moves when nothing else can.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
};
use core::{
    fmt,
    future::poll_fn,
    mem,
    pin::pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use actorscope::{Clock, ManualClock};

use super::{RuntimeHandle, Task};
use crate::sync::{Arc, Lock, wake_by};

/// The id of the future given to `block_on`.
const MAIN: u64 = 0;

/// An executor for testing your own actors. It runs them on the calling thread, in the same order every time, and skips
/// every wait.
///
/// Actors have to wait with [`Context::sleep`](crate::Context::sleep) and the system's timers, rather than tokio's.
/// Dropping the runtime kills those that are left.
///
/// ```
/// use std::time::Duration;
/// use actorscope_runtime::{ActorSystem, TestRuntime};
///
/// let runtime = TestRuntime::new();
/// let system = ActorSystem::builder().build_on(runtime.handle());
/// runtime.block_on(system.sleep(Duration::from_secs(3600)));
/// assert_eq!(runtime.now(), Duration::from_secs(3600));
/// ```
#[derive(Debug, Default)]
pub struct TestRuntime(TestHandle);

/// A [`TestRuntime`], as a system's [`RuntimeHandle`].
///
/// [`TestRuntime`] has an example.
#[derive(Clone, Default)]
pub struct TestHandle {
    inner: Arc<Lock<ExecutorState>>,
    clock: ManualClock,
}

#[derive(Default)]
struct ExecutorState {
    /// The spawned tasks. A task is taken out of the map while it is being polled.
    tasks: BTreeMap<u64, (Task, Waker)>,
    ready: VecDeque<u64>,
    sleeps: BTreeMap<(Duration, u64), Waker>,
    last_id: u64,
    is_dropped: bool,
}

impl ExecutorState {
    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

struct TaskWaker(Arc<Lock<ExecutorState>>, u64);

impl TaskWaker {
    fn schedule(&self) {
        self.0.with(|inner| {
            if !inner.ready.contains(&self.1) {
                inner.ready.push_back(self.1);
            }
        });
    }
}

wake_by!(TaskWaker, |waker: Arc<Self>| waker.schedule());

impl TestRuntime {
    /// A runtime whose clock is at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The handle to [build a system on](crate::SystemBuilder::build_on).
    pub fn handle(&self) -> TestHandle {
        self.0.clone()
    }

    /// The runtime's clock, which a [hub](actorscope::HubBuilder::clock) can share. Moving it directly fires no timer
    /// until the actors next run.
    pub fn clock(&self) -> ManualClock {
        self.0.clock.clone()
    }

    /// The time on its clock.
    pub fn now(&self) -> Duration {
        self.0.now()
    }

    /// Runs a future and the actors until the future is ready. Whenever all are waiting, the clock jumps to the next timer.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let counter = system.spawn(|| Counter(7)).unwrap();
    /// assert_eq!(runtime.block_on(counter.ask(Command::Get, Duration::from_secs(5))).unwrap(), 7);
    /// ```
    ///
    /// # Panics
    /// If all are waiting and there is no timer, since the future could then never be ready.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let (mut future, waker) = (pin!(future), self.0.waker(MAIN));
        waker.wake_by_ref();
        loop {
            match self.0.inner.with(|inner| inner.ready.pop_front()) {
                Some(MAIN) => match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                    Poll::Ready(output) => return output,
                    Poll::Pending => {}
                },
                Some(id) => self.poll_task(id),
                None => assert!(self.fire_next(Duration::MAX), "deadlock: every task is waiting, and no timer is set"),
            }
        }
    }

    /// Runs the actors until none has anything to do at the present time.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// let counter = system.spawn(|| Counter(0)).unwrap();
    /// counter.try_tell(Command::Add(1)).unwrap();
    /// assert_eq!(counter.len(), 1);
    /// runtime.run_until_idle();
    /// assert!(counter.is_empty());
    /// ```
    pub fn run_until_idle(&self) {
        self.advance(Duration::ZERO);
    }

    /// Moves the clock forward, stopping at each timer on the way to let the actors finish what that starts.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let runtime = actorscope_runtime::TestRuntime::new();
    /// runtime.advance(Duration::from_secs(90));
    /// assert_eq!(runtime.now(), Duration::from_secs(90));
    /// ```
    pub fn advance(&self, by: Duration) {
        let until = self.now().saturating_add(by);
        loop {
            while let Some(id) = self.0.inner.with(|inner| inner.ready.pop_front()) {
                self.poll_task(id);
            }
            if !self.fire_next(until) {
                return self.0.clock.set(until.max(self.now()));
            }
        }
    }

    fn poll_task(&self, id: u64) {
        if let Some((mut task, waker)) = self.0.inner.with(|inner| inner.tasks.remove(&id))
            && task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
        {
            self.0.inner.with(|inner| inner.tasks.insert(id, (task, waker)));
        }
    }

    /// Fires the earliest timer if it is due by `until`. Returns whether it did.
    fn fire_next(&self, until: Duration) -> bool {
        let first = |inner: &mut ExecutorState| {
            Some(inner.sleeps.first_entry().filter(|first| first.key().0 <= until)?.remove_entry())
        };
        let Some(((deadline, _), waker)) = self.0.inner.with(first) else { return false };
        self.0.clock.set(deadline.max(self.now()));
        waker.wake();
        true
    }
}

impl Drop for TestRuntime {
    fn drop(&mut self) {
        drop(
            self.0
                .inner
                .with(|inner| mem::replace(inner, ExecutorState { is_dropped: true, ..ExecutorState::default() })),
        );
    }
}

impl TestHandle {
    fn waker(&self, id: u64) -> Waker {
        Arc::new(TaskWaker(self.inner.clone(), id)).into()
    }
}

impl RuntimeHandle for TestHandle {
    fn spawn(&self, task: Task) {
        if let Some(id) = self.inner.with(|inner| (!inner.is_dropped).then(|| inner.new_id())) {
            let waker = self.waker(id);
            self.inner.with(|inner| inner.tasks.insert(id, (task, waker.clone())));
            waker.wake();
        }
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.clock.now_ns())
    }

    fn sleep_until(&self, deadline: Duration) -> Task {
        struct Registration(TestHandle, (Duration, u64));

        impl Drop for Registration {
            fn drop(&mut self) {
                self.0.inner.with(|inner| inner.sleeps.remove(&self.1));
            }
        }

        let registration = Registration(self.clone(), (deadline, self.inner.with(ExecutorState::new_id)));
        Box::pin(poll_fn(move |cx| {
            let Registration(handle, key) = &registration;
            if handle.now() >= deadline {
                return Poll::Ready(());
            }
            // The clock counts nanoseconds in 64 bits, so a later deadline never comes.
            if deadline.as_nanos() <= u64::MAX.into() {
                handle.inner.with(|inner| inner.sleeps.insert(*key, cx.waker().clone()));
            }
            Poll::Pending
        }))
    }
}

impl fmt::Debug for TestHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestHandle").field("now", &self.now()).finish_non_exhaustive()
    }
}
