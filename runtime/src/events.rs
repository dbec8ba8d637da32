//! The system's [`EventStream`], and the events that the runtime publishes on it.

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::{
    any::Any,
    fmt,
    future::poll_fn,
    task::{Context, Poll, Waker},
    time::Duration,
};

use actorscope::{DeadLetterReason, ObservabilityHub};

use crate::{
    failure::Failure,
    info::{ActorInfo, short_type_name},
    supervision::Directive,
    sync::{Arc, AtomicBool, AtomicUsize, Lock, Ordering::Relaxed},
    telemetry::{Stamp, Telemetry},
};

/// How many events a subscription holds before it drops its oldest.
const BUFFERED: usize = 1024;

/// A message that nobody will handle.
///
/// ```
/// use actorscope_runtime::events::DeadLetter;
///
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let mut dead_letters = system.events().subscribe::<DeadLetter>();
/// let (orders, inbox) = system.inbox();
/// orders.try_tell("socks").unwrap();
/// drop(inbox);
/// assert_eq!(dead_letters.try_recv().unwrap().reason, DeadLetterReason::Abandoned);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The actor that the message was sent to. For a reply that came too late, it is the actor that replied.
    pub actor: ActorInfo,
    /// Why the message was not handled.
    pub reason: DeadLetterReason,
    /// The message's [name](crate::Actor::message_name), or else its Rust type's.
    pub message_type: &'static str,
}

/// A mailbox reached its high [watermark](crate::MailboxConfig::watermarks), or fell back to its low one. The two alternate.
///
/// ```
/// use actorscope_runtime::events::MailboxPressure;
///
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let mut pressure = system.events().subscribe::<MailboxPressure>();
/// let (orders, _inbox) = system.inbox_with(MailboxConfig::bounded(10)).unwrap();
/// (0..10).for_each(|order| orders.try_tell(order).unwrap());
///
/// let event = pressure.try_recv().unwrap();
/// assert_eq!((event.is_high, event.length), (true, 8));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MailboxPressure {
    /// The actor that owns the mailbox.
    pub actor: ActorInfo,
    /// Whether the mailbox reached its high watermark, rather than its low one.
    pub is_high: bool,
    /// The messages waiting.
    pub length: usize,
}

/// A mailbox's length, reported at a sampled dequeue, a suspension or a resume.
///
/// ```
/// use actorscope_runtime::events::{MailboxMetricsEvent, MailboxMetricsKind};
///
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let mut events = system.events().subscribe::<MailboxMetricsEvent>();
/// system.spawn(|| Counter(0)).unwrap().suspend();
/// assert_eq!(events.try_recv().unwrap().kind, MailboxMetricsKind::Suspended);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MailboxMetricsEvent {
    /// The actor that owns the mailbox.
    pub actor: ActorInfo,
    /// The messages waiting.
    pub length: usize,
    /// What caused the event.
    pub kind: MailboxMetricsKind,
}

/// What caused a [`MailboxMetricsEvent`].
///
/// [`MailboxMetricsEvent`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MailboxMetricsKind {
    /// A message was taken. With a hub, this is sent for each message that the hub timed, and has its dwell. With no
    /// hub, it is sent for the first message and every 64th. A remote peer's mailbox also sends one, with no dwell,
    /// when a dead letter ends its backlog.
    Dequeued(Option<Duration>),
    /// The mailbox was suspended.
    Suspended,
    /// The mailbox was resumed, after a suspension of this length.
    Resumed(Duration),
}

/// An actor failed.
///
/// ```
/// use actorscope_runtime::events::ActorFailed;
///
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let mut failures = system.events().subscribe::<ActorFailed>();
/// system.spawn(|| Counter(0)).unwrap().tell(Command::Fail).await.unwrap();
/// assert_eq!(failures.recv().await.directive, Directive::Restart);
/// # });
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ActorFailed {
    /// The actor that failed.
    pub actor: ActorInfo,
    /// The error or the panic.
    pub failure: Failure,
    /// What the supervisor does about it, after its limit on restarts is applied.
    pub directive: Directive,
}

