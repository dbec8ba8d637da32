//! The loop that runs an actor from its start to its stop, as one future that workers poll. The future is allocated
//! once, at spawn, so a handler that awaits needs no further allocation and holds no worker.

use alloc::boxed::Box;
use core::{future::poll_fn, pin::pin, task::Poll};

use super::{
    definition::{Actor, Context},
    lifecycle::{Lifecycle, LifecycleStep},
    props::Layers,
};
use crate::{
    cell::{ActorCell, PendingReason, TurnBudget},
    failure::Failure,
    mailbox::{Envelope, NextItem},
    telemetry::{HandlerRun, MessageType, Stamp},
    unwind::catch_async,
};

/// The state of one running actor. The fields drop in order, so its middleware is gone before its watchers learn that
/// it has stopped.
pub(super) struct ActorLoop<A: Actor> {
    pub(super) layers: Option<Box<Layers<A::Message>>>,
    /// The handler that is running.
    pub(super) run: Option<HandlerRun>,
    pub(super) turn: TurnBudget,
    pub(super) life: Lifecycle<A>,
}

impl<A: Actor> ActorLoop<A> {
    /// Runs the actor until it stops. This is not an `async fn`, because that future would store `self` twice.
    #[expect(clippy::manual_async_fn)]
    pub(super) fn run_to_end(mut self) -> impl Future<Output = ()> + Send {
        async move {
            // The future for the rare lifecycle steps is boxed, so that an idle actor takes no more memory than its
            // handler needs.
            let mut lifecycle_steps = Box::pin(self.life.run(LifecycleStep::Start));
            while lifecycle_steps.await {
                // One panic guard covers all the messages of a turn. A guard for each message would move the message in
                // and out of it.
                let step = catch_async(pin!(self.handle_messages())).await;
                let step = step.unwrap_or_else(|panic| self.finish_message(Err(panic)));
                self.life.cx.consumer.allow_plain(0);
                lifecycle_steps = Box::pin(self.life.run(step));
            }
        }
    }

