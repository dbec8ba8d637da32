//! A question and its one reply.

use core::{
    fmt,
    future::poll_fn,
    mem,
    task::{Context, Poll, Waker},
    time::Duration,
};

use crate::{
    AskError, DeadLetterReason, Offer,
    cell::ActorCell,
    mailbox::Mailbox,
    sync::{Arc, Lock},
    timer::TimerEntry,
};

enum ReplyState<R> {
    Awaited(Option<Waker>),
    /// The reply, or `None` if the `ReplyTo` was dropped without one.
    Completed(Option<R>),
    /// The asker has stopped waiting. A reply now counts as a dead letter of the actor that was asked.
    Abandoned(Arc<ActorCell>, DeadLetterReason),
}

/// Where the answer to an [`ask`](crate::ActorRef::ask) goes. It can be kept, or passed on to another actor.
///
/// Dropping it gives the asker [`AskError::NoReply`] at once.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let counter = system.spawn(|| Counter(7)).unwrap();
/// // `Command::Get` holds a `ReplyTo<u64>`, and the handler calls `reply.send(self.0)`.
/// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 7);
///
/// let ignored = counter.ask(|_dropped: ReplyTo<u64>| Command::Add(1), Duration::from_secs(5)).await;
/// assert!(matches!(ignored, Err(AskError::NoReply)));
/// # });
/// ```
pub struct ReplyTo<R>(Option<Arc<Lock<ReplyState<R>>>>);

impl<R> ReplyTo<R> {
    /// Replies. If the asker has given up, the reply is a dead letter.
    pub fn send(mut self, reply: R) {
        self.complete(Some(reply));
    }

    /// Whether the asker has given up, so that the work can be skipped.
    pub fn is_closed(&self) -> bool {
        self.0.as_ref().is_none_or(|state| state.with(|state| matches!(state, ReplyState::Abandoned(..))))
    }

    fn complete(&mut self, reply: Option<R>) {
        let (Some(state), is_reply) = (self.0.take(), reply.is_some()) else { return };
        match state.with(|state| mem::replace(state, ReplyState::Completed(reply))) {
            ReplyState::Awaited(Some(waker)) => waker.wake(),
            ReplyState::Abandoned(cell, reason) if is_reply => cell.dead_letter(reason, core::any::type_name::<R>()),
            _ => {}
        }
    }
}

impl<R> Drop for ReplyTo<R> {
    fn drop(&mut self) {
        self.complete(None);
    }
}

impl<R> fmt::Debug for ReplyTo<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyTo").finish_non_exhaustive()
    }
}

struct ReplyReceiver<'a, R> {
    asked: &'a Arc<ActorCell>,
    /// The state that is shared with the `ReplyTo`. It is `None` once the ask has ended.
    state: Option<Arc<Lock<ReplyState<R>>>>,
    timer: TimerEntry,
}

impl<R> ReplyReceiver<'_, R> {
    fn poll<M>(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, AskError<M>>> {
        let completed = self.state.as_ref().and_then(|state| {
            state.with(|state| match state {
                ReplyState::Completed(reply) => Some(reply.take()),
                _ => {
                    *state = ReplyState::Awaited(Some(cx.waker().clone()));
                    None
                }
            })
        });
        if let Some(reply) = completed {
            self.state = None;
            return Poll::Ready(reply.ok_or(AskError::NoReply));
        }
        self.timer
            .poll(&self.asked.system, cx)
            .map(|()| self.abandon(DeadLetterReason::Timeout).ok_or(AskError::Timeout))
    }

    /// Stops waiting for the reply. Returns the reply if it arrived just before that.
    fn abandon(&mut self, reason: DeadLetterReason) -> Option<R> {
        match self.state.take()?.with(|state| mem::replace(state, ReplyState::Abandoned(self.asked.clone(), reason))) {
            ReplyState::Completed(reply) => reply,
            _ => None,
        }
    }
}

impl<R> Drop for ReplyReceiver<'_, R> {
    fn drop(&mut self) {
        self.timer.cancel(&self.asked.system);
        if self.abandon(DeadLetterReason::Closed).is_some() {
            self.asked.dead_letter(DeadLetterReason::Closed, core::any::type_name::<R>());
        }
    }
}

pub(crate) async fn ask<M, R>(
    mailbox: &Mailbox<M>,
    question: impl FnOnce(ReplyTo<R>) -> M,
    timeout: Duration,
) -> Result<R, AskError<M>> {
    let deadline = mailbox.cell.system.handle.now().saturating_add(timeout);
    let state = Arc::new(Lock::new(ReplyState::Awaited(None)));
    let mut receiver =
        ReplyReceiver { asked: &mailbox.cell, state: Some(state.clone()), timer: TimerEntry::at(deadline) };
    Offer::new(mailbox, question(ReplyTo(Some(state))), Some(deadline)).await.map_err(AskError::NotSent)?;
    let mut wait = mailbox.cell.telemetry.asked();
    poll_fn(|cx| {
        let poll = receiver.poll(cx);
        wait.polled(!matches!(poll, Poll::Pending | Poll::Ready(Err(AskError::Timeout))));
        poll
    })
    .await
}

/// Makes a `ReplyTo` and a future for its reply, for a caller that sends the question itself. The future has no
/// timeout, and gives `None` if the `ReplyTo` is dropped.
#[cfg(feature = "remote")]
pub(crate) fn pair<M, R>(asked: &crate::ActorRef<M>) -> (ReplyTo<R>, impl Future<Output = Option<R>> + use<M, R>) {
    let (asked, state) = (asked.cell().clone(), Arc::new(Lock::new(ReplyState::Awaited(None))));
    (ReplyTo(Some(state.clone())), async move {
        let mut receiver = ReplyReceiver { asked: &asked, state: Some(state), timer: TimerEntry::at(Duration::MAX) };
        poll_fn(|cx| receiver.poll::<()>(cx)).await.ok()
    })
}
