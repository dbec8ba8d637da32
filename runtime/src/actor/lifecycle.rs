//! What an actor does other than handle messages: it starts, fails, restarts and stops.

use alloc::collections::VecDeque;
use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use super::{
    definition::{Actor, Context},
    failures::log_lost_failure,
    props::Factory,
};
use crate::{
    cell::{ActorCell, LifecyclePhase, PendingReason, SuspendedBy},
    dispatch::yield_now,
    failure::Failure,
    mailbox::Signal,
    services::Sleep,
    stop::{StopReason, Terminated},
    system_state::Decision,
    unwind::{catch, catch_async},
};

/// The fields drop in order, so the actor's resources are released before its context tells the watchers that it has
/// stopped.
pub(super) struct Lifecycle<A: Actor> {
    pub(super) actor: Option<A>,
    pub(super) factory: Factory<A>,
    pub(super) cx: Context<A>,
}

/// The next thing that an actor does, other than handling a user message.
pub(super) enum LifecycleStep {
    Start,
    Signal(Signal),
    Terminated(Terminated),
    Fail {
        failure: Failure,
        is_starting: bool,
        child: Option<ActorCell>,
    },
    /// Restarts, no sooner than this time.
    Restart(Failure, Duration),
    /// The mailbox is closed, and empty.
    Drained,
    /// Drains its children, and stops.
    EndDrain,
    /// Stops its children, and stops.
    Stop(StopReason),
    Work,
    End,
}

impl LifecycleStep {
    pub(super) fn after(outcome: Result<(), Failure>) -> Self {
        outcome.map_or_else(|failure| Self::Fail { failure, is_starting: false, child: None }, |()| Self::Work)
    }
}

/// Runs one of the actor's hooks. While it runs, the probe shows it as the actor's running handler.
macro_rules! hook {
    ($cx:expr, $name:literal, $call:expr) => {{
        let run = $cx.cell().telemetry.hook_started($name);
        let outcome = catch_async(pin!(async { $call })).await.flatten();
        $cx.cell().telemetry.handler_ended(run);
        #[cfg(feature = "std")]
        crate::cell::causes::settle(outcome.as_ref().err());
        outcome
    }};
}

impl<A: Actor> Lifecycle<A> {
    /// Call it only after [`run`](Self::run) has returned true.
    #[inline]
    pub(super) fn handle(&mut self, message: A::Message) -> impl Future<Output = Result<(), Failure>> + Send {
        self.actor.as_mut().expect("an actor works only once it has started").handle(message, &mut self.cx)
    }

    /// Runs lifecycle steps. Returns true once the actor can handle messages again, and false if it has stopped.
    pub(super) async fn run(&mut self, mut step: LifecycleStep) -> bool {
        // This holds the signals that arrive while the actor is suspended and cannot act on them.
        let mut deferred = VecDeque::new();
        let mut is_drained = false;
        while !self.cx.cell().flags().is_killed() {
            step = match step {
                LifecycleStep::Start => self.start().await,
                LifecycleStep::Signal(signal) => handle_signal(&mut self.cx, signal, self.factory.can_restart()),
                LifecycleStep::Terminated(watched) => self.handle_terminated(watched).await,
                LifecycleStep::Fail { failure, is_starting, child } => {
                    self.fail(failure, is_starting, child, &mut deferred).await
                }
                LifecycleStep::Restart(failure, at) => {
                    deferred.clear();
                    self.restart(failure, at).await
                }
                #[cfg(feature = "std")]
                LifecycleStep::Drained => self.finish_draining().await,
                #[cfg(not(feature = "std"))]
                LifecycleStep::Drained => LifecycleStep::EndDrain,
                LifecycleStep::EndDrain => {
                    is_drained = true;
                    LifecycleStep::Stop(StopReason::Normal)
                }
                LifecycleStep::Stop(reason) => self.stop(reason, is_drained).await,
                LifecycleStep::Work => match deferred.pop_front() {
                    Some(signal) => LifecycleStep::Signal(signal),
                    None => {
                        self.cx.cell().turn_status.enter(LifecyclePhase::Working);
                        #[cfg(feature = "std")]
                        self.tell_those_who_wait_for_work();
                        return true;
                    }
                },
                LifecycleStep::End => break,
            };
        }
        false
    }

