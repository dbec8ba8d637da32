//! One system's timers. They are kept in ordered tables, and share a single sleep on the executor.
//!
//! An ask that is answered in time only adds an entry to its thread's table and removes it. The executor's timer is
//! touched when the earliest deadline gets earlier, or passes.

use alloc::{boxed::Box, collections::BTreeMap};
use core::{
    future::poll_fn,
    num::NonZeroU64,
    task::{Context, Poll, Waker},
    time::Duration,
};

use crate::{
    handle::{RuntimeHandle, Task},
    info::ActorId,
    sync::Lock,
    unwind,
};

/// Names one of an actor's timers, for [`Context::cancel_timer`](crate::Context::cancel_timer).
///
/// [`Context::cancel_timer`](crate::Context::cancel_timer) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TimerId(u64);

/// A time on the system's clock, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline(u64);

impl Deadline {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    fn later_by(self, time: Duration) -> Self {
        Self(
            self.0
                .saturating_add(time.as_secs().saturating_mul(1_000_000_000))
                .saturating_add(time.subsec_nanos().into()),
        )
    }

    pub(crate) fn since_start(self) -> Duration {
        Duration::from_nanos(self.0)
    }
}

const RECENT: usize = if cfg!(feature = "std") { 4 } else { 0 };

type TimerKey = (Deadline, TimerId);

enum TimerAction {
    Wake(Waker),
    /// Calls a closure once, or once in each period until it is cancelled.
    Call(Box<dyn FnMut() + Send>, Option<Duration>),
}

pub(crate) struct Timers {
    pub(crate) handle: Box<dyn RuntimeHandle>,
    /// One for each of the executor's threads, or a few more. Calls are all in the first.
    tables: Box<[ThreadsTable]>,
}

#[derive(Default)]
#[cfg_attr(feature = "std", repr(align(128)))]
struct ThreadsTable(Lock<TimerTable>);

#[derive(Default)]
struct TimerTable {
    due: BTreeMap<TimerKey, TimerAction>,
    /// A few new sleeps and timeouts are kept here rather than in the map, since nearly all are cancelled within
    /// microseconds.
    recent: [Option<(TimerKey, Waker)>; RECENT],
    /// The deadlines of the calls that have not been cancelled, including one that is running.
    calls: BTreeMap<TimerId, Deadline>,
    last_id: u64,
    /// The timer task's waker, and when it will look at this table by itself.
    timer_task: Option<(Waker, Deadline)>,
    is_closed: bool,
}

impl TimerTable {
    /// Returns the timer task's waker if it would sleep past a new deadline.
    #[inline]
    #[must_use]
    fn timer_task_for(&mut self, deadline: Deadline) -> Option<Waker> {
        self.timer_task.take_if(|(_, until)| deadline < *until).map(|(waker, _)| waker)
    }

    #[inline]
    fn recent(&mut self, id: TimerId) -> Option<&mut Option<(TimerKey, Waker)>> {
        self.recent.iter_mut().find(|place| place.as_ref().is_some_and(|(key, _)| key.1 == id))
    }

    #[inline(never)]
    fn remove_wake(&mut self, key: TimerKey) -> Option<Waker> {
        if let TimerAction::Wake(waker) = self.due.remove(&key)? { Some(waker) } else { None }
    }

    /// Moves the `recent` entries into the ordered map, and returns the map.
    fn flush_recent(&mut self) -> &mut BTreeMap<TimerKey, TimerAction> {
        self.due.extend(
            self.recent.iter_mut().filter_map(Option::take).map(|(key, waker)| (key, TimerAction::Wake(waker))),
        );
        &mut self.due
    }

    fn take_due(&mut self, now: Deadline) -> Option<(TimerKey, TimerAction)> {
        let (key, action) = self.flush_recent().first_entry().filter(|first| first.key().0 <= now)?.remove_entry();
        if matches!(action, TimerAction::Call(_, None)) {
            self.calls.remove(&key.1);
        }
        Some((key, action))
    }

    /// Returns when the timer task has to look at this table again, and has it woken if an earlier timer comes.
    fn plan_next_look(&mut self, waker: &Waker) -> Option<Deadline> {
        let earliest = self.flush_recent().first_key_value().map_or(Deadline::NEVER, |((at, _), _)| *at);
        self.timer_task = Some((waker.clone(), earliest));
        (!self.is_closed).then_some(earliest)
    }
}

