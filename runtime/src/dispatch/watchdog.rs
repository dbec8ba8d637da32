//! Keeps a handler that blocks its thread from holding up other actors.
//!
//! tokio runs the task that was woken last next on the same thread, and no other thread can steal it. That makes a
//! request and its reply fast. But when a handler sends a message and then blocks, the worker that it woke is stuck
//! behind it, and tokio's timers may be too. Only a thread outside the executor can notice that. The watchdog's thread
//! checks every 10 ms while there is work, and spawns a spare worker if a turn has lasted from one check to the next.

use std::{
    boxed::Box,
    thread::{self, Thread},
    time::Duration,
    vec::Vec,
};

use super::{
    dispatcher::{Dispatcher, Runnable},
    worker,
};
use crate::{
    services::Services,
    sync::{
        Arc, AtomicBool,
        Ordering::{Acquire, Relaxed, Release},
    },
};

const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// After this many checks that find no work, the watchdog goes idle until a worker wakes it.
const CHECKS_BEFORE_IDLE: u32 = 20;
/// An idle watchdog still checks this often, because it can miss a worker's wake-up.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// `None` if it has no thread.
pub(crate) struct Watchdog(Option<(Thread, Arc<WatchdogFlags>)>);

#[derive(Default)]
struct WatchdogFlags {
    is_idle: AtomicBool,
    is_stopped: AtomicBool,
}

impl Watchdog {
    pub(crate) fn start<R: Runnable>(services: &Arc<Services>, dispatchers: &[Arc<Dispatcher<R>>]) -> Self {
        // An executor with one thread has no other thread that a spare worker could run on.
        if services.handle().parallelism() == 1 {
            return Self(None);
        }
        let on_executor = Vec::from_iter(dispatchers.iter().filter(|it| !it.descriptor.is_blocking).cloned());
        let (flags, services) = (Arc::<WatchdogFlags>::default(), services.clone());
        let own = flags.clone();
        let spawned =
            thread::Builder::new().name("actorscope-watch".into()).spawn(move || watch(&own, &services, &on_executor));
        if let Err(error) = &spawned {
            tracing::warn!(%error, "no thread for the watchdog; a handler that blocks may hold up others");
        }
        Self(spawned.ok().map(|thread| (thread.thread().clone(), flags)))
    }

    #[inline]
    pub(crate) fn wake(&self) {
        if let Some((thread, flags)) = &self.0
            && flags.is_idle.load(Relaxed)
            && flags.is_idle.swap(false, Relaxed)
        {
            thread.unpark();
        }
    }

    pub(crate) fn stop(&self) {
        if let Some((thread, flags)) = &self.0 {
            flags.is_stopped.store(true, Relaxed);
            thread.unpark();
        }
    }
}

fn watch<R: Runnable>(flags: &WatchdogFlags, services: &Arc<Services>, dispatchers: &[Arc<Dispatcher<R>>]) {
    let mut seen = Vec::from_iter(dispatchers.iter().map(|dispatcher| std::vec![0; dispatcher.worker_statuses.len()]));
    let mut idle_checks = 0;
    while !flags.is_stopped.load(Relaxed) {
        let is_idle = idle_checks >= CHECKS_BEFORE_IDLE;
        flags.is_idle.store(is_idle, Relaxed);
        thread::park_timeout(if is_idle { IDLE_CHECK_INTERVAL } else { CHECK_INTERVAL });

        let (mut is_active, mut is_blocked) = (is_idle && !flags.is_idle.load(Relaxed), false);
        for (dispatcher, seen) in dispatchers.iter().zip(&mut seen) {
            for (status, seen) in dispatcher.worker_statuses.iter().zip(seen) {
                let (turns, is_busy) = (status.turns.load(Relaxed), status.job.load(Relaxed) != 0);
                let has_moved = turns != std::mem::replace(seen, turns);
                is_active |= is_busy || has_moved;
                is_blocked |= is_busy && !has_moved;
            }
        }
        idle_checks = if is_active { 0 } else { CHECKS_BEFORE_IDLE.min(idle_checks + 1) };
        if is_blocked {
            dispatchers.iter().for_each(|dispatcher| spawn_spare_worker(services, dispatcher));
        }
    }
}

/// Spawns a spare worker. A task that is spawned from outside the executor goes to a free thread. Even if it finds
/// nothing to run, it makes that thread take over the executor's timers and sockets.
fn spawn_spare_worker<R: Runnable>(services: &Arc<Services>, dispatcher: &Arc<Dispatcher<R>>) {
    if !dispatcher.is_started.load(Relaxed) || dispatcher.has_pending_spare_worker.swap(true, Acquire) {
        return;
    }
    let (owned, dispatcher) = (services.clone(), dispatcher.clone());
    services.handle().spawn(Box::pin(async move {
        let (regular, spare) = dispatcher.worker_statuses.split_at(dispatcher.workers);
        let blocked = regular.iter().filter(|status| status.job.load(Relaxed) != 0).count();
        let active_spares = spare.iter().filter(|status| status.is_taken.load(Relaxed)).count();
        let free = spare
            .iter()
            .find(|status| !status.is_taken.load(Relaxed))
            .filter(|_| blocked + active_spares < dispatcher.workers);
        free.iter().for_each(|status| status.is_taken.store(true, Relaxed));
        // This pairs with the swap above, so the next spare worker sees that this status is taken.
        dispatcher.has_pending_spare_worker.store(false, Release);

        owned.timers.fire(owned.timers.now());
        if let Some(status) = free {
            worker::drain(&dispatcher, status).await;
            status.is_taken.store(false, Relaxed);
        }
    }));
}