    /// Says that the actor takes messages again, to whoever holds one back for it.
    #[cfg(feature = "std")]
    fn tell_those_who_wait_for_work(&mut self) {
        self.cx.release_attachment();
        self.cx.supervisor().wake_pool();
        self.cx.child_group().into_iter().for_each(|group| group.stop_if_empty_pool());
    }

    /// Waits until a piped future has a result, or none is left.
    #[cfg(feature = "std")]
    async fn finish_draining(&mut self) -> LifecycleStep {
        let (cx, mut run) = (&mut self.cx, None);
        let step = poll_fn(|task| {
            let cx = &mut *cx;
            // A future sends its result before it stops counting, so the count is read first.
            let has_pipes = cx.resources.as_ref().is_some_and(|resources| resources.work.has_pipes());
            if cx.consumer.has_signals() || cx.consumer.mailbox.lengths().0 > 0 {
                return Poll::Ready(LifecycleStep::Work);
            } else if !has_pipes {
                return Poll::Ready(LifecycleStep::EndDrain);
            }
            run.get_or_insert_with(|| cx.cell().telemetry.hook_started("waiting for its piped futures"));
            ActorCell::expect_wake_up(task);
            Poll::Pending
        })
        .await;
        run.into_iter().for_each(|run| cx.cell().telemetry.handler_ended(run));
        step
    }

    async fn start(&mut self) -> LifecycleStep {
        let Self { actor, factory, cx, .. } = self;
        cx.cell().turn_status.enter(LifecyclePhase::Starting);
        let outcome = hook!(cx, "started", {
            let made = factory.make().ok_or_else(|| Failure::new("the actor cannot be made again"))?;
            actor.insert(made).started(cx).await
        });
        outcome.map_or_else(
            |failure| LifecycleStep::Fail { failure, is_starting: true, child: None },
            |()| LifecycleStep::Work,
        )
    }

    async fn handle_terminated(&mut self, watched: Terminated) -> LifecycleStep {
        let Self { actor, cx, .. } = self;
        let Some(actor) = actor.as_mut().filter(|_| cx.forget_watch(watched.actor.id())) else {
            return LifecycleStep::Work;
        };
        LifecycleStep::after(hook!(cx, "terminated", actor.terminated(watched, cx).await))
    }

    async fn fail(
        &mut self,
        failure: Failure,
        is_starting: bool,
        child: Option<ActorCell>,
        deferred: &mut VecDeque<Signal>,
    ) -> LifecycleStep {
        match self.cx.decide(&failure, is_starting, child.is_some(), self.factory.can_restart()) {
            Decision::Resume => {}
            Decision::RestartAt(at) => {
                #[cfg(feature = "std")]
                if is_starting {
                    self.cx.cell().turn_status.note_failed_start();
                    self.cx.supervisor().wake_pool();
                }
                return LifecycleStep::Restart(failure, at);
            }
            Decision::Escalate if self.cx.escalate(&failure) => {
                let interruption = self.suspend_until_signal(LifecyclePhase::Escalated, None, deferred).await;
                match interruption {
                    Some(Signal::Resume) if !is_starting => {}
                    Some(restart @ Signal::Restart(..)) => return LifecycleStep::Signal(restart),
                    _ => return LifecycleStep::Stop(StopReason::Failed(failure)),
                }
            }
            Decision::Stop | Decision::Escalate => return LifecycleStep::Stop(StopReason::Failed(failure)),
        }
        child.into_iter().for_each(|child| child.signal(Signal::Resume));
        LifecycleStep::Work
    }

