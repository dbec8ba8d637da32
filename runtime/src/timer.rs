//! One system's timers. They are kept in one ordered map, and share a single sleep on the executor.
//!
//! An ask that is answered in time only adds an entry and removes it; the executor's timer is touched when the earliest
//! deadline gets earlier, or passes.

use alloc::{boxed::Box, collections::BTreeMap};
use core::{
    fmt,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use crate::{
    ActorId, Task,
    sync::{Arc, Lock},
    system::System,
};

/// Names one of an actor's timers, for [`Context::cancel_timer`](crate::Context::cancel_timer).
///
/// [`Context::cancel_timer`](crate::Context::cancel_timer) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TimerId(u64);

const RECENT: usize = if cfg!(feature = "std") { 4 } else { 0 };

type TimerKey = (Duration, TimerId);

enum TimerAction {
    Wake(Waker),
    /// Calls a closure once, or once in each period until it is cancelled.
    Call(Box<dyn FnMut() + Send>, Option<Duration>),
}

#[derive(Default)]
pub(crate) struct Timers(Lock<TimerTable>);

#[derive(Default)]
struct TimerTable {
    due: BTreeMap<TimerKey, TimerAction>,
    /// A few new sleeps and timeouts are kept here rather than in the map, since nearly all are cancelled within
    /// microseconds.
    recent: [Option<(TimerKey, Waker)>; RECENT],
    /// The deadlines of the calls that have not been cancelled, including one that is running.
    calls: BTreeMap<TimerId, Duration>,
    last_id: u64,
    /// The timer task's waker, and when it will wake by itself.
    timer_task: Option<(Waker, Duration)>,
    is_closed: bool,
}

impl TimerTable {
    fn new_id(&mut self) -> TimerId {
        self.last_id += 1;
        TimerId(self.last_id)
    }

    #[must_use = "the timer task would sleep past this deadline"]
    fn insert(&mut self, key: TimerKey, action: TimerAction) -> Option<Waker> {
        match (action, self.recent.iter_mut().find(|place| place.is_none())) {
            (TimerAction::Wake(waker), Some(place)) => *place = Some((key, waker)),
            (action, _) => _ = self.due.insert(key, action),
        }
        self.timer_task.take_if(|(_, until)| key.0 < *until).map(|(waker, _)| waker)
    }

    fn recent(&mut self, id: TimerId) -> Option<&mut Option<(TimerKey, Waker)>> {
        self.recent.iter_mut().find(|place| place.as_ref().is_some_and(|(key, _)| key.1 == id))
    }

    /// Moves the `recent` entries into the ordered map, and returns the map.
    fn flush_recent(&mut self) -> &mut BTreeMap<TimerKey, TimerAction> {
        self.due.extend(
            self.recent.iter_mut().filter_map(Option::take).map(|(key, waker)| (key, TimerAction::Wake(waker))),
        );
        &mut self.due
    }
}

impl Timers {
    pub(crate) fn call(&self, at: Duration, period: Option<Duration>, call: Box<dyn FnMut() + Send>) -> TimerId {
        let mut call = Some(call);
        let (id, timer_task) = self.0.with(|table| {
            // Users hold these ids, so they are unique across systems. The top bit keeps them apart from the ids of
            // `TimerEntry`.
            let id = TimerId(ActorId::new().0 | 1 << 63);
            let Some(call) = call.take_if(|_| !table.is_closed) else { return (id, None) };
            table.calls.insert(id, at);
            (id, table.insert((at, id), TimerAction::Call(call, period)))
        });
        timer_task.into_iter().for_each(Waker::wake);
        id
    }

    /// Cancels a call, and returns whether it was still going to fire.
    pub(crate) fn cancel(&self, id: TimerId) -> bool {
        self.0.with(|table| table.calls.remove(&id).map(|at| table.due.remove(&(at, id)))).is_some()
    }

    pub(crate) fn is_pending(&self, id: TimerId) -> bool {
        self.0.with(|table| table.calls.contains_key(&id))
    }

    /// Fires the timers that are due, in order. Any thread may call it.
    pub(crate) fn fire(&self, now: Duration) {
        let next_due = |table: &mut TimerTable| {
            let ((at, id), action) =
                table.flush_recent().first_entry().filter(|first| first.key().0 <= now)?.remove_entry();
            if matches!(action, TimerAction::Call(_, None)) {
                table.calls.remove(&id);
            }
            Some((at, id, action))
        };
        while let Some((at, id, action)) = self.0.with(next_due) {
            match action {
                TimerAction::Wake(waker) => waker.wake(),
                TimerAction::Call(mut call, period) => {
                    // A closure that panics ends its own timer, and no other.
                    match (crate::cell::unwind::catch(&mut call), period) {
                        (Ok(()), Some(period)) => {
                            self.repeat(id, next_tick(at, period, now), TimerAction::Call(call, Some(period)))
                        }
                        _ => _ = self.cancel(id),
                    }
                }
            }
        }
    }

    fn repeat(&self, id: TimerId, at: Duration, action: TimerAction) {
        let mut action = Some(action);
        let timer_task = self.0.with(|table| {
            *table.calls.get_mut(&id)? = at;
            table.insert((at, id), action.take()?)
        });
        timer_task.into_iter().for_each(Waker::wake);
    }

    /// Ends the timer task. Pending calls are dropped, and pending sleeps switch to the executor's own timers.
    pub(crate) fn close(&self) {
        let (due, timer_task) = self.0.with(|table| {
            table.is_closed = true;
            table.calls.clear();
            (core::mem::take(table.flush_recent()), table.timer_task.take())
        });
        timer_task.into_iter().for_each(|(waker, _)| waker.wake());
        for action in due.into_values() {
            if let TimerAction::Wake(waker) = action {
                waker.wake();
            }
        }
    }
}

/// The next deadline of a periodic timer. It keeps to the rate, but skips the ticks that a pause has missed rather than
/// send them in a burst.
fn next_tick(last: Duration, period: Duration, now: Duration) -> Duration {
    Some(last.saturating_add(period)).filter(|&next| next > now).unwrap_or(now.saturating_add(period))
}

/// The timer task.
pub(crate) async fn run(system: &System) {
    let mut sleep: Option<(Duration, Task)> = None;
    poll_fn(|cx| {
        system.timers.fire(system.handle.now());
        let next = system.timers.0.with(|table| {
            let next = table.flush_recent().first_key_value().map_or(Duration::MAX, |((at, _), _)| *at);
            table.timer_task = Some((cx.waker().clone(), next));
            (!table.is_closed).then_some(next)
        });
        match next {
            None => return Poll::Ready(()),
            Some(Duration::MAX) => sleep = None,
            Some(next) => {
                sleep.take_if(|(until, _)| *until != next);
                let (_, task) = sleep.get_or_insert_with(|| (next, system.handle.sleep_until(next)));
                if task.as_mut().poll(cx).is_ready() {
                    // Yield to the executor rather than loop here, so that a flood of timers cannot starve its other
                    // tasks.
                    sleep = None;
                    cx.waker().wake_by_ref();
                }
            }
        }
        Poll::Pending
    })
    .await;
}

/// A wait on the system's clock, which in a test is the [`TestRuntime`](crate::TestRuntime)'s.
///
/// Dropping it cancels the timer.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// system.sleep(Duration::from_secs(60)).await;
/// assert_eq!(system.now(), Duration::from_secs(60));
/// # });
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct Sleep {
    system: Arc<System>,
    timer: TimerEntry,
}

impl Sleep {
    pub(crate) fn new(system: Arc<System>, duration: Duration) -> Self {
        Self { timer: TimerEntry::at(system.handle.now().saturating_add(duration)), system }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { system, timer } = &mut *self;
        timer.poll(system, cx)
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.timer.cancel(&self.system);
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("until", &self.timer.deadline).finish_non_exhaustive()
    }
}

/// A [`Sleep`] that holds no reference to the system. Its owner has to call `cancel`, since dropping it does not.
pub(crate) struct TimerEntry {
    deadline: Duration,
    id: Option<TimerId>,
    after_shutdown: Option<sync_wrapper::SyncWrapper<Task>>,
}

impl TimerEntry {
    pub(crate) fn at(deadline: Duration) -> Self {
        Self { deadline, id: None, after_shutdown: None }
    }

    /// Returns `Ready` once the timer task has fired the entry, so it need not read the clock.
    pub(crate) fn poll(&mut self, system: &System, cx: &mut Context<'_>) -> Poll<()> {
        let mut timer_task = None;
        let poll = system.timers.0.with(|table| match self.id {
            _ if table.is_closed => None,
            None => {
                let id = *self.id.insert(table.new_id());
                timer_task = table.insert((self.deadline, id), TimerAction::Wake(cx.waker().clone()));
                Some(Poll::Pending)
            }
            Some(id) => {
                if let Some(Some((_, waker))) = table.recent(id) {
                    waker.clone_from(cx.waker());
                } else if let Some(TimerAction::Wake(waker)) = table.due.get_mut(&(self.deadline, id)) {
                    waker.clone_from(cx.waker());
                } else {
                    return Some(Poll::Ready(()));
                }
                Some(Poll::Pending)
            }
        });
        timer_task.into_iter().for_each(Waker::wake);
        poll.unwrap_or_else(|| {
            if system.handle.now() >= self.deadline {
                return Poll::Ready(());
            }
            let sleep = || system.handle.sleep_until(self.deadline).into();
            self.after_shutdown.get_or_insert_with(sleep).get_mut().as_mut().poll(cx)
        })
    }

    pub(crate) fn cancel(&mut self, system: &System) {
        if let Some(id) = self.id.take() {
            system.timers.0.with(|table| match table.recent(id) {
                Some(place) => place.take().map(|(_, waker)| TimerAction::Wake(waker)),
                None => table.due.remove(&(self.deadline, id)),
            });
        }
    }
}
