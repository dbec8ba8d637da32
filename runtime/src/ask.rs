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
    cell::Cell,
    mailbox::Mailbox,
    sync::{Arc, Lock},
    timer::Alarm,
};

enum Answer<R> {
    Awaited(Option<Waker>),
    /// `None` if the `ReplyTo` was dropped.
    Given(Option<R>),
    /// The asker has left. A reply is now a dead letter of the actor that was asked.
    Unwanted(Arc<Cell>, DeadLetterReason),
}

/// Where the answer to an [`ask`](crate::ActorRef::ask) goes. It can be kept, or passed on to another actor.
///
/// Dropping it gives the asker [`AskError::NoReply`] at once.
pub struct ReplyTo<R>(Option<Arc<Lock<Answer<R>>>>);

impl<R> ReplyTo<R> {
    /// Replies. If the asker has given up, the reply is a dead letter.
    pub fn send(mut self, reply: R) {
        self.give(Some(reply));
    }

    /// Whether the asker has given up, so that the work can be skipped.
    pub fn is_closed(&self) -> bool {
        self.0.as_ref().is_none_or(|answer| answer.with(|answer| matches!(answer, Answer::Unwanted(..))))
    }

    fn give(&mut self, reply: Option<R>) {
        let (Some(answer), is_reply) = (self.0.take(), reply.is_some()) else { return };
        match answer.with(|answer| mem::replace(answer, Answer::Given(reply))) {
            Answer::Awaited(Some(waker)) => waker.wake(),
            Answer::Unwanted(cell, reason) if is_reply => cell.dead_letter(reason, core::any::type_name::<R>()),
            _ => {}
        }
    }
}

impl<R> Drop for ReplyTo<R> {
    fn drop(&mut self) {
        self.give(None);
    }
}

impl<R> fmt::Debug for ReplyTo<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyTo").finish_non_exhaustive()
    }
}

struct Asker<'a, R> {
    asked: &'a Arc<Cell>,
    /// `None` once it has what it is going to get.
    answer: Option<Arc<Lock<Answer<R>>>>,
    alarm: Alarm,
}

impl<R> Asker<'_, R> {
    fn poll<M>(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, AskError<M>>> {
        let given = self.answer.as_ref().and_then(|answer| {
            answer.with(|answer| match answer {
                Answer::Given(reply) => Some(reply.take()),
                _ => {
                    *answer = Answer::Awaited(Some(cx.waker().clone()));
                    None
                }
            })
        });
        if let Some(reply) = given {
            self.answer = None;
            return Poll::Ready(reply.ok_or(AskError::NoReply));
        }
        self.alarm.poll(&self.asked.system, cx).map(|()| self.leave(DeadLetterReason::Timeout).ok_or(AskError::Timeout))
    }

    /// Returns a reply that came at the last moment.
    fn leave(&mut self, reason: DeadLetterReason) -> Option<R> {
        match self.answer.take()?.with(|answer| mem::replace(answer, Answer::Unwanted(self.asked.clone(), reason))) {
            Answer::Given(reply) => reply,
            _ => None,
        }
    }
}

impl<R> Drop for Asker<'_, R> {
    fn drop(&mut self) {
        self.alarm.cancel(&self.asked.system);
        if self.leave(DeadLetterReason::Closed).is_some() {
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
    let answer = Arc::new(Lock::new(Answer::Awaited(None)));
    let mut asker = Asker { asked: &mailbox.cell, answer: Some(answer.clone()), alarm: Alarm::at(deadline) };
    Offer::new(mailbox, question(ReplyTo(Some(answer))), Some(deadline)).await.map_err(AskError::NotSent)?;
    let wait = mailbox.cell.telemetry.asked();
    poll_fn(|cx| {
        let poll = asker.poll(cx);
        if poll.is_pending() {
            wait.renew();
        }
        poll
    })
    .await
}

/// A `ReplyTo` and the wait for its reply, with no timeout, for whoever sends the question itself. `None` if it was dropped.
#[cfg(feature = "remote")]
pub(crate) fn pair<M, R>(asked: &crate::ActorRef<M>) -> (ReplyTo<R>, impl Future<Output = Option<R>> + use<M, R>) {
    let (asked, answer) = (asked.cell().clone(), Arc::new(Lock::new(Answer::Awaited(None))));
    (ReplyTo(Some(answer.clone())), async move {
        let mut asker = Asker { asked: &asked, answer: Some(answer), alarm: Alarm::at(Duration::MAX) };
        poll_fn(|cx| asker.poll::<()>(cx)).await.ok()
    })
}
