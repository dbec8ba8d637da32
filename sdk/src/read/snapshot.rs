//! What a reader copies out of a segment. Every age is a lower bound, on the app's own clock.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use crate::{
    DeadLetterReason, Measures, MessageType, QueueKind, RejectReason,
    layout::{
        TICK_NS, actor_type,
        queue::QueueCopy,
        ring::{self, RingEvent},
        slot::SlotCopy,
        wait::{WaitKind, WaitWord},
    },
    terms::SampleKind,
};

/// What a process says about itself.
///
/// ```
/// # #[cfg(feature = "std")] {
/// let hub = actorscope::ObservabilityHub::builder("shop").private().process("web-1").build().unwrap();
/// let reader = hub.sync_handle().unwrap();
/// assert_eq!((reader.process().actor_system(), reader.process().name()), ("shop", "web-1"));
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ProcessInfo {
    pub(super) actor_system: String,
    pub(super) name: String,
    pub(super) resource: Vec<(String, String)>,
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only std has a type for it"))]
    pub(super) started_unix_ns: u64,
    pub(super) snapshot_interval: u16,
    pub(super) os_pid: u64,
}

impl ProcessInfo {
    /// The `actor_system` label.
    pub fn actor_system(&self) -> &str {
        &self.actor_system
    }

    /// The `process` label.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The attributes that the app gave for its OTLP resource.
    pub fn resource(&self) -> impl Iterator<Item = (&str, &str)> {
        self.resource.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// When the hub was made.
    #[cfg(feature = "std")]
    pub fn started(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + Duration::from_nanos(self.started_unix_ns)
    }

    /// The operating system's id of the process, as the process itself sees it: in a container it is often 1.
    pub fn os_pid(&self) -> Option<u32> {
        self.os_pid.try_into().ok().filter(|&id| id != 0)
    }

    /// The mean gap between two timed messages of a busy mailbox.
    pub fn queue_latency_snapshot_interval(&self) -> u16 {
        self.snapshot_interval
    }
}

/// Whether a process lives.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use actorscope::{ObservabilityHub, read::ProcessStatus};
///
/// let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// let mut reader = hub.sync_handle().unwrap();
/// assert_eq!(reader.status(), ProcessStatus::Running);
///
/// drop(hub);
/// reader.refresh().unwrap();
/// assert_eq!(reader.status(), ProcessStatus::Exited);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProcessStatus {
    /// The process exists, although it may be frozen.
    Running,
    /// It returned from `main`, called `exit`, or dropped its hub.
    Exited,
    /// It ended any other way: by a signal, an abort or a panic in `main`.
    Crashed,
}

/// An actor type, with the counters that are not kept for each mailbox.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// MailboxProbe::new("payments").failure();
///
/// reader.refresh().unwrap();
/// let payments = reader.actor_types().next().unwrap();
/// assert_eq!((payments.name(), payments.failures()), ("payments", 1));
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ActorTypeSnapshot<'a> {
    pub(super) name: &'a str,
    pub(super) words: [u64; actor_type::NAME],
}

impl<'a> ActorTypeSnapshot<'a> {
    /// The `actor_type` label.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The measures that the type's mailboxes declared, plus those whose counters here are not zero.
    pub fn measures(&self) -> Measures {
        let declared = Measures(self.words[actor_type::MEASURES] as u16);
        let seen = DeadLetterReason::ALL.iter().filter(|&&reason| self.dead_letters(reason) > 0);
        seen.fold(declared, |measures, &reason| measures | Measures::dead_letters(reason))
            .with_if(Measures::REJECTIONS, RejectReason::ALL.iter().any(|&reason| self.rejected(reason) > 0))
            .with_if(Measures::BLOCKED_SENDS, self.words[actor_type::BLOCKED_SENDS] > 0)
            .with_if(Measures::SUSPENSION, self.resumes() > 0)
            .with_if(Measures::FAILURES, self.failures() > 0)
            .with_if(Measures::RESTARTS, self.restarts() > 0)
    }

