//! Keeps a handler that blocks its thread from holding up other actors.
//!
//! tokio runs the task that was woken last next on the same thread, and no other thread can steal it. That makes a
//! request and its reply fast. But when a handler sends a message and then blocks, the worker that it woke is stuck
//! behind it, and tokio's timers may be too. Only a thread outside the executor can notice that. The watchdog's thread
//! checks every 10 ms while there is work, and spawns a spare worker if a turn has lasted from one check to the next.

use std::{
    boxed::Box,
    sync::OnceLock,
    thread::{self, Thread},
    time::Duration,
    vec::Vec,
};

use super::{Dispatcher, worker};
use crate::{
    sync::{
        Arc, AtomicBool,
        Ordering::{Acquire, Relaxed, Release},
    },
    system::System,
};

const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// After this many checks that find no work, the watchdog goes idle until a worker wakes it.
const CHECKS_BEFORE_IDLE: u32 = 20;
/// An idle watchdog still checks this often, because it can miss a worker's wake-up.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Watchdog {
    thread: OnceLock<Thread>,
    is_idle: AtomicBool,
}

impl Watchdog {
    pub(crate) fn start(system: &Arc<System>) {
        // An executor with one thread has no other thread that a spare worker could run on.
        if system.handle.parallelism() == 1 {
            return;
        }
        let watched = system.clone();
        match thread::Builder::new().name("actorscope-watch".into()).spawn(move || watch(&watched)) {
            Ok(thread) => drop(system.watchdog.thread.set(thread.thread().clone())),
            Err(error) => {
                tracing::warn!(%error, "no thread for the watchdog; a handler that blocks may hold up others")
            }
        }
    }

    #[inline]
    pub(crate) fn wake(&self) {
        if self.is_idle.load(Relaxed) && self.is_idle.swap(false, Relaxed) {
            self.thread.get().into_iter().for_each(Thread::unpark);
        }
    }
}

fn watch(system: &Arc<System>) {
    let on_executor =
        || system.dispatchers.iter().enumerate().filter(|(_, dispatcher)| !dispatcher.descriptor.is_blocking);
    let mut seen: Vec<Vec<u64>> =
        on_executor().map(|(_, dispatcher)| std::vec![0; dispatcher.worker_statuses.len()]).collect();
    let mut idle_checks = 0;
    while !system.shutdown_state.has_ended() {
        let is_idle = idle_checks >= CHECKS_BEFORE_IDLE;
        system.watchdog.is_idle.store(is_idle, Relaxed);
        thread::park_timeout(if is_idle { IDLE_CHECK_INTERVAL } else { CHECK_INTERVAL });

        let (mut is_active, mut is_blocked) = (is_idle && !system.watchdog.is_idle.load(Relaxed), false);
        for ((_, dispatcher), seen) in on_executor().zip(&mut seen) {
            for (status, seen) in dispatcher.worker_statuses.iter().zip(seen) {
                let (turns, is_busy) = (status.turns.load(Relaxed), status.actor.load(Relaxed) != 0);
                let has_moved = turns != std::mem::replace(seen, turns);
                is_active |= is_busy || has_moved;
                is_blocked |= is_busy && !has_moved;
            }
        }
        idle_checks = if is_active { 0 } else { CHECKS_BEFORE_IDLE.min(idle_checks + 1) };
        if is_blocked {
            on_executor().for_each(|(number, dispatcher)| spawn_spare_worker(system, number, dispatcher));
        }
    }
}

/// Spawns a spare worker. A task that is spawned from outside the executor goes to a free thread. Even if it finds
/// nothing to run, it makes that thread take over the executor's timers and sockets.
fn spawn_spare_worker(system: &Arc<System>, number: usize, dispatcher: &Dispatcher) {
    if !dispatcher.is_started.load(Relaxed) || dispatcher.has_pending_spare_worker.swap(true, Acquire) {
        return;
    }
    let owned = system.clone();
    system.handle.spawn(Box::pin(async move {
        let dispatcher = owned.dispatcher(number);
        let (regular, spare) = dispatcher.worker_statuses.split_at(dispatcher.workers);
        let blocked = regular.iter().filter(|status| status.actor.load(Relaxed) != 0).count();
        let active_spares = spare.iter().filter(|status| status.is_taken.load(Relaxed)).count();
        let free = spare
            .iter()
            .find(|status| !status.is_taken.load(Relaxed))
            .filter(|_| blocked + active_spares < dispatcher.workers);
        free.iter().for_each(|status| status.is_taken.store(true, Relaxed));
        // This pairs with the swap above, so the next spare worker sees that this status is taken.
        dispatcher.has_pending_spare_worker.store(false, Release);

        owned.timers.fire(owned.handle.now());
        if let Some(status) = free {
            worker::drain(dispatcher, status).await;
            status.is_taken.store(false, Relaxed);
        }
    }));
}