    /// Handles user messages until a lifecycle step is needed, and returns that step.
    fn handle_messages(&mut self) -> impl Future<Output = LifecycleStep> + Send {
        let unnamed = self.life.cx.cell().telemetry.message_type_of::<A::Message>();
        async move {
            'messages: loop {
                // The block ends the message's scope before the await, so the message is stored only in the handler's
                // future and not in this one too.
                let handling = 'taken: {
                    // Without `std`, flash counts for more than speed.
                    if cfg!(feature = "std") && self.life.cx.consumer.has_plain() {
                        let message = self.life.cx.consumer.take_plain();
                        self.turn.count_message();
                        self.start_run(&message, unnamed, Stamp::default());
                        break 'taken self.life.handle(message);
                    }
                    let (cx, turn) = (&mut self.life.cx, &mut self.turn);
                    match poll_fn(move |_| poll_next_item(cx, turn)).await {
                        NextItem::User => {}
                        other => return self.step_for(other),
                    }
                    #[cfg(feature = "std")]
                    if self.life.cx.consumer.next_has_extras()
                        || self.layers.as_ref().is_some_and(|it| !it.wrappers.is_empty())
                    {
                        match Box::pin(self.handle_with_extras(unnamed)).await {
                            LifecycleStep::Work => continue 'messages,
                            step => return step,
                        }
                    }
                    let Some(Envelope { stamp, mut message, extras }) = self.life.cx.consumer.take() else {
                        continue 'messages;
                    };
                    extras.forget_none();
                    self.start_run(&message, unnamed, stamp);
                    match &mut self.layers {
                        None => self.life.cx.consumer.allow_plain(self.turn.room()),
                        Some(layers) => match run_middleware_before::<A>(layers, self.life.cx.cell(), message) {
                            Ok(passed) => message = passed,
                            Err(failure) => return self.finish_message(Err(failure)),
                        },
                    }
                    self.life.handle(message)
                };
                let outcome = handling.await;
                if outcome.is_err() || self.layers.is_some() {
                    match self.finish_message(outcome) {
                        LifecycleStep::Work => {}
                        step => return step,
                    }
                }
                self.end_run(None);
            }
        }
    }

    #[inline]
    fn start_run(&mut self, message: &A::Message, unnamed: MessageType, stamp: Stamp) {
        let telemetry = &self.life.cx.cell().telemetry;
        let message_type = A::message_name(message).map_or(unnamed, |name| telemetry.message_type(name));
        self.run = Some(telemetry.handler_started(message_type, stamp));
    }

    fn step_for(&mut self, next: NextItem) -> LifecycleStep {
        let consumer = &mut self.life.cx.consumer;
        match next {
            NextItem::Terminated => consumer.take_termination().map_or(LifecycleStep::Work, LifecycleStep::Terminated),
            NextItem::Drained => LifecycleStep::Drained,
            _ => consumer.next_signal().map_or(LifecycleStep::Work, LifecycleStep::Signal),
        }
    }

    /// Handles a message that has a trace or an attachment, or whose handler is wrapped.
    #[cfg(feature = "std")]
    async fn handle_with_extras(&mut self, unnamed: MessageType) -> LifecycleStep {
        use super::{middleware::Invocation, wrap::HandlerFuture};

        let Self { life, .. } = self;
        let Some(Envelope { stamp, mut message, extras }) = life.cx.consumer.take() else { return LifecycleStep::Work };
        let crate::mailbox::ExtraParts { trace, attachment } = extras.0.map(|parts| *parts).unwrap_or_default();
        if attachment.is_some() {
            life.cx.resources().attachment = attachment;
        }
        self.start_run(&message, unnamed, stamp);
        let Self { life, layers, .. } = self;
        let (name, cell) = (A::message_name(&message), life.cx.cell().clone());
        let invocation =
            Invocation { actor: &cell.info, message_type: name.unwrap_or(core::any::type_name::<A::Message>()) };

        let outcome = {
            let handling = pin!(async {
                let mut outcome = catch_async(pin!(async {
                    let Some(layers) = layers.as_mut() else { return life.handle(message).await };
                    layers.middleware.before(&cell.info, name, &mut message)?;
                    let handler = HandlerFuture::new(async {
                        let outcome = life.handle(message).await;
                        // A wrapper may await something before it returns this.
                        crate::cell::causes::settle(outcome.as_ref().err());
                        outcome
                    });
                    layers
                        .wrappers
                        .iter_mut()
                        .rev()
                        .fold(handler, |inner, wrapper| wrapper.around(invocation, inner))
                        .await
                }))
                .await
                .flatten();
                layers.iter_mut().for_each(|layers| layers.middleware.after(&cell.info, &mut outcome));
                outcome
            });
            match trace {
                Some(trace) => trace.handle(&cell.info, invocation.message_type, handling).await,
                None => handling.await,
            }
        };
        self.end_run(outcome.as_ref().err());
        if outcome.is_ok() {
            self.life.cx.release_attachment();
        }
        LifecycleStep::after(outcome)
    }

    /// Ends the handling of the current message, whether it succeeded, failed or panicked.
    fn finish_message(&mut self, mut outcome: Result<(), Failure>) -> LifecycleStep {
        if let Some(layers) = &mut self.layers {
            layers.middleware.after(&self.life.cx.cell().info, &mut outcome);
        }
        self.end_run(outcome.as_ref().err());
        LifecycleStep::after(outcome)
    }

    #[inline]
    fn end_run(&mut self, _failure: Option<&Failure>) {
        if let Some(run) = self.run.take() {
            self.life.cx.cell().telemetry.handler_ended(run);
        }
        #[cfg(feature = "std")]
        crate::cell::causes::settle(_failure);
    }
}

/// Runs the middleware's `before` hooks. It takes the message by value, because passing a reference would force the
/// caller to keep every message in memory rather than in registers.
#[inline(never)]
fn run_middleware_before<A: Actor>(
    layers: &mut Layers<A::Message>,
    cell: &ActorCell,
    mut message: A::Message,
) -> Result<A::Message, Failure> {
    layers.middleware.before(&cell.info, A::message_name(&message), &mut message).map(|()| message)
}

/// Returns the kind of item that the actor takes next. If the turn is over, it records the reason and returns
/// `Pending`.
#[inline]
fn poll_next_item<A: Actor>(cx: &mut Context<A>, turn: &mut TurnBudget) -> Poll<NextItem> {
    let pending_reason = match (!turn.is_over(cx.cell())).then(|| cx.consumer.next()) {
        None => PendingReason::Yielded,
        Some(NextItem::Empty) => PendingReason::Idle,
        Some(NextItem::Suspended) => {
            // Its pool may be waiting for room here, which a shutdown gives up on.
            #[cfg(feature = "std")]
            cx.supervisor().wake_pool();
            PendingReason::Suspended
        }
        Some(next) => {
            turn.count_message();
            return Poll::Ready(next);
        }
    };
    cx.cell().turn_status.set_pending_reason(pending_reason, turn.end());
    Poll::Pending
}
