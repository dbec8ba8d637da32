//! How the task ended that had a mailbox's receiver. The record lasts for as long as senders keep the mailbox.

use core::{cell::RefCell, panic::Location};
use std::sync::{
    Mutex, PoisonError,
    atomic::{
        AtomicBool, AtomicU32,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::{
    pool::{Entry, StaticRef, pooled},
    switch, task,
};
use crate::dump::{ConsumerEnding, MailboxId, Place};

#[derive(Debug, Default)]
struct EndingRecord {
    /// A sender has been refused since. It is false while the record is unused.
    is_refusing: AtomicBool,
    mailbox: AtomicU32,
    spawned: StaticRef<Location<'static>>,
    has_panicked: AtomicBool,
    /// It counts only if `has_panicked` is set.
    panicked: Mutex<Option<Place>>,
}

pooled!(EndingRecord);

std::thread_local! {
    /// The last panic in a watched task on this thread, with that task's key.
    static LAST_PANIC: RefCell<Option<(u64, Place)>> = const { RefCell::new(None) };
}

/// Notes where the current task panics, if it is watched.
pub(crate) fn note_panic(place: &Location<'_>) {
    if let Some(task) = task::current() {
        let _ = LAST_PANIC.try_with(|last| last.replace(Some((task.key().0, place.into()))));
    }
}

#[derive(Debug)]
pub(crate) struct Ending(&'static Entry<EndingRecord>);

impl Ending {
    pub(crate) fn of_current_task(mailbox: MailboxId) -> Option<Self> {
        let task = task::current().filter(|_| switch::is_on())?;
        let (record, has_panicked) = (Entry::<EndingRecord>::claim()?, std::thread::panicking());
        record.mailbox.store(mailbox.bits, Relaxed);
        record.spawned.set(task.spawned.get());
        record.has_panicked.store(has_panicked, Relaxed);
        if has_panicked {
            let last = LAST_PANIC.try_with(|last| last.borrow().clone()).ok().flatten();
            *record.panicked.lock().unwrap_or_else(PoisonError::into_inner) =
                last.filter(|(key, _)| *key == task.key().0).map(|(_, place)| place);
        }
        Some(Self(record))
    }

    pub(crate) fn note_refusal(&self) {
        self.0.is_refusing.store(true, Release);
    }

    /// Those whose mailboxes senders have tried since.
    pub(crate) fn all_refusing() -> impl Iterator<Item = ConsumerEnding> {
        // The acquire pairs with the release in `note_refusal`.
        Entry::<EndingRecord>::all().filter(|record| record.is_refusing.load(Acquire)).filter_map(|record| {
            let has_panicked = record.has_panicked.load(Relaxed);
            let panicked = || record.panicked.lock().unwrap_or_else(PoisonError::into_inner).clone();
            Some(ConsumerEnding {
                mailbox: MailboxId { bits: record.mailbox.load(Relaxed) },
                spawned: record.spawned.get()?.into(),
                has_panicked,
                panicked: has_panicked.then(panicked).flatten(),
            })
        })
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.is_refusing.store(false, Relaxed);
        self.0.release();
    }
}
