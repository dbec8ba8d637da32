//! The watchdog's part in a hub that starts by itself.

use std::{
    format,
    string::String,
    sync::{Mutex, Once, PoisonError},
    time::Duration,
    vec::Vec,
};

use crate::{
    ObservabilityHub,
    hub::{automatic, warn},
    memory::transient,
    watch::{pool::Entry, task::TaskRecord},
};

/// A command that ends sooner prints nothing of ours.
const QUIET_FOR: Duration = Duration::from_secs(10);

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// From now on, whatever first needs a hub starts one, and the watchdog. It only stores two pointers, so it may run
/// before `main`.
pub fn start_on_first_use() {
    let _ = automatic::HOOKS.set(automatic::Hooks { start, replaced });
}

fn start() {
    static STARTED: Once = Once::new();
    let mut has_tried = false;
    STARTED.call_once_force(|_| {
        *WARNINGS.lock().unwrap_or_else(PoisonError::into_inner) = automatic::install();
        has_tried = true;
    });
    // The watchdog publishes the segment, so a program that has only channels needs it too.
    if has_tried {
        super::is_running();
    }
}

/// The app has set up a hub of its own.
fn replaced() {
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).clear();
    ObservabilityHub::of_process().into_iter().for_each(|hub| super::panics::report_to(hub));
    // The numbers of the old hub's mailboxes would be taken for those of the new one's.
    for task in Entry::<TaskRecord>::all() {
        task.consumes().for_each(|mailbox| task.stop_consuming(mailbox));
    }
}

/// Does what has waited until the process turned out to be more than a short command.
pub(super) fn after_look(running: Duration) {
    if let Err(error) = transient::publish() {
        let warning =
            format!("cannot publish the segment: {error}; no collector can see this app until it is restarted");
        WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }
    if running >= QUIET_FOR {
        let warnings = core::mem::take(&mut *WARNINGS.lock().unwrap_or_else(PoisonError::into_inner));
        warnings.into_iter().filter(|_| !automatic::is_test_binary()).for_each(warn);
    }
}
