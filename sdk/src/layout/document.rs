//! A block that holds the latest version of a document: a [dump](crate::dump), its symbols, or the line of a fatal panic.
//!
//! ```text
//! 0 kind and length   1 topic   2.. two halves, each:  serial | length in bytes | the bytes
//! ```
//!
//! Versions go to the two halves in turn, so one is whole even if the writer is killed in the middle of the other. A
//! half's serial is zero while it is being written. A document that outgrows its block goes on in a larger one, and only
//! the last block of a topic counts.

use alloc::vec::Vec;

use super::Word;

pub(crate) const TOPIC: usize = 1;
const HALVES: usize = 2;
/// The words before a half's bytes.
const SERIAL: usize = 0;
const LENGTH: usize = 1;
const BYTES: usize = 2;

/// The longest document.
pub(crate) const MAX_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Dump = 0,
    Symbols = 1,
    /// A [`Place`](crate::dump::Place), which is written once, by a process that is dying.
    FatalPanic = 2,
}

pub(crate) const TOPICS: usize = 3;

pub(crate) const fn words_for(bytes: usize) -> usize {
    HALVES + 2 * (BYTES + bytes.div_ceil(8))
}

/// A whole block, which is at least a line long.
pub(crate) struct Document<'a, W>(pub(crate) &'a [W]);

impl<W: Word> Document<'_, W> {
    fn half(&self, nth: u64) -> &[W] {
        let words = (self.0.len() - HALVES) / 2;
        &self.0[HALVES + (nth % 2) as usize * words..][..words]
    }

    pub(crate) fn capacity(&self) -> usize {
        ((self.half(0).len() - BYTES) * 8).min(MAX_BYTES)
    }

    /// `serial` is one more than the last, and `bytes` are within the capacity.
    pub(crate) fn write(&self, serial: u64, bytes: &[u8]) {
        let half = self.half(serial);
        half[SERIAL].set(0);
        // Pairs with the fence in `read`: a reader that sees any of the new bytes also sees that the serial has changed.
        W::release_fence();
        half[LENGTH].set(bytes.len() as u64);
        for (word, chunk) in half[BYTES..].iter().zip(bytes.chunks(8)) {
            let mut padded = [0; 8];
            padded[..chunk.len()].copy_from_slice(chunk);
            word.set(u64::from_le_bytes(padded));
        }
        half[SERIAL].publish(serial);
    }

    /// The latest version and its serial, unless that is `known` or the writer got in the way.
    pub(crate) fn read(&self, known: u64) -> Option<(u64, Vec<u8>)> {
        let (serial, half) = [0, 1]
            .map(|nth| self.half(nth))
            .into_iter()
            .map(|half| (half[SERIAL].acquire(), half))
            .max_by_key(|&(serial, _)| serial)?;
        if serial == 0 || serial == known {
            return None;
        }
        let length = usize::try_from(half[LENGTH].get()).unwrap_or(usize::MAX).min(self.capacity());
        let bytes = half[BYTES..].iter().flat_map(|word| word.get().to_le_bytes()).take(length).collect();
        W::acquire_fence();
        (half[SERIAL].get() == serial).then_some((serial, bytes))
    }
}
