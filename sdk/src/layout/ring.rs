//! The ring of samples: any number of writers that never wait, and any number of readers that never write.
//!
//! ```text
//! word 0 block   1 capacity, a power of two   8 head   16.. cells of three words
//! ```
//!
//! A writer takes a sequence number from `head`, and overwrites that number's cell. Each of the cell's three words
//! carries the lap of the ring that it was written on, and a reader accepts a cell only if all three show the lap that
//! it expects. So a reader detects a cell that is half written, or whose writer was killed or overtaken, with no lock
//! and no retry. A write would have to be delayed by 4,096 laps to be mistaken for a later one.

use alloc::collections::VecDeque;

use super::{Bits, LINE, Word};
use crate::{MessageType, QueueKind, terms::SampleKind};

pub(crate) const CAPACITY: usize = 1;
const HEAD: usize = LINE;
const CELLS: usize = 2 * LINE;
const CELL_WORDS: usize = 3;

const LAP: Bits = Bits::new(0, 12);
// First word.
const TIME_MS: Bits = LAP.then(40);
const MESSAGE_TYPE: Bits = TIME_MS.then(12);
// Second word.
const TICKS: Bits = LAP.then(48);
const KIND: Bits = TICKS.then(4);
// Third word.
const SLOT: Bits = LAP.then(24);
pub(crate) const GENERATION: Bits = SLOT.then(12);
const WEIGHT: Bits = GENERATION.then(16);

/// The most half-written cells that a reader checks again later. There is at most one for each of the app's threads.
const MAX_UNFINISHED: usize = 256;

pub(crate) const fn words_for(capacity: usize) -> usize {
    CELLS + capacity * CELL_WORDS
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RingEvent {
    pub(crate) kind: SampleKind,
    pub(crate) time_ms: u64,
    pub(crate) ticks: u64,
    pub(crate) slot: u32,
    /// The slot's generation. Only its low bits are stored.
    pub(crate) generation: u64,
    pub(crate) weight: u16,
}

impl RingEvent {
    fn encode(&self) -> [u64; CELL_WORDS] {
        let (kind, message_type) = match self.kind {
            SampleKind::Dwell(queue) => (queue as u64, 0),
            SampleKind::Handler(message_type) => (2, message_type.0),
            SampleKind::BlockedSend => (3, 0),
            SampleKind::Suspension => (4, 0),
        };
        [
            TIME_MS.with(self.time_ms) | MESSAGE_TYPE.with(message_type.into()),
            TICKS.with(self.ticks.min(TICKS.max())) | KIND.with(kind),
            SLOT.with(self.slot.into()) | GENERATION.with(self.generation) | WEIGHT.with(self.weight.into()),
        ]
    }

    /// Decodes a cell. Returns `None` for a kind of event that a later release added.
    fn decode([first, second, third]: [u64; CELL_WORDS]) -> Option<Self> {
        let kind = match KIND.of(second) {
            0 => SampleKind::Dwell(QueueKind::User),
            1 => SampleKind::Dwell(QueueKind::System),
            2 => SampleKind::Handler(MessageType(MESSAGE_TYPE.of(first) as u16)),
            3 => SampleKind::BlockedSend,
            4 => SampleKind::Suspension,
            _ => return None,
        };
        Some(Self {
            kind,
            time_ms: TIME_MS.of(first),
            ticks: TICKS.of(second),
            slot: SLOT.of(third) as u32,
            generation: GENERATION.of(third),
            weight: WEIGHT.of(third) as u16,
        })
    }
}

pub(crate) struct Ring<'a, W> {
    words: &'a [W],
    capacity: u64,
}

impl<'a, W: Word> Ring<'a, W> {
    /// The ring at the start of `words`, if that holds one of this capacity.
    pub(crate) fn new(words: &'a [W], capacity: usize) -> Option<Self> {
        let words = words.get(..words_for(capacity)).filter(|_| capacity.is_power_of_two())?;
        Some(Self { words, capacity: capacity as u64 })
    }

    fn cell(&self, sequence: u64) -> (&'a [W], u64) {
        let start = CELLS + (sequence & (self.capacity - 1)) as usize * CELL_WORDS;
        // Laps count from 1, so that zeroed memory does not look like a written cell.
        let lap = LAP.with((sequence >> self.capacity.trailing_zeros()).wrapping_add(1));
        (&self.words[start..start + CELL_WORDS], lap)
    }

    pub(crate) fn push(&self, event: RingEvent) {
        let (cell, lap) = self.cell(self.words[HEAD].increase(1).wrapping_sub(1));
        for (word, value) in cell.iter().zip(event.encode()) {
            // The store has release ordering, so that a reader of the event also sees the slot and the names that it
            // refers to.
            word.publish(value | lap);
        }
    }

    fn head(&self) -> u64 {
        self.words[HEAD].get()
    }

    /// The time of the latest event that is completely written.
    pub(crate) fn latest_ms(&self) -> Option<u64> {
        let sequences = (0..self.head()).rev().take(MAX_UNFINISHED);
        sequences.filter_map(|sequence| RingEvent::decode(self.read(sequence)?)).map(|event| event.time_ms).max()
    }

    fn read(&self, sequence: u64) -> Option<[u64; CELL_WORDS]> {
        let (cell, lap) = self.cell(sequence);
        let words = [cell[0].get(), cell[1].get(), cell[2].acquire()];
        words.iter().all(|&word| LAP.with(word) == lap).then_some(words)
    }
}

/// One reader's place in one ring.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    next: u64,
    /// The sequence numbers that a writer had taken but not yet written when the cursor passed them.
    unfinished: VecDeque<u64>,
    lost: u64,
}

impl Cursor {
    /// Starts at the oldest event that the ring still holds.
    pub(crate) fn at_oldest<W: Word>(ring: &Ring<'_, W>) -> Self {
        Self { next: ring.head().saturating_sub(ring.capacity), ..Self::default() }
    }

    pub(crate) fn is_at_first_event(&self) -> bool {
        self.next == 0
    }

    pub(crate) fn lost(&self) -> u64 {
        self.lost
    }

    pub(crate) fn unfinished(&self) -> u64 {
        self.unfinished.len() as u64
    }

    /// How many sequence numbers were taken since the last drain, including those whose cells are already overwritten.
    pub(crate) fn behind<W: Word>(&self, ring: &Ring<'_, W>) -> u64 {
        ring.head().saturating_sub(self.next)
    }

    /// Reads up to `limit` new cells, and the unfinished ones again. Returns how many new ones it read.
    pub(crate) fn drain<W: Word>(&mut self, ring: &Ring<'_, W>, limit: u64, mut each: impl FnMut(RingEvent)) -> u64 {
        let head = ring.head();
        let oldest = head.saturating_sub(ring.capacity);
        let mut take = |sequence| ring.read(sequence).map(|words| RingEvent::decode(words).map(&mut each)).is_some();
        let mut lost = oldest.saturating_sub(self.next);

        self.unfinished.retain(|&sequence| {
            let missing = !take(sequence);
            lost = lost.saturating_add(u64::from(missing && sequence < oldest));
            missing && sequence >= oldest
        });
        let start = self.next.max(oldest);
        self.next = start.max(head.min(start.saturating_add(limit)));
        self.unfinished.extend((start..self.next).filter(|&sequence| !take(sequence)));

        let excess = self.unfinished.len().saturating_sub(MAX_UNFINISHED);
        self.unfinished.drain(..excess);
        self.lost = self.lost.saturating_add(lost).saturating_add(excess as u64);
        self.next - start
    }
}
