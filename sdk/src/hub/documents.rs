//! Writes each version of a document into the segment, in a block that is replaced when it is outgrown.

use core::ops::Range;

use portable_atomic::AtomicU64;

use super::{Hub, ObservabilityHub};
use crate::{
    dump::{Symbols, TaskDump, wire},
    layout::{
        LINE, Word, block,
        document::{self, Document, TOPICS, Topic},
    },
};

const FIRST_BYTES: usize = 8 << 10;
const GROWTH: usize = 4;
/// The block of a fatal panic's line, which has room for a path of 470 bytes.
const FATAL_PANIC_WORDS: usize = 16 * LINE;

/// The one writer of a hub's dumps and symbols.
#[derive(Debug)]
#[doc(hidden)]
pub struct DumpWriter {
    hub: ObservabilityHub,
    /// For each topic, its last serial and the words of its block.
    blocks: [(u64, Range<usize>); TOPICS],
}

impl DumpWriter {
    /// Besides the watchdog, only the collector's tests use it, to make dumps up.
    pub fn new(hub: ObservabilityHub) -> Self {
        Self { hub, blocks: Default::default() }
    }

    /// Returns whether there was room for it.
    pub fn write_dump(&mut self, dump: &TaskDump) -> bool {
        self.write(Topic::Dump, &wire::encode(dump))
    }

    /// Returns whether there was room for them.
    pub fn write_symbols(&mut self, symbols: &Symbols) -> bool {
        self.write(Topic::Symbols, &wire::encode(symbols))
    }

    fn write(&mut self, topic: Topic, bytes: &[u8]) -> bool {
        let (Some(hub), (serial, words)) = (&self.hub.0, &mut self.blocks[topic as usize]) else { return false };
        let block = hub.segment.region().words().get(words.clone()).filter(|block| !block.is_empty()).map(Document);
        match block.filter(|block| bytes.len() <= block.capacity()) {
            Some(block) => block.write(*serial + 1, bytes),
            None => match append(hub, topic, *serial + 1, bytes) {
                Some(larger) => *words = larger,
                None => return false,
            },
        }
        *serial += 1;
        true
    }
}

fn append(hub: &Hub, topic: Topic, serial: u64, bytes: &[u8]) -> Option<Range<usize>> {
    let sizes = core::iter::successors(Some(FIRST_BYTES), |size| Some(size * GROWTH));
    let size = sizes.take_while(|&size| size <= document::MAX_BYTES).find(|&size| size >= bytes.len())?;
    let words = document::words_for(size).next_multiple_of(LINE);
    append_block(hub, topic, words, |document| document.write(serial, bytes))
}

fn append_block(
    hub: &Hub,
    topic: Topic,
    words: usize,
    fill: impl FnOnce(Document<'_, AtomicU64>),
) -> Option<Range<usize>> {
    // Blocks are appended under the registry's lock.
    let offset = hub.with_registry(|_| {
        hub.segment.append(block::DOCUMENT, words, |block| {
            block[document::TOPIC].set(topic as u64);
            fill(Document(block));
        })
    });
    offset?.ok().map(|offset| offset..offset + words)
}

/// Room for the line of the panic that ends the process. It is set aside early, since the thread that panics may hold the
/// registry's lock.
#[cfg(feature = "tasks")]
pub(crate) struct FatalPanicBlock(Document<'static, AtomicU64>);

#[cfg(feature = "tasks")]
impl FatalPanicBlock {
    pub(crate) fn reserve(hub: &'static Hub) -> Option<Self> {
        let words = append_block(hub, Topic::FatalPanic, FATAL_PANIC_WORDS, |_| ())?;
        hub.segment.region().words().get(words).map(|block| Self(Document(block)))
    }

    pub(crate) fn write(self, place: &crate::dump::Place) {
        let bytes = wire::encode(place);
        if bytes.len() <= self.0.capacity() {
            self.0.write(1, &bytes);
        }
    }
}

/// The words that every size of block takes, for the dump and for its symbols, and those of a fatal panic.
pub(super) const WORST_CASE_WORDS: usize = 2 * 2 * document::words_for(document::MAX_BYTES) + FATAL_PANIC_WORDS;

#[test]
#[cfg(feature = "tasks")]
fn a_fatal_panics_path_is_whole_or_left_out() {
    let written = |file: &str| {
        let hub = ObservabilityHub::builder("shop").private().build().unwrap();
        let hub = std::boxed::Box::leak(std::boxed::Box::new(hub));
        let place = crate::dump::Place { file: file.into(), line: u32::MAX };
        FatalPanicBlock::reserve(hub.0.as_ref().unwrap()).unwrap().write(&place);
        let mut reader = crate::read::DumpReader::default();
        reader.update(&hub.sync_handle().unwrap());
        reader.fatal_panic.map(|place| place.file.len())
    };
    assert_eq!([470, 500].map(|bytes| written(&"a".repeat(bytes))), [Some(470), None]);
}
