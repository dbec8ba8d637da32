//! The reference that stamps messages. Each send tries for a place first, which tells a wait for room from dwell.

use alloc::boxed::Box;
use core::{
    fmt,
    future::poll_fn,
    ops::Deref,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
    time::Duration,
};
use std::{sync::Arc, task::Wake};

use kameo::{Actor, Reply, actor::ActorRef, error::SendError, message::Message};
use portable_atomic::{AtomicBool, Ordering};

use super::{Stamped, watch::Watch};
use crate::{
    MailboxName, MailboxProbe, Measures,
    QueueKind::User,
    RejectReason, Stamp,
    adapters::{
        run::{self, Blocked},
        ticket::{Admission, Ticket},
    },
};

/// An [`ActorRef`] whose `tell` and `ask` are counted. It derefs to the plain one, and what is sent through that is
/// handled and timed, but not counted as waiting.
pub struct ObservedRef<A: Actor> {
    actor: ActorRef<A>,
    probe: MailboxProbe,
    is_bounded: bool,
}

impl<A: Actor> ObservedRef<A> {
    /// Reports an actor that has [`observe!`](super::observe), `with envelope`. It takes a lock, so keep it.
    ///
    /// The first name that an actor is given stays, and one that handles a message before it has any gets its type's.
    /// Do not use it on an actor that has a counted mailbox, or its messages count twice.
    pub fn new<'a>(name: impl Into<MailboxName<'a>>, actor: ActorRef<A>) -> Self {
        let capacity = actor.mailbox_sender().max_capacity();
        let open = || {
            let waits = if capacity.is_some() { Measures::BLOCKED_SENDS } else { Measures::NONE };
            Watch::open(name.into(), Measures::USER_QUEUE | Measures::REJECTIONS | waits)
        };
        let probe = Watch::enveloped(&actor, open);
        probe.set_capacity(capacity);
        Self { actor, probe, is_bounded: capacity.is_some() }
    }

    /// As [`ActorRef::tell`].
    pub fn tell<M: Send + 'static>(&self, message: M) -> Tell<'_, A, M>
    where
        A: Message<Stamped<M>>,
    {
        Tell { to: self, message, mailbox_timeout: None }
    }

    /// As [`ActorRef::ask`]. Until the reply comes, an asking actor shows as waiting on this one.
    pub fn ask<M: Send + 'static>(&self, message: M) -> Ask<'_, A, M>
    where
        A: Message<Stamped<M>>,
    {
        Ask { to: self, message, mailbox_timeout: None, reply_timeout: None }
    }

    #[inline]
    fn offer<M>(&self, message: M) -> (Stamp, Stamped<M>) {
        let stamp = self.probe.offer(User);
        (stamp, Stamped { ticket: Ticket::offer(&self.probe, stamp), message })
    }

    fn wait<M>(&self, stamp: Stamp, message: M) -> (Blocked, Arc<Admission>, Stamped<M>) {
        let admission = Arc::default();
        let stamped = Stamped { ticket: Ticket::pending(&self.probe, stamp, &admission), message };
        (Blocked::start(&self.probe), admission, stamped)
    }

    fn refused<M, E>(&self, error: SendError<M, E>) -> SendError<M, E> {
        self.probe.reject(match error {
            SendError::MailboxFull(_) => RejectReason::Full,
            SendError::Timeout(_) => RejectReason::Timeout,
            _ => RejectReason::Closed,
        });
        error
    }

    /// kameo's own send to a bounded mailbox spends the task's budget, or a sender that finds room would never yield.
    async fn take_turn(&self) {
        if self.is_bounded {
            tokio::task::coop::consume_budget().await;
        }
    }
}

/// A message that expects no reply. Await it, or call one of its sends.
#[must_use = "nothing is sent until this is awaited"]
pub struct Tell<'a, A: Actor, M> {
    to: &'a ObservedRef<A>,
    message: M,
    mailbox_timeout: Option<Duration>,
}

