//! One thread with a hub, a collector and a manual clock. Actors run only while a test awaits [`settle`].

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    time::Duration,
};

use actorscope::ManualClock;
use tokio::{sync::oneshot, task::LocalSet};

use crate::rig::Rig;

pub(crate) type Pending = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The one message of every actor under test. Handling it is awaiting it.
pub(crate) struct Job(Pending);

thread_local! {
    static RIG: RefCell<Option<Rig>> = const { RefCell::new(None) };
    static STARTED: Cell<u64> = const { Cell::new(0) };
}

impl Job {
    pub(crate) fn new(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(Box::pin(work))
    }

    pub(crate) fn nothing() -> Self {
        Self::new(async {})
    }

    /// Takes this long, with the collector polling meanwhile.
    pub(crate) fn lasting(time: Duration) -> Self {
        Self::new(async move { pass(time) })
    }

    /// Lasts until the gate is dropped.
    pub(crate) fn gated() -> (oneshot::Sender<()>, Self) {
        let (gate, opened) = oneshot::channel();
        (gate, Self::new(async { _ = opened.await }))
    }

    pub(crate) fn start(self) -> Pending {
        STARTED.set(STARTED.get() + 1);
        self.0
    }
}

/// Runs a test at a snapshot interval.
pub(crate) fn run(interval: u16, test: impl Future<Output = ()>) {
    let rig = Rig::at_interval(interval);
    let _hub = rig.hub.enter();
    RIG.set(Some(rig));
    STARTED.set(0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    LocalSet::new().block_on(&runtime, test);
}

/// Lets the actors run until none has anything to do.
pub(crate) async fn settle() {
    let (mut seen, mut quiet_turns) = (STARTED.get(), 0);
    while quiet_turns < 10 {
        tokio::task::yield_now().await;
        quiet_turns = if std::mem::replace(&mut seen, STARTED.get()) == seen { quiet_turns + 1 } else { 0 };
    }
}

/// How many jobs have been started.
pub(crate) fn handled() -> u64 {
    STARTED.get()
}

pub(crate) fn rig<R>(f: impl FnOnce(&mut Rig) -> R) -> R {
    RIG.with_borrow_mut(|rig| f(rig.as_mut().unwrap()))
}

pub(crate) fn clock() -> ManualClock {
    rig(|rig| rig.clock.clone())
}

pub(crate) fn pass(time: Duration) {
    rig(|rig| _ = rig.pass(time));
}

/// Polls, and gives the sum of the series that each selector matches. There must be one.
#[track_caller]
pub(crate) fn now<const N: usize>(selectors: [&str; N]) -> [f64; N] {
    rig(|rig| _ = rig.poll());
    last(selectors)
}

/// Like [`now`], but reads the last poll, which may have been made inside a handler.
#[track_caller]
pub(crate) fn last<const N: usize>(selectors: [&str; N]) -> [f64; N] {
    let absent = selectors.iter().find(|selector| !rig(|rig| rig.has(selector)));
    assert!(absent.is_none(), "{absent:?} is absent");
    selectors.map(|selector| rig(|rig| rig.sum(selector)))
}

#[track_caller]
pub(crate) fn assert_absent(selectors: &[&str]) {
    let present = rig(|rig| selectors.iter().find(|selector| rig.poll().has(selector)));
    assert!(present.is_none(), "{present:?} is not measured, and should be absent");
}

pub(crate) fn seconds_in(histogram: &str) -> f64 {
    rig(|rig| (rig.poll().histogram(histogram).sum_seconds() * 1e3).round() / 1e3)
}
