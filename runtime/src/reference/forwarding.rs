//! Tells an asker which worker a pool has passed its question on to, so that the wait graph leads to that worker.

use core::task::Waker;

use crate::{
    cell::ActorCell,
    sync::{Arc, Lock},
};

/// The asker has one clone, and the question carries the other.
#[derive(Clone, Default)]
pub(crate) struct Forwarding(Arc<Lock<(Option<ActorCell>, Option<Waker>)>>);

impl Forwarding {
    pub(crate) fn passed_to(&self, worker: &ActorCell) {
        let asker = self.0.with(|(holder, asker)| {
            *holder = Some(worker.clone());
            asker.take()
        });
        asker.into_iter().for_each(Waker::wake);
    }

    /// Returns the worker, or has `waker` woken when there is one.
    pub(super) fn worker(&self, waker: &Waker) -> Option<ActorCell> {
        self.0.with(|(holder, asker)| {
            *asker = holder.is_none().then(|| waker.clone());
            holder.take()
        })
    }
}