impl<A: Message<Stamped<M>>, M: Send + 'static> Tell<'_, A, M> {
    /// Waits for room for at most this long.
    pub fn mailbox_timeout(self, timeout: Duration) -> Self {
        Self { mailbox_timeout: Some(timeout), ..self }
    }

    /// Sends the message, waiting for room.
    ///
    /// # Errors
    /// Hands the message back if the actor is not running, or the time runs out.
    pub async fn send(self) -> Result<(), SendError<M>> {
        let (to, timeout) = (self.to, self.mailbox_timeout);
        to.take_turn().await;
        let (stamp, message) = match self.offer() {
            (stamp, Err(SendError::MailboxFull(message))) => (stamp, message),
            (_, sent) => return sent.map_err(|error| to.refused(error)),
        };
        let (blocked, admission, stamped) = to.wait(stamp, message);
        // Boxed, so that a send which finds room has less to move.
        let sent = Box::pin(blocked.until(async {
            match timeout {
                Some(timeout) => to.actor.tell(stamped).mailbox_timeout(timeout).send().await,
                None => to.actor.tell(stamped).send().await,
            }
        }));
        sent.await
            .map(|()| admission.grant(&to.probe, stamp))
            .map_err(|error| to.refused(error.map_msg(Stamped::take_back)))
    }

    /// Sends the message if there is room now.
    ///
    /// # Errors
    /// Hands the message back if the mailbox is full, or the actor is not running.
    pub fn try_send(self) -> Result<(), SendError<M>> {
        let to = self.to;
        self.offer().1.map_err(|error| to.refused(error))
    }

    /// Sends the message from synchronous code, blocking until there is room.
    ///
    /// # Errors
    /// Hands the message back if the actor is not running.
    pub fn blocking_send(self) -> Result<(), SendError<M>> {
        let to = self.to;
        let sent = match self.offer() {
            (stamp, Err(SendError::MailboxFull(message))) => {
                let (_blocked, admission, stamped) = to.wait(stamp, message);
                let sent = to.actor.tell(stamped).blocking_send();
                sent.map(|()| admission.grant(&to.probe, stamp)).map_err(|error| error.map_msg(Stamped::take_back))
            }
            (_, sent) => sent,
        };
        sent.map_err(|error| to.refused(error))
    }

    #[inline]
    fn offer(self) -> (Stamp, Result<(), SendError<M>>) {
        let (stamp, stamped) = self.to.offer(self.message);
        let sent = self.to.actor.tell(stamped).try_send();
        (stamp, sent.map(|()| self.to.probe.accept(User, stamp)).map_err(|error| error.map_msg(Stamped::take_back)))
    }
}

/// A message that expects a reply. Await it, or call one of its sends.
#[must_use = "nothing is sent until this is awaited"]
pub struct Ask<'a, A: Actor, M> {
    to: &'a ObservedRef<A>,
    message: M,
    mailbox_timeout: Option<Duration>,
    reply_timeout: Option<Duration>,
}

type ReplyTo<A, M> = <A as Message<Stamped<M>>>::Reply;
type Answer<A, M> = Result<<ReplyTo<A, M> as Reply>::Ok, SendError<M, <ReplyTo<A, M> as Reply>::Error>>;

impl<A: Message<Stamped<M>>, M: Send + 'static> Ask<'_, A, M> {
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
    /// kameo's own, with the bare message in them.
    pub async fn send(self) -> Answer<A, M> {
        let (to, timeouts) = (self.to, (self.mailbox_timeout, self.reply_timeout));
        match self.offer().await {
            Err((stamp, SendError::MailboxFull(message))) => Box::pin(Self::wait(to, stamp, message, timeouts)).await,
            offered => offered.unwrap_or_else(|(_, error)| Err(to.refused(error))),
        }
    }

