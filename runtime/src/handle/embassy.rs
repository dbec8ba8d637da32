//! Runs a system on an Embassy executor, with the time of Embassy's driver.

use alloc::{boxed::Box, vec::Vec};
use core::{cell::RefCell, fmt, future::poll_fn, task::Poll, time::Duration};

use actorscope::Clock;
use critical_section::Mutex;
use embassy_executor::{
    SendSpawner,
    raw::{AvailableTask, TaskStorage},
};
use embassy_time_driver::TICK_HZ;

use super::{RuntimeHandle, Task};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The storage of every task spawned so far. Embassy never lets it be freed, because a waker may outlive its task, so
/// later tasks reuse it.
static STORAGES: Mutex<RefCell<Vec<&'static TaskStorage<Task>>>> = Mutex::new(RefCell::new(Vec::new()));

/// Runs a system on an Embassy executor. It needs a heap and a time driver, which a chip's HAL usually has.
///
/// It is also a [`Clock`], for a [hub](actorscope::HubBuilder::clock).
///
/// A handler has its actor's waker, which Embassy's default timer queue refuses with a panic. Wait with
/// [`Context::sleep`](crate::Context::sleep), or turn on one of `embassy-time`'s `generic-queue-*` features.
#[derive(Clone)]
pub struct EmbassyRuntimeHandle {
    spawner: SendSpawner,
}

impl EmbassyRuntimeHandle {
    /// Runs systems on this spawner's executor. `Spawner::make_send` gives such a spawner.
    pub fn new(spawner: SendSpawner) -> Self {
        Self { spawner }
    }
}

impl RuntimeHandle for EmbassyRuntimeHandle {
    fn spawn(&self, task: Task) {
        self.spawner.spawn(claim_storage().initialize(|| task));
    }

    fn now(&self) -> Duration {
        let ticks = embassy_time_driver::now();
        Duration::new(ticks / TICK_HZ, (ticks % TICK_HZ * NANOS_PER_SECOND / TICK_HZ) as u32)
    }

    fn sleep_until(&self, deadline: Duration) -> Task {
        // Round up, or the sleep would end before `now` has reached the deadline.
        let within_second = (u64::from(deadline.subsec_nanos()) * TICK_HZ).div_ceil(NANOS_PER_SECOND);
        let at = deadline.as_secs().saturating_mul(TICK_HZ).saturating_add(within_second);
        Box::pin(poll_fn(move |cx| {
            if embassy_time_driver::now() >= at {
                return Poll::Ready(());
            }
            embassy_time_driver::schedule_wake(at, cx.waker());
            Poll::Pending
        }))
    }
}

impl Clock for EmbassyRuntimeHandle {
    fn now_ns(&self) -> u64 {
        self.now().as_nanos() as u64
    }
}

impl fmt::Debug for EmbassyRuntimeHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbassyRuntimeHandle").finish_non_exhaustive()
    }
}

fn claim_storage() -> AvailableTask<Task> {
    critical_section::with(|section| {
        let mut storages = STORAGES.borrow_ref_mut(section);
        loop {
            match storages.iter().copied().find_map(AvailableTask::claim) {
                Some(storage) => return storage,
                None => storages.push(Box::leak(Box::new(TaskStorage::new()))),
            }
        }
    })
}