/// A dispatcher's ready queue was [full](crate::DispatcherDescriptor::ready_queue_capacity) three times running. Nothing
/// is lost: the next worker that makes room schedules the mailbox.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExecutionRejected {
    /// The actor whose mailbox could not be scheduled.
    pub actor: ActorInfo,
}

/// Carries events of any type to those who subscribed to that type. Publishing never waits for a subscriber.
///
/// ```
/// use actorscope_runtime::{ActorSystem, TestRuntime, events::DeadLetter};
///
/// let runtime = TestRuntime::new();
/// let system = ActorSystem::builder().build_on(runtime.handle());
/// let mut dead_letters = system.events().subscribe::<DeadLetter>();
///
/// let (stopped, _) = system.inbox::<u32>();
/// assert!(stopped.try_tell(7).is_err());
/// assert_eq!(dead_letters.try_recv().unwrap().message_type, "u32");
/// ```
#[derive(Clone)]
pub struct EventStream(Arc<Subscribers>);

struct Subscribers {
    count: AtomicUsize,
    buffers: Lock<Vec<AnyBuffer>>,
    hub: ObservabilityHub,
    /// The system has ended. This is set under the lock of `buffers`.
    has_ended: AtomicBool,
}

// Without `std` a hub is not unwind safe, but there it is not used.
impl core::panic::UnwindSafe for Subscribers {}
impl core::panic::RefUnwindSafe for Subscribers {}

struct AnyBuffer {
    /// A `SharedBuffer<E>`.
    buffer: Box<dyn Any + Send>,
    take_waker: fn(&dyn Any) -> Option<Waker>,
}

struct EventBuffer<E> {
    events: VecDeque<(Stamp, E)>,
    missed: u64,
    waker: Option<Waker>,
    telemetry: Telemetry,
}

impl<E> EventBuffer<E> {
    fn pop(&mut self) -> Option<E> {
        let (stamp, event) = self.events.pop_front()?;
        self.telemetry.dequeued(stamp);
        Some(event)
    }
}

type SharedBuffer<E> = Arc<Lock<EventBuffer<E>>>;

impl EventStream {
    pub(crate) fn new(hub: &ObservabilityHub) -> Self {
        let (count, has_ended) = (AtomicUsize::new(0), AtomicBool::new(false));
        Self(Arc::new(Subscribers { count, buffers: Lock::default(), hub: hub.clone(), has_ended }))
    }

    /// Receives every event of one type from now on, until the subscription is dropped.
    pub fn subscribe<E: Clone + Send + 'static>(&self) -> Subscription<E> {
        let telemetry = Telemetry::of_subscription(&self.0.hub, short_type_name::<E>(), BUFFERED);
        let buffer: SharedBuffer<E> =
            Arc::new(Lock::new(EventBuffer { events: VecDeque::new(), missed: 0, waker: None, telemetry }));
        let take_waker =
            |buffer: &dyn Any| buffer.downcast_ref::<SharedBuffer<E>>()?.with(|buffer| buffer.waker.take());
        self.0.buffers.with(|buffers| buffers.push(AnyBuffer { buffer: Box::new(buffer.clone()), take_waker }));
        self.0.count.fetch_add(1, Relaxed);
        Subscription { stream: self.clone(), buffer }
    }

    /// Tells the subscribers that the system has ended.
    pub(crate) fn end(&self) {
        let wakers: Vec<_> = self.0.buffers.with(|buffers| {
            self.0.has_ended.store(true, Relaxed);
            buffers.iter().filter_map(|any| (any.take_waker)(&*any.buffer)).collect()
        });
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Publishes an event of your own.
    pub fn publish<E: Clone + Send + 'static>(&self, event: E) {
        self.publish_with(|| event);
    }

    /// Publishes an event, and calls `make` only if its type has a subscriber.
    #[inline]
    pub(crate) fn publish_with<E: Clone + Send + 'static>(&self, make: impl FnOnce() -> E) {
        if self.buffer_event(make) {
            self.wake::<E>();
        }
    }

    /// Adds an event to the subscribers' buffers without waking them. A caller may hold a lock, to keep events in
    /// order. Returns whether the caller has to call [`wake`](Self::wake) after it has released that lock.
    #[inline]
    #[must_use]
    pub(crate) fn buffer_event<E: Clone + Send + 'static>(&self, make: impl FnOnce() -> E) -> bool {
        self.0.count.load(Relaxed) > 0 && self.deliver(make)
    }

    pub(crate) fn wake<E: Send + 'static>(&self) {
        self.buffers::<E>().iter().filter_map(|buffer| buffer.with(|buffer| buffer.waker.take())).for_each(Waker::wake);
    }

    #[cold]
    fn deliver<E: Clone + Send + 'static>(&self, make: impl FnOnce() -> E) -> bool {
        let buffers = self.buffers::<E>();
        if buffers.is_empty() {
            return false;
        }
        for (buffer, event) in buffers.iter().zip(core::iter::repeat_n(make(), buffers.len())) {
            drop(buffer.with(|buffer| {
                let dropped = (buffer.events.len() == BUFFERED).then(|| buffer.events.pop_front());
                if dropped.is_some() {
                    buffer.missed += 1;
                    buffer.telemetry.evicted();
                }
                buffer.events.push_back((buffer.telemetry.enqueued(), event));
                dropped
            }));
        }
        true
    }

    fn buffers<E: Send + 'static>(&self) -> Vec<SharedBuffer<E>> {
        let of_type = |any: &AnyBuffer| any.buffer.downcast_ref::<SharedBuffer<E>>().cloned();
        self.0.buffers.with(|buffers| buffers.iter().filter_map(of_type).collect())
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream").field("subscriptions", &self.0.count.load(Relaxed)).finish()
    }
}

