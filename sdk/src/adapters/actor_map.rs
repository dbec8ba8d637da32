//! A sharded map from a library's actor id to the adapter's state for that actor.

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

    /// Locks the shard that holds this id.
    pub(super) fn shard(&self, id: u64) -> MutexGuard<'_, BTreeMap<u64, T>> {
        super::lock(&self.0[id as usize % SHARDS])
    }
}