    /// Sends that were refused.
    pub fn rejected(&self, reason: RejectReason) -> u64 {
        self.words[actor_type::REJECTED + reason as usize]
    }

    /// Messages that went to dead letters.
    pub fn dead_letters(&self, reason: DeadLetterReason) -> u64 {
        self.words[actor_type::DEAD_LETTERS + reason as usize]
    }

    /// Messages that were lost against the mailbox's intent, if the segment records evidence.
    #[doc(hidden)]
    pub fn lost(&self) -> u64 {
        self.words[actor_type::LOST]
    }

    /// Handlers that failed.
    pub fn failures(&self) -> u64 {
        self.words[actor_type::FAILURES]
    }

    /// Supervised restarts.
    pub fn restarts(&self) -> u64 {
        self.words[actor_type::RESTARTS]
    }

    /// Suspensions that ended.
    pub fn resumes(&self) -> u64 {
        self.words[actor_type::RESUMES]
    }
}

/// One slot: the counts of every actor that has had it, and the state of the one that has it now.
///
/// A slot stays with one actor type and its counts never reset, so a type's totals are the sums over its slots.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let _probe = MailboxProbe::new(("payments", "p-3"));
///
/// reader.refresh().unwrap();
/// let slot = reader.slot(0).unwrap();
/// assert!(slot.is_live());
/// assert_eq!(reader.actor_type_name(slot.actor_type()), "payments");
/// assert_eq!(reader.pid(&slot).unwrap(), "p-3");
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct SlotSnapshot {
    pub(super) index: usize,
    pub(super) copy: SlotCopy,
    pub(super) now_ns: u64,
}

impl SlotSnapshot {
    /// The slot's number in the segment, from 0.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its actor type's place among [`MailboxSyncHandle::actor_types`](crate::MailboxSyncHandle::actor_types).
    #[inline]
    pub fn actor_type(&self) -> usize {
        self.copy.actor_type()
    }

    /// How many actors have had the slot. Together with the index, this identifies one actor.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.copy.generation()
    }

    /// Whether the slot's latest actor is still alive. If not, only the counts are meaningful.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.copy.is_open()
    }

    /// The measures that the mailbox declared, plus those that it has recorded without declaring them.
    #[inline]
    pub fn measures(&self) -> Measures {
        self.copy.measures()
    }

    /// The measures that the mailbox declared, and so always reports.
    #[inline]
    #[doc(hidden)]
    pub fn declared(&self) -> Measures {
        self.copy.declared()
    }

    /// The other mailbox that its consumer says it is waiting on.
    #[inline]
    #[doc(hidden)]
    pub fn wait(&self) -> Option<WaitSnapshot> {
        self.copy.wait.what().map(|_| WaitSnapshot(self.copy.wait))
    }

    /// Whether it has ever had an ask, a refusal or a waiter. If not, and it is idle, its evidence shows no harm.
    #[inline]
    #[doc(hidden)]
    pub fn may_have_evidence(&self) -> bool {
        self.copy.points_to_evidence()
    }

    /// How long the actor has lived.
    #[inline]
    pub fn age(&self) -> Duration {
        self.since_ms(self.copy.born_ms())
    }

    /// The user queue's capacity; `None` if it is unbounded.
    #[inline]
    pub fn capacity(&self) -> Option<u64> {
        self.copy.capacity()
    }

    /// One of its two queues.
    #[inline]
    pub fn queue(&self, kind: QueueKind) -> QueueSnapshot<'_> {
        let is_user = kind == QueueKind::User;
        QueueSnapshot {
            queue_copy: &self.copy.queues[kind as usize],
            most: self.copy.hard_capacity().filter(|_| is_user).unwrap_or(u64::MAX),
            nothing_taken_since_ms: self.copy.nothing_taken_since_ms().filter(|_| is_user),
            now_ms: self.now_ns / 1_000_000,
        }
    }

    /// The type of the message being handled, and for how long it has been.
    #[inline]
    pub fn handler(&self) -> Option<(MessageType, Duration)> {
        self.copy.handler().map(|(message_type, started_ms)| (message_type, self.since_ms(started_ms)))
    }

    /// How long the mailbox has been suspended, if it is.
    #[inline]
    pub fn suspended(&self) -> Option<Duration> {
        self.copy.suspended_since_ns().map(|since_ns| Duration::from_nanos(self.now_ns.saturating_sub(since_ns)))
    }

    /// Messages set aside.
    #[inline]
    pub fn stashed(&self) -> u64 {
        self.copy.stashed()
    }

    /// Senders waiting for room.
    #[inline]
    pub fn blocked_senders(&self) -> u64 {
        self.copy.blocked_senders()
    }

    /// When either queue last had a peak.
    pub(super) fn last_peak_ms(&self) -> Option<u64> {
        let now_ms = self.now_ns / 1_000_000;
        let peaks = self.copy.queues.iter().map(|queue_copy| queue_copy.peak(now_ms)).filter(|&(length, _)| length > 0);
        peaks.map(|(_, ago_ms)| now_ms.saturating_sub(ago_ms)).max()
    }

    #[inline]
    fn since_ms(&self, then_ms: u64) -> Duration {
        Duration::from_millis((self.now_ns / 1_000_000).saturating_sub(then_ms))
    }
}

