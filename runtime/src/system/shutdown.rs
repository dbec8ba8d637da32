//! How a system ends: in three steps if it is asked to, and at once if its executor goes away.
//!
//! 1. For up to half the timeout, it waits until no actor has work, so that what is in a pipeline reaches its end.
//! 2. It drains the top-level actors, each of which then drains its children.
//! 3. At the timeout, it kills those that are left.

use alloc::{boxed::Box, vec::Vec};
use core::{
    future::poll_fn,
    task::{Poll, Waker},
    time::Duration,
};

use super::System;
use crate::{
    ActorInfo, ActorState, Failure, ShutdownError, Sleep, SuspendReason,
    dispatch::{AnyMailbox, RegisteredActor},
    sync::{Arc, Lock},
};

/// The first pause between two checks of the actors. It doubles each time, because a check takes time in proportion to
/// the number of actors.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);
/// How long the shutdown waits for killed actors. They end at their next `await`, but one that blocks its thread may
/// never reach it.
const KILL_WITHIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct ShutdownState(Lock<ShutdownProgress>);

#[derive(Default)]
struct ShutdownProgress {
    has_begun: bool,
    escalated: Option<Failure>,
    killed: Vec<ActorInfo>,
    has_ended: bool,
    /// The wakers of the tasks that wait for the end, each with its [`ShutdownWaiter`]'s number.
    waiters: Vec<(usize, Waker)>,
    next_waiter: usize,
}

/// A task's wait for the end of the system. Dropping it removes the waker, which would otherwise keep the task's memory
/// alive.
struct ShutdownWaiter<'a>(&'a ShutdownState, usize);

impl ShutdownWaiter<'_> {
    fn take_waker(&self, state: &mut ShutdownProgress) -> Option<Waker> {
        let place = state.waiters.iter().position(|(number, _)| *number == self.1)?;
        Some(state.waiters.swap_remove(place).1)
    }
}

impl Drop for ShutdownWaiter<'_> {
    fn drop(&mut self) {
        drop(self.0.0.with(|state| self.take_waker(state)));
    }
}

impl ShutdownState {
    #[cfg(feature = "std")]
    pub(crate) fn has_ended(&self) -> bool {
        self.0.with(|state| state.has_ended)
    }

    pub(super) async fn ended(&self) -> Result<(), ShutdownError> {
        let waiter = self.0.with(|state| {
            state.next_waiter = state.next_waiter.wrapping_add(1);
            ShutdownWaiter(self, state.next_waiter)
        });
        poll_fn(|cx| {
            let (has_ended, _stale) = self.0.with(|state| {
                let stale = waiter.take_waker(state);
                state.waiters.extend((!state.has_ended).then(|| (waiter.1, cx.waker().clone())));
                (state.has_ended, stale)
            });
            if has_ended { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        let error =
            self.0.with(|state| ShutdownError { killed: state.killed.clone(), escalated: state.escalated.clone() });
        if error.killed.is_empty() && error.escalated.is_none() { Ok(()) } else { Err(error) }
    }
}

/// Starts the shutdown, unless it has already begun. It runs as a task of its own, so it finishes even if its caller
/// stops waiting.
pub(crate) fn begin(system: &Arc<System>, escalated: Option<Failure>) {
    let is_first = system.shutdown_state.0.with(|state| {
        state.escalated = state.escalated.take().or(escalated);
        !core::mem::replace(&mut state.has_begun, true)
    });
    if is_first {
        let guard = EndSystemOnDrop(system.clone());
        system.handle.spawn(Box::pin(async move { run(&guard.0).await }));
    }
}

async fn run(system: &Arc<System>) {
    let (start, timeout) = (system.handle.now(), system.shutdown_timeout);
    wait_until(system, start.saturating_add(timeout / 2), || is_quiet(system)).await;

    system.stop_admitting();
    for dispatcher in &system.dispatchers {
        let top_level = dispatcher.registry.collect(|entry| entry.is_top_level.then(|| entry.mailbox.cell().clone()));
        top_level.iter().for_each(|cell| system.drain(cell));
    }
    wait_until(system, start.saturating_add(timeout), || system.actors() == 0).await;

    let left = system
        .dispatchers
        .iter()
        .flat_map(|dispatcher| dispatcher.registry.collect(|entry| Some(entry.mailbox.cell().clone())));
    // Leave out the actors that have stopped, which stay in the registry until their last turn is over.
    let left: Vec<_> = left.filter(|cell| !cell.state.load().is_closed()).collect();
    system.shutdown_state.0.with(|state| state.killed = left.iter().map(|cell| cell.info.clone()).collect());
    left.iter().for_each(|cell| cell.kill());
    wait_until(system, system.handle.now().saturating_add(KILL_WITHIN), || system.actors() == 0).await;
}

async fn wait_until(system: &Arc<System>, deadline: Duration, is_done: impl Fn() -> bool) {
    let mut pause = FIRST_PAUSE;
    while !is_done() {
        let Some(left) = deadline.checked_sub(system.handle.now()).filter(|left| !left.is_zero()) else { return };
        Sleep::new(system.clone(), pause.min(left)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Whether no actor has work. Actors are checked one after another, so a message could reach one that was already
/// checked. Sending it takes a turn, so the check also requires that no turn began meanwhile.
fn is_quiet(system: &System) -> bool {
    let turns = || system.dispatchers.iter().map(|dispatcher| dispatcher.turns()).sum::<u64>();
    let is_at_rest = |mailbox: &dyn AnyMailbox| match mailbox.cell().actor_state() {
        ActorState::Idle | ActorState::Suspended { reason: SuspendReason::Requested, .. } => true,
        ActorState::Suspended { reason: SuspendReason::Backoff, .. } => mailbox.lengths().0 == 0,
        _ => false,
    };
    let are_all_at_rest = || {
        let unless_idle = |entry: &mut RegisteredActor| {
            (entry.mailbox.cell().actor_state() != ActorState::Idle).then(|| entry.mailbox.boxed())
        };
        let mut not_idle = system.dispatchers.iter().flat_map(|dispatcher| dispatcher.registry.collect(unless_idle));
        not_idle.all(|mailbox| is_at_rest(&*mailbox))
    };
    let before = turns();
    // Check twice, because a turn that had begun earlier may have sent a message to an actor that was already checked.
    are_all_at_rest() && are_all_at_rest() && turns() == before
}

/// Ends the system when it is dropped. Each of the system's tasks holds one, so the system ends when any of them does,
/// for whatever reason.
pub(crate) struct EndSystemOnDrop(pub(crate) Arc<System>);

impl Drop for EndSystemOnDrop {
    fn drop(&mut self) {
        let system = &self.0;
        system.stop_admitting();
        system.dispatchers.iter().for_each(|dispatcher| dispatcher.close());
        system.timers.close();
        let waiters = system.shutdown_state.0.with(|state| {
            (state.has_begun, state.has_ended) = (true, true);
            core::mem::take(&mut state.waiters)
        });
        waiters.into_iter().for_each(|(_, waker)| waker.wake());
        system.watchdog.wake();
    }
}
