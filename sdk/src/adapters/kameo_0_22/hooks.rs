//! What an actor's `next` and `on_message` do.

use alloc::boxed::Box;
use core::{
    pin::Pin,
    task::{Context, Poll},
};

use kameo::{
    Actor,
    actor::{ActorRef, WeakActorRef},
    mailbox::Signal,
    message::BoxMessage,
    reply::{BoxReplySender, ReplyError},
};

#[cfg(feature = "kameo-0_22-counters")]
use super::mailbox::Introduction;
use super::watch::{Exit, Visit};
use crate::adapters::run::Run;

/// The body of [`Actor::next`]. `receive` gets the next signal, as `async { Ok(mailbox.recv().await) }` does.
///
/// # Errors
/// Those of `receive`.
#[inline]
pub fn next<A: Actor, E>(
    actor_ref: WeakActorRef<A>,
    receive: impl Future<Output = Result<Option<Signal<A>>, E>>,
) -> impl Future<Output = Result<Option<Signal<A>>, E>> {
    let visit = Visit::begin(actor_ref.id().sequence_id(), || actor_ref.clone());
    visit.iter().for_each(|visit| visit.welcome(&actor_ref));
    Next { receive, visit }
}

pin_project_lite::pin_project! {
    struct Next<F> {
        #[pin]
        receive: F,
        visit: Option<Visit>,
    }
}

impl<A: Actor, E, F: Future<Output = Result<Option<Signal<A>>, E>>> Future for Next<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        #[cfg(feature = "kameo-0_22-counters")]
        let introduction = this.visit.as_ref().filter(|it| it.ledger.get().is_none()).map(|_| Introduction::ask());
        let poll = this.receive.poll(cx);
        let Poll::Ready(signal) = &poll else { return Poll::Pending };
        let Some(mut visit) = this.visit.take() else { return poll };
        #[cfg(feature = "kameo-0_22-counters")]
        introduction.into_iter().for_each(|introduction| visit.adopt(introduction.answer()));

        visit.exit = match signal {
            Ok(Some(Signal::Message { message_name, .. })) => {
                #[cfg(feature = "kameo-0_22-counters")]
                visit.ledger.get().into_iter().flatten().for_each(|ledger| ledger.delivered());
                visit.took(visit.probe::<A>().find_message_type(message_name, true));
                Exit::GoesOn
            }
            Ok(Some(Signal::StartupFinished)) => Exit::GoesOn,
            Ok(Some(signal @ (Signal::LinkDied { .. } | Signal::Callback { .. }))) => {
                visit.start_errand(if matches!(signal, Signal::Callback { .. }) { "callback" } else { "on_link_died" });
                Exit::OutOfSight
            }
            _ => Exit::Ends,
        };
        poll
    }
}

/// The body of [`Actor::on_message`].
///
/// # Errors
/// If the handler of a tell returns one. That and a panic count as failures.
pub async fn on_message<A: Actor>(
    actor: &mut A,
    message: BoxMessage<A>,
    actor_ref: ActorRef<A>,
    reply: Option<BoxReplySender>,
    stop: &mut bool,
) -> Result<(), Box<dyn ReplyError>> {
    let Some(mut visit) = Visit::begin(actor_ref.id().sequence_id(), || actor_ref.downgrade()) else {
        return message.handle_dyn(actor, actor_ref, reply, stop).await;
    };
    let probe = visit.probe::<A>();
    let run = Run::start(probe, visit.message_type(), probe.draw(true));
    let handled = run.drive(message.handle_dyn(actor, actor_ref, reply, &mut *stop)).await;
    visit.exit = if handled.is_ok() && !*stop { Exit::GoesOn } else { Exit::Ends };
    handled
}
