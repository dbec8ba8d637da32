//! An ask through an observed reference.

use alloc::boxed::Box;
use core::{
    fmt,
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
    time::Duration,
};
use std::{sync::Arc, task::Wake};

use kameo::{Actor, Reply, actor::ActorRef, error::SendError, message::Message};
use portable_atomic::{AtomicBool, Ordering};

use super::{ObservedRef, Stamped};
use crate::{QueueKind::User, Stamp, adapters::guards};

/// A message that expects a reply. Await it, or call one of its sends.
///
/// Its sends are not cancel safe: once the mailbox has accepted the message, the actor handles it even if the future is
/// dropped.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/kameo.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let payments = ObservedRef::<Payments>::spawn("payments", Payments(0));
/// assert_eq!(payments.ask(Charge(250)).try_send().await.unwrap(), 250);
/// # }
/// ```
#[must_use = "nothing is sent until this is awaited"]
pub struct Ask<'a, A: Actor, M> {
    pub(super) to: &'a ObservedRef<A>,
    pub(super) message: M,
    pub(super) mailbox_timeout: Option<Duration>,
    pub(super) reply_timeout: Option<Duration>,
}

type ReplyOf<A, M> = <A as Message<M>>::Reply;
type AskResult<A, M> = Result<<ReplyOf<A, M> as Reply>::Ok, SendError<M, <ReplyOf<A, M> as Reply>::Error>>;

impl<A, M: Send + 'static> Ask<'_, A, M>
where
    A: Message<M> + Message<Stamped<M>, Reply = ReplyOf<A, M>>,
{
    /// Waits for room for at most this long.
    pub fn mailbox_timeout(self, timeout: Duration) -> Self {
        Self { mailbox_timeout: Some(timeout), ..self }
    }

    /// Waits for the reply for at most this long.
    pub fn reply_timeout(self, timeout: Duration) -> Self {
        Self { reply_timeout: Some(timeout), ..self }
    }

    /// Sends the message, waiting for room, and awaits the reply.
    ///
    /// # Errors
    /// As for kameo's own ask. An error that hands the message back holds it without its stamp.
    pub async fn send(self) -> AskResult<A, M> {
        let (to, timeouts) = (self.to, (self.mailbox_timeout, self.reply_timeout));
        if Self::is_forwarded() {
            return ask_with(&to.actor, self.message, timeouts).await;
        }
        match self.offer().await {
            Err((stamp, SendError::MailboxFull(message))) => Box::pin(Self::wait(to, stamp, message, timeouts)).await,
            offered => offered.unwrap_or_else(|(_, error)| Err(to.refused(error))),
        }
    }

    /// Sends the message if there is room now, and awaits the reply.
    ///
    /// # Errors
    /// As for kameo's own ask. An error that hands the message back holds it without its stamp.
    pub async fn try_send(self) -> AskResult<A, M> {
        let to = self.to;
        if Self::is_forwarded() {
            return try_ask_with(&to.actor, self.message, self.reply_timeout).await;
        }
        self.offer().await.unwrap_or_else(|(_, error)| Err(to.refused(error)))
    }

    /// Whether the handler forwards its reply. Such a message is sent with no stamp and is not counted, because kameo
    /// panics if the next actor hands back a message of another type than the one that was sent.
    fn is_forwarded() -> bool {
        core::any::type_name::<ReplyOf<A, M>>().starts_with("kameo::reply::ForwardedReply<")
    }

    /// Asks without waiting for room. The outer error means that the mailbox refused the message.
    async fn offer(self) -> Result<AskResult<A, M>, (Stamp, SendError<M, <ReplyOf<A, M> as Reply>::Error>)> {
        let (to, (stamp, stamped)) = (self.to, self.to.offer(self.message));
        let mut asked = pin!(try_ask_with(&to.actor, stamped, self.reply_timeout));
        // kameo pushes the message in the future's first poll.
        let first = match poll_fn(|cx| Poll::Ready(asked.as_mut().poll(cx))).await {
            Poll::Ready(Err(error @ (SendError::MailboxFull(_) | SendError::ActorNotRunning(_)))) => {
                return Err((stamp, error.map_msg(Stamped::take_back)));
            }
            first => first,
        };
        to.probe.accept(User, stamp);
        let answer =
            if let Poll::Ready(answer) = first { answer } else { guards::reply(&to.probe, asked, is_timeout).await };
        Ok(answer.map_err(|error| error.map_msg(Stamped::into_inner)))
    }

    /// Asks, waiting for room. kameo's `enqueue` would say when the message is accepted, but it panics if that never
    /// happens. So this watches the waker: the poll after the first wake-up pushes the message, unless it fails.
    async fn wait(
        to: &ObservedRef<A>,
        stamp: Stamp,
        message: M,
        timeouts: (Option<Duration>, Option<Duration>),
    ) -> AskResult<A, M> {
        let (blocked, admission, stamped) = to.wait(stamp, message);
        // The task's budget is turned off, because using it up would also cause a wake-up, although there is no room.
        let mut asked = pin!(tokio::task::coop::unconstrained(ask_with(&to.actor, stamped, timeouts)));
        let has_room = Arc::new(AtomicBool::new(false));
        let pushed = blocked.until(poll_fn(|cx| {
            let is_push = has_room.load(Ordering::Acquire);
            let waker = Waker::from(Arc::new(FlagWaker { is_woken: has_room.clone(), task: cx.waker().clone() }));
            match asked.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Pending if !is_push => Poll::Pending,
                poll => Poll::Ready(poll),
            }
        }));
        let pushed = match pushed.await {
            Poll::Ready(Err(error @ (SendError::Timeout(Some(_)) | SendError::ActorNotRunning(_)))) => {
                return Err(to.refused(error.map_msg(Stamped::into_inner)));
            }
            pushed => pushed,
        };
        admission.grant(&to.probe, stamp);
        let answer =
            if let Poll::Ready(answer) = pushed { answer } else { guards::reply(&to.probe, asked, is_timeout).await };
        answer.map_err(|error| error.map_msg(Stamped::into_inner))
    }
}

fn is_timeout<R, M, E>(answer: &Result<R, SendError<M, E>>) -> bool {
    matches!(answer, Err(SendError::Timeout(_)))
}

async fn ask_with<A: Message<M>, M: Send + 'static>(
    actor: &ActorRef<A>,
    message: M,
    timeouts: (Option<Duration>, Option<Duration>),
) -> AskResult<A, M> {
    let ask = actor.ask(message);
    match timeouts {
        (Some(room), Some(reply)) => ask.mailbox_timeout(room).reply_timeout(reply).send().await,
        (Some(room), None) => ask.mailbox_timeout(room).send().await,
        (None, Some(reply)) => ask.reply_timeout(reply).send().await,
        (None, None) => ask.send().await,
    }
}

async fn try_ask_with<A: Message<M>, M: Send + 'static>(
    actor: &ActorRef<A>,
    message: M,
    timeout: Option<Duration>,
) -> AskResult<A, M> {
    match timeout {
        Some(timeout) => actor.ask(message).reply_timeout(timeout).try_send().await,
        None => actor.ask(message).try_send().await,
    }
}

struct FlagWaker {
    is_woken: Arc<AtomicBool>,
    task: Waker,
}

impl Wake for FlagWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

impl<'a, A, M: Send + 'static> IntoFuture for Ask<'a, A, M>
where
    A: Message<M> + Message<Stamped<M>, Reply = ReplyOf<A, M>>,
{
    type Output = AskResult<A, M>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

impl<A: Actor, M> fmt::Debug for Ask<'_, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ask").field("to", self.to).finish_non_exhaustive()
    }
}