/// One consumer's wait on another mailbox. Two snapshots are equal if they may be of the same wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct WaitSnapshot(WaitWord);

impl WaitSnapshot {
    /// The [index](SlotSnapshot::index) of the mailbox that is waited on.
    pub fn slot(&self) -> usize {
        self.0.slot()
    }

    /// Whether the wait is for a reply, rather than for room.
    pub fn is_for_reply(&self) -> bool {
        self.0.what() == Some(WaitKind::Reply)
    }

    /// Whether this is an ask of `other`, which has taken the question.
    pub fn was_taken_by(&self, other: &SlotSnapshot) -> bool {
        let queue_copy = &other.copy.queues[QueueKind::User as usize];
        let is_queued = (1..=queue_copy.length()).contains(&self.0.position(queue_copy.removed()));
        self.is_for_reply() && !is_queued && other.index == self.slot() && self.0.is_of_generation(other.generation())
    }

    /// Whether the wait still depends on `other`. It does not once `other` has finished with the question, because any
    /// task may then hold the reply.
    pub fn is_up_to(&self, other: &SlotSnapshot) -> bool {
        let queue_copy = &other.copy.queues[QueueKind::User as usize];
        // A suspended mailbox counts as handling, because an actix handler continues its work inside `ctx.wait`.
        let may_be_handling =
            other.handler().is_some() || other.suspended().is_some() || !other.measures().contains(Measures::HANDLERS);
        let is_pending = match (self.is_for_reply(), self.0.position(queue_copy.removed())) {
            (false, _) => other.blocked_senders() > 0,
            (true, 0) => may_be_handling,
            (true, position) => position <= queue_copy.length(),
        };
        is_pending && other.is_live() && other.index == self.slot() && self.0.is_of_generation(other.generation())
    }
}

/// One queue of a [`SlotSnapshot`].
///
/// ```
/// # #[cfg(feature = "std")] {
/// use std::time::Duration;
/// use actorscope::{MailboxProbe, ManualClock, ObservabilityHub, QueueKind::User};
///
/// let clock = ManualClock::new();
/// let hub = ObservabilityHub::builder("shop").clock(clock.clone()).build().unwrap();
/// let probe = MailboxProbe::builder("orders").hub(&hub).build();
/// let _stamp = probe.enqueue(User);
/// clock.advance(Duration::from_secs(3));
///
/// let slot = hub.sync_handle().unwrap().slots().next().unwrap();
/// assert_eq!((slot.queue(User).length(), slot.queue(User).stalled()), (1, Duration::from_secs(3)));
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct QueueSnapshot<'a> {
    queue_copy: &'a QueueCopy,
    most: u64,
    nothing_taken_since_ms: Option<u64>,
    now_ms: u64,
}