    /// Sends the message if there is room now, and awaits the reply.
    ///
    /// # Errors
    /// kameo's own, with the bare message in them.
    pub async fn try_send(self) -> Answer<A, M> {
        let to = self.to;
        self.offer().await.unwrap_or_else(|(_, error)| Err(to.refused(error)))
    }

    /// The outer error is a refusal.
    async fn offer(self) -> Result<Answer<A, M>, (Stamp, SendError<M, <ReplyTo<A, M> as Reply>::Error>)> {
        let (to, (stamp, stamped)) = (self.to, self.to.offer(self.message));
        let mut asked = pin!(async {
            match self.reply_timeout {
                Some(timeout) => to.actor.ask(stamped).reply_timeout(timeout).try_send().await,
                None => to.actor.ask(stamped).try_send().await,
            }
        });
        // Its first poll is the push.
        let first = match poll_fn(|cx| Poll::Ready(asked.as_mut().poll(cx))).await {
            Poll::Ready(Err(error @ (SendError::MailboxFull(_) | SendError::ActorNotRunning(_)))) => {
                return Err((stamp, error.map_msg(Stamped::take_back)));
            }
            first => first,
        };
        to.probe.accept(User, stamp);
        let answer = if let Poll::Ready(answer) = first { answer } else { run::reply(&to.probe, asked).await };
        Ok(answer.map_err(|error| error.map_msg(Stamped::into_inner)))
    }

    /// kameo's `enqueue` would tell when the message gets its place, but it panics if that never comes. So this goes by
    /// the waker: the poll after the first wake is the push, unless it fails.
    async fn wait(
        to: &ObservedRef<A>,
        stamp: Stamp,
        message: M,
        timeouts: (Option<Duration>, Option<Duration>),
    ) -> Answer<A, M> {
        let (blocked, admission, stamped) = to.wait(stamp, message);
        // A task that has used up its budget is woken too, with no room.
        let mut asked = pin!(tokio::task::coop::unconstrained(async {
            let ask = to.actor.ask(stamped);
            match timeouts {
                (Some(room), Some(reply)) => ask.mailbox_timeout(room).reply_timeout(reply).send().await,
                (Some(room), None) => ask.mailbox_timeout(room).send().await,
                (None, Some(reply)) => ask.reply_timeout(reply).send().await,
                (None, None) => ask.send().await,
            }
        }));
        let has_room = Arc::new(AtomicBool::new(false));
        let pushed = blocked.until(poll_fn(|cx| {
            let is_push = has_room.load(Ordering::Acquire);
            let waker = Waker::from(Arc::new(Relay { has_rung: has_room.clone(), task: cx.waker().clone() }));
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
        let answer = if let Poll::Ready(answer) = pushed { answer } else { run::reply(&to.probe, asked).await };
        answer.map_err(|error| error.map_msg(Stamped::into_inner))
    }
}

struct Relay {
    has_rung: Arc<AtomicBool>,
    task: Waker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

impl<'a, A: Message<Stamped<M>>, M: Send + 'static> IntoFuture for Tell<'a, A, M> {
    type Output = Result<(), SendError<M>>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

impl<'a, A: Message<Stamped<M>>, M: Send + 'static> IntoFuture for Ask<'a, A, M> {
    type Output = Answer<A, M>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

impl<A: Actor> Deref for ObservedRef<A> {
    type Target = ActorRef<A>;

    fn deref(&self) -> &ActorRef<A> {
        &self.actor
    }
}

impl<A: Actor> Clone for ObservedRef<A> {
    fn clone(&self) -> Self {
        Self { actor: self.actor.clone(), probe: self.probe.clone(), is_bounded: self.is_bounded }
    }
}

impl<A: Actor> fmt::Debug for ObservedRef<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.actor.fmt(f)
    }
}

impl<A: Actor, M> fmt::Debug for Tell<'_, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tell").field("to", self.to).finish_non_exhaustive()
    }
}

impl<A: Actor, M> fmt::Debug for Ask<'_, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ask").field("to", self.to).finish_non_exhaustive()
    }
}
