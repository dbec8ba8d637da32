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

/// The first pause between two looks at the actors. It doubles, since a look takes as long as there are actors.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);
/// A killed actor ends at its next `await`. One that blocks its thread is not waited for past this.
const KILL_WITHIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct ShutdownState(Lock<ShutdownProgress>);

#[derive(Default)]
struct ShutdownProgress {
    has_begun: bool,
    escalated: Option<Failure>,
    killed: Vec<ActorInfo>,
    has_ended: bool,
    /// Each under its [`ShutdownWaiter`]'s number.
    waiters: Vec<(usize, Waker)>,
    next_waiter: usize,
}

/// Takes its waker back when it is dropped, since a waker keeps its task's memory.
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

/// Starts the shutdown, unless it has been. It runs as a task of its own, so it finishes whoever stops waiting for it.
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
    // One that has ended stays in the registry until its last turn is over.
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

/// Actors are looked at one after another, so a message could pass behind the look. It would take a turn to do so.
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
    // Twice, for a message that a turn which had already begun sent to an actor that had already been looked at.
    are_all_at_rest() && are_all_at_rest() && turns() == before
}

/// Held by each of a system's tasks. When one ends, for whatever reason, so does the system.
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