impl Timers {
    pub(crate) fn new(handle: Box<dyn RuntimeHandle>) -> Self {
        let threads = if cfg!(feature = "std") { handle.parallelism().next_power_of_two() } else { 1 };
        Self { tables: (0..threads).map(|_| ThreadsTable::default()).collect(), handle }
    }

    #[inline]
    pub(crate) fn now(&self) -> Deadline {
        Deadline(0).later_by(self.handle.now())
    }

    #[inline]
    pub(crate) fn after(&self, delay: Duration) -> Deadline {
        self.now().later_by(delay)
    }

    fn table_of(&self, entry: TimerId) -> &Lock<TimerTable> {
        &self.tables[entry.0 as usize & (self.tables.len() - 1)].0
    }

    fn with_calls<R>(&self, f: impl FnOnce(&mut TimerTable) -> R) -> R {
        self.tables[0].0.with(f)
    }

    pub(crate) fn call(&self, delay: Duration, period: Option<Duration>, call: Box<dyn FnMut() + Send>) -> TimerId {
        // Users hold these ids, so they are unique across systems. The top bit keeps them apart from the ids of
        // `TimerEntry`.
        let (id, at) = (TimerId(ActorId::new().0 | 1 << 63), self.after(delay));
        self.with_calls(|table| (!table.is_closed).then(|| table.calls.insert(id, at)));
        self.plan_call(id, at, TimerAction::Call(call, period));
        id
    }

    /// Sets when a call is made next, unless it has been cancelled.
    fn plan_call(&self, id: TimerId, at: Deadline, action: TimerAction) {
        let mut action = Some(action);
        let timer_task = self.with_calls(|table| {
            *table.calls.get_mut(&id)? = at;
            table.due.insert((at, id), action.take()?);
            table.timer_task_for(at)
        });
        timer_task.into_iter().for_each(Waker::wake);
        unwind::drop_contained(action);
    }

    /// Cancels a call, and returns whether it was still going to fire.
    pub(crate) fn cancel(&self, id: TimerId) -> bool {
        let cancelled = self.with_calls(|table| table.calls.remove(&id).map(|at| table.due.remove(&(at, id))));
        cancelled.map(unwind::drop_contained).is_some()
    }

    pub(crate) fn is_pending(&self, id: TimerId) -> bool {
        self.with_calls(|table| table.calls.contains_key(&id))
    }

    /// Fires the timers that are due, those of each table in order. Any thread may call it.
    pub(crate) fn fire(&self, now: Deadline) {
        for table in &self.tables {
            while let Some(((at, id), action)) = table.0.with(|table| table.take_due(now)) {
                match action {
                    TimerAction::Wake(waker) => waker.wake(),
                    // A closure that panics ends its own timer, and no other.
                    TimerAction::Call(mut call, period) => match (unwind::catch(&mut call), period) {
                        (Ok(()), Some(period)) => {
                            self.plan_call(id, next_tick(at, period, now), TimerAction::Call(call, Some(period)))
                        }
                        _ => unwind::drop_contained((self.cancel(id), call)),
                    },
                }
            }
        }
    }

    /// Ends the timer task. Pending calls are dropped, and pending sleeps switch to the executor's own timers.
    pub(crate) fn close(&self) {
        for table in &self.tables {
            let (due, timer_task) = table.0.with(|table| {
                table.is_closed = true;
                table.calls.clear();
                (core::mem::take(table.flush_recent()), table.timer_task.take())
            });
            timer_task.into_iter().for_each(|(waker, _)| waker.wake());
            for action in due.into_values() {
                match action {
                    TimerAction::Wake(waker) => waker.wake(),
                    call => unwind::drop_contained(call),
                }
            }
        }
    }

    /// The timer task.
    pub(crate) async fn run(&self) {
        let mut sleep: Option<(Deadline, Task)> = None;
        poll_fn(|cx| {
            self.fire(self.now());
            let mut next = Deadline::NEVER;
            for table in &self.tables {
                match table.0.with(|table| table.plan_next_look(cx.waker())) {
                    Some(earliest) => next = next.min(earliest),
                    None => return Poll::Ready(()),
                }
            }
            // A sleep that is under way is kept even if its timer is gone, so that the next ask need not wake this task.
            next = sleep.iter().map(|(until, _)| *until).fold(next, Deadline::min);
            for table in &self.tables {
                table.0.with(|table| table.timer_task.iter_mut().for_each(|(_, until)| *until = next));
            }
            sleep.take_if(|(until, _)| *until != next);
            if next != Deadline::NEVER {
                let (_, task) = sleep.get_or_insert_with(|| (next, self.handle.sleep_until(next.since_start())));
                if task.as_mut().poll(cx).is_ready() {
                    // Yield to the executor rather than loop here, so that a flood of timers cannot starve its other
                    // tasks.
                    sleep = None;
                    cx.waker().wake_by_ref();
                }
            }
            Poll::Pending
        })
        .await;
    }
}