    async fn restart(&mut self, failure: Failure, mut at: Duration) -> LifecycleStep {
        let Self { actor, cx, .. } = self;
        cx.cell().turn_status.enter(LifecyclePhase::Restarting);
        if let Some(actor) = actor {
            let outcome = hook!(cx, "restarting", {
                actor.restarting(&failure, cx).await;
                Ok(())
            });
            log_lost_failure(cx.cell(), outcome);
        }
        drop_instance(actor, cx, Some(&failure));
        cx.unstash_all();
        // The capacity is lifted while the children stop, because a child that is waiting for room in this mailbox
        // could never stop otherwise.
        cx.consumer.mailbox.lift_bound(cx.child_group().is_some_and(|group| !group.is_empty()));
        let interruption = self.stop_children(false).await;
        self.cx.consumer.mailbox.lift_bound(false);
        if let Some(stop) = interruption {
            return stop;
        }

        // Yield, so that an actor that fails at every start cannot keep its worker to itself.
        yield_now().await;
        // Under all-for-one, a sibling that restarts first may fail again, and so put off this restart further.
        loop {
            let (generation, group_at) = self.cx.supervisor().generation();
            (self.cx.generation, at) = (generation, at.max(group_at));
            let Some(backoff) = sleep_until(self.cx.cell(), at) else { break };
            match self.suspend_until_signal(LifecyclePhase::BackingOff, Some(backoff), &mut VecDeque::new()).await {
                Some(Signal::Stop(reason)) => return LifecycleStep::Stop(reason),
                Some(_) => return LifecycleStep::EndDrain,
                None => {}
            }
        }
        // Check for a stop here, because an actor that fails at every start would never read its signals otherwise.
        if let Some(step) = step_before_start(&mut self.cx, at) {
            return step;
        }
        self.cx.cell().telemetry.restarted();
        LifecycleStep::Start
    }

    async fn stop(&mut self, reason: StopReason, mut drains: bool) -> LifecycleStep {
        self.cx.cell().turn_status.enter(LifecyclePhase::Stopping);
        // The mailbox is emptied first, so that a child which is asking this actor gets its error and can stop.
        self.cx.consumer.abandon();
        #[cfg(feature = "std")]
        crate::cell::causes::settle(None);
        self.cx.cancel_resources();
        let failure = if let StopReason::Failed(failure) = &reason { Some(failure) } else { None };
        #[cfg(feature = "std")]
        crate::cell::causes::settle(failure);
        while self.stop_children(core::mem::take(&mut drains)).await.is_some() {}
        let Self { actor, cx, .. } = self;
        if let Some(actor) = actor {
            let outcome = hook!(cx, "stopped", {
                actor.stopped(&reason, cx).await;
                Ok(())
            });
            log_lost_failure(cx.cell(), outcome);
        }
        drop_instance(actor, cx, failure);
        cx.cell().set_stop_reason(reason);
        LifecycleStep::End
    }

    /// Stops or drains the children, and waits for them and for cancelled work. If this actor is told to stop meanwhile,
    /// it returns that step.
    async fn stop_children(&mut self, drain: bool) -> Option<LifecycleStep> {
        if self.cx.resources.as_mut()?.have_ended() {
            return None;
        }
        self.cx.child_group().into_iter().for_each(|group| group.stop_members(drain));
        // The wait shows as a running hook. Otherwise an actor whose child will not stop would look as if no worker ran
        // it.
        let run = self.cx.cell().telemetry.hook_started("stopping its children");
        let interruption = poll_fn(|task| {
            while let Some(signal) = self.cx.consumer.next_signal() {
                if drain && matches!(signal, Signal::EndDrain) {
                    continue;
                }
                if let Some(stop) = stop_for(&signal, self.cx.cell()) {
                    return Poll::Ready(Some(stop));
                }
                // A child that escalated is waiting for a decision, so it has to be stopped. Unless this is a drain, it
                // was already sent a stop above.
                if let (Signal::Escalated(child, failure), true) = (signal, drain)
                    && let Some(child) = self.cx.child(child)
                {
                    child.signal(Signal::Stop(StopReason::Failed(failure)));
                }
            }
            ActorCell::expect_wake_up(task);
            if self.cx.resources().have_ended() { Poll::Ready(None) } else { Poll::Pending }
        })
        .await;
        self.cx.cell().telemetry.handler_ended(run);
        interruption
    }

