//! How far a system's shutdown has come, and who waits for it.

use alloc::vec::Vec;
use core::{future::poll_fn, task::Poll};

use crate::{
    error::ShutdownError,
    failure::Failure,
    info::ActorInfo,
    sync::{Arc, AtomicU8, Lock, Ordering::Relaxed},
    waiters::{WaiterGuard, Waiters},
};

#[derive(Clone, Copy)]
pub(crate) enum ShutdownStep {
    /// The actors run on until they have no work. Streams and listeners bring in no more.
    Settling = 1,
    /// Top-level actors are drained, and no new one is admitted.
    Draining,
    /// No actor is admitted, and those that are left are dropped.
    Ending,
    Ended,
}

/// Something other than an actor that a shutdown waits for, or ends.
#[cfg(feature = "std")]
pub(crate) trait ShutdownPart: Send + Sync {
    /// How many messages it is still passing on.
    fn backlog(&self) -> usize {
        0
    }

    /// Whether the shutdown should wait for it.
    fn is_busy(&self) -> bool {
        self.backlog() > 0
    }

    fn end(&self) {}
}

#[derive(Default)]
pub(crate) struct ShutdownProgress {
    /// This is written under the lock.
    step: AtomicU8,
    record: Lock<ShutdownRecord>,
    #[cfg(feature = "std")]
    parts: Lock<Vec<std::sync::Weak<dyn ShutdownPart>>>,
}

#[derive(Default)]
pub(super) struct ShutdownRecord {
    pub(super) escalated: Option<Failure>,
    pub(super) killed: Option<Arc<Vec<ActorInfo>>>,
    pub(super) unhandled: u64,
    waiters: Waiters,
}

impl ShutdownProgress {
    pub(crate) fn has_reached(&self, step: ShutdownStep) -> bool {
        self.step.load(Relaxed) >= step as u8
    }

    /// Returns false if the shutdown had come this far already.
    pub(super) fn advance_to(&self, step: ShutdownStep) -> bool {
        let waiters = self.record.with(|record| {
            (!self.has_reached(step)).then(|| {
                self.step.store(step as u8, Relaxed);
                record.waiters.take()
            })
        });
        waiters.map(Waiters::wake_all).is_some()
    }

    /// Changes the result, unless that is final.
    pub(super) fn record(&self, change: impl FnOnce(&mut ShutdownRecord)) {
        self.record.with(|record| (!self.has_reached(ShutdownStep::Ended)).then(|| change(record)));
    }

    pub(crate) async fn reached(&self, step: ShutdownStep) {
        let mut waiter = WaiterGuard::new(|id| drop(self.record.with(|record| record.waiters.remove(id))));
        poll_fn(|cx| {
            self.record.with(|record| {
                if self.has_reached(step) { Poll::Ready(()) } else { waiter.wait_among(&mut record.waiters, cx) }
            })
        })
        .await;
    }

    pub(crate) async fn ended(&self) -> Result<(), ShutdownError> {
        self.reached(ShutdownStep::Ended).await;
        self.record.with(|ShutdownRecord { escalated, killed, unhandled, .. }| {
            let is_clean = escalated.is_none() && killed.is_none() && *unhandled == 0;
            let error =
                || ShutdownError { unhandled: *unhandled, killed: killed.clone(), escalated: escalated.clone() };
            if is_clean { Ok(()) } else { Err(error()) }
        })
    }

    /// Makes `part` one of the shutdown, for as long as it lives. If the system has ended, it ends at once.
    #[cfg(feature = "std")]
    pub(crate) fn include(&self, part: Arc<dyn ShutdownPart>) {
        self.parts.with(|parts| {
            if parts.len() == parts.capacity() {
                parts.retain(|part| part.strong_count() > 0);
                parts.reserve(parts.len());
            }
            parts.push(Arc::downgrade(&part));
        });
        if self.has_reached(ShutdownStep::Ending) {
            part.end();
        }
    }

    #[cfg(feature = "std")]
    pub(super) fn parts(&self) -> Vec<Arc<dyn ShutdownPart>> {
        self.parts.with(|parts| parts.iter().filter_map(std::sync::Weak::upgrade).collect())
    }
}
