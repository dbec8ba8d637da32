//! Waiting for a condition, with a deadline that only a broken product reaches.

use std::{
    thread,
    time::{Duration, Instant},
};

pub(crate) const DEADLINE: Duration = Duration::from_secs(45);

/// Repeats `attempt` until it succeeds. At the deadline it panics with the last error, which should say what was seen.
#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Result<T, String>) -> T {
    eventually_within(DEADLINE, what, attempt)
}

/// [`eventually`], for what needs a longer deadline.
#[track_caller]
pub fn eventually_within<T>(deadline: Duration, what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > deadline => panic!("waited {deadline:?} for {what}\n{seen}"),
            // A short wait ends promptly, and a long one leaves the cores to what it waits for.
            Err(_) => thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(250))),
        }
    }
}

/// [`eventually`], for a condition with nothing more to say.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || if holds() { Ok(()) } else { Err(String::new()) });
}
