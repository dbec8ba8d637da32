//! Finds what an adapter knows of an actor by the library's id for it.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

const SHARDS: usize = 32;

pub(super) struct ActorMap<T>([Mutex<BTreeMap<u64, T>>; SHARDS]);

impl<T> ActorMap<T> {
    pub(super) const fn new() -> Self {
        Self([const { Mutex::new(BTreeMap::new()) }; SHARDS])
    }

    /// The part of it that has this id.
    pub(super) fn shard(&self, id: u64) -> MutexGuard<'_, BTreeMap<u64, T>> {
        super::lock(&self.0[id as usize % SHARDS])
    }
}
