//! A send that may have to wait for room.

use alloc::boxed::Box;
use core::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actorscope::BlockedSend;

use super::{
    bound::IfFull,
    control::Owner,
    envelope::Envelope,
    queue::{Mailbox, PushOutcome},
};
use crate::{
    error::SendError,
    timer::{Deadline, TimerEntry},
    waiters::WaiterId,
};

const POLLED_AGAIN: &str = "an offer is not polled once it is ready";

/// If it is dropped before it is ready, it has not sent its message, and the next sender has its turn.
pub(crate) struct Sending<'a, M, O: Owner> {
    pub(crate) mailbox: &'a Mailbox<M, O>,
    envelope: Option<Envelope<M>>,
    deadline: Deadline,
    /// It is boxed, so that the future of a send that finds room is quick to make and to move.
    waiting: Option<Box<Waiting>>,
}

struct Waiting {
    id: Option<WaiterId>,
    timer: TimerEntry,
    blocked: BlockedSend,
}

impl<'a, M, O: Owner> Sending<'a, M, O> {
    /// Gives up at `deadline` or after the mailbox's push timeout, whichever comes first.
    #[inline]
    pub(crate) fn new(mailbox: &'a Mailbox<M, O>, envelope: Envelope<M>, deadline: Deadline) -> Self {
        Self { mailbox, envelope: Some(envelope), deadline, waiting: None }
    }

    /// Gives up, and returns the envelope unless it was sent or refused.
    #[cfg(feature = "std")]
    pub(crate) fn withdraw(&mut self) -> Option<Envelope<M>> {
        self.envelope.take()
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    #[inline(never)]
    fn poll_slowly(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), SendError<M>>> {
        let (envelope, mut id) =
            (self.envelope.take().expect(POLLED_AGAIN), self.waiting.as_ref().and_then(|it| it.id));
        let pushed = self.mailbox.push(envelope, IfFull::Wait(&mut id, cx.waker()));
        match pushed {
            PushOutcome::MustWait(envelope) if self.poll_timeout(id, cx).is_pending() => {
                self.envelope = Some(envelope);
                Poll::Pending
            }
            pushed => {
                self.finish(id);
                Poll::Ready(self.mailbox.send_result(pushed))
            }
        }
    }

    #[cold]
    fn poll_timeout(&mut self, id: Option<WaiterId>, cx: &mut Context<'_>) -> Poll<()> {
        let (push_timeout, timers) = (self.mailbox.push_timeout(), &self.mailbox.control().services.timers);
        if push_timeout == Some(Duration::ZERO) {
            return Poll::Ready(());
        }
        let waiting = self.waiting.get_or_insert_with(|| {
            let deadline = push_timeout.map_or(self.deadline, |timeout| self.deadline.min(timers.after(timeout)));
            Box::new(Waiting {
                id,
                timer: TimerEntry::at(deadline),
                blocked: self.mailbox.control().telemetry.sender_blocked(),
            })
        });
        waiting.blocked.renew();
        if waiting.timer.deadline == Deadline::NEVER { Poll::Pending } else { waiting.timer.poll(timers, cx) }
    }

    /// `id` is the sender's place among those that wait, if it still has one.
    fn finish(&mut self, id: Option<WaiterId>) {
        id.into_iter().for_each(|id| self.mailbox.remove_blocked_sender(id));
        if let Some(mut waiting) = self.waiting.take() {
            waiting.timer.cancel(&self.mailbox.control().services.timers);
            self.mailbox.control().telemetry.sender_unblocked(waiting.blocked);
        }
    }
}

impl<M, O: Owner> Future for Sending<'_, M, O> {
    type Output = Result<(), SendError<M>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { mailbox, envelope, .. } = &mut *self;
        let take = |stamp| Envelope { stamp, ..envelope.take().expect(POLLED_AGAIN) };
        if mailbox.append(take) { Poll::Ready(Ok(())) } else { self.poll_slowly(cx) }
    }
}

/// It is `Unpin` for any message type, because it only moves the message and never pins it.
impl<M, O: Owner> Unpin for Sending<'_, M, O> {}

impl<M, O: Owner> Drop for Sending<'_, M, O> {
    #[inline]
    fn drop(&mut self) {
        if let Some(waiting) = &self.waiting {
            self.finish(waiting.id);
        }
    }
}
