//! Everything that the runtime tells actorscope, through the same public probe as anyone else.

use core::time::Duration;

use actorscope::{
    BlockedSend, DeadLetterReason, Intent, MailboxName, MailboxProbe, Measures, ObservabilityHub,
    QueueKind::{System, User},
    RejectReason, Wait,
};
pub(crate) use actorscope::{HandlerRun, MessageType, Stamp};

use crate::info::ActorInfo;

/// One mailbox's probe. With no hub, every method does nothing.
#[derive(Debug, Default)]
pub(crate) struct Telemetry(MailboxProbe);

impl Telemetry {
    pub(crate) fn open(
        hub: &ObservabilityHub,
        actor: &ActorInfo,
        intent: Intent,
        capacity: Option<usize>,
        has_handlers: bool,
    ) -> Self {
        let name: MailboxName<'_> = match actor.name() {
            Some(name) => (actor.actor_type(), name).into(),
            None => actor.actor_type().into(),
        };
        let mut measures = Measures::USER_QUEUE
            | Measures::SYSTEM_QUEUE
            | Measures::REJECTIONS
            | Measures::BLOCKED_SENDS
            | Measures::SUSPENSION
            | Measures::DEAD_LETTERS;
        if has_handlers {
            measures = measures | Measures::HANDLERS | Measures::STASH | Measures::FAILURES | Measures::RESTARTS;
        }
        let builder =
            MailboxProbe::builder(intent.named(name)).hub(hub).measures(measures).single_producer().single_consumer();
        Self(capacity.into_iter().fold(builder, |builder, capacity| builder.soft_capacity(capacity)).build())
    }

    /// The buffer of a subscription to events. Without `std` it is not measured, since a hub there has few slots.
    pub(crate) fn of_subscription(hub: &ObservabilityHub, event_type: &str, capacity: usize) -> Self {
        if cfg!(not(feature = "std")) {
            return Self::default();
        }
        let builder = MailboxProbe::builder(("Subscription", event_type)).hub(hub).capacity(capacity);
        Self(builder.single_producer().single_consumer().build())
    }

    #[cfg(feature = "tasks")]
    pub(crate) fn probe(&self) -> &MailboxProbe {
        &self.0
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.0.is_enabled()
    }

    /// Counts a user message. The caller holds the queue's lock, because the probe is declared to have a single
    /// producer.
    #[inline]
    pub(crate) fn enqueued(&self) -> Stamp {
        self.0.enqueue(User)
    }

    #[inline]
    pub(crate) fn dequeued(&self, stamp: Stamp) {
        self.0.dequeue(User, stamp);
    }

    /// A message's dwell, if it is one that the hub times.
    #[inline]
    pub(crate) fn dwell(&self, stamp: Stamp) -> Option<Duration> {
        self.0.waited(stamp)
    }

    pub(crate) fn evicted(&self) {
        self.0.evict(User);
    }

    pub(crate) fn abandoned(&self, messages: usize) {
        self.0.abandon(User, messages);
    }

    pub(crate) fn rejected(&self, reason: RejectReason) {
        self.0.reject(reason);
    }

    pub(crate) fn dead_letter(&self, reason: DeadLetterReason) {
        self.0.dead_letter(reason);
    }

    /// Counts a system message if `push` succeeds.
    pub(crate) fn system_enqueued(&self, push: impl FnOnce(Stamp) -> bool) -> bool {
        let stamp = self.0.offer(System);
        push(stamp).then(|| self.0.accept(System, stamp)).is_some()
    }

    pub(crate) fn system_dequeued(&self, stamp: Stamp) {
        self.0.dequeue(System, stamp);
    }

    pub(crate) fn sender_blocked(&self) -> BlockedSend {
        self.0.start_blocked_send()
    }

    pub(crate) fn sender_unblocked(&self, blocked: BlockedSend) {
        self.0.end_blocked_send(blocked);
    }

    /// Runs `poll` as this actor, so that any wait that starts inside it is recorded as this actor's.
    #[inline]
    pub(crate) fn as_actor<R>(&self, poll: impl FnOnce() -> R) -> R {
        self.0.as_consumer(poll)
    }

    #[inline]
    pub(crate) fn asked(&self) -> Wait {
        self.0.wait_for_reply()
    }

    #[inline]
    pub(crate) fn message_type(&self, name: &'static str) -> MessageType {
        self.0.message_type(name)
    }

    pub(crate) fn message_type_of<M>(&self) -> MessageType {
        self.0.message_type_of::<M>()
    }

    #[inline]
    pub(crate) fn handler_started(&self, message_type: MessageType, stamp: Stamp) -> HandlerRun {
        self.0.start_handler(message_type, stamp)
    }

    /// A hook shows as a running handler, so that one which hangs is named. It is not timed.
    pub(crate) fn hook_started(&self, name: &'static str) -> HandlerRun {
        self.0.start_handler(self.0.message_type(name), Stamp::default())
    }

    #[inline]
    pub(crate) fn handler_ended(&self, run: HandlerRun) {
        self.0.end_handler(run);
    }

    pub(crate) fn suspension_changed(&self, is_suspended: bool) {
        if is_suspended { self.0.suspend() } else { self.0.resume() }
    }

    pub(crate) fn stashed(&self) {
        self.0.stash();
    }

    pub(crate) fn unstashed(&self, messages: usize) {
        self.0.unstash(messages);
    }

    pub(crate) fn failed(&self) {
        self.0.failure();
    }

    pub(crate) fn restarted(&self) {
        self.0.restart();
    }

    /// Closes the probe. Messages that are still waiting count as abandoned.
    pub(crate) fn closed(&self) {
        self.0.close();
    }
}
