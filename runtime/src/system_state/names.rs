//! The live actors that have names.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, btree_map::Entry},
    format,
    string::String,
    vec::Vec,
};
use core::any::Any;

use crate::{
    error::SpawnError,
    info::{ActorId, ActorInfo},
    reference::ActorRef,
    sync::Lock,
};

/// An `ActorRef<M>`, or `None` while its actor is being spawned.
type AnyActorRef = Option<Box<dyn Any + Send>>;

#[derive(Default)]
pub(crate) struct NameRegistry(Lock<BTreeMap<String, (ActorId, AnyActorRef)>>);

impl NameRegistry {
    pub(crate) fn reserve(&self, actor: &ActorInfo) -> Result<(), SpawnError> {
        let Some(name) = actor.name() else { return Ok(()) };
        self.0.with(|names| match names.entry(name.into()) {
            Entry::Vacant(free) => Ok(_ = free.insert((actor.id(), None))),
            Entry::Occupied(_) => Err(SpawnError::NameTaken(name.into())),
        })
    }

    pub(crate) fn publish<M: Send + 'static>(&self, actor: &ActorRef<M>) {
        if let Some(name) = actor.info().name() {
            self.0.with(|names| names.get_mut(name).map(|(_, entry)| *entry = Some(Box::new(actor.clone()))));
        }
    }

    pub(crate) fn release(&self, actor: &ActorInfo) {
        if let Some(name) = actor.name() {
            self.0.with(|names| names.get(name).is_some_and(|(id, _)| *id == actor.id()).then(|| names.remove(name)));
        }
    }

    /// Frees the names of an actor that is being killed and of all its descendants, so that a new parent can use them
    /// at once.
    pub(crate) fn release_with_descendants(&self, actor: &ActorInfo) {
        self.release(actor);
        if let Some(name) = actor.name() {
            // `0` follows `/` in ASCII, so this range holds exactly the names that start with `name/`.
            let below = format!("{name}/")..format!("{name}0");
            drop(self.0.with(|names| names.extract_if(below, |_, _| true).collect::<Vec<_>>()));
        }
    }

    pub(crate) fn lookup<M: 'static>(&self, name: &str) -> Option<ActorRef<M>> {
        self.0.with(|names| names.get(name)?.1.as_ref()?.downcast_ref().cloned())
    }
}
