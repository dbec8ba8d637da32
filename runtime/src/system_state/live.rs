//! The list of a system's live actors. No message goes through it: only a spawn, a stop, a dump and the shutdown do.

use alloc::{boxed::Box, vec::Vec};

use crate::{cell::AnyMailbox, sync::Lock};

/// An actor's place in the list. Its low bits select the shard.
#[derive(Clone, Copy)]
pub(crate) struct LiveSlot(u32);

/// It is split into shards, so that threads seldom contend for a lock.
pub(crate) struct LiveActors(Box<[Lock<Shard>]>);

#[derive(Default)]
struct Shard {
    actors: Vec<Option<AnyMailbox>>,
    free: Vec<u32>,
}

impl LiveActors {
    pub(super) fn new(threads: usize) -> Self {
        let shards = if cfg!(feature = "std") && threads > 1 { (4 * threads).next_power_of_two() } else { 1 };
        Self((0..shards).map(|_| Lock::default()).collect())
    }

    /// Adds an actor if `is_admitted`. That is asked under the shard's lock, so whoever changes its answer and then
    /// lists the actors misses none.
    pub(crate) fn add(&self, actor: AnyMailbox, is_admitted: impl FnOnce() -> bool) -> Option<LiveSlot> {
        let shard = actor.cell().info.id().0 as usize & (self.0.len() - 1);
        let mut actor = Some(actor);
        self.0[shard].with(|Shard { actors, free }| {
            is_admitted().then(|| {
                let place = free.pop().unwrap_or_else(|| {
                    actors.push(None);
                    actors.len() as u32 - 1
                });
                actors[place as usize] = actor.take();
                LiveSlot(place << self.0.len().trailing_zeros() | shard as u32)
            })
        })
    }

    pub(crate) fn remove(&self, LiveSlot(slot): LiveSlot) {
        let place = slot >> self.0.len().trailing_zeros();
        drop(self.0[slot as usize & (self.0.len() - 1)].with(|shard| {
            shard.free.push(place);
            shard.actors[place as usize].take()
        }));
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|shard| shard.with(|shard| shard.actors.len() - shard.free.len())).sum()
    }

    /// The shards are locked one after another, so this is not an atomic snapshot.
    pub(crate) fn all(&self) -> Vec<AnyMailbox> {
        let mut all = Vec::new();
        for shard in &self.0 {
            shard.with(|shard| shard.actors.iter().flatten().for_each(|actor| all.push(actor.clone())));
        }
        all
    }
}
