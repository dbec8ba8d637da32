//! What `actorscope-tokio` needs beyond the public API. The two are released together, so this may change.

use alloc::{boxed::Box, format, string::String};
use core::{any::type_name, panic::Location, ptr};
use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use crate::{
    MailboxName,
    hub::{automatic, short_type_name},
    main_panic,
    mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender},
    watch::{lock_class::name_with_file, switch, task, thread},
    watchdog,
};
pub use crate::{
    task::recorded::{watched_closure, watched_future},
    watch::question::note_oneshot,
    watchdog::automatic::start_on_first_use,
};

/// A bounded channel that is named after its caller's place.
#[track_caller]
pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = mpsc::channel(channel_name::<T>(), buffer);
    (sender, receiver.with_maker())
}

/// The same, with no bound.
#[track_caller]
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let (sender, receiver) = mpsc::unbounded_channel(channel_name::<T>());
    (sender, receiver.with_maker())
}

/// The name of a channel of `T` that the caller makes: `mpsc<Order>@src/api.rs`, with a pid such as `line41-1`.
#[track_caller]
fn channel_name<T>() -> MailboxName<'static> {
    /// The name, and how many have been made, by the addresses of the location and of the type's name.
    static MADE: Mutex<BTreeMap<[usize; 2], (&str, u64)>> = Mutex::new(BTreeMap::new());

    let (at, of_type) = (Location::caller(), type_name::<T>());
    // Only a process that has the watchdog may take the lock: a forked child could find it held.
    if !watchdog::is_running() && !switch::is_inherited() {
        return "".into();
    }
    let name = || name_with_file(format!("mpsc<{}>", short_type_name(of_type)), at.file());
    if switch::is_inherited() {
        return name().into();
    }
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = [ptr::from_ref(at).addr(), of_type.as_ptr().addr()];
    let (name, count) = made.entry(key).or_insert_with(|| (Box::leak(String::into_boxed_str(name())), 0));
    *count += 1;
    (*name, format!("line{}-{count}", at.line())).into()
}

/// A worker calls this each time that it parks, so that its stack can be taken though it polls no watched task.
#[inline]
pub fn note_worker() {
    std::thread_local!(static IS_NOTED: core::cell::Cell<bool> = const { core::cell::Cell::new(false) });
    if !IS_NOTED.get() && switch::is_on() {
        IS_NOTED.set(true);
        thread::note_worker();
    }
}

/// Lives for a call of `block_on`. A panic that leaves that on the main thread is a crash, not a clean exit.
#[derive(Debug)]
pub struct BlockOnGuard {
    /// False in a destructor that runs for a panic, and in a spawned task, whose panics the runtime catches.
    counts_panics: bool,
}

impl Default for BlockOnGuard {
    fn default() -> Self {
        let counts_panics = !std::thread::panicking() && !task::is_in_spawned_task();
        if main_panic::has_happened() && counts_panics && main_panic::is_main_thread() {
            main_panic::note_recovery();
        }
        Self { counts_panics }
    }
}

impl Drop for BlockOnGuard {
    fn drop(&mut self) {
        // A test harness catches the panic, and goes on.
        if std::thread::panicking()
            && self.counts_panics
            && main_panic::is_main_thread()
            && !automatic::is_test_binary()
        {
            main_panic::note_unwinding();
        }
    }
}
