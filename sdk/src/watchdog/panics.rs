//! The panic hook, and the line of the panic that a process dies of.
//!
//! Most panics are caught, and explain no later death. So a line reaches the segment only once the end is certain: at once
//! where panics abort, and otherwise in the `exit` that follows a panic in `main`.

use std::{boxed::Box, sync::Mutex};

use crate::{
    dump::Place,
    hub::{FatalPanicBlock, Hub},
    watch::ending,
};

/// Whoever takes it writes it. A dying thread only tries the lock, since in a forked child nobody may release it.
static BLOCK: Mutex<Option<FatalPanicBlock>> = Mutex::new(None);

/// From now on, the line goes to this hub's segment.
pub(super) fn report_to(hub: &'static Hub) {
    let reserved = FatalPanicBlock::reserve(hub);
    if let Ok(mut block) = BLOCK.try_lock() {
        *block = reserved;
    }
}

fn write(place: &Place) {
    if let Some(block) = BLOCK.try_lock().ok().and_then(|mut block| block.take()) {
        block.write(place);
    }
}

/// Adds a panic hook that notes the line, and calls the hook that was there before.
pub(super) fn add_hook() {
    if std::thread::panicking() {
        return;
    }
    let before = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let Some(location) = panic.location() else { return before(panic) };
        ending::note_panic(location);
        if cfg!(panic = "abort") {
            write(&location.into());
        }
        before(panic);
        // This comes last, since it notes the time, and printing a backtrace can take seconds.
        #[cfg(unix)]
        if !crate::watch::task::is_in_spawned_task() {
            crate::main_panic::note_panic(location.into());
        }
    }));
    // SAFETY: the function takes no arguments, lives as long as this code does, and never unwinds.
    #[cfg(unix)]
    unsafe {
        libc::atexit(at_exit)
    };
}

#[cfg(unix)]
extern "C" fn at_exit() {
    crate::main_panic::take_place().iter().for_each(write);
}
