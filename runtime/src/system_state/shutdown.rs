//! How a system ends when it is asked to.
//!
//! 1. It waits until no actor has work, so that what is in a pipeline reaches its end. That may take half the timeout,
//!    or nine tenths while the number of waiting messages keeps falling.
//! 2. It drains the top-level actors, each of which then drains its children.
//! 3. At the timeout, it kills those that are left.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use super::{
    progress::ShutdownStep,
    shared::{EndSystemOnDrop, SystemState},
};
use crate::{
    cell::{ActorState, AnyMailbox, ConsumerKind, RouterWait, SuspendReason},
    failure::Failure,
    services::Sleep,
    sync::{Arc, AtomicUsize, Ordering::Relaxed},
};

/// The first pause between two checks of the actors. It doubles each time, because a check takes time in proportion to
/// the number of actors.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);
/// The longest wait for killed actors, if a tenth of the timeout is longer. They end at their next `await`, but one that
/// blocks its thread may never reach it.
const KILL_WITHIN: Duration = Duration::from_secs(1);

/// Starts the shutdown, unless it has already begun. It runs as a task of its own, so it finishes even if its caller
/// stops waiting.
pub(crate) fn begin(system: &Arc<SystemState>, escalated: Option<Failure>) {
    system.shutdown.record(|record| record.escalated = record.escalated.take().or(escalated));
    if system.shutdown.advance_to(ShutdownStep::Settling) {
        let shutdown = Arc::new(Shutdown { system: system.clone(), checks: AtomicUsize::new(0) });
        #[cfg(feature = "std")]
        start_backstop(shutdown.clone());
        let guard = EndSystemOnDrop(system.clone());
        system.services.handle().spawn(Box::pin(async move {
            let _guard = guard;
            shutdown.run().await;
        }));
    }
}

struct Shutdown {
    system: Arc<SystemState>,
    /// How often the task has checked the actors. It stands still if the executor does.
    checks: AtomicUsize,
}

impl Shutdown {
    async fn run(&self) {
        let system = &self.system;
        let (mut deadline, tenth) = (system.services.now(), system.shutdown_timeout / 10);
        let timeout = deadline.saturating_add(system.shutdown_timeout);
        let (mut was_quiet, mut backlog) = (false, usize::MAX);
        for tenths in 1..=9 {
            deadline = deadline.saturating_add(tenth);
            was_quiet = self.wait_until(deadline, is_quiet).await;
            let before = backlog;
            backlog = if was_quiet { break } else { count_backlog(system) };
            if tenths >= 5 && backlog >= before {
                break;
            }
        }

        // If the actors were quiet, only stashed messages and those of suspended actors are left, which no wait would
        // have helped.
        let unhandled_before = system.services.unhandled.load(Relaxed);
        system.shutdown.advance_to(ShutdownStep::Draining);
        for actor in system.actors.all() {
            match actor.cell().consumer_kind {
                ConsumerKind::Worker { is_top_level: true, .. } => actor.drain(),
                // It may be waiting for a suspended worker, and its parent for it.
                #[cfg(feature = "std")]
                ConsumerKind::Worker { is_pool: true, .. } => actor.cell().wake_up(),
                _ => {}
            }
        }
        let is_in_time = self.wait_until(timeout, |system| system.actors.len() == 0 && !has_busy_part(system)).await;
        let lost = system.services.unhandled.load(Relaxed) - unhandled_before;
        system.shutdown.record(|record| record.unhandled += if was_quiet { 0 } else { lost });
        if !is_in_time {
            kill_the_rest(system);
            let deadline = system.services.now().saturating_add(KILL_WITHIN.min(tenth));
            self.wait_until(deadline, |system| system.actors.len() == 0).await;
        }
    }

