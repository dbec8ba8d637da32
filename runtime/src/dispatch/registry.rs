//! The actors of one dispatcher, by index. The ready queue holds indices, so it keeps no actor alive.

use alloc::{boxed::Box, vec::Vec};

use crate::sync::Lock;

/// Names a mailbox on a ready queue. A slot is reused, but never with the same generation, so a stale index finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MailboxIndex {
    /// The slot's number in the registry.
    pub slot: u32,
    /// How many mailboxes have had that slot before this one.
    pub generation: u32,
}

/// The table of actors. It is split into shards, so that workers seldom contend for a lock. A slot's low bits select
/// its shard.
pub(crate) struct MailboxRegistry<T>(Box<[Shard<T>]>);

#[repr(align(64))]
struct Shard<T>(Lock<ShardSlots<T>>);

struct ShardSlots<T> {
    slots: Vec<RegistrySlot<T>>,
    free: Vec<u32>,
}

struct RegistrySlot<T> {
    generation: u32,
    entry: Option<T>,
}

impl<T> MailboxRegistry<T> {
    pub(crate) fn new(workers: usize) -> Self {
        let shards = if workers == 1 { 1 } else { (8 * workers).next_power_of_two() };
        Self((0..shards).map(|_| Shard(Lock::new(ShardSlots { slots: Vec::new(), free: Vec::new() }))).collect())
    }

    /// Reserves an index that has no entry yet. `spread` selects the shard, so any number that varies will do.
    pub(crate) fn reserve(&self, spread: u64) -> MailboxIndex {
        let shard = spread as usize & (self.0.len() - 1);
        self.0[shard].0.with(|shard_slots| {
            let ShardSlots { slots, free } = shard_slots;
            let place = free.pop().unwrap_or_else(|| {
                slots.push(RegistrySlot { generation: 0, entry: None });
                slots.len() as u32 - 1
            });
            MailboxIndex { slot: place << self.shift() | shard as u32, generation: slots[place as usize].generation }
        })
    }

    /// Runs `f` on the index's entry, under its shard's lock; `None` if the index is stale.
    #[inline]
    pub(crate) fn with<R>(&self, index: MailboxIndex, f: impl FnOnce(&mut Option<T>) -> R) -> Option<R> {
        self.shard(index).with(|shard| {
            let slot = shard.slots.get_mut((index.slot >> self.shift()) as usize)?;
            (slot.generation == index.generation).then(|| f(&mut slot.entry))
        })
    }

    pub(crate) fn remove(&self, index: MailboxIndex) -> Option<T> {
        let place = index.slot >> self.shift();
        self.shard(index).with(|shard| {
            let slot = shard.slots.get_mut(place as usize).filter(|slot| slot.generation == index.generation)?;
            slot.generation += 1;
            // A slot that has run out of generations is never used again.
            shard.free.extend((slot.generation < u32::MAX).then_some(place));
            slot.entry.take()
        })
    }

    /// Calls `f` on each entry, and collects the results. The shards are locked one after another, so this is not an
    /// atomic snapshot.
    pub(crate) fn collect<R>(&self, mut f: impl FnMut(&mut T) -> Option<R>) -> Vec<R> {
        let mut found = Vec::new();
        for shard in &self.0 {
            shard.0.with(|shard| found.extend(shard.slots.iter_mut().filter_map(|slot| f(slot.entry.as_mut()?))));
        }
        found
    }

    #[inline]
    fn shift(&self) -> u32 {
        self.0.len().trailing_zeros()
    }

    #[inline]
    fn shard(&self, index: MailboxIndex) -> &Lock<ShardSlots<T>> {
        &self.0[index.slot as usize & (self.0.len() - 1)].0
    }
}

#[cfg(test)]
mod tests {
    use super::MailboxRegistry;

    #[test]
    fn a_stale_index_never_reaches_the_slots_next_actor() {
        for workers in [1, 4] {
            let registry = MailboxRegistry::new(workers);
            let old = registry.reserve(3);
            registry.with(old, |entry| *entry = Some("old"));
            assert_eq!(registry.remove(old), Some("old"));

            let new = registry.reserve(3);
            registry.with(new, |entry| *entry = Some("new"));
            assert_eq!((new.slot, new.generation), (old.slot, old.generation + 1));
            assert_eq!((registry.with(old, |entry| *entry), registry.remove(old)), (None, None));
            assert_eq!(registry.collect(|entry| Some(*entry)), ["new"]);
        }
    }
}
