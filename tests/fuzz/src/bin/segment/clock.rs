//! A monotonic clock that only the input moves, so that minutes can pass in one run and a finding can be replayed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static NOW_MS: AtomicU64 = AtomicU64::new(0);

pub fn reset() {
    NOW_MS.store(1_000_000, Relaxed);
}

pub fn advance(ms: u32) {
    NOW_MS.fetch_add(ms.into(), Relaxed);
}

/// Takes the place of the C library's. libFuzzer keeps its own time by the wall clock, which stays real.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> libc::c_int {
    let now_ms = NOW_MS.load(Relaxed) as i64;
    // SAFETY: the caller passes a `timespec` to be written, as it would to the C library.
    unsafe {
        if ![libc::CLOCK_MONOTONIC, libc::CLOCK_MONOTONIC_COARSE].contains(&clock) {
            return libc::syscall(libc::SYS_clock_gettime, clock, time) as libc::c_int;
        }
        time.write(libc::timespec { tv_sec: now_ms / 1000, tv_nsec: now_ms % 1000 * 1_000_000 });
    }
    0
}
