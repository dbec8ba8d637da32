//! A mailbox that plain async code reads.

use core::{
    fmt,
    future::poll_fn,
    task::{Context, Poll},
};

use super::actor_ref::ActorRef;
use crate::{
    cell::{ActorCell, Consumer, ConsumerKind, Mailbox},
    info::ActorInfo,
    mailbox::{Control, MailboxConfig, MessageAccessors, NextItem},
    services::Services,
    stop::StopReason,
    sync::Arc,
    telemetry::Telemetry,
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
pub struct Inbox<M>(Consumer<M>);

impl<M> Inbox<M> {
    pub(crate) fn open(services: &Arc<Services>, info: ActorInfo, config: &MailboxConfig) -> (ActorRef<M>, Self) {
        let telemetry = Telemetry::open(&services.hub, &info, config.intent, config.limit(), false);
        let cell =
            ActorCell::new(Control::new(info, services.clone(), telemetry), ConsumerKind::Task(Default::default()));
        let mailbox = Arc::new(Mailbox::new(cell, config, MessageAccessors::NONE));
        (ActorRef(mailbox.clone()), Self(Consumer::new(mailbox)))
    }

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
        if let ConsumerKind::Task(waker) = &self.0.owner.consumer_kind {
            waker.with(|waker| waker.replace(cx.waker().clone()));
        }
        self.take()
    }

    fn take(&mut self) -> Poll<Option<M>> {
        let flags = self.0.control().flags();
        let is_over = flags.has_ended() || flags.is_killed();
        let reason = match (!is_over).then(|| self.0.next()) {
            Some(NextItem::User) => return Poll::Ready(self.0.take().map(|envelope| envelope.message)),
            Some(NextItem::Empty | NextItem::Suspended) => return Poll::Pending,
            // An inbox has no supervisor and watches nobody, so its only signal is a stop.
            Some(NextItem::Drained | NextItem::System | NextItem::Terminated) => StopReason::Normal,
            None => StopReason::Killed,
        };
        self.end(reason);
        Poll::Ready(None)
    }

    fn end(&mut self, reason: StopReason) {
        if self.0.end() {
            self.0.owner.set_stop_reason(reason);
            self.0.owner.announce_stop();
        }
    }
}

impl<M> Drop for Inbox<M> {
    fn drop(&mut self) {
        self.end(StopReason::Normal);
    }
}

/// An inbox is `Unpin` for any message type, because it only moves messages and never pins them.
impl<M> Unpin for Inbox<M> {}

impl<M> fmt::Debug for Inbox<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Inbox({})", self.0.control().info)
    }
}
