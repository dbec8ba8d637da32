//! A question, from its send to its reply or its timeout.

use alloc::boxed::Box;
use core::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use actorscope::{DeadLetterReason, Wait};
#[cfg(feature = "std")]
use {
    super::forwarding::Forwarding,
    core::{future::poll_fn, task::Waker},
};

use super::reply::{ReplyReceiver, ReplyTo};
use crate::{
    cell::{ActorCell, Mailbox},
    error::{AskError, SendError},
    mailbox::Sending,
    timer::{Deadline, TimerEntry},
};

/// The asker's side of a question, which `make` makes at the first poll.
pub(super) struct Ask<'a, M, R, F> {
    mailbox: &'a Mailbox<M>,
    make: Option<F>,
    timeout: Duration,
    /// The send, if it has had to wait for room.
    sending: Option<Box<Sending<'a, M, ActorCell>>>,
    receiver: ReplyReceiver<'a, R>,
    timer: TimerEntry,
    /// What the wait graph shows.
    wait: Option<Wait>,
    /// This is there until a pool has passed the question on.
    #[cfg(feature = "std")]
    forwarding: Option<Forwarding>,
}

#[cfg(feature = "std")]
pub(super) async fn ask_with_cause<M, R>(
    mailbox: &Mailbox<M>,
    question: impl FnOnce(ReplyTo<R>) -> M,
    timeout: Duration,
) -> Result<R, AskError<M>> {
    let (cause_to, mut cause) = ReplyReceiver::new(Waker::noop());
    let mut ask = Ask::new(mailbox, |reply_to: ReplyTo<R>| question(reply_to.with_cause_to(cause_to)), timeout);
    match (&mut ask).await {
        Err(AskError::NoReply) => {}
        result => return result,
    }
    // The handler that dropped the `ReplyTo` may go on to block its thread, so the timeout still applies.
    poll_fn(|cx| match cause.poll(cx) {
        Poll::Ready(cause) => Poll::Ready(Err(cause.map_or(AskError::NoReply, AskError::Failed))),
        Poll::Pending => ask.timer.poll(&mailbox.owner.services.timers, cx).map(|()| Err(AskError::NoReply)),
    })
    .await
}

/// A `ReplyTo` for a question that the caller sends itself, and a future for its reply. With no reply, that gives the
/// failure of the handler, if there was one.
#[cfg(feature = "remote")]
pub(crate) fn reply_with_cause<R>(
    asked: ActorCell,
) -> (ReplyTo<R>, impl Future<Output = Result<R, Option<crate::failure::Failure>>>) {
    let (reply_to, receiver) = ReplyReceiver::new(Waker::noop());
    let (cause_to, mut cause) = ReplyReceiver::new(Waker::noop());
    (reply_to.with_cause_to(cause_to), async move {
        let asked = asked;
        let mut receiver = receiver;
        receiver.asked = Some(&asked);
        match poll_fn(|cx| receiver.poll(cx)).await {
            Some(reply) => Ok(reply),
            None => Err(poll_fn(|cx| cause.poll(cx)).await),
        }
    })
}

impl<'a, M, R, F: FnOnce(ReplyTo<R>) -> M> Ask<'a, M, R, F> {
    #[inline]
    pub(super) fn new(mailbox: &'a Mailbox<M>, make: F, timeout: Duration) -> Self {
        Self {
            mailbox,
            make: Some(make),
            timeout,
            sending: None,
            receiver: ReplyReceiver::ended(),
            timer: TimerEntry::at(Deadline::NEVER),
            wait: None,
            #[cfg(feature = "std")]
            forwarding: None,
        }
    }

    #[inline]
    fn start(&mut self, make: F, cx: &mut Context<'_>) -> Poll<Result<(), SendError<M>>> {
        let (mailbox, reply_to) = (self.mailbox, self.receiver.open(&self.mailbox.owner, cx.waker()));
        self.timer.deadline = mailbox.owner.services.timers.after(self.timeout);
        let question = mailbox.envelope(make(reply_to));
        #[cfg(feature = "std")]
        let question = match mailbox.owner.is_pool() {
            true => question.with(self.forwarding.insert(Forwarding::default()).clone()),
            false => question,
        };
        let mut sending = Sending::new(mailbox, question, self.timer.deadline);
        let sent = Pin::new(&mut sending).poll(cx);
        if sent.is_pending() {
            self.sending = Some(Box::new(sending));
        }
        sent
    }

    #[inline]
    fn poll_timeout(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, AskError<M>>> {
        #[cfg(feature = "std")]
        if self.forwarding.is_some() {
            self.follow_the_question(cx);
        }
        self.wait.iter_mut().for_each(|wait| wait.polled(false));
        ready!(self.timer.poll(&self.mailbox.owner.services.timers, cx));
        Poll::Ready(self.receiver.abandon(DeadLetterReason::Timeout).ok_or(AskError::Timeout))
    }

    #[cfg(feature = "std")]
    #[cold]
    fn follow_the_question(&mut self, cx: &Context<'_>) {
        if let Some(worker) = self.forwarding.as_ref().and_then(|forwarding| forwarding.worker(cx.waker())) {
            self.wait.take().into_iter().for_each(|mut on_pool| on_pool.polled(true));
            (self.wait, self.forwarding) = (Some(worker.telemetry.asked()), None);
        }
    }
}

impl<M, R, F: FnOnce(ReplyTo<R>) -> M> Future for Ask<'_, M, R, F> {
    type Output = Result<R, AskError<M>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if let Some(make) = this.make.take() {
            ready!(this.start(make, cx)).map_err(AskError::NotSent)?;
            this.wait = Some(this.mailbox.owner.telemetry.asked());
            // The reply wakes this task, so there is no need to look for it yet.
            return this.poll_timeout(cx);
        }
        if let Some(sending) = &mut this.sending {
            ready!(Pin::new(&mut **sending).poll(cx)).map_err(AskError::NotSent)?;
            (this.sending, this.wait) = (None, Some(this.mailbox.owner.telemetry.asked()));
        }
        let Poll::Ready(reply) = this.receiver.poll(cx) else { return this.poll_timeout(cx) };
        this.wait.iter_mut().for_each(|wait| wait.polled(true));
        Poll::Ready(reply.ok_or(AskError::NoReply))
    }
}

/// It only moves its parts, and never pins them.
impl<M, R, F> Unpin for Ask<'_, M, R, F> {}

impl<M, R, F> Drop for Ask<'_, M, R, F> {
    #[inline]
    fn drop(&mut self) {
        self.timer.cancel(&self.mailbox.owner.services.timers);
    }
}
