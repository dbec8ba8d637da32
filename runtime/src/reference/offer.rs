//! The future of a `tell`.

use core::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use crate::{cell::ActorCell, error::SendError, mailbox::Sending};

/// The future of [`ActorRef::tell`](crate::ActorRef::tell).
///
/// Senders get room in the order in which they began to wait. It is cancel safe: dropped before it is ready, it has not
/// sent its message, and the next sender has its turn.
///
/// [`ActorRef::tell`](crate::ActorRef::tell) has an example.
#[must_use = "nothing is sent unless this is awaited"]
pub struct Offer<'a, M> {
    pub(super) sending: Sending<'a, M, ActorCell>,
}

impl<M> Unpin for Offer<'_, M> {}

/// Its field gives up the wait. This impl is part of the released API.
impl<M> Drop for Offer<'_, M> {
    #[inline]
    fn drop(&mut self) {}
}

impl<M> Future for Offer<'_, M> {
    type Output = Result<(), SendError<M>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.sending).poll(cx)
    }
}

impl<M> fmt::Debug for Offer<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let to = &self.sending.mailbox.control().info;
        f.debug_struct("Offer").field("to", to).field("is_waiting", &self.sending.is_waiting()).finish()
    }
}
