//! What an actor's `next` and `on_message` do.

use alloc::boxed::Box;

use kameo::{
    Actor,
    actor::{ActorRef, WeakActorRef},
    mailbox::Signal,
    message::BoxMessage,
    reply::{BoxReplySender, ReplyError},
};

use super::watch::{Exit, Visit};
use crate::adapters::run::Run;

/// The body of [`Actor::next`]. `receive` gets the next signal, as `async { Ok(mailbox.recv().await) }` does.
///
/// # Errors
/// Those of `receive`.
pub async fn next<A: Actor, E>(
    actor_ref: WeakActorRef<A>,
    receive: impl Future<Output = Result<Option<Signal<A>>, E>>,
) -> Result<Option<Signal<A>>, E> {
    let Some(mut visit) = Visit::begin(actor_ref.id().sequence_id(), || actor_ref.mailbox_sender().clone()) else {
        return receive.await;
    };
    visit.welcome(|| actor_ref.with_startup_result(|_| ()).is_none());
    #[cfg(feature = "kameo-0_22-counters")]
    let signal = match visit.ledger.get() {
        None => Box::pin(super::mailbox::introduce(&visit, receive)).await,
        Some(_) => receive.await,
    };
    #[cfg(not(feature = "kameo-0_22-counters"))]
    let signal = receive.await;

    visit.exit = match &signal {
        Ok(Some(Signal::Message { message_name, .. })) => {
            #[cfg(feature = "kameo-0_22-counters")]
            visit.ledger.get().into_iter().flatten().for_each(|ledger| ledger.delivered());
            visit.took(visit.probe::<A>().find_message_type(message_name, true));
            Exit::GoesOn
        }
        Ok(Some(Signal::StartupFinished)) => Exit::GoesOn,
        Ok(Some(Signal::LinkDied { .. } | Signal::Callback { .. })) => Exit::OutOfSight,
        _ => Exit::Ends,
    };
    signal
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
    let Some(mut visit) = Visit::begin(actor_ref.id().sequence_id(), || actor_ref.mailbox_sender().downgrade()) else {
        return message.handle_dyn(actor, actor_ref, reply, stop).await;
    };
    let probe = visit.probe::<A>();
    let run = Run::start(probe, visit.message_type(), probe.draw(true));
    let handled = run.drive(|| message.handle_dyn(actor, actor_ref, reply, &mut *stop)).await;
    visit.exit = if handled.is_ok() && !*stop { Exit::GoesOn } else { Exit::Ends };
    handled
}
