//! Finds a message type's number from the address of its name, without a lock and without reading the name.

use alloc::boxed::Box;

use portable_atomic::{AtomicUsize, Ordering};

use crate::{MessageType, layout::max};

/// An open-addressed table from which nothing is removed. Writers hold the registry's lock; readers take none.
#[derive(Debug)]
pub(super) struct NameCache(Box<[CacheEntry]>);

#[derive(Debug, Default)]
struct CacheEntry {
    /// Zero while the entry is free.
    address: AtomicUsize,
    /// The name's length and the type's number, packed together. The length is needed because a name and its prefix can
    /// share an address.
    length_and_number: AtomicUsize,
}

#[derive(Debug)]
pub(super) enum Lookup<'a> {
    Found(MessageType),
    Vacant(Vacancy<'a>),
    Full,
}

#[derive(Debug)]
pub(super) struct Vacancy<'a>(&'a CacheEntry);

impl NameCache {
    /// The table has twice as many entries as the limit, because one name can be at several addresses, and names past
    /// the limit are cached too.
    pub(super) fn new(message_types: usize) -> Self {
        Self((0..(2 * message_types).next_power_of_two()).map(|_| CacheEntry::default()).collect())
    }

    #[inline]
    pub(super) fn find(&self, name: &'static str) -> Lookup<'_> {
        let address = name.as_ptr() as usize;
        let start = (address as u32).wrapping_mul(0x9e37_79b9) as usize >> 16;
        for step in 0..self.0.len() {
            let entry = &self.0[(start + step) & (self.0.len() - 1)];
            // Pairs with the release in `fill`.
            match entry.address.load(Ordering::Acquire) {
                0 => return Lookup::Vacant(Vacancy(entry)),
                found if found == address => {
                    let number = entry.length_and_number.load(Ordering::Relaxed).wrapping_sub(length_part(name));
                    if number < max::MESSAGE_TYPES {
                        return Lookup::Found(MessageType(number as u16));
                    }
                }
                _ => {}
            }
        }
        Lookup::Full
    }
}

impl Vacancy<'_> {
    pub(super) fn fill(self, name: &'static str, number: MessageType) {
        self.0.length_and_number.store(length_part(name) + usize::from(number.0), Ordering::Relaxed);
        self.0.address.store(name.as_ptr() as usize, Ordering::Release);
    }
}

#[inline]
fn length_part(name: &str) -> usize {
    name.len().wrapping_mul(max::MESSAGE_TYPES)
}
