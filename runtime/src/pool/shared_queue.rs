//! Finds the worker that is free, for a pool whose messages wait in its own mailbox.

use std::{future::poll_fn, task::Poll};

use actorscope::Wait;

use super::workers::{Readiness, Worker, Workers, from_turn};
use crate::{
    cell::{ActorCell, Consumer, RouterWait},
    sync::{Arc, AtomicU64, Ordering::Relaxed},
};

/// Waits until the readiest worker is `enough`, and returns it. It gives `None` if no worker is left, or a signal comes.
///
/// Meanwhile the wait graph shows the pool as waiting for the worker that has been busy for longest.
pub(super) async fn wait_for_worker<M>(
    workers: &Workers<M>,
    router: &mut Consumer<M>,
    turn: u64,
    has_message: bool,
    enough: impl Fn(Readiness, &Consumer<M>) -> bool,
) -> Option<Arc<Worker<M>>> {
    let mut waiting: Option<((u64, Readiness), Wait)> = None;
    let worker = poll_fn(|task| {
        let router = &mut *router;
        let readiest = workers.choose(|list| from_turn(list, turn).min_by_key(|worker| Readiness::of(worker)));
        let Some(worker) = readiest.filter(|_| !router.has_signals()) else { return Poll::Ready(None) };
        let on = (worker.number, Readiness::of(&worker));
        if enough(on.1, router) {
            return Poll::Ready(Some(worker));
        }
        if let Some((_, mut over)) = waiting.take_if(|(before, _)| *before != on) {
            over.polled(true);
        }
        waiting.get_or_insert_with(|| (on, worker.actor.cell().telemetry.asked())).1.polled(false);
        let list = workers.list();
        for suspended in list.iter().map(|worker| worker.actor.cell()).filter(|it| it.flags().is_suspended()) {
            suspended.wake_at_resume(&router.owner);
        }
        // One may have been resumed since it was passed over.
        if list.iter().any(|worker| Readiness::of(worker) < on.1) {
            router.owner.wake_up();
        }
        if !has_message {
            router.owner.turn_status.set_router_wait(RouterWait::WithNoMessage);
        } else if list.iter().all(|worker| worker.actor.cell().is_suspended_on_request()) {
            router.owner.turn_status.set_router_wait(RouterWait::ForResume);
        }
        ActorCell::expect_wake_up(task);
        Poll::Pending
    })
    .await;
    waiting.iter_mut().for_each(|(_, over)| over.polled(true));
    worker
}

/// A message of a shared queue carries this, and its worker drops it when it is ready for the next.
pub(super) struct FreeOnDrop {
    busy_with: Arc<AtomicU64>,
    router: ActorCell,
}

impl FreeOnDrop {
    pub(super) fn new<M>(worker: &Worker<M>, message: u64, router: &ActorCell) -> Self {
        worker.busy_with.store(message, Relaxed);
        Self { busy_with: worker.busy_with.clone(), router: router.clone() }
    }
}

impl Drop for FreeOnDrop {
    fn drop(&mut self) {
        // Waking orders this store before the router's turn.
        self.busy_with.store(0, Relaxed);
        self.router.wake_up();
    }
}
