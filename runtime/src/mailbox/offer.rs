//! The future of a send that may have to wait for room.

use core::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actorscope::BlockedSend;

use super::{IfFull, Mailbox, PushOutcome, WaiterId};
use crate::{SendError, timer::TimerEntry};

/// The future of [`ActorRef::tell`](crate::ActorRef::tell).
///
/// Senders get room in the order in which they began to wait. It is cancel safe: dropped before it is ready, it has not
/// sent its message, and the next sender has its turn.
///
/// [`ActorRef::tell`](crate::ActorRef::tell) has an example.
#[must_use = "nothing is sent unless this is awaited"]
pub struct Offer<'a, M> {
    mailbox: &'a Mailbox<M>,
    message: Option<M>,
    waiter_id: Option<WaiterId>,
    deadline: Option<Duration>,
    wait: Option<(BlockedSend, Option<TimerEntry>)>,
}

impl<'a, M> Offer<'a, M> {
    /// Gives up at `deadline` or after the mailbox's push timeout, whichever comes first.
    #[inline]
    pub(crate) fn new(mailbox: &'a Mailbox<M>, message: M, deadline: Option<Duration>) -> Self {
        Self { mailbox, message: Some(message), waiter_id: None, deadline, wait: None }
    }

    #[cold]
    fn poll_timeout(&mut self, push_timeout: Option<Duration>, cx: &mut Context<'_>) -> Poll<()> {
        if push_timeout == Some(Duration::ZERO) {
            return Poll::Ready(());
        }
        let system = &self.mailbox.cell.system;
        let (blocked, timer) = self.wait.get_or_insert_with(|| {
            let by_mailbox = push_timeout.map(|timeout| system.handle.now().saturating_add(timeout));
            (
                self.mailbox.telemetry.sender_blocked(),
                self.deadline.into_iter().chain(by_mailbox).min().map(TimerEntry::at),
            )
        });
        blocked.renew();
        timer.as_mut().map_or(Poll::Pending, |timer| timer.poll(system, cx))
    }

    #[inline]
    fn finish(&mut self) {
        if let Some(waiter_id) = self.waiter_id.take() {
            self.mailbox.remove_blocked_sender(waiter_id);
        }
        if let Some((blocked, timer)) = self.wait.take() {
            self.mailbox.telemetry.sender_unblocked(blocked);
            timer.into_iter().for_each(|mut timer| timer.cancel(&self.mailbox.cell.system));
        }
    }
}

impl<M> Future for Offer<'_, M> {
    type Output = Result<(), SendError<M>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        let message = this.message.take().expect("an offer is not polled once it is ready");
        if this.mailbox.is_unbounded_fifo {
            return Poll::Ready(this.mailbox.try_send(message));
        }
        match this.mailbox.push(message, IfFull::Wait(&mut this.waiter_id, cx.waker())) {
            PushOutcome::MustWait(message, push_timeout) if this.poll_timeout(push_timeout, cx).is_pending() => {
                this.message = Some(message);
                Poll::Pending
            }
            pushed => {
                this.finish();
                Poll::Ready(this.mailbox.send_result(pushed))
            }
        }
    }
}

/// An offer is `Unpin` for any message type, because it only moves the message and never pins it.
impl<M> Unpin for Offer<'_, M> {}

impl<M> Drop for Offer<'_, M> {
    #[inline]
    fn drop(&mut self) {
        self.finish();
    }
}

impl<M> fmt::Debug for Offer<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer")
            .field("to", &self.mailbox.cell.info)
            .field("is_waiting", &self.waiter_id.is_some())
            .finish()
    }
}
