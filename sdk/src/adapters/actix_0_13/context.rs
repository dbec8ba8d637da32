//! The context, which is where actix lets others pack a message, unpack it, and see a wait.

use alloc::{boxed::Box, rc::Rc};
use core::{
    cell::Cell,
    fmt,
    pin::Pin,
    task::{self, Poll},
};
use std::sync::Arc;

use actix::{
    Actor, ActorContext, ActorFuture, ActorState, Addr, AsyncContext, Handler, Message, SpawnHandle,
    dev::{AsyncContextParts, ContextParts, Envelope, EnvelopeProxy, MessageResponse, OneshotSender, ToEnvelope},
};
use portable_atomic::Ordering::{AcqRel, Release};

use super::{
    ObservedAddr,
    route::{self, Membership},
};
use crate::{
    MailboxName, MailboxProbe, Measures,
    adapters::{run::Run, ticket::Ticket},
};

/// What is reported of one actor.
#[derive(Debug)]
pub(super) struct Seat {
    pub(super) probe: MailboxProbe,
    place: Place,
    member: Arc<Membership>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// With a queue of its own.
    Named,
    /// On its type's queue.
    Tenant,
    /// With no queue.
    Beside,
}

impl Seat {
    pub(super) fn new<A: 'static>(name: Option<MailboxName<'_>>, capacity: usize) -> Self {
        let member = Membership::of::<A>();
        let (kind, own) = (&member.0, route::of_actor() | Measures::HANDLERS);
        let (place, probe) = match name {
            Some(name) => {
                let measures = own | Measures::USER_QUEUE | Measures::REJECTIONS;
                // `do_send` ignores the capacity.
                let probe = MailboxProbe::builder(name).measures(measures).soft_capacity(capacity).single_consumer();
                (Place::Named, probe.build())
            }
            None if !kind.has_tenant.swap(true, AcqRel) => (Place::Tenant, kind.queue().clone()),
            None => (Place::Beside, MailboxProbe::builder(&kind.name).measures(own).build()),
        };
        Self { probe, place, member }
    }

    pub(super) fn address<A: Actor>(&self, addr: Addr<A>) -> ObservedAddr<A> {
        let is_own = self.place == Place::Named;
        ObservedAddr::new(addr, if is_own { &self.probe } else { self.member.0.queue() }.clone(), is_own)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        match self.place {
            Place::Tenant => self.member.0.has_tenant.store(false, Release),
            _ => self.probe.close(),
        }
    }
}

/// A seat on its actor's own thread.
#[derive(Debug)]
struct Seated {
    seat: Seat,
    /// How many of the futures given to `wait` have yet to end.
    waits: Cell<usize>,
}

/// Takes the place of [`actix::Context`], with the same methods.
pub struct ObservedContext<A: Actor<Context = Self>> {
    parts: ContextParts<A>,
    own: Rc<Seated>,
}

impl<A: Actor<Context = Self>> ObservedContext<A> {
    pub(super) fn new(parts: ContextParts<A>, seat: Seat) -> Self {
        Self { parts, own: Rc::new(Seated { seat, waits: Cell::new(0) }) }
    }

    pub(super) fn probe(&self) -> &MailboxProbe {
        &self.own.seat.probe
    }

    /// The actor's address, through which messages are counted as its own if it has a name.
    pub fn observed_address(&self) -> ObservedAddr<A> {
        self.own.seat.address(self.parts.address())
    }

    /// The handle of the future that is being polled.
    pub fn handle(&self) -> SpawnHandle {
        self.parts.curr_handle()
    }

    /// Sets the mailbox's capacity. With 0 it has none.
    pub fn set_mailbox_capacity(&mut self, capacity: usize) {
        self.parts.set_mailbox_capacity(capacity);
        if self.own.seat.place == Place::Named {
            self.probe().set_capacity(Some(capacity).filter(|&capacity| capacity > 0));
        }
    }

    /// Whether any address of the actor is left.
    pub fn connected(&self) -> bool {
        self.parts.connected()
    }
}

