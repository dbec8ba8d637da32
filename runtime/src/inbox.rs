//! A mailbox that plain async code reads.

use core::{
    fmt,
    future::poll_fn,
    task::{Context, Poll},
};

use crate::{
    StopReason,
    cell::ConsumerKind,
    mailbox::{Consumer, NextItem},
};

/// The receiving end of a mailbox with no actor, from [`ActorSystem::inbox`](crate::ActorSystem::inbox).
///
/// Its [`ActorRef`](crate::ActorRef) is like any other, which makes it the way to hear from actors in a task or a test.
/// Dropping it stops that "actor".
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let (orders, mut inbox) = system.inbox();
/// orders.tell("socks").await.unwrap();
/// orders.drain();
/// assert_eq!(inbox.recv().await, Some("socks"));
/// assert_eq!(inbox.recv().await, None);
/// # });
/// ```
pub struct Inbox<M>(pub(crate) Consumer<M>);

impl<M> Inbox<M> {
    /// Waits for the next message; `None` once the inbox has been stopped or drained. Cancel safe.
    pub async fn recv(&mut self) -> Option<M> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// The next message, if there is one now.
    pub fn try_recv(&mut self) -> Option<M> {
        match self.take() {
            Poll::Ready(message) => message,
            Poll::Pending => None,
        }
    }

    /// [`recv`](Self::recv) for a hand-written future.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<M>> {
        if let ready @ Poll::Ready(_) = self.take() {
            return ready;
        }
        // Store the waker first, and check the mailbox again second. Otherwise a message sent between the two steps
        // would wake nobody.
        if let ConsumerKind::Task(waker) = &self.0.cell().consumer_kind {
            waker.with(|waker| waker.replace(cx.waker().clone()));
        }
        self.take()
    }

    fn take(&mut self) -> Poll<Option<M>> {
        let state = self.0.cell().state.load();
        let is_over = state.is_closed() || state.is_killed();
        let reason = match (!is_over).then(|| self.0.next()) {
            Some(NextItem::User) => return Poll::Ready(self.0.take().map(|envelope| envelope.message)),
            Some(NextItem::Empty | NextItem::Suspended) => return Poll::Pending,
            // An inbox has no supervisor and watches nobody, so its only signal is a stop.
            Some(NextItem::Drained | NextItem::System | NextItem::Terminated) => StopReason::Normal,
            None => StopReason::Killed,
        };
        self.0.end(reason);
        Poll::Ready(None)
    }
}

/// An inbox is `Unpin` for any message type, because it only moves messages and never pins them.
impl<M> Unpin for Inbox<M> {}

impl<M> fmt::Debug for Inbox<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Inbox({})", self.0.cell().info)
    }
}
