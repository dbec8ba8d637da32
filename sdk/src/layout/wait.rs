//! The word in which a slot says whom its consumer waits on. Zero means nobody.

use super::Bits;

const KIND: Bits = Bits::new(0, 2);
const SLOT: Bits = KIND.then(24);
const GENERATION: Bits = SLOT.then(12);
/// The other mailbox's count of enqueues when the wait began. For a question, that is its message number.
const ENQUEUED_THEN: Bits = GENERATION.then(26);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitKind {
    Room = 1,
    Reply = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WaitWord(pub(crate) u64);

impl WaitWord {
    pub(crate) fn new(what: WaitKind, slot: u32, generation: u64, enqueued: u64) -> Self {
        Self(
            KIND.with(what as u64)
                | SLOT.with(slot.into())
                | GENERATION.with(generation)
                | ENQUEUED_THEN.with(enqueued),
        )
    }

    #[inline]
    pub(crate) fn what(self) -> Option<WaitKind> {
        [WaitKind::Room, WaitKind::Reply].into_iter().find(|&what| KIND.of(self.0) == what as u64)
    }

    pub(crate) fn slot(self) -> usize {
        SLOT.of(self.0) as usize
    }

    pub(crate) fn is_of_generation(self, generation: u64) -> bool {
        GENERATION.since(self.0, generation) == 0
    }

    /// The question's position in a queue that `removed` messages have left. It is 1 at the head, 0 if the question was
    /// the last to leave, and very large if it left earlier.
    pub(crate) fn position(self, removed: u64) -> u64 {
        ENQUEUED_THEN.since(self.0, removed).wrapping_neg() & ENQUEUED_THEN.max()
    }
}
