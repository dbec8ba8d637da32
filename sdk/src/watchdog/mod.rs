//! The one thread that this crate may start. Each second it looks at what [tasks, threads and locks](crate::watch) have
//! recorded, and publishes a [dump](crate::dump).

#[cfg(unix)]
pub(crate) mod automatic;
mod broadcasts;
mod executors;
mod groups;
mod locks;
mod look;
mod needed;
mod panics;
mod questions;
mod stacks;
mod symbol_table;
mod symbols;
mod tasks;
mod threads;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
    time::{Duration, Instant},
};

use look::Watchdog;

use crate::{ObservabilityHub, hub::Hub, portable::Arc, watch::switch};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A longer gap means that the process was stopped, and tasks are not blamed for that time.
const LONGEST_GAP: Duration = Duration::from_secs(2);

/// Whether to record. The first call after a hub has been installed starts the watchdog.
#[inline]
pub(crate) fn is_running() -> bool {
    switch::is_on() || ObservabilityHub::of_process().is_some_and(start)
}

#[cold]
fn start(hub: &'static Arc<Hub>) -> bool {
    if switch::turn_on() {
        panics::report_to(hub);
        panics::add_hook();
        // If no thread can be had, the records are kept and never read, which does no harm.
        let _ = without_signals(|| thread::Builder::new().name("actorscope".into()).spawn(move || run(hub)));
    }
    switch::is_on()
}

fn run(mut hub: &'static Arc<Hub>) {
    // A short command ends before this, and so pays for no look.
    if hub.is_automatic {
        thread::sleep(BETWEEN_LOOKS);
    }
    let (mut watchdog, mut last_look, mut running) = (Watchdog::new(hub), Instant::now(), Duration::ZERO);
    loop {
        running += core::mem::replace(&mut last_look, Instant::now()).elapsed().min(LONGEST_GAP);
        if let Some(successor) = ObservabilityHub::of_process().filter(|now| !Arc::ptr_eq(now, hub)) {
            (hub, watchdog) = (successor, watchdog.for_hub(successor));
        }
        // The looks have to go on, or the process would seem frozen.
        if catch_unwind(AssertUnwindSafe(|| watchdog.look(running.as_millis() as u64))).is_err() {
            watchdog = Watchdog::after_panic(watchdog);
        }
        #[cfg(unix)]
        automatic::after_look(running);
        thread::sleep(BETWEEN_LOOKS.saturating_sub(last_look.elapsed()).max(BETWEEN_LOOKS / 2));
    }
}

/// A thread that `spawn` starts takes none of the signals that are sent to the process, which the app may be counting on
/// to interrupt a thread of its own, or to reach `sigwait`.
#[cfg(unix)]
fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    // SAFETY: a set of signals is valid as zeroes, and each pointer is to one of these two.
    unsafe {
        let (mut all, mut before) = (core::mem::zeroed(), core::mem::zeroed());
        libc::sigfillset(&raw mut all);
        for fault in [libc::SIGBUS, libc::SIGSEGV, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(&raw mut all, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, core::ptr::null_mut());
        spawned
    }
}

#[cfg(not(unix))]
fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    spawn()
}
