//! Whether a panic has unwound out of `main`, and on which line it was.
//!
//! A guard sees only that its thread unwinds, and a panic hook cannot tell whether its panic will be caught. So the line is
//! known only if the thread had exactly one panic just before.
//!
//! Nor can a guard tell whether `main` catches the panic further out. Where the C library gives the exit status, that decides.

use core::{cell::Cell, time::Duration};
use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use crate::dump::Place;

const JUST_BEFORE: Duration = Duration::from_secs(2);

#[cfg(feature = "tasks")]
static ANY_THREAD_HAS_PANICKED: AtomicBool = AtomicBool::new(false);
static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);
/// The lock is only ever tried, since in a forked child nobody may release it.
static PLACE: Mutex<Option<Place>> = Mutex::new(None);

std::thread_local! {
    /// When this thread last panicked, and where, unless another panic came just before that one.
    static LAST_PANIC: Cell<Option<(Instant, Option<Place>)>> = const { Cell::new(None) };
    /// Whether this is the main thread, and has unwound past a guard.
    static HAS_UNWOUND: Cell<bool> = const { Cell::new(false) };
}

/// Notes a panic that may go on to leave `main`.
#[cfg(feature = "tasks")]
pub(crate) fn note_panic(place: Place) {
    ANY_THREAD_HAS_PANICKED.store(true, Relaxed);
    // Either this one or the one that has passed a guard will have been caught, and nothing says which.
    if HAS_UNWOUND.get() {
        set_place(None);
    }
    let _ = LAST_PANIC.try_with(|last| {
        let is_alone = last.take().is_none_or(|(at, _)| at.elapsed() > JUST_BEFORE);
        last.set(Some((Instant::now(), is_alone.then_some(place))));
    });
}

/// Notes that this thread goes on with its work, so its panics so far have been caught. A destructor's work does not count.
#[cfg(feature = "tasks")]
#[inline]
pub(crate) fn forget_panics() {
    if ANY_THREAD_HAS_PANICKED.load(Relaxed) && !std::thread::panicking() {
        let _ = LAST_PANIC.try_with(Cell::take);
    }
}

pub(crate) fn is_main_thread() -> bool {
    std::thread::current().name() == Some("main")
}

/// Notes that the main thread unwinds past a guard, so that the `exit` that follows is not marked as clean.
pub(crate) fn note_unwinding() {
    let (is_first_guard, last) = (!HAS_HAPPENED.swap(true, Relaxed), LAST_PANIC.try_with(Cell::take).ok().flatten());
    // A panic between two guards may be the one that unwinds now, or one that a destructor has caught.
    if is_first_guard {
        set_place(last.filter(|(at, _)| at.elapsed() <= JUST_BEFORE).and_then(|(_, place)| place));
    }
    if !HAS_UNWOUND.replace(true) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        go_by_exit_status();
    }
}

fn set_place(place: Option<Place>) {
    if let Ok(mut noted) = PLACE.try_lock() {
        *noted = place;
    }
}

/// Handlers run in the reverse of the order in which they were added, so this one comes before the hub's.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn go_by_exit_status() {
    use core::ffi::{c_int, c_void};

    /// What a Rust program ends with when a panic leaves `main`.
    const PANICKED: c_int = 101;

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn note_status(status: c_int, _: *mut c_void) {
        if matches!(status, 0 | PANICKED) {
            HAS_HAPPENED.store(status == PANICKED, Relaxed);
        }
    }

    // SAFETY: the handler never unwinds, and ignores its argument. Its code is never unloaded, since a library that can be
    // has its own copy of std, in which no thread is `main`.
    unsafe { on_exit(note_status, core::ptr::null_mut()) };
}

/// Notes that the main thread has caught the panic, and goes on.
#[cfg(feature = "tasks")]
pub(crate) fn note_recovery() {
    HAS_HAPPENED.store(false, Relaxed);
    set_place(None);
}

pub(crate) fn has_happened() -> bool {
    HAS_HAPPENED.load(Relaxed)
}

#[cfg(feature = "tasks")]
pub(crate) fn take_place() -> Option<Place> {
    PLACE.try_lock().ok().filter(|_| has_happened())?.take()
}
