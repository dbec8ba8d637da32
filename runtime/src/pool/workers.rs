//! A pool's workers, which its router reads and its handles resize.

use std::{boxed::Box, vec::Vec};

use crate::{
    cell::LifecyclePhase,
    config::check_pool_size,
    error::SpawnError,
    reference::ActorRef,
    sync::{Arc, AtomicBool, AtomicU64, Lock, Ordering::Relaxed},
    system_state::SupervisionGroup,
};

/// A worker is drained once it has left the pool and the router has let go of it. So no message is on its way to a
/// worker that is closing.
pub(super) struct Worker<M> {
    pub(super) actor: ActorRef<M>,
    /// No other worker of the pool has had this number.
    pub(super) number: u64,
    /// With a shared queue, the number of the message that it has, or zero while it is free.
    pub(super) busy_with: Arc<AtomicU64>,
    is_retired: AtomicBool,
}

impl<M> Drop for Worker<M> {
    fn drop(&mut self) {
        if self.is_retired.load(Relaxed) {
            self.actor.drain();
        }
    }
}

/// How soon a worker can be expected to take a message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Readiness {
    Free,
    /// It has the message with this number.
    Busy(u64),
    /// It is starting, or has escalated. Either way the router hears from it next.
    Starting,
    /// It waits for its restart, or its last start has failed.
    BackingOff,
    /// Only a resume brings it back.
    Suspended,
}

impl Readiness {
    pub(super) fn of<M>(worker: &Worker<M>) -> Self {
        let cell = worker.actor.cell();
        match worker.busy_with.load(Relaxed) {
            _ if cell.is_suspended_on_request() || cell.flags().is_suspended_twice() => Self::Suspended,
            _ if cell.turn_status.phase() == LifecyclePhase::BackingOff => Self::BackingOff,
            _ if cell.turn_status.retries_start() => Self::BackingOff,
            0 if cell.turn_status.phase() == LifecyclePhase::Working => Self::Free,
            0 => Self::Starting,
            message => Self::Busy(message),
        }
    }
}

type WorkerList<M> = Arc<[Arc<Worker<M>>]>;
pub(super) type SpawnWorker<M> = Box<dyn Fn(&Arc<SupervisionGroup>, u64) -> Result<ActorRef<M>, SpawnError> + Send>;

pub(super) struct Workers<M>(Lock<WorkersState<M>>);

struct WorkersState<M> {
    list: WorkerList<M>,
    /// The size that was last asked for, which a restart of the pool brings back.
    size: usize,
    last_number: u64,
    /// The router's children, or `None` while it restarts or once it has stopped.
    group: Option<Arc<SupervisionGroup>>,
    spawn: SpawnWorker<M>,
}

impl<M> Workers<M> {
    pub(super) fn new(spawn: SpawnWorker<M>) -> Self {
        let state = WorkersState { list: Arc::new([]), size: 0, last_number: 0, group: None, spawn };
        Self(Lock::new(state))
    }

    /// Returns the worker that `choose` picks. If that has stopped, it leaves the pool, and `choose` is asked again.
    pub(super) fn choose(
        &self,
        choose: impl Fn(&[Arc<Worker<M>>]) -> Option<&Arc<Worker<M>>>,
    ) -> Option<Arc<Worker<M>>> {
        loop {
            let worker = choose(&self.list())?.clone();
            if !worker.actor.is_closed() {
                return Some(worker);
            }
            self.change(|_, _| ());
        }
    }

    /// The list may hold workers that have stopped.
    pub(super) fn list(&self) -> WorkerList<M> {
        self.0.with(|state| state.list.clone())
    }

    /// Spawns the workers as members of `group`, unless that has been done.
    pub(super) fn start(&self, group: &Arc<SupervisionGroup>) -> Result<(), SpawnError> {
        self.change(|state, list| match state.group.replace(group.clone()) {
            None => state.fill(list),
            Some(_) => Ok(()),
        })
    }

    /// Forgets the workers, which the router's stop or restart then ends.
    pub(super) fn end(&self) {
        self.change(|state, list| {
            state.group = None;
            list.clear();
        });
    }

    pub(super) fn resize(&self, size: usize) -> Result<(), SpawnError> {
        check_pool_size(size).map_err(SpawnError::Invalid)?;
        self.change(|state, list| {
            state.size = size;
            list.drain(size.min(list.len())..).for_each(|worker| worker.is_retired.store(true, Relaxed));
            let (before, filled) = (list.len(), state.fill(list));
            // A pool that is stopping closes its mailbox, and then tells its workers. So either it has seen the new ones,
            // or this sees that it is closed.
            if state.group.as_ref().and_then(|group| group.pool()).is_some_and(|pool| pool.flags().is_closed()) {
                list.drain(before..).for_each(|worker| worker.actor.stop());
                return Err(pool_has_closed());
            }
            filled
        })
    }

    /// Changes the list, from which the workers that have stopped are removed first.
    fn change<R>(&self, change: impl FnOnce(&mut WorkersState<M>, &mut Vec<Arc<Worker<M>>>) -> R) -> R {
        let (result, _dropped_outside_the_lock) = self.0.with(|state| {
            let mut list = Vec::from_iter(state.list.iter().filter(|worker| !worker.actor.is_closed()).cloned());
            let result = change(state, &mut list);
            (result, std::mem::replace(&mut state.list, list.into()))
        });
        result
    }
}

pub(super) fn pool_has_closed() -> SpawnError {
    SpawnError::Invalid("the pool has stopped, or is stopping; spawn another".into())
}

impl<M> WorkersState<M> {
    fn fill(&mut self, list: &mut Vec<Arc<Worker<M>>>) -> Result<(), SpawnError> {
        let Some(group) = &self.group else { return Ok(()) };
        while list.len() < self.size {
            self.last_number += 1;
            let actor = (self.spawn)(group, self.last_number)?;
            let (number, is_retired) = (self.last_number, AtomicBool::new(false));
            list.push(Arc::new(Worker { actor, number, busy_with: Arc::default(), is_retired }));
        }
        Ok(())
    }
}

/// The workers, from a different one each time, so that equals take turns.
pub(super) fn from_turn<M>(list: &[Arc<Worker<M>>], turn: u64) -> impl Iterator<Item = &Arc<Worker<M>>> {
    let (before, after) = list.split_at(turn as usize % list.len().max(1));
    after.iter().chain(before)
}
