//! A library's call of a handler, and a sender's waits, each ended however the code that it covers is left.

use core::{future::poll_fn, pin::pin};

use crate::{BlockedSend, HandlerRun, MailboxProbe, MessageType, Stamp};

/// A handler that is running. A panic that unwinds through it counts as a failure.
pub(super) struct Run<'a> {
    probe: &'a MailboxProbe,
    run: Option<HandlerRun>,
    has_returned: bool,
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn start(probe: &'a MailboxProbe, message_type: MessageType, stamp: Stamp) -> Self {
        Self { probe, run: Some(probe.start_handler(message_type, stamp)), has_returned: false }
    }

    #[inline]
    pub(super) fn call(mut self, handler: impl FnOnce()) {
        self.probe.as_consumer(handler);
        self.has_returned = true;
    }

    /// An error counts as a failure too. The future is made here, so that it is not moved once more.
    #[inline]
    pub(super) async fn drive<T, E, F: Future<Output = Result<T, E>>>(
        mut self,
        handler: impl FnOnce() -> F,
    ) -> F::Output {
        let mut handler = pin!(handler());
        let result = poll_fn(|cx| self.probe.as_consumer(|| handler.as_mut().poll(cx))).await;
        self.has_returned = true;
        result.inspect_err(|_| self.probe.failure())
    }
}

impl Drop for Run<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(run) = self.run.take() {
            self.probe.end_handler(run);
        }
        if !self.has_returned && std::thread::panicking() {
            self.probe.failure();
        }
    }
}

/// A sender that waits for room.
#[derive(Debug)]
pub(super) struct Blocked(MailboxProbe, Option<BlockedSend>);

impl Blocked {
    pub(super) fn start(probe: &MailboxProbe) -> Self {
        Self(probe.clone(), Some(probe.start_blocked_send()))
    }

    pub(super) fn renew(&self) {
        self.1.iter().for_each(BlockedSend::renew);
    }

    pub(super) async fn until<F: Future>(self, admitted: F) -> F::Output {
        let mut admitted = pin!(admitted);
        poll_fn(|cx| {
            self.renew();
            admitted.as_mut().poll(cx)
        })
        .await
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        if let Some(blocked) = self.1.take() {
            self.0.end_blocked_send(blocked);
        }
    }
}

/// Awaits the reply to a message that has just been sent to `probe`'s mailbox.
pub(super) async fn reply<F: Future>(probe: &MailboxProbe, reply: F) -> F::Output {
    let (mut reply, wait) = (pin!(reply), probe.wait_for_reply());
    poll_fn(|cx| {
        wait.renew();
        reply.as_mut().poll(cx)
    })
    .await
}
