//! The future of a send that may have to wait for room.

use core::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actorscope::BlockedSend;

use super::{IfFull, Mailbox, Pushed, Ticket};
use crate::{SendError, timer::Alarm};

/// The future of [`ActorRef::tell`](crate::ActorRef::tell).
///
/// Senders get room in the order in which they began to wait. It is cancel safe: dropped before it is ready, it has not
/// sent its message, and the next sender has its turn.
#[must_use = "nothing is sent unless this is awaited"]
pub struct Offer<'a, M> {
    mailbox: &'a Mailbox<M>,
    message: Option<M>,
    ticket: Option<Ticket>,
    deadline: Option<Duration>,
    wait: Option<(BlockedSend, Option<Alarm>)>,
}

impl<'a, M> Offer<'a, M> {
    /// Gives up at `deadline` or after the mailbox's push timeout, whichever comes first.
    #[inline]
    pub(crate) fn new(mailbox: &'a Mailbox<M>, message: M, deadline: Option<Duration>) -> Self {
        Self { mailbox, message: Some(message), ticket: None, deadline, wait: None }
    }

    #[cold]
    fn poll_timeout(&mut self, push_timeout: Option<Duration>, cx: &mut Context<'_>) -> Poll<()> {
        if push_timeout == Some(Duration::ZERO) {
            return Poll::Ready(());
        }
        let system = &self.mailbox.cell.system;
        let (blocked, alarm) = self.wait.get_or_insert_with(|| {
            let by_mailbox = push_timeout.map(|timeout| system.handle.now().saturating_add(timeout));
            (self.mailbox.telemetry.sender_blocked(), self.deadline.into_iter().chain(by_mailbox).min().map(Alarm::at))
        });
        blocked.renew();
        alarm.as_mut().map_or(Poll::Pending, |alarm| alarm.poll(system, cx))
    }

    #[inline]
    fn finish(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.mailbox.leave_line(ticket);
        }
        if let Some((blocked, alarm)) = self.wait.take() {
            self.mailbox.telemetry.sender_unblocked(blocked);
            alarm.into_iter().for_each(|mut alarm| alarm.cancel(&self.mailbox.cell.system));
        }
    }
}

impl<M> Future for Offer<'_, M> {
    type Output = Result<(), SendError<M>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        let message = this.message.take().expect("an offer is not polled once it is ready");
        if this.mailbox.is_plain {
            return Poll::Ready(this.mailbox.try_send(message));
        }
        match this.mailbox.push(message, IfFull::Wait(&mut this.ticket, cx.waker())) {
            Pushed::InLine(message, push_timeout) if this.poll_timeout(push_timeout, cx).is_pending() => {
                this.message = Some(message);
                Poll::Pending
            }
            pushed => {
                this.finish();
                Poll::Ready(this.mailbox.settle(pushed))
            }
        }
    }
}

/// The message is only ever moved, never pinned.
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
            .field("is_waiting", &self.ticket.is_some())
            .finish()
    }
}
