//! The live actors that have names.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, btree_map::Entry},
    string::String,
};
use core::any::Any;

use crate::{ActorInfo, ActorRef, SpawnError, sync::Lock};

/// Each value is an `ActorRef<M>`, or `None` while its actor is being spawned.
#[derive(Default)]
pub(crate) struct Names(Lock<BTreeMap<String, Option<Box<dyn Any + Send>>>>);

impl Names {
    pub(crate) fn reserve(&self, actor: &ActorInfo) -> Result<(), SpawnError> {
        let Some(name) = actor.name() else { return Ok(()) };
        self.0.with(|names| match names.entry(name.into()) {
            Entry::Vacant(free) => Ok(_ = free.insert(None)),
            Entry::Occupied(_) => Err(SpawnError::NameTaken(name.into())),
        })
    }

    pub(crate) fn publish<M: Send + 'static>(&self, actor: &ActorRef<M>) {
        if let Some(name) = actor.info().name() {
            self.0.with(|names| names.get_mut(name).map(|entry| *entry = Some(Box::new(actor.clone()))));
        }
    }

    pub(crate) fn release(&self, actor: &ActorInfo) {
        if let Some(name) = actor.name() {
            self.0.with(|names| names.remove(name));
        }
    }

    pub(crate) fn lookup<M: 'static>(&self, name: &str) -> Option<ActorRef<M>> {
        self.0.with(|names| names.get(name)?.as_ref()?.downcast_ref().cloned())
    }
}