/// The events of one type, in order. It holds 1,024, and then drops the oldest.
///
/// It is observed like any mailbox, under the actor type `Subscription` and the name of the events' type.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// #[derive(Clone, Debug, PartialEq)]
/// struct PriceChanged(u32);
///
/// let mut prices = system.events().subscribe::<PriceChanged>();
/// system.events().publish(PriceChanged(250));
/// assert_eq!(prices.recv().await, PriceChanged(250));
/// assert_eq!(prices.try_recv(), None);
/// # });
/// ```
pub struct Subscription<E: Send + 'static> {
    stream: EventStream,
    buffer: SharedBuffer<E>,
}

impl<E: Send + 'static> Subscription<E> {
    /// Waits for the next event; `None` once the system has ended and no event is left. Cancel safe.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let mut prices = system.events().subscribe::<u32>();
    /// system.events().publish(250u32);
    /// system.begin_shutdown();
    /// assert_eq!([prices.next().await, prices.next().await], [Some(250), None]);
    /// # });
    /// ```
    pub async fn next(&mut self) -> Option<E> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// Like [`next`](Self::next), but it goes on waiting when the system has ended. Cancel safe.
    pub async fn recv(&mut self) -> E {
        poll_fn(|cx| if let Poll::Ready(Some(event)) = self.poll_next(cx) { Poll::Ready(event) } else { Poll::Pending })
            .await
    }

    fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<E>> {
        self.buffer.with(|buffer| {
            let event = buffer.pop();
            buffer.waker = event.is_none().then(|| cx.waker().clone());
            if event.is_some() || self.stream.0.has_ended.load(Relaxed) { Poll::Ready(event) } else { Poll::Pending }
        })
    }

    /// The next event, if there is one.
    pub fn try_recv(&mut self) -> Option<E> {
        self.buffer.with(EventBuffer::pop)
    }

    /// How many events were dropped because this subscriber was behind.
    pub fn missed(&self) -> u64 {
        self.buffer.with(|buffer| buffer.missed)
    }
}

impl<E: Send + 'static> Drop for Subscription<E> {
    fn drop(&mut self) {
        let is_own = |buffer: &SharedBuffer<E>| Arc::ptr_eq(buffer, &self.buffer);
        self.stream.0.buffers.with(|buffers| buffers.retain(|any| !any.buffer.downcast_ref().is_some_and(is_own)));
        self.stream.0.count.fetch_sub(1, Relaxed);
    }
}

impl<E: Send + 'static> fmt::Debug for Subscription<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("missed", &self.missed()).finish_non_exhaustive()
    }
}
