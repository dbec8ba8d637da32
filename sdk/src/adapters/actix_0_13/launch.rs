//! Starts observed actors. actix's own functions cannot, because they require its own context type.

use core::{
    fmt,
    future::poll_fn,
    pin::Pin,
    task::{Poll, ready},
};

use actix::{
    Actor, Addr, ArbiterHandle, Supervised,
    dev::{ContextFut, ContextParts, Mailbox, channel},
};

use super::{ObservedAddr, ObservedContext, context::ActorProbe};
use crate::MailboxName;

/// The mailbox capacity that actix uses by default.
const CAPACITY: usize = 16;

type ContextFuture<A> = ContextFut<A, ObservedContext<A>>;

/// Starts an actor, in place of `actor.start()`.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/actix.rs")); } use setup::*;
/// # actix::System::new().block_on(async {
/// let payments: actix::Addr<Payments> = actorscope::actix_0_13::start(Payments(0));
/// assert_eq!(payments.send(Charge(250)).await.unwrap(), 250);
/// # });
/// ```
///
/// # Panics
/// Outside an actix system, as actix's own `start` does.
pub fn start<A: Actor<Context = ObservedContext<A>>>(actor: A) -> Addr<A> {
    Launch::new().start(actor).into()
}

/// The other ways to start an actor: with a name, supervised, from its context, or on another arbiter.
///
/// Except for [`start_in_arbiter`](Self::start_in_arbiter), starting panics outside an actix system.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/actix.rs")); } use setup::*;
/// # actix::System::new().block_on(async {
/// let payments = Launch::named(("payments", "p-3")).create(|ctx| {
///     ctx.set_mailbox_capacity(64);
///     Payments(0)
/// });
/// assert_eq!(payments.send(Charge(250)).await.unwrap(), 250);
/// # });
/// ```
#[must_use = "a launch does nothing until it is started"]
pub struct Launch<A: Actor<Context = ObservedContext<A>>> {
    name: Option<MailboxName<'static>>,
    restart: Option<fn(&mut ContextFuture<A>) -> bool>,
}

impl<A: Actor<Context = ObservedContext<A>>> Launch<A> {
    /// Prepares an actor that shares its Rust type's name and queue.
    pub fn new() -> Self {
        Self { name: None, restart: None }
    }

    /// Prepares an actor with a name and a queue of its own.
    pub fn named<'a>(name: impl Into<MailboxName<'a>>) -> Self {
        Self { name: Some(name.into().into_owned()), restart: None }
    }

    /// Restarts the actor when it stops, as [`actix::Supervisor`] does.
    pub fn supervised(self) -> Self
    where
        A: Supervised,
    {
        Self { restart: Some(ContextFuture::restart), ..self }
    }

    /// As [`Actor::start`].
    pub fn start(self, actor: A) -> ObservedAddr<A> {
        self.create(|_| actor)
    }

    /// As [`Actor::create`].
    pub fn create(self, make: impl FnOnce(&mut ObservedContext<A>) -> A) -> ObservedAddr<A> {
        let (address, run) = self.prepare();
        run.run(make);
        address
    }

    /// As [`Actor::start_in_arbiter`].
    pub fn start_in_arbiter(
        self,
        arbiter: &ArbiterHandle,
        make: impl FnOnce(&mut ObservedContext<A>) -> A + Send + 'static,
    ) -> ObservedAddr<A> {
        let (address, run) = self.prepare();
        arbiter.spawn_fn(move || run.run(make));
        address
    }

    fn prepare(self) -> (ObservedAddr<A>, Prepared<A>) {
        let ((sender, receiver), actor_probe) = (channel::channel(CAPACITY), ActorProbe::new::<A>(self.name, CAPACITY));
        (actor_probe.address(Addr::new(sender)), Prepared { receiver, actor_probe, restart: self.restart })
    }
}

struct Prepared<A: Actor<Context = ObservedContext<A>>> {
    receiver: channel::AddressReceiver<A>,
    actor_probe: ActorProbe,
    restart: Option<fn(&mut ContextFuture<A>) -> bool>,
}

impl<A: Actor<Context = ObservedContext<A>>> Prepared<A> {
    fn run(self, make: impl FnOnce(&mut ObservedContext<A>) -> A) {
        let (mailbox, restart) = (Mailbox::new(self.receiver), self.restart);
        let mut ctx = ObservedContext::new(ContextParts::new(mailbox.sender_producer()), self.actor_probe);
        let actor = make(&mut ctx);
        let mut future = ContextFut::new(ctx, actor, mailbox);
        actix::spawn(poll_fn(move |cx| {
            loop {
                ready!(Pin::new(&mut future).poll(cx));
                if !restart.is_some_and(|restart| restart(&mut future)) {
                    return Poll::Ready(());
                }
                future.ctx().probe().restart();
            }
        }));
    }
}

impl<A: Actor<Context = ObservedContext<A>>> Default for Launch<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: Actor<Context = ObservedContext<A>>> fmt::Debug for Launch<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("name", &self.name).finish_non_exhaustive()
    }
}
