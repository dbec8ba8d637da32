//! The handle to a pool.

use std::{fmt, ops::Deref, vec::Vec};

use super::workers::{Workers, pool_has_closed};
use crate::{error::SpawnError, reference::ActorRef, sync::Arc};

/// Workers of one type behind one mailbox, from [`ActorSystem::spawn_pool`](crate::ActorSystem::spawn_pool).
///
/// A pool is an actor whose children are the workers, and this dereferences to its [`ActorRef`]. So it is told, asked,
/// watched, looked up, drained and stopped like any other. Its actor type is `Pool`. An asker is shown as waiting for the
/// worker that has its question.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let pool = system.spawn_pool(PoolProps::new(2, || Counter(7))).unwrap();
/// assert_eq!(pool.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 7);
///
/// pool.resize(8).unwrap();
/// assert_eq!(pool.workers().len(), 8);
/// # });
/// ```
pub struct Pool<M> {
    pub(super) router: ActorRef<M>,
    pub(super) workers: Arc<Workers<M>>,
}

impl<M> Pool<M> {
    /// Spawns workers, or takes the newest out of the pool. Those handle the messages that they have, and then stop.
    ///
    /// # Errors
    /// If the size is not from 1 to 100,000, or the pool takes no more messages.
    pub fn resize(&self, size: usize) -> Result<(), SpawnError> {
        if self.is_closed() {
            return Err(pool_has_closed());
        }
        let resized = self.workers.resize(size);
        // The router may be waiting for a free worker.
        self.router.cell().wake_up();
        resized
    }

    /// The workers that get messages now, oldest first.
    pub fn workers(&self) -> Vec<ActorRef<M>> {
        self.workers.list().iter().map(|worker| worker.actor.clone()).filter(|actor| !actor.is_closed()).collect()
    }
}

impl<M> Deref for Pool<M> {
    type Target = ActorRef<M>;

    fn deref(&self) -> &ActorRef<M> {
        &self.router
    }
}

impl<M> From<Pool<M>> for ActorRef<M> {
    fn from(pool: Pool<M>) -> Self {
        pool.router
    }
}

impl<M> Clone for Pool<M> {
    fn clone(&self) -> Self {
        Self { router: self.router.clone(), workers: self.workers.clone() }
    }
}

impl<M> fmt::Debug for Pool<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pool({})", self.info())
    }
}
