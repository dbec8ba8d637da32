//! The envelope, and the reference that puts messages in it.

use core::{fmt, ops::Deref, time::Duration};
use std::sync::OnceLock;

use ractor::{
    ACTIVE_STATES, ActorCell, ActorRef, ActorStatus, Message, MessagingErr, RpcReplyPort,
    concurrency::{self, JoinHandle},
    rpc::CallResult,
};

use crate::{
    MailboxProbe,
    QueueKind::User,
    RejectReason, Stamp,
    adapters::{actor_map::ActorMap, guards, message_guard::MessageGuard},
};

/// The probes of the live actors that take stamped messages.
pub(super) static MAILBOXES: ActorMap<MailboxProbe> = ActorMap::new();

/// A message with its time of sending. One that is made with `from` has none: it is handled, but not counted.
///
/// ```
/// use actorscope::ractor_0_16::Stamped;
///
/// assert_eq!(Stamped::from(250).into_inner(), 250);
/// ```
pub struct Stamped<M> {
    guard: MessageGuard,
    message: M,
}

impl<M> Stamped<M> {
    /// Unwraps the message.
    #[inline]
    pub fn into_inner(self) -> M {
        self.message
    }

    #[inline]
    pub(super) fn take(&mut self) -> Option<Stamp> {
        let (probe, stamp) = self.guard.take();
        probe.is_enabled().then_some(stamp)
    }
}

impl<M> From<M> for Stamped<M> {
    fn from(message: M) -> Self {
        Self { guard: MessageGuard::default(), message }
    }
}

impl<M: fmt::Debug> fmt::Debug for Stamped<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

/// A stamped message is serialized as the plain message, with no stamp.
#[cfg(feature = "ractor-0_16-cluster")]
impl<M: Message> Message for Stamped<M> {
    fn serializable() -> bool {
        M::serializable()
    }

    fn serialize(self) -> Result<ractor::message::SerializedMessage, ractor::message::BoxedDowncastErr> {
        self.message.serialize()
    }

    fn deserialize(bytes: ractor::message::SerializedMessage) -> Result<Self, ractor::message::BoxedDowncastErr> {
        M::deserialize(bytes).map(Self::from)
    }
}

/// Sends `M` to an actor that takes [`Stamped<M>`], with [`ActorRef`]'s methods, so `cast!`, `call!` and `call_t!` work.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/ractor.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let (payments, _) = Actor::spawn(None, Observed::stamped("payments", Payments), ()).await.unwrap();
/// let payments = ObservedRef::new(payments);
/// ractor::cast!(payments, Payment::Charge(250)).unwrap();
/// assert_eq!(ractor::call!(payments, Payment::Total).unwrap(), 250);
/// # }
/// ```
pub struct ObservedRef<M> {
    actor: ActorRef<Stamped<M>>,
    probe: OnceLock<MailboxProbe>,
}

impl<M: Message> ObservedRef<M> {
    /// Wraps any reference: the one from `spawn`, `myself`, or one from the registry. This takes a lock, so keep the
    /// result. Messages count only for an [`Observed::stamped`](super::Observed::stamped) actor, from its `pre_start`
    /// on.
    pub fn new(actor: ActorRef<Stamped<M>>) -> Self {
        let observed = Self { actor, probe: OnceLock::new() };
        observed.probe();
        observed
    }

    #[inline]
    fn probe(&self) -> &MailboxProbe {
        self.probe.get().unwrap_or_else(|| self.look_up())
    }

    /// Looks up the actor's probe. A miss is not cached while the actor is starting, because one from `spawn_instant`
    /// may be listed only later.
    #[cold]
    fn look_up(&self) -> &MailboxProbe {
        static NONE: MailboxProbe = MailboxProbe::disabled();
        let (id, is_settled) = (self.actor.get_id(), self.actor.get_status() > ActorStatus::Starting);
        let found = MAILBOXES.shard(id.pid()).get(&id.pid()).filter(|_| id.is_local()).cloned();
        found.or(is_settled.then(MailboxProbe::disabled)).map_or(&NONE, |probe| self.probe.get_or_init(|| probe))
    }

