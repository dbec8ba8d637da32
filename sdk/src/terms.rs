//! The enums and flags that the write side and the read side share. Their numbers are part of the segment format.

use core::ops::BitOr;

/// Which of a mailbox's two queues. The segment has room for no third.
///
/// ```
/// assert_eq!(actorscope::QueueKind::ALL.map(|kind| kind.as_str()), ["user", "system"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QueueKind {
    /// The application's messages.
    User = 0,
    /// A runtime's own messages, such as stop and restart.
    System = 1,
}

impl QueueKind {
    /// Both kinds, in the order of their numbers.
    pub const ALL: [Self; 2] = [Self::User, Self::System];

    /// The value of the `queue_kind` label.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::System => "system",
        }
    }
}

/// Why a send was refused. The sender keeps the message.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// use actorscope::RejectReason;
///
/// MailboxProbe::new("orders").reject(RejectReason::Full);
/// reader.refresh().unwrap();
/// assert_eq!(reader.actor_types().next().unwrap().rejected(RejectReason::Full), 1);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// There was no room.
    Full = 0,
    /// The mailbox takes no more messages.
    Closed = 1,
    /// No room came in time.
    Timeout = 2,
}

impl RejectReason {
    /// Every reason, in the order of their numbers.
    pub const ALL: &[Self] = &[Self::Full, Self::Closed, Self::Timeout];

    /// The value of the `reason` label.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Closed => "closed",
            Self::Timeout => "timeout",
        }
    }
}

/// Why a message went to dead letters.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// use actorscope::DeadLetterReason;
///
/// MailboxProbe::new("orders").dead_letter(DeadLetterReason::Closed);
/// reader.refresh().unwrap();
/// assert_eq!(reader.actor_types().next().unwrap().dead_letters(DeadLetterReason::Closed), 1);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeadLetterReason {
    /// It was sent to an actor that had stopped.
    Closed = 0,
    /// It was dropped from a full mailbox, or on its way into one.
    Overflow = 1,
    /// It was still waiting, or stashed, when its actor stopped.
    Abandoned = 2,
    /// No room came for it in time.
    Timeout = 3,
    /// The process that it was sent to exposes no such actor, or not for its type.
    Unroutable = 4,
    /// It was too large to send to another process, or could not be encoded or decoded.
    Malformed = 5,
    /// It was on its way to another process when the link broke, and may have arrived.
    InFlight = 6,
}

impl DeadLetterReason {
    /// Every reason, in the order of their numbers.
    pub const ALL: &[Self] = &[
        Self::Closed,
        Self::Overflow,
        Self::Abandoned,
        Self::Timeout,
        Self::Unroutable,
        Self::Malformed,
        Self::InFlight,
    ];

    /// The value of the `reason` label.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Overflow => "overflow",
            Self::Abandoned => "abandoned",
            Self::Timeout => "timeout",
            Self::Unroutable => "unroutable",
            Self::Malformed => "malformed",
            Self::InFlight => "in_flight",
        }
    }
}

/// What a probe's owner reports. What is not measured is absent from the metrics, rather than zero.
///
/// Recording something shows it whether it was declared or not. Declaring it shows its zero from the start, without
/// which Prometheus' `increase` misses the first event.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// use actorscope::Measures;
///
/// let _probe = MailboxProbe::builder("orders").measures(Measures::USER_QUEUE | Measures::HANDLERS).build();
///
/// reader.refresh().unwrap();
/// let slot = reader.slot(0).unwrap();
/// assert!(slot.measures().contains(Measures::HANDLERS) && !slot.measures().contains(Measures::STASH));
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Measures(pub(crate) u16);

impl Measures {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// The user queue: its counts, length, ages and dwell.
    pub const USER_QUEUE: Self = Self(1);
    /// The system queue: its counts, length, ages and dwell.
    pub const SYSTEM_QUEUE: Self = Self(1 << 1);
    /// Refused sends.
    pub const REJECTIONS: Self = Self(1 << 2);
    /// Senders that wait for room.
    pub const BLOCKED_SENDS: Self = Self(1 << 3);
    /// The start and end of handlers.
    pub const HANDLERS: Self = Self(1 << 4);
    /// Suspending and resuming.
    pub const SUSPENSION: Self = Self(1 << 5);
    /// Stashed messages.
    pub const STASH: Self = Self(1 << 6);
    /// Failed handlers.
    pub const FAILURES: Self = Self(1 << 7);
    /// Supervised restarts.
    pub const RESTARTS: Self = Self(1 << 8);
    /// Dead letters, for the reasons that arise within one process.
    pub const DEAD_LETTERS: Self = Self(1 << 9);
    /// Dead letters, for the reasons that arise between processes.
    pub const REMOTE_DEAD_LETTERS: Self = Self(1 << 10);

    /// The measure of the dead letters with one reason.
    pub const fn dead_letters(reason: DeadLetterReason) -> Self {
        use DeadLetterReason::*;
        match reason {
            Closed | Overflow | Abandoned | Timeout => Self::DEAD_LETTERS,
            Unroutable | Malformed | InFlight => Self::REMOTE_DEAD_LETTERS,
        }
    }

    /// The measure of one queue.
    pub const fn queue(kind: QueueKind) -> Self {
        match kind {
            QueueKind::User => Self::USER_QUEUE,
            QueueKind::System => Self::SYSTEM_QUEUE,
        }
    }

    /// Whether all of `other` is among these.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Adds `other` to these measures if `evidence` is true.
    pub(crate) const fn with_if(self, other: Self, evidence: bool) -> Self {
        if evidence { Self(self.0 | other.0) } else { self }
    }
}

impl BitOr for Measures {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What a sample timed.
///
/// [`Sample`](crate::read::Sample) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SampleKind {
    /// From enqueue to dequeue.
    Dwell(QueueKind),
    /// One run of a handler.
    Handler(MessageType),
    /// A sender's wait for room.
    BlockedSend,
    /// From suspend to resume.
    Suspension,
}

/// A message type's number among those of its actor type, from [`MailboxProbe::message_type`](crate::MailboxProbe::message_type).
///
/// The default is `_other`, which also stands for every type past the hub's limit.
///
/// ```
/// # #[cfg(feature = "std")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let probe = MailboxProbe::new("payments");
/// let charge = probe.message_type("Charge");
///
/// reader.refresh().unwrap();
/// let slot = reader.slot(0).unwrap();
/// assert_eq!(reader.message_type_name(slot.actor_type(), charge), "Charge");
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MessageType(pub(crate) u16);

/// The name that actor types and message types past a limit share.
pub(crate) const OTHER: &str = "_other";
