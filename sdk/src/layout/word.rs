//! One word of a segment, and the fields packed into it.

use portable_atomic::{AtomicU64, Ordering};

/// The atomic operations that the protocols use. This is a trait so that loom can run the same code on its own atomics.
///
/// Readers map segments read-only, where only relaxed loads are defined; so they acquire with a fence.
pub(crate) trait Word {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
    /// Stores with release ordering.
    fn publish(&self, value: u64);
    /// Adds with release ordering, wrapping, and returns the sum.
    fn increase(&self, by: u64) -> u64;
    /// Replaces the value by what `next` makes of it, which it may be asked for more than once.
    fn change(&self, next: impl FnMut(u64) -> u64);
    fn acquire_fence();
    fn release_fence();

    #[inline]
    fn acquire(&self) -> u64 {
        let value = self.get();
        Self::acquire_fence();
        value
    }

    #[inline]
    fn decrease(&self, by: u64) {
        self.increase(by.wrapping_neg());
    }
}

macro_rules! impl_word {
    ($atomic:ty, $fence:path) => {
        impl Word for $atomic {
            #[inline]
            fn get(&self) -> u64 {
                self.load(Ordering::Relaxed)
            }
            #[inline]
            fn set(&self, value: u64) {
                self.store(value, Ordering::Relaxed);
            }
            #[inline]
            fn publish(&self, value: u64) {
                self.store(value, Ordering::Release);
            }
            #[inline]
            fn increase(&self, by: u64) -> u64 {
                self.fetch_add(by, Ordering::Release).wrapping_add(by)
            }
            #[inline]
            fn change(&self, mut next: impl FnMut(u64) -> u64) {
                let _ = self.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |value| Some(next(value)));
            }
            #[inline]
            fn acquire_fence() {
                $fence(Ordering::Acquire);
            }
            #[inline]
            fn release_fence() {
                $fence(Ordering::Release);
            }
        }
    };
}

impl_word!(AtomicU64, portable_atomic::fence);
#[cfg(test)]
impl_word!(loom::sync::atomic::AtomicU64, loom::sync::atomic::fence);

/// A run of bits in a word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bits {
    shift: u32,
    width: u32,
}

impl Bits {
    pub(crate) const fn new(shift: u32, width: u32) -> Self {
        assert!(width < 64 && shift + width <= 64);
        Self { shift, width }
    }

    /// The run that follows this one.
    pub(crate) const fn then(self, width: u32) -> Self {
        Self::new(self.shift + self.width, width)
    }

    #[inline]
    pub(crate) const fn max(self) -> u64 {
        (1 << self.width) - 1
    }

    #[inline]
    pub(crate) const fn of(self, word: u64) -> u64 {
        (word >> self.shift) & self.max()
    }

    /// Shifts a value into this field, and drops the high bits that do not fit.
    #[inline]
    pub(crate) const fn with(self, value: u64) -> u64 {
        (value & self.max()) << self.shift
    }

    /// `word` with another value in this field.
    #[inline]
    pub(crate) const fn replace(self, word: u64, value: u64) -> u64 {
        word & !self.with(u64::MAX) | self.with(value)
    }

    /// How far `value` has moved on from this field of `word`, both having wrapped to the field's width.
    #[inline]
    pub(crate) const fn since(self, word: u64, value: u64) -> u64 {
        value.wrapping_sub(self.of(word)) & self.max()
    }

    /// Like [`since`](Self::since), for times: a field that is ahead of `now` gives zero.
    #[inline]
    pub(crate) const fn elapsed(self, word: u64, now: u64) -> u64 {
        let elapsed = self.since(word, now);
        if elapsed > self.max() - self.max() / 16 { 0 } else { elapsed }
    }
}
