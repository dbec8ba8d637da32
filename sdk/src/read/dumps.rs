//! Reads what the watchdog publishes. Only the collector uses it, so it may change in any release.

use std::sync::Arc;

use super::MailboxSyncHandle;
use crate::{
    dump::{
        Place, Symbols, TaskDump,
        wire::{self, Wire},
    },
    layout::document::{TOPICS, Topic},
};

/// The latest dump of one process, and its symbols.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct DumpReader {
    /// `None` if the process has no watchdog, or its latest dump is damaged.
    pub dump: Option<Arc<TaskDump>>,
    pub symbols: Option<Arc<Symbols>>,
    /// Where the panic was that ends the process.
    pub fatal_panic: Option<Arc<Place>>,
    serials: [u64; TOPICS],
}

impl DumpReader {
    /// Reads what is new. Call it after a refresh.
    pub fn update(&mut self, handle: &MailboxSyncHandle) {
        let is_new = update(&mut self.dump, &mut self.serials, Topic::Dump, handle);
        update(&mut self.symbols, &mut self.serials, Topic::Symbols, handle);
        update(&mut self.fatal_panic, &mut self.serials, Topic::FatalPanic, handle);
        if let (true, Some(dump), Some(symbols)) = (is_new, &mut self.dump, &self.symbols) {
            Arc::make_mut(dump).merge_equal_groups(symbols);
        }
    }

    pub(super) fn last_heartbeat_ms(handle: &MailboxSyncHandle) -> Option<u64> {
        let mut dump = None::<Arc<TaskDump>>;
        update(&mut dump, &mut [0; TOPICS], Topic::Dump, handle);
        Some(dump?.taken_ms)
    }
}

/// Returns whether there was a new one.
fn update<T: Wire>(
    latest: &mut Option<Arc<T>>,
    serials: &mut [u64; TOPICS],
    topic: Topic,
    handle: &MailboxSyncHandle,
) -> bool {
    let known = &mut serials[topic as usize];
    let new = handle.index.document(handle.source.words(), topic).and_then(|it| it.read(*known));
    let Some((serial, bytes)) = new else { return false };
    (*known, *latest) = (serial, wire::decode(&bytes).map(Arc::new));
    true
}