/// The next deadline of a periodic timer. It keeps to the rate, but skips the ticks that a pause has missed rather than
/// send them in a burst.
fn next_tick(last: Deadline, period: Duration, now: Deadline) -> Deadline {
    Some(last.later_by(period)).filter(|&next| next > now).unwrap_or(now.later_by(period))
}

/// A number that is the same for all calls on one thread, and differs from that of the threads that asked before.
#[inline]
fn thread_number() -> usize {
    #[cfg(feature = "std")]
    {
        static NEXT: portable_atomic::AtomicUsize = portable_atomic::AtomicUsize::new(0);
        std::thread_local!(static NUMBER: usize = NEXT.fetch_add(1, portable_atomic::Ordering::Relaxed));
        NUMBER.with(|number| *number)
    }
    #[cfg(not(feature = "std"))]
    0
}

/// A sleep that holds no reference to its timers. Its owner has to call `cancel`, since dropping it does not.
pub(crate) struct TimerEntry {
    pub(crate) deadline: Deadline,
    /// Its id, whose low bits are the number of its table.
    id: Option<NonZeroU64>,
    after_shutdown: Option<Box<sync_wrapper::SyncWrapper<Task>>>,
}

impl TimerEntry {
    #[inline]
    pub(crate) fn at(deadline: Deadline) -> Self {
        Self { deadline, id: None, after_shutdown: None }
    }

    /// Returns `Ready` once the timer task has fired the entry, so it need not read the clock.
    #[inline]
    pub(crate) fn poll(&mut self, timers: &Timers, cx: &mut Context<'_>) -> Poll<()> {
        let poll = match self.id {
            None => self.register(timers, cx.waker()),
            Some(id) => self.renew(timers, TimerId(id.get()), cx.waker()),
        };
        poll.unwrap_or_else(|| self.poll_after_shutdown(timers, cx))
    }

    /// Returns `None` if the timers are closed, as does `renew`.
    fn register(&mut self, timers: &Timers, waker: &Waker) -> Option<Poll<()>> {
        let number = thread_number() & (timers.tables.len() - 1);
        let timer_task = timers.tables[number].0.with(|table| {
            (!table.is_closed).then(|| {
                table.last_id += timers.tables.len() as u64;
                let id = TimerId(table.last_id + number as u64);
                self.id = NonZeroU64::new(id.0);
                match table.recent.iter_mut().find(|place| place.is_none()) {
                    Some(place) => *place = Some(((self.deadline, id), waker.clone())),
                    None => _ = table.due.insert((self.deadline, id), TimerAction::Wake(waker.clone())),
                }
                table.timer_task_for(self.deadline)
            })
        })?;
        timer_task.into_iter().for_each(Waker::wake);
        Some(Poll::Pending)
    }

    fn renew(&self, timers: &Timers, id: TimerId, waker: &Waker) -> Option<Poll<()>> {
        timers.table_of(id).with(|table| {
            if let Some(Some((_, stored))) = table.recent(id) {
                stored.clone_from(waker);
            } else if let Some(TimerAction::Wake(stored)) = table.due.get_mut(&(self.deadline, id)) {
                stored.clone_from(waker);
            } else {
                return (!table.is_closed).then_some(Poll::Ready(()));
            }
            Some(Poll::Pending)
        })
    }

    #[cold]
    fn poll_after_shutdown(&mut self, timers: &Timers, cx: &mut Context<'_>) -> Poll<()> {
        if timers.now() >= self.deadline {
            return Poll::Ready(());
        }
        let sleep = || Box::new(timers.handle.sleep_until(self.deadline.since_start()).into());
        self.after_shutdown.get_or_insert_with(sleep).get_mut().as_mut().poll(cx)
    }

    pub(crate) fn cancel(&mut self, timers: &Timers) {
        if let Some(id) = self.id.take().map(|id| TimerId(id.get())) {
            timers.table_of(id).with(|table| match table.recent(id) {
                Some(place) => place.take().map(|(_, waker)| waker),
                None => table.remove_wake((self.deadline, id)),
            });
        }
    }
}