    /// Returns whether it came about in time.
    async fn wait_until(&self, deadline: Duration, is_done: fn(&SystemState) -> bool) -> bool {
        let (services, mut pause) = (&self.system.services, FIRST_PAUSE);
        while !is_done(&self.system) {
            self.checks.fetch_add(1, Relaxed);
            let left = deadline.saturating_sub(services.now());
            if left.is_zero() {
                return false;
            }
            Sleep::new(services.clone(), pause.min(left)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        true
    }
}

/// Kills the actors that are left, and records them and their messages. Only the first call does anything.
fn kill_the_rest(system: &SystemState) {
    let (mut left, mut unhandled) = (system.actors.all(), count_backlog(system));
    left.retain(|actor| !actor.cell().flags().has_ended());
    let mut killed = Vec::new();
    for actor in left.iter().map(AnyMailbox::cell) {
        unhandled += usize::from(actor.is_handling() && !actor.turn_status.is_in(RouterWait::WithNoMessage));
        // No more are running than there are threads.
        killed.insert(if actor.is_running() { 0 } else { killed.len() }, actor.info.clone());
    }
    system.shutdown.record(|record| {
        if record.killed.is_none() {
            record.unhandled += unhandled as u64;
            record.killed = (!killed.is_empty()).then(|| Arc::new(killed));
        }
    });
    left.iter().for_each(|actor| actor.cell().kill());
}

fn count_backlog(system: &SystemState) -> usize {
    let backlog = system.actors.all().iter().map(|actor| actor.lengths().0).sum::<usize>();
    #[cfg(feature = "std")]
    let backlog = backlog + system.shutdown.parts().iter().map(|part| part.backlog()).sum::<usize>();
    backlog
}

fn has_busy_part(_system: &SystemState) -> bool {
    #[cfg(feature = "std")]
    return _system.shutdown.parts().iter().any(|part| part.is_busy());
    #[cfg(not(feature = "std"))]
    false
}

/// Whether no actor has work. Actors are checked one after another, so a message could reach one that was already
/// checked. Sending it takes a turn, so the check also requires that no turn began meanwhile.
fn is_quiet(system: &SystemState) -> bool {
    let turns = || system.dispatchers.iter().map(|dispatcher| dispatcher.turns()).sum::<u64>();
    let is_at_rest = |actor: &AnyMailbox| match actor.cell().actor_state() {
        ActorState::Idle | ActorState::Suspended { reason: SuspendReason::Requested, .. } => true,
        ActorState::Suspended { reason: SuspendReason::Backoff, .. } => actor.lengths().0 == 0,
        ActorState::Awaiting => actor.cell().turn_status.is_in(RouterWait::ForResume),
        _ => false,
    };
    let before = turns();
    // Check twice, because a turn that had begun earlier may have sent a message to an actor that was already checked.
    (0..2).all(|_| !has_busy_part(system) && system.actors.all().iter().all(is_at_rest)) && turns() == before
}

/// Starts a thread that ends the system at the timeout if handlers are blocking the executor, which cannot run the
/// shutdown's task then. It leaves a system alone whose executor is only on another clock, as in a test.
#[cfg(feature = "std")]
fn start_backstop(shutdown: Arc<Shutdown>) {
    use std::{thread, time::Instant};

    /// This is longer than the task's longest pause.
    const STANDSTILL: Duration = Duration::from_millis(100);

    let start = Instant::now();
    let watch = move || {
        let (system, mut before) = (&shutdown.system, None);
        while !system.shutdown.has_reached(ShutdownStep::Ending) {
            let is_in_a_turn = system.dispatchers.iter().flat_map(|it| it.running()).any(|actor| actor != 0);
            let now = is_in_a_turn.then(|| shutdown.checks.load(Relaxed));
            if now.is_some() && now == before && start.elapsed() >= system.shutdown_timeout {
                kill_the_rest(system);
                return system.end();
            }
            before = now;
            thread::sleep(STANDSTILL);
        }
    };
    if let Err(error) = thread::Builder::new().name("actorscope-end".into()).spawn(watch) {
        tracing::warn!(%error, "no thread to watch the shutdown; a handler that blocks may hold it up");
    }
}