    /// ractor's own reference.
    pub fn actor_ref(&self) -> &ActorRef<Stamped<M>> {
        &self.actor
    }

    /// Sends a message.
    ///
    /// # Errors
    /// Hands the message back if the actor has stopped or is draining.
    #[inline]
    pub fn send_message(&self, message: M) -> Result<(), MessagingErr<M>> {
        let probe = self.probe();
        let stamp = probe.offer(User);
        let sent = self.actor.send_message(Stamped { guard: MessageGuard::offer(probe, stamp), message });
        sent.map(|()| probe.accept(User, stamp)).map_err(|error| {
            probe.reject(RejectReason::Closed);
            error.map(|mut stamped| {
                stamped.guard.disarm();
                stamped.message
            })
        })
    }

    /// The same as [`send_message`](Self::send_message).
    ///
    /// # Errors
    /// As for [`send_message`](Self::send_message).
    #[inline]
    pub fn cast(&self, message: M) -> Result<(), MessagingErr<M>> {
        self.send_message(message)
    }

    /// Sends a message and awaits its reply. Meanwhile a calling actor shows as waiting on this one.
    ///
    /// It is not cancel safe: the message is sent at the first poll, and is handled even if the future is then dropped.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/ractor.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let (payments, _) = Actor::spawn(None, Observed::stamped("payments", Payments), ()).await.unwrap();
    /// let total = ObservedRef::new(payments).call(Payment::Total, None).await.unwrap();
    /// assert_eq!(total.unwrap(), 0);
    /// # }
    /// ```
    ///
    /// # Errors
    /// As [`send_message`](Self::send_message).
    pub async fn call<R: Send + 'static, F: FnOnce(RpcReplyPort<R>) -> M>(
        &self,
        message: F,
        timeout: Option<Duration>,
    ) -> Result<CallResult<R>, MessagingErr<M>> {
        let (port, reply) = concurrency::oneshot();
        self.send_message(message(match timeout {
            Some(timeout) => (port, timeout).into(),
            None => port.into(),
        }))?;
        let reply = guards::reply(
            self.probe(),
            async { reply.await.map_or(CallResult::SenderError, CallResult::Success) },
            |_| false,
        );
        Ok(match timeout {
            Some(timeout) => concurrency::timeout(timeout, reply).await.unwrap_or(CallResult::Timeout),
            None => reply.await,
        })
    }

    /// Sends a message after `delay`. Until then it is not counted.
    pub fn send_after(
        &self,
        delay: Duration,
        message: impl FnOnce() -> M + Send + 'static,
    ) -> JoinHandle<Result<(), MessagingErr<M>>> {
        let actor = self.clone();
        concurrency::spawn(async move {
            concurrency::sleep(delay).await;
            actor.send_message(message())
        })
    }

    /// Sends a message after each `period`, for as long as the actor lives.
    pub fn send_interval(&self, period: Duration, message: impl Fn() -> M + Send + 'static) -> JoinHandle<()> {
        let actor = self.clone();
        concurrency::spawn(async move {
            let mut ticks = concurrency::interval(period);
            ticks.tick().await;
            let mut is_open = true;
            while is_open && ACTIVE_STATES.contains(&actor.get_status()) {
                ticks.tick().await;
                is_open = actor.send_message(message()).is_ok();
            }
        })
    }
}

/// It derefs to the actor's cell, which has the methods to stop and link it.
impl<M> Deref for ObservedRef<M> {
    type Target = ActorCell;

    fn deref(&self) -> &ActorCell {
        &self.actor
    }
}

impl<M> Clone for ObservedRef<M> {
    fn clone(&self) -> Self {
        Self { actor: self.actor.clone(), probe: self.probe.clone() }
    }
}

impl<M> fmt::Debug for ObservedRef<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.actor.fmt(f)
    }
}
