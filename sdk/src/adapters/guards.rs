//! Guards for a running handler and for a sender's waits. Each ends its measurement on a return, a panic or a
//! cancellation.

use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use crate::{BlockedSend, HandlerRun, MailboxProbe, MessageType, Stamp};

/// A handler that is running.
pub(super) struct HandlerGuard<'a> {
    probe: &'a MailboxProbe,
    run: Option<HandlerRun>,
}

impl<'a> HandlerGuard<'a> {
    #[inline]
    pub(super) fn start(probe: &'a MailboxProbe, message_type: MessageType, stamp: Stamp) -> Self {
        Self { probe, run: Some(probe.start_handler(message_type, stamp)) }
    }

    /// Runs all of the handler, or one poll of it. A panic counts as a failure.
    #[inline]
    pub(super) fn call<R>(&self, handler: impl FnOnce() -> R) -> R {
        struct FailureOnUnwind<'a>(&'a MailboxProbe);

        impl Drop for FailureOnUnwind<'_> {
            fn drop(&mut self) {
                self.0.failure();
            }
        }

        let unwinding = FailureOnUnwind(self.probe);
        let result = self.probe.as_consumer(handler);
        core::mem::forget(unwinding);
        result
    }

    /// Wraps an async handler. A panic or an error counts as a failure.
    #[inline]
    pub(super) fn drive<F>(self, handler: F) -> HandlerFuture<'a, F> {
        HandlerFuture { handler, run: self }
    }

    #[inline]
    fn end(&mut self) {
        if let Some(run) = self.run.take() {
            self.probe.end_handler(run);
        }
    }
}

impl Drop for HandlerGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.end();
    }
}

pin_project_lite::pin_project! {
    /// The future of a measured handler. It is written by hand, because an `async fn` would store the handler twice and
    /// copy it for every message.
    pub(super) struct HandlerFuture<'a, F> {
        #[pin]
        handler: F,
        run: HandlerGuard<'a>,
    }
}

impl<T, E, F: Future<Output = Result<T, E>>> Future for HandlerFuture<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let result = ready!(this.run.call(|| this.handler.poll(cx)));
        this.run.end();
        Poll::Ready(result.inspect_err(|_| this.run.probe.failure()))
    }
}

/// A sender that waits for room.
#[derive(Debug)]
pub(super) struct BlockedSendGuard(MailboxProbe, Option<BlockedSend>);

impl BlockedSendGuard {
    pub(super) fn start(probe: &MailboxProbe) -> Self {
        Self(probe.clone(), Some(probe.start_blocked_send()))
    }

    pub(super) fn renew(&self) {
        self.1.iter().for_each(BlockedSend::renew);
    }

    /// Ends the wait of a sender that got room.
    pub(super) fn got_room(mut self) {
        self.1.take().into_iter().for_each(|blocked| self.0.end_blocked_send_with(blocked, true));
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

impl Drop for BlockedSendGuard {
    fn drop(&mut self) {
        if let Some(blocked) = self.1.take() {
            self.0.end_blocked_send(blocked);
        }
    }
}

/// Awaits the reply to a message that has just been sent to `probe`'s mailbox.
pub(super) async fn reply<F: Future>(
    probe: &MailboxProbe,
    reply: F,
    is_timeout: impl Fn(&F::Output) -> bool,
) -> F::Output {
    let (mut reply, mut wait) = (pin!(reply), probe.wait_for_reply());
    poll_fn(|cx| {
        let poll = reply.as_mut().poll(cx);
        wait.polled(matches!(&poll, Poll::Ready(outcome) if !is_timeout(outcome)));
        poll
    })
    .await
}
