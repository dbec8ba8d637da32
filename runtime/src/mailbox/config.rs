//! What kind of mailbox an actor gets, and what kind it may insist on.

use alloc::{format, string::String};
use core::{fmt, ops::BitOr, time::Duration};

use actorscope::Intent;

/// The default watermarks of an unbounded mailbox. The high one is the length at which the backlog alert starts.
pub(super) const UNBOUNDED_WATERMARKS: (usize, usize) = (1024, 512);

/// What a full mailbox does with one more message.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let latest_only = MailboxConfig::bounded(1).overflow(Overflow::DropOldest);
/// let (prices, mut inbox) = system.inbox_with(latest_only).unwrap();
/// prices.try_tell(250).unwrap();
/// prices.try_tell(260).unwrap();
/// assert_eq!((inbox.try_recv(), system.dead_letters()), (Some(260), 1));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// `tell` waits in order for room, and `try_tell` hands the message back.
    #[default]
    Wait,
    /// Both `tell` and `try_tell` hand the message back.
    Reject,
    /// The send succeeds, and its message goes to dead letters.
    DropNewest,
    /// The send succeeds, and the message that has waited longest goes to dead letters.
    DropOldest,
    /// The mailbox accepts the message anyway. The capacity only sets the watermarks.
    Grow,
}

/// A kind of mailbox. The default is unbounded.
///
/// An invalid one, such as a capacity of 0, makes the spawn fail with
/// [`SpawnError::Invalid`](crate::SpawnError::Invalid).
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let counter = system.spawn(Props::new(|| Counter(0)).mailbox(MailboxConfig::bounded(1))).unwrap();
/// assert!(counter.try_tell(Command::Add(1)).is_ok());
/// assert_eq!(counter.try_tell(Command::Add(2)).unwrap_err().reason(), RejectReason::Full);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct MailboxConfig {
    capacity: Option<usize>,
    pub(crate) overflow: Overflow,
    pub(crate) is_priority: bool,
    pub(crate) push_timeout: Option<Duration>,
    pub(crate) stash_capacity: Option<usize>,
    watermarks: Option<(usize, usize)>,
    pub(crate) intent: Intent,
}

impl MailboxConfig {
    /// First in, first out, with no limit.
    pub fn unbounded() -> Self {
        Self::default()
    }

    /// First in, first out, with room for `capacity` messages besides the running one and any that were unstashed.
    pub fn bounded(capacity: usize) -> Self {
        Self { capacity: Some(capacity), ..Self::default() }
    }

    /// Takes messages by [`Actor::priority`](crate::Actor::priority) instead. Such a mailbox has no stash.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Triage(ActorRef<i32>);
    ///
    /// impl Actor for Triage {
    ///     type Message = i32;
    ///
    ///     fn priority(urgency: &i32) -> i32 {
    ///         *urgency
    ///     }
    ///
    ///     async fn handle(&mut self, urgency: i32, _: &mut Context<Self>) -> Result<(), Failure> {
    ///         Ok(self.0.tell(urgency).await?)
    ///     }
    /// }
    ///
    /// let (done, mut inbox) = system.inbox();
    /// let triage = system.spawn(Props::once(Triage(done)).mailbox(MailboxConfig::unbounded().priority())).unwrap();
    /// triage.try_tell(1).unwrap();
    /// triage.try_tell(9).unwrap();
    /// assert_eq!(inbox.recv().await, Some(9));
    /// # });
    /// ```
    pub fn priority(mut self) -> Self {
        self.is_priority = true;
        self
    }

