//! What a mailbox is for, as its maker states it.

use core::time::Duration;

use crate::{MailboxName, layout::Bits};

/// What a mailbox is for. It travels in the segment, and the alerts and every view honour it.
///
/// Most mailboxes need none. State one where the collector cannot tell health from trouble by itself. A threshold that
/// the settings give for the mailbox's actor type beats it. A hub in static memory has no room for it.
///
/// ```
/// # #[cfg(feature = "mpsc")] {
/// use std::time::Duration;
/// use actorscope::{Intent, mpsc};
///
/// let spare = mpsc::channel::<u32>(Intent::pool().named("connections"), 8);
/// let rows = mpsc::unbounded_channel::<u32>(Intent::batch(Duration::from_secs(3600)).named("audit"));
/// let fast = Intent::new().lossy().dwell_objective(Duration::from_millis(50));
/// let frames = mpsc::channel::<u32>(fast.named(("frames", "camera-2")), 4);
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use = "an intent does nothing until a mailbox is named with it"]
pub struct Intent(pub(crate) u64);

// An intent is its word in the segment.
const ROLE: Bits = Bits::new(0, 3);
const IS_LOSSY: Bits = ROLE.then(1);
const IS_CHANNEL: Bits = IS_LOSSY.then(1);
/// It has room for one message, so another may well have nothing to add.
const IS_WAKE_UP: Bits = IS_CHANNEL.then(1);
const CARRIES_NOTHING: Bits = IS_WAKE_UP.then(1);
const PERIOD_S: Bits = CARRIES_NOTHING.then(24);
const OBJECTIVE: Bits = PERIOD_S.then(33);
const OBJECTIVE_UNIT: Duration = Duration::from_micros(10);

const POOL: u64 = 1;
const SIGNAL: u64 = 2;
const BATCH: u64 = 3;

/// How a mailbox is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Role {
    /// Its messages are expected to be taken at once.
    Actor,
    /// A channel of which nothing is stated, and which may be used for anything.
    Channel,
    Pool,
    Signal,
    /// It is drained at this period.
    Batch(Duration),
}

impl Intent {
    /// States nothing yet.
    pub const fn new() -> Self {
        Self(0)
    }

    /// The mailbox holds things that are ready for use, such as connections or tokens.
    ///
    /// Full and at rest is healthy, even with a sender waiting to top it up. Empty, with takers waiting, is a stall. That
    /// is seen for the receive methods of this crate's channels.
    pub const fn pool() -> Self {
        Self(ROLE.with(POOL))
    }

    /// Its messages are notices, such as a shutdown or a wake-up. They may lie unread or unanswered, be refused or
    /// be dropped.
    pub const fn signal() -> Self {
        Self(ROLE.with(SIGNAL))
    }

    /// Its consumer comes round once in `period`. Messages that wait for two periods, with none taken, are a stall.
    ///
    /// The period is rounded up to a second, and counts as 194 days at most.
    pub const fn batch(period: Duration) -> Self {
        Self(ROLE.with(BATCH) | in_units(PERIOD_S, period, Duration::from_secs(1)))
    }

    /// Messages are dropped or refused on purpose, when there is no room or no consumer.
    pub const fn lossy(self) -> Self {
        Self(self.0 | IS_LOSSY.with(1))
    }

    /// 95% of its messages should wait no longer than this. It takes the place of MailboxDwellHigh's thresholds.
    ///
    /// It is rounded up to 10 µs, and counts as 23 hours at most.
    pub const fn dwell_objective(self, p95: Duration) -> Self {
        Self(self.0 & !OBJECTIVE.with(u64::MAX) | in_units(OBJECTIVE, p95, OBJECTIVE_UNIT))
    }

    /// A mailbox's name with this intent, for any function that takes a name.
    pub fn named<'a>(self, name: impl Into<MailboxName<'a>>) -> MailboxName<'a> {
        MailboxName { intent: self, ..name.into() }
    }

    /// Adds that the mailbox is a plain channel.
    pub(crate) const fn of_channel(self, is_wake_up: bool, carries_nothing: bool) -> Self {
        Self(
            self.0
                | IS_CHANNEL.with(1)
                | IS_WAKE_UP.with(is_wake_up as u64)
                | CARRIES_NOTHING.with(carries_nothing as u64),
        )
    }

    /// Whether its messages have no size, as tokens and ticks have none.
    #[doc(hidden)]
    pub const fn carries_nothing(self) -> bool {
        CARRIES_NOTHING.of(self.0) == 1
    }

    #[inline]
    pub(crate) const fn is_of_channel(self) -> bool {
        IS_CHANNEL.of(self.0) == 1
    }

    #[inline]
    pub(crate) const fn is_of_pool(self) -> bool {
        ROLE.of(self.0) == POOL
    }

    #[doc(hidden)]
    pub const fn role(self) -> Role {
        match ROLE.of(self.0) {
            POOL => Role::Pool,
            SIGNAL => Role::Signal,
            BATCH => Role::Batch(Duration::from_secs(PERIOD_S.of(self.0))),
            _ if self.is_of_channel() => Role::Channel,
            _ => Role::Actor,
        }
    }

    #[doc(hidden)]
    pub const fn is_lossy(self) -> bool {
        IS_LOSSY.of(self.0) == 1
    }

    /// Whether a message that finds no room, or is left behind, is no loss.
    #[doc(hidden)]
    pub const fn may_drop(self) -> bool {
        self.is_lossy()
            || IS_WAKE_UP.of(self.0) == 1
            || self.carries_nothing()
            || matches!(self.role(), Role::Pool | Role::Signal)
    }

    #[doc(hidden)]
    pub fn objective(self) -> Option<Duration> {
        let units = OBJECTIVE.of(self.0);
        (units > 0).then(|| Duration::from_nanos(units * OBJECTIVE_UNIT.as_nanos() as u64))
    }
}

/// A time in a field: rounded up to the unit, at least 1, and at most what fits.
const fn in_units(field: Bits, time: Duration, unit: Duration) -> u64 {
    let units = time.as_nanos().div_ceil(unit.as_nanos());
    field.with(if units > field.max() as u128 { field.max() } else { units as u64 + (units == 0) as u64 })
}
