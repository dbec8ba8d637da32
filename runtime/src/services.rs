//! What every mailbox of one system shares: the clock with its timers, the events and the counts of losses.

use alloc::boxed::Box;
use core::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actorscope::ObservabilityHub;

use crate::{
    events::EventStream,
    handle::RuntimeHandle,
    sync::{Arc, AtomicU64},
    timer::{TimerEntry, Timers},
};

pub(crate) struct Services {
    pub(crate) timers: Timers,
    pub(crate) hub: ObservabilityHub,
    pub(crate) events: EventStream,
    pub(crate) dead_letters: AtomicU64,
    /// The messages that were waiting in a mailbox, not suspended, at its end, or that an actor sent to another that had stopped.
    pub(crate) unhandled: AtomicU64,
}

impl Services {
    pub(crate) fn new(handle: Box<dyn RuntimeHandle>, hub: ObservabilityHub) -> Arc<Self> {
        Arc::new(Self {
            timers: Timers::new(handle),
            events: EventStream::new(&hub),
            hub,
            dead_letters: AtomicU64::new(0),
            unhandled: AtomicU64::new(0),
        })
    }

    #[inline]
    pub(crate) fn handle(&self) -> &dyn RuntimeHandle {
        &*self.timers.handle
    }

    #[inline]
    pub(crate) fn now(&self) -> Duration {
        self.handle().now()
    }
}

/// A wait on the system's clock, which in a test is the [`TestRuntime`](crate::TestRuntime)'s.
///
/// Dropping it cancels the timer.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// system.sleep(Duration::from_secs(60)).await;
/// assert_eq!(system.now(), Duration::from_secs(60));
/// # });
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct Sleep {
    services: Arc<Services>,
    timer: TimerEntry,
}

impl Sleep {
    pub(crate) fn new(services: Arc<Services>, duration: Duration) -> Self {
        Self { timer: TimerEntry::at(services.timers.after(duration)), services }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { services, timer } = &mut *self;
        timer.poll(&services.timers, cx)
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.timer.cancel(&self.services.timers);
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("until", &self.timer.deadline.since_start()).finish_non_exhaustive()
    }
}