    /// Suspends the mailbox until `sleep` ends, or until a signal arrives that ends the wait. Returns that signal.
    async fn suspend_until_signal(
        &mut self,
        phase: LifecyclePhase,
        mut sleep: Option<Sleep>,
        deferred: &mut VecDeque<Signal>,
    ) -> Option<Signal> {
        self.cx.cell().turn_status.enter(phase);
        self.cx.cell().suspend(SuspendedBy::Supervision, self.cx.consumer.mailbox.lengths().0);
        #[cfg(feature = "std")]
        self.cx.supervisor().wake_pool();
        let (generation, consumer) = (self.cx.generation, &mut self.cx.consumer);
        let interruption = poll_fn(|task| {
            while let Some(signal) = consumer.next_signal() {
                match signal {
                    // It would still be suspended after its back-off, and nobody is going to resume it.
                    Signal::Shutdown if sleep.is_some() && consumer.owner.flags().is_suspended_twice() => {
                        return Poll::Ready(Some(signal));
                    }
                    Signal::Resume | Signal::Restart(..) | Signal::Shutdown if sleep.is_some() => {}
                    Signal::Restart(_, decided) if !is_later(decided, generation) => {}
                    Signal::Stop(_) | Signal::EndDrain | Signal::Resume | Signal::Restart(..) | Signal::Shutdown => {
                        return Poll::Ready(Some(signal));
                    }
                    Signal::Escalated(..) | Signal::Terminated(_) | Signal::Failed(_) => deferred.push_back(signal),
                }
            }
            if sleep.is_some() && consumer.mailbox.is_closed() && consumer.mailbox.lengths().0 == 0 {
                // The mailbox is closed and empty, so a restarted actor would have nothing to do.
                return Poll::Ready(Some(Signal::Shutdown));
            }
            consumer.owner.turn_status.set_pending_reason(PendingReason::Suspended, 0);
            sleep.as_mut().map_or(Poll::Pending, |sleep| Pin::new(sleep).poll(task).map(|()| None))
        })
        .await;
        consumer.owner.turn_status.set_pending_reason(PendingReason::Awaiting, 0);
        consumer.owner.resume(SuspendedBy::Supervision, consumer.mailbox.lengths().0);
        interruption
    }
}

#[inline(never)]
fn handle_signal<A: Actor>(cx: &mut Context<A>, signal: Signal, can_restart: bool) -> LifecycleStep {
    if let Some(stop) = stop_for(&signal, cx.cell()) {
        return stop;
    }
    match signal {
        Signal::Failed(failure) => LifecycleStep::after(Err(failure)),
        // This instance started after that restart was decided.
        Signal::Restart(_, generation) if !is_later(generation, cx.generation) => LifecycleStep::Work,
        Signal::Restart(failure, _) if can_restart => LifecycleStep::Restart(failure, Duration::ZERO),
        Signal::Restart(failure, _) => LifecycleStep::Stop(StopReason::Failed(failure)),
        Signal::Escalated(child, failure) => match cx.child(child) {
            None => LifecycleStep::Work,
            child => LifecycleStep::Fail { failure, is_starting: false, child },
        },
        Signal::Terminated(watched) => {
            cx.consumer.queue_termination(watched);
            LifecycleStep::Work
        }
        _ => LifecycleStep::Work,
    }
}

/// Discards the signals that were meant for the last instance, up to a stop or a later restart.
#[inline(never)]
fn step_before_start<A: Actor>(cx: &mut Context<A>, at: Duration) -> Option<LifecycleStep> {
    while let Some(signal) = cx.consumer.next_signal() {
        match (stop_for(&signal, cx.cell()), signal) {
            (Some(stop), _) => return Some(stop),
            (None, Signal::Restart(failure, generation)) if is_later(generation, cx.generation) => {
                return Some(LifecycleStep::Restart(failure, at));
            }
            _ => {}
        }
    }
    None
}

/// `None` if that time has come.
fn sleep_until(cell: &ActorCell, at: Duration) -> Option<Sleep> {
    let delay = at.saturating_sub(cell.services.now());
    (!delay.is_zero()).then(|| Sleep::new(cell.services.clone(), delay))
}

fn is_later(generation: u32, than: u32) -> bool {
    generation.wrapping_sub(than).cast_signed() > 0
}

/// Drops an instance and what belongs to it. Those who wait for a reply from either learn of the failure.
fn drop_instance<A: Actor>(actor: &mut Option<A>, cx: &mut Context<A>, _failure: Option<&Failure>) {
    log_lost_failure(cx.cell(), catch(|| *actor = None));
    cx.cancel_resources();
    #[cfg(feature = "std")]
    crate::cell::causes::settle(_failure);
}

/// How the actor has to stop now, if this signal means that.
fn stop_for(signal: &Signal, cell: &ActorCell) -> Option<LifecycleStep> {
    match signal {
        Signal::Stop(reason) => Some(LifecycleStep::Stop(reason.clone())),
        Signal::EndDrain => Some(LifecycleStep::EndDrain),
        Signal::Shutdown if cell.flags().is_suspended() => Some(LifecycleStep::EndDrain),
        _ => None,
    }
}
