//! What is done about a failure: the strategy, and the history of restarts that its limits are checked against.

use alloc::{boxed::Box, collections::VecDeque};
use core::{fmt, time::Duration};

use crate::{failure::Failure, sync::Arc};

/// What follows a failure. The message that failed is never handled again.
///
/// [`Supervisor`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Directive {
    /// The actor goes on, with its state.
    Resume,
    /// The actor is made anew. Its references and its waiting messages stay.
    Restart,
    /// The actor stops.
    Stop,
    /// The actor's parent fails with the same failure, and the actor waits for the decision on its parent. With no
    /// parent, the system shuts down.
    Escalate,
}

type Decide = dyn Fn(&Failure) -> Directive + Send + Sync;

/// A supervision strategy, for a [`Guardian`](crate::Guardian) or an actor's [children](crate::Context::supervise).
///
/// The default restarts the one actor that failed, at once and without limit.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let supervisor = Supervisor::one_for_one()
///     .decide(|failure| if failure.is_panic() { Directive::Restart } else { Directive::Resume })
///     .max_restarts(5, Duration::from_secs(60))
///     .backoff(Duration::from_millis(100), Duration::from_secs(10));
///
/// let counter = system.guardian(supervisor).spawn(|| Counter(0)).unwrap();
/// counter.tell(Command::Add(5)).await.unwrap();
/// counter.tell(Command::Fail).await.unwrap();
/// // The failure was an error and not a panic, so the counter has kept its state.
/// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 5);
/// # });
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Supervisor {
    pub(crate) is_all_for_one: bool,
    decide: Option<Arc<Box<Decide>>>,
    limit: Option<(usize, Duration)>,
    backoff: Option<(Duration, Duration)>,
}

impl Supervisor {
    /// Restarts or stops only the actor that failed.
    pub fn one_for_one() -> Self {
        Self::default()
    }

    /// Restarts or stops the failed actor's siblings with it. They share one count of restarts, and those that
    /// fail before a restart has reached them count as part of it.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let guardian = system.guardian(Supervisor::all_for_one().decide(|_| Directive::Stop));
    /// let [first, second] = [(); 2].map(|()| guardian.spawn(|| Counter(0)).unwrap());
    /// first.tell(Command::Fail).await.unwrap();
    /// assert!(matches!(second.stopped().await, StopReason::Failed(_)));
    /// # });
    /// ```
    pub fn all_for_one() -> Self {
        Self { is_all_for_one: true, ..Self::default() }
    }

    /// Chooses the directive for each failure. By default it is [`Directive::Restart`].
    pub fn decide(mut self, decide: impl Fn(&Failure) -> Directive + Send + Sync + 'static) -> Self {
        self.decide = Some(Arc::new(Box::new(decide)));
        self
    }

    /// Stops, rather than restarts, once there have been this many restarts within the window.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let guardian = system.guardian(Supervisor::one_for_one().max_restarts(1, Duration::from_secs(60)));
    /// let counter = guardian.spawn(|| Counter(0)).unwrap();
    /// counter.tell(Command::Fail).await.unwrap();
    /// counter.tell(Command::Fail).await.unwrap();
    /// assert!(matches!(counter.stopped().await, StopReason::Failed(_)));
    /// # });
    /// ```
    pub fn max_restarts(mut self, restarts: usize, within: Duration) -> Self {
        self.limit = Some((restarts, within));
        self
    }

    /// Waits `first` before a restart, and twice as long before each further one, up to `longest`. The delay goes back
    /// to `first` once an actor has run for `longest`. During the delay its mailbox is suspended, and accepts messages.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// let supervisor = Supervisor::one_for_one().backoff(Duration::from_secs(2), Duration::from_secs(30));
    /// let counter = system.guardian(supervisor).spawn(|| Counter(0)).unwrap();
    /// counter.tell(Command::Fail).await.unwrap();
    /// counter.ask(Command::Get, Duration::from_secs(60)).await.unwrap();
    /// assert_eq!(system.now(), Duration::from_secs(2));
    /// # });
    /// ```
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.backoff = Some((first, longest.max(first)));
        self
    }

    pub(crate) fn directive(&self, failure: &Failure, is_starting: bool) -> Directive {
        match self.decide.as_ref().map_or(Directive::Restart, |decide| decide(failure)) {
            // An actor that failed to start has no state to resume, and restarting it with no limit or back-off would
            // loop for ever.
            Directive::Resume if is_starting => Directive::Stop,
            Directive::Restart if is_starting && self.limit.is_none() && self.backoff.is_none() => Directive::Stop,
            directive => directive,
        }
    }

    /// Counts a restart and gives its delay, or `None` if it would be one too many.
    pub(crate) fn admit_restart(&self, history: &mut RestartHistory, now: Duration) -> Option<Duration> {
        if let Some((most, window)) = self.limit {
            while history.recent.pop_front_if(|then| now.saturating_sub(*then) >= window).is_some() {}
            if history.recent.len() >= most {
                return None;
            }
            history.recent.push_back(now);
        }
        let Some((first, longest)) = self.backoff else { return Some(Duration::ZERO) };
        let has_lasted = now.saturating_sub(history.restarted_at) >= longest;
        history.delay = if has_lasted { first } else { history.delay.saturating_mul(2).clamp(first, longest) };
        history.restarted_at = now.saturating_add(history.delay);
        Some(history.delay)
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.is_all_for_one { "AllForOne" } else { "OneForOne" };
        f.debug_struct(name).field("max_restarts", &self.limit).field("backoff", &self.backoff).finish_non_exhaustive()
    }
}

#[derive(Debug, Default)]
pub(crate) struct RestartHistory {
    recent: VecDeque<Duration>,
    delay: Duration,
    restarted_at: Duration,
}
