//! The word in which a slot says whom its consumer waits on. Zero means nobody.

use super::Bits;

const KIND: Bits = Bits::new(0, 2);
const SLOT: Bits = KIND.then(24);
const GENERATION: Bits = SLOT.then(12);
/// The other mailbox's count of enqueues as the wait began, which for a question is its place in the queue.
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

    /// The question's place in a queue that `removed` have left: 1 at the head, 0 if it left last, else very large.
    pub(crate) fn position(self, removed: u64) -> u64 {
        ENQUEUED_THEN.since(self.0, removed).wrapping_neg() & ENQUEUED_THEN.max()
    }
}