    /// What a bounded mailbox does when it is full. Default: [`Overflow::Wait`].
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.overflow = overflow;
        self
    }

    /// How long `tell` waits for room before it hands the message back. Default: for ever.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let mailbox = MailboxConfig::bounded(1).push_timeout(Duration::from_secs(5));
    /// let (orders, _inbox) = system.inbox_with(mailbox).unwrap();
    /// orders.tell("socks").await.unwrap();
    /// assert_eq!(orders.tell("hat").await.unwrap_err().reason(), RejectReason::Timeout);
    /// # });
    /// ```
    pub fn push_timeout(mut self, timeout: Duration) -> Self {
        self.push_timeout = Some(timeout);
        self
    }

    /// The most messages that the actor may stash. Default: no limit.
    pub fn stash_capacity(mut self, capacity: usize) -> Self {
        self.stash_capacity = Some(capacity);
        self
    }

    /// The lengths at which [`MailboxPressure`](crate::events::MailboxPressure) goes high, and low again.
    /// Default: 80% and 50% of the capacity, or 1,024 and 512.
    pub fn watermarks(mut self, high: usize, low: usize) -> Self {
        self.watermarks = Some((high, low));
        self
    }

    /// Tells the collector what the mailbox is for. It changes nothing in how the mailbox works, and holds even if a
    /// deployment gives the actor another mailbox.
    ///
    /// ```
    /// use actorscope_runtime::{Intent, MailboxConfig, Overflow};
    ///
    /// let frames = MailboxConfig::bounded(4).overflow(Overflow::DropOldest).intent(Intent::new().lossy());
    /// ```
    pub fn intent(mut self, intent: Intent) -> Self {
        self.intent = intent;
        self
    }

    /// The capacity, unless the mailbox is unbounded or may grow past it.
    pub(crate) fn limit(&self) -> Option<usize> {
        self.capacity.filter(|_| self.overflow != Overflow::Grow)
    }

    pub(crate) fn high_and_low(&self) -> (usize, usize) {
        let of_capacity = self.capacity.map(|capacity| (capacity - capacity / 5, capacity / 2));
        self.watermarks.or(of_capacity).unwrap_or(UNBOUNDED_WATERMARKS)
    }

    pub(crate) fn produces(&self) -> RequiresMessageQueue {
        let order = if self.is_priority { RequiresMessageQueue::PRIORITY } else { RequiresMessageQueue::DEQUE };
        order | if self.limit().is_some() { RequiresMessageQueue::BOUNDED } else { RequiresMessageQueue::UNBOUNDED }
    }

    pub(crate) fn check_for_inbox(&self) -> Result<(), String> {
        self.check()?;
        if self.is_priority { Err("an inbox cannot rank its messages; use an actor".into()) } else { Ok(()) }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let (high, low) = self.high_and_low();
        match self.capacity {
            Some(0) => Err("a capacity of 0 holds no message; use 1 or more".into()),
            None if self.overflow != Overflow::Wait => {
                Err("an unbounded mailbox never overflows; give it a capacity".into())
            }
            _ if low >= high => Err(format!("the watermarks are {high} and {low}; make the high one the higher")),
            _ => Ok(()),
        }
    }
}

/// What an actor needs of its mailbox, as its [`REQUIRES`](crate::Actor::REQUIRES). The spawn fails if the mailbox does
/// not offer it, so the mistake shows at once and not at the first stash.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// struct Uploader;
///
/// impl Actor for Uploader {
///     type Message = Vec<u8>;
///     const REQUIRES: RequiresMessageQueue = RequiresMessageQueue::BOUNDED;
/// #
/// #     async fn handle(&mut self, _: Vec<u8>, _: &mut Context<Self>) -> Result<(), Failure> { Ok(()) }
/// }
///
/// assert!(matches!(system.spawn(|| Uploader), Err(SpawnError::Invalid(_))));
/// assert!(system.spawn(Props::new(|| Uploader).mailbox(MailboxConfig::bounded(8))).is_ok());
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RequiresMessageQueue(u8);

impl RequiresMessageQueue {
    /// Any mailbox will do.
    pub const ANY: Self = Self(0);
    /// The mailbox is first in, first out, so stashed messages can be put back at its front.
    pub const DEQUE: Self = Self(1);
    /// The mailbox is ordered by priority.
    pub const PRIORITY: Self = Self(1 << 1);
    /// The mailbox enforces a capacity.
    pub const BOUNDED: Self = Self(1 << 2);
    /// The mailbox is never full.
    pub const UNBOUNDED: Self = Self(1 << 3);

    /// Requires both `self` and `other`. It is `|` for constants.
    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn is_met_by(self, produced: Self) -> bool {
        produced.0 & self.0 == self.0
    }
}

impl BitOr for RequiresMessageQueue {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}

impl fmt::Debug for RequiresMessageQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            (Self::BOUNDED, "bounded"),
            (Self::UNBOUNDED, "unbounded"),
            (Self::DEQUE, "deque"),
            (Self::PRIORITY, "priority"),
        ];
        let mut names = all.iter().filter(|(kind, _)| kind.is_met_by(*self)).map(|(_, name)| name);
        f.write_str(names.next().unwrap_or(&"any"))?;
        names.try_for_each(|name| write!(f, ", {name}"))
    }
}
