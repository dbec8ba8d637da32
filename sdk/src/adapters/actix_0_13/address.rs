//! An address that tells the adapter which queue its messages go to, and records refused sends and waits for replies.

use core::{
    fmt,
    ops::Deref,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actix::{
    Actor, Addr, Handler, MailboxError, Message, Recipient,
    dev::{Request, SendError, ToEnvelope},
};

use super::route::send_counted_by;
use crate::{MailboxProbe, RejectReason, Wait};

/// An [`Addr`] with the same three ways to send. It derefs to the plain one for everything else.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/actix.rs")); } use setup::*;
/// # actix::System::new().block_on(async {
/// let payments: ObservedAddr<Payments> = Launch::named(("payments", "p-3")).start(Payments(0));
/// payments.do_send(Charge(100));
/// payments.try_send(Charge(100)).unwrap();
/// assert_eq!(payments.send(Charge(50)).await.unwrap(), 250);
/// # });
/// ```
pub struct ObservedAddr<A: Actor> {
    addr: Addr<A>,
    probe: MailboxProbe,
    /// Whether `probe` is this actor's own. If not, it is shared by the whole type, so a wait on it would not say which
    /// actor is waited on.
    has_own_queue: bool,
}

impl<A: Actor> ObservedAddr<A> {
    pub(super) fn new(addr: Addr<A>, probe: MailboxProbe, has_own_queue: bool) -> Self {
        Self { addr, probe, has_own_queue }
    }

    /// As [`Addr::recipient`]. What is sent through it is counted in the type's queue.
    pub fn recipient<M>(self) -> Recipient<M>
    where
        M: Message<Result: Send> + Send + 'static,
        A: Handler<M, Context: ToEnvelope<A, M>>,
    {
        self.addr.recipient()
    }

    /// As [`Addr::do_send`].
    #[inline]
    pub fn do_send<M>(&self, message: M)
    where
        M: Message<Result: Send> + Send,
        A: Handler<M, Context: ToEnvelope<A, M>>,
    {
        if !send_counted_by::<A, _>(&self.probe, || self.addr.do_send(message)).1 {
            self.probe.reject(RejectReason::Closed);
        }
    }

    /// As [`Addr::try_send`].
    ///
    /// # Errors
    /// Hands the message back if the mailbox is full or closed.
    #[inline]
    pub fn try_send<M>(&self, message: M) -> Result<(), SendError<M>>
    where
        M: Message<Result: Send> + Send + 'static,
        A: Handler<M, Context: ToEnvelope<A, M>>,
    {
        send_counted_by::<A, _>(&self.probe, || self.addr.try_send(message)).0.inspect_err(|error| match error {
            SendError::Full(_) => self.probe.reject(RejectReason::Full),
            SendError::Closed(_) => self.probe.reject(RejectReason::Closed),
        })
    }

    /// As [`Addr::send`]. If this actor has a name, an actor that awaits the reply within `ctx.wait` shows as waiting
    /// on it.
    ///
    /// It is not cancel safe: as in actix, a dropped request is skipped if its handler has not started, and is handled
    /// otherwise.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/actix.rs")); } use setup::*;
    /// # actix::System::new().block_on(async {
    /// let payments = Launch::named("payments").start(Payments(0));
    /// assert_eq!(payments.send(Charge(250)).await.unwrap(), 250);
    /// # });
    /// ```
    ///
    /// # Errors
    /// The future gives a [`MailboxError`] if the actor has stopped, or the request's timeout passes.
    #[inline]
    pub fn send<M>(&self, message: M) -> ObservedRequest<A, M>
    where
        M: Message<Result: Send> + Send + 'static,
        A: Handler<M, Context: ToEnvelope<A, M>>,
    {
        let (request, is_admitted) = send_counted_by::<A, _>(&self.probe, || self.addr.send(message));
        ObservedRequest {
            request,
            state: RequestState {
                probe: self.probe.clone(),
                has_own_queue: self.has_own_queue,
                is_admitted,
                wait: None,
            },
        }
    }
}

pin_project_lite::pin_project! {
    /// The reply to an [`ObservedAddr::send`], as [`Request`] is to actix's.
    ///
    /// [`ObservedAddr::send`] has an example.
    #[must_use = "a request that is dropped is not handled"]
    pub struct ObservedRequest<A, M>
    where
        A: Handler<M>,
        A::Context: ToEnvelope<A, M>,
        M: Message,
        M: Send,
        M: 'static,
        M::Result: Send,
    {
        #[pin]
        request: Request<A, M>,
        state: RequestState,
    }
}

#[derive(Debug)]
struct RequestState {
    probe: MailboxProbe,
    has_own_queue: bool,
    is_admitted: bool,
    wait: Option<Wait>,
}

impl<A, M> ObservedRequest<A, M>
where
    M: Message<Result: Send> + Send + 'static,
    A: Handler<M, Context: ToEnvelope<A, M>>,
{
    /// As [`Request::timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { request: self.request.timeout(timeout), state: self.state }
    }
}

impl<A, M> Future for ObservedRequest<A, M>
where
    M: Message<Result: Send> + Send + 'static,
    A: Handler<M, Context: ToEnvelope<A, M>>,
{
    type Output = Result<M::Result, MailboxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let RequestState { probe, has_own_queue, is_admitted, wait } = this.state;
        // actix accepts a request that found the mailbox full at its first poll, so no sender ever waits for room.
        let (poll, is_admitted_now) = send_counted_by::<A, _>(probe, || this.request.poll(cx));
        *is_admitted |= is_admitted_now;
        match (poll.is_ready(), *is_admitted) {
            (false, true) if *has_own_queue => wait.get_or_insert_with(|| probe.wait_for_reply()).polled(false),
            (true, false) => probe.reject(RejectReason::Closed),
            _ => wait
                .take()
                .iter_mut()
                .for_each(|wait| wait.polled(!matches!(poll, Poll::Ready(Err(MailboxError::Timeout))))),
        }
        poll
    }
}

impl<A, M> fmt::Debug for ObservedRequest<A, M>
where
    M: Message<Result: Send> + Send + 'static,
    A: Handler<M, Context: ToEnvelope<A, M>>,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObservedRequest").field("is_admitted", &self.state.is_admitted).finish_non_exhaustive()
    }
}

impl<A: Actor> Deref for ObservedAddr<A> {
    type Target = Addr<A>;

    fn deref(&self) -> &Addr<A> {
        &self.addr
    }
}

impl<A: Actor> From<ObservedAddr<A>> for Addr<A> {
    fn from(observed: ObservedAddr<A>) -> Self {
        observed.addr
    }
}

impl<A: Actor> Clone for ObservedAddr<A> {
    fn clone(&self) -> Self {
        Self::new(self.addr.clone(), self.probe.clone(), self.has_own_queue)
    }
}

impl<A: Actor> fmt::Debug for ObservedAddr<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.addr.fmt(f)
    }
}