impl QueueSnapshot<'_> {
    /// Messages accepted.
    #[inline]
    pub fn enqueued(&self) -> u64 {
        self.queue_copy.enqueued
    }

    /// Messages taken by the consumer.
    #[inline]
    pub fn dequeued(&self) -> u64 {
        self.queue_copy.dequeued
    }

    /// Messages dropped to make room.
    #[inline]
    pub fn evicted(&self) -> u64 {
        self.queue_copy.evicted
    }

    /// Messages dropped for any other reason.
    #[inline]
    pub fn abandoned(&self) -> u64 {
        self.queue_copy.abandoned
    }

    /// Messages waiting.
    #[inline]
    pub fn length(&self) -> u64 {
        self.queue_copy.length().min(self.most)
    }

    /// The highest length of the last few seconds in which messages came, and how long ago that was.
    #[inline]
    #[doc(hidden)]
    pub fn peak(&self) -> (u64, Duration) {
        let (length, ago_ms) = self.queue_copy.peak(self.now_ms);
        (length.min(self.most), Duration::from_millis(ago_ms))
    }

    /// How long the oldest message has waited, as far as one snapshot can tell. A history of the counts gives a better
    /// bound.
    pub fn oldest_age(&self) -> Duration {
        Duration::from_millis(self.queue_copy.oldest_ms(self.now_ms))
    }

    /// How long ago the newest message came, at most. It means nothing while the queue is empty.
    #[doc(hidden)]
    pub fn newest_age(&self) -> Duration {
        Duration::from_millis(self.queue_copy.newest_ms(self.now_ms))
    }

    /// How long messages have waited with none leaving, as far as one snapshot can tell.
    pub fn stalled(&self) -> Duration {
        let in_handler_ms = self.nothing_taken_since_ms.map_or(0, |since_ms| self.now_ms.saturating_sub(since_ms));
        let by_handler_ms = in_handler_ms.min(self.queue_copy.oldest_ms(self.now_ms));
        Duration::from_millis(self.queue_copy.stood_still_ms(self.now_ms).max(by_handler_ms))
    }
}

/// One timed event, which stands for [`weight`](Self::weight) of its kind.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let probe = MailboxProbe::new("orders");
/// probe.dequeue(User, probe.enqueue(User));
///
/// let mut samples = Vec::new();
/// reader.read_samples(&mut samples, 64).unwrap();
/// assert_eq!((samples[0].kind(), samples[0].weight()), (actorscope::read::SampleKind::Dwell(User), 1));
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub(super) event: RingEvent,
    pub(super) actor_type: usize,
    pub(super) slot_generation: u64,
}

impl Sample {
    /// What was timed.
    #[inline]
    pub fn kind(&self) -> SampleKind {
        self.event.kind
    }

    /// How long it took.
    #[inline]
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.event.ticks * TICK_NS)
    }

    /// One over the probability with which it was picked.
    #[inline]
    pub fn weight(&self) -> u64 {
        self.event.weight.into()
    }

    /// When it ended, on the clock of [`MailboxSyncHandle::now`](crate::MailboxSyncHandle::now).
    #[inline]
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.event.time_ms)
    }

    /// As [`SlotSnapshot::actor_type`].
    #[inline]
    pub fn actor_type(&self) -> usize {
        self.actor_type
    }

    /// As [`SlotSnapshot::index`].
    #[inline]
    pub fn slot(&self) -> usize {
        self.event.slot as usize
    }

    /// As [`SlotSnapshot::generation`]; `None` if another actor has had the slot since.
    #[inline]
    pub fn generation(&self) -> Option<u64> {
        let is_same = ring::GENERATION.with(self.slot_generation) == ring::GENERATION.with(self.event.generation);
        is_same.then_some(self.slot_generation)
    }
}