impl<A: Actor<Context = Self>> ActorContext for ObservedContext<A> {
    fn stop(&mut self) {
        self.parts.stop();
    }

    fn terminate(&mut self) {
        self.parts.terminate();
    }

    fn state(&self) -> ActorState {
        self.parts.state()
    }
}

impl<A: Actor<Context = Self>> AsyncContext<A> for ObservedContext<A> {
    fn address(&self) -> Addr<A> {
        self.parts.address()
    }

    fn spawn<F: ActorFuture<A, Output = ()> + 'static>(&mut self, future: F) -> SpawnHandle {
        self.parts.spawn(future)
    }

    fn wait<F: ActorFuture<A, Output = ()> + 'static>(&mut self, future: F) {
        if !self.probe().is_enabled() {
            return self.parts.wait(future);
        }
        self.own.waits.set(self.own.waits.get() + 1);
        self.probe().suspend();
        self.parts.wait(Suspension { future: Box::pin(future), own: self.own.clone() });
    }

    #[inline]
    fn waiting(&self) -> bool {
        self.parts.waiting()
    }

    fn cancel_future(&mut self, handle: SpawnHandle) -> bool {
        self.parts.cancel_future(handle)
    }
}

impl<A: Actor<Context = Self>> AsyncContextParts<A> for ObservedContext<A> {
    #[inline]
    fn parts(&mut self) -> &mut ContextParts<A> {
        &mut self.parts
    }
}

impl<A: Actor<Context = Self>> fmt::Debug for ObservedContext<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObservedContext").field("parts", &self.parts).finish_non_exhaustive()
    }
}

/// The mailbox stands still until this is dropped, so whatever the future waits on, the actor does.
struct Suspension<F> {
    future: Pin<Box<F>>,
    own: Rc<Seated>,
}

impl<A: Actor, F: ActorFuture<A>> ActorFuture<A> for Suspension<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, actor: &mut A, ctx: &mut A::Context, cx: &mut task::Context<'_>) -> Poll<F::Output> {
        let Self { future, own } = self.get_mut();
        own.seat.probe.as_consumer(|| future.as_mut().poll(actor, ctx, cx))
    }
}

impl<F> Drop for Suspension<F> {
    fn drop(&mut self) {
        self.own.waits.set(self.own.waits.get() - 1);
        if self.own.waits.get() == 0 {
            self.own.seat.probe.resume();
        }
    }
}

impl<A, M> ToEnvelope<A, M> for ObservedContext<A>
where
    A: Actor<Context = Self> + Handler<M>,
    M: Message<Result: Send> + Send + 'static,
{
    #[inline]
    fn pack(message: M, reply: Option<OneshotSender<M::Result>>) -> Envelope<A> {
        Envelope::with_proxy(Box::new(Packed { ticket: route::ticket::<A>(), message: Some(message), reply }))
    }
}

struct Packed<M: Message> {
    ticket: Ticket,
    message: Option<M>,
    reply: Option<OneshotSender<M::Result>>,
}

impl<A, M> EnvelopeProxy<A> for Packed<M>
where
    A: Actor<Context = ObservedContext<A>> + Handler<M>,
    M: Message,
{
    fn handle(&mut self, actor: &mut A, ctx: &mut ObservedContext<A>) {
        // actix skips a request that nobody waits for any more. Its ticket then counts it as abandoned.
        let is_wanted = self.reply.as_ref().is_none_or(|reply| !reply.is_closed());
        let Some(message) = self.message.take_if(|_| is_wanted) else { return };
        let ((queue, stamp), own) = (self.ticket.take(), ctx.own.clone());
        let probe = &own.seat.probe;
        let stamp = if queue.is_enabled() { stamp } else { probe.draw(true) };
        Run::start(probe, probe.message_type_of::<M>(), stamp)
            .call(|| Handler::handle(actor, message, ctx).handle(ctx, self.reply.take()));
    }
}
