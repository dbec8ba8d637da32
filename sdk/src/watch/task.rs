//! The record of a watched task, and the poll that keeps it.

use core::{
    cell::Cell,
    panic::Location,
    task::{Context, Poll, RawWakerVTable, Waker},
};
use std::{
    boxed::Box,
    collections::BTreeMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    heirs::MovableClaims,
    pool::{Entry, StaticRef, pooled},
    switch,
    thread::{self, ThreadRecord},
    trace::Tracer,
};
use crate::{
    dump::{MailboxId, TaskKind},
    layout::Bits,
};

/// Who is running: a watched task, or else a tokio task or a thread. It is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskKey(pub(crate) u64);

const INDEX: Bits = Bits::new(0, 32);
const GENERATION: Bits = INDEX.then(28);
/// The keys of [`crate::probe::task`] never have this bit.
const IS_WATCHED: u64 = 1 << 62;

impl TaskKey {
    #[inline]
    pub(crate) fn current() -> Self {
        current().map_or_else(|| Self(crate::probe::task::current_key()), |task| task.key())
    }

    /// Whether it is a watched task that has received from a mailbox.
    pub(crate) fn is_consumer(self) -> bool {
        self.index().and_then(Entry::<TaskRecord>::at).is_some_and(|record| record.consumes().next().is_some())
    }

    /// The index of its record, if it is a watched task. That record may have another owner by now.
    pub(crate) fn index(self) -> Option<u32> {
        (self.0 & IS_WATCHED != 0).then_some(INDEX.of(self.0) as u32)
    }

    /// Its kind, if it is a watched task that has not ended.
    pub(crate) fn kind(self) -> Option<TaskKind> {
        let record = Entry::<TaskRecord>::at(self.index()?)?;
        let of_type = record.of_type.get()?;
        (record.key() == self && record.phase() != Phase::Unused).then_some(of_type.kind)
    }
}

/// What is the same for every task of one future's type.
#[derive(Debug)]
pub(crate) struct TaskType {
    pub(crate) kind: TaskKind,
    /// Read it with [`TaskType::name`].
    name: TaskName,
}

#[derive(Debug)]
enum TaskName {
    OfType(fn() -> &'static str),
    Given(&'static str),
}

impl TaskType {
    pub(crate) const fn of<F: ?Sized>(kind: TaskKind) -> Self {
        Self { kind, name: TaskName::OfType(core::any::type_name::<F>) }
    }

    /// The one for a name that the app gave. It is kept for good, as the name is. Returns `None` only in a forked child.
    pub(crate) fn named(kind: TaskKind, name: &'static str) -> Option<&'static Self> {
        static ALL: Mutex<BTreeMap<(&str, u8), &TaskType>> = Mutex::new(BTreeMap::new());
        std::thread_local!(static LAST: Cell<Option<&'static TaskType>> = const { Cell::new(None) });

        if LAST.get().is_none_or(|last| last.kind != kind || last.name() != name) {
            let mut all = (!switch::is_inherited()).then(|| ALL.lock().unwrap_or_else(PoisonError::into_inner))?;
            let new = || &*Box::leak(Box::new(Self { kind, name: TaskName::Given(name) }));
            LAST.set(Some(all.entry((name, kind as u8)).or_insert_with(new)));
        }
        LAST.get()
    }

    /// The name that was given, or else the full name of the type.
    pub(crate) fn name(&self) -> &'static str {
        match self.name {
            TaskName::OfType(name) => name(),
            TaskName::Given(name) => name,
        }
    }
}

/// What a task's record says between polls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Unused,
    /// It has nothing to wait for, and is not traced.
    Resting,
    /// It is being polled, or its last poll was pending.
    Started,
}

/// The fields that the watchdog reads at every look come first, and share a cache line.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct TaskRecord {
    /// It rises with each poll that is not for a trace.
    pub(crate) polls: AtomicU32,
    /// It rises with each owner.
    generation: AtomicU32,
    phase: AtomicU8,
    /// The watchdog sets it to 1, and then wakes the task.
    pub(crate) wants_trace: AtomicU8,
    /// How many of `consumes` have ever been set.
    consumed: AtomicU8,
    /// Whether it takes turns with other tasks at one receiver.
    pub(crate) shares_receiver: AtomicBool,
    /// The id of its `JoinSet`, or zero.
    pub(crate) set: AtomicU32,
    pub(crate) spawned: StaticRef<Location<'static>>,
    pub(crate) of_type: StaticRef<TaskType>,
    /// The key of the watched task that spawned it, or zero.
    pub(crate) parent: AtomicU64,
    /// The bits of its last [question](super::question), or zero.
    pub(super) question: AtomicU64,
    /// The [mark](mark_of) of `waker`, which spares a lock at each poll; zero if there is none. Only the owner uses it.
    waker_mark: AtomicU32,
    /// The bits of the last mailboxes that it has received from, or zeroes.
    consumes: [AtomicU32; 5],
    /// That of its last pending poll.
    waker: Mutex<Option<Waker>>,
    pub(super) movable_claims: MovableClaims,
}

pooled!(TaskRecord);

#[cfg(target_os = "linux")]
const _: () = assert!(size_of::<Entry<TaskRecord>>() <= 128);

std::thread_local! {
    static CURRENT: Cell<Option<&'static Entry<TaskRecord>>> = const { Cell::new(None) };
}

/// The watched task that this thread is polling.
#[inline]
pub(crate) fn current() -> Option<&'static Entry<TaskRecord>> {
    CURRENT.get()
}

/// Such a task's panic is caught by its executor, which may be running on the main thread.
#[cfg(unix)]
pub(crate) fn is_in_spawned_task() -> bool {
    current().and_then(|task| task.key().kind()) == Some(TaskKind::Task)
}

impl Entry<TaskRecord> {
    #[inline]
    pub(crate) fn key(&self) -> TaskKey {
        TaskKey(IS_WATCHED | GENERATION.with(self.generation.load(Relaxed).into()) | INDEX.with(self.index().into()))
    }
}

impl TaskRecord {
    pub(crate) fn phase(&self) -> Phase {
        [Phase::Unused, Phase::Resting, Phase::Started][usize::from(self.phase.load(Relaxed))]
    }

    pub(crate) fn waker(&self) -> Option<Waker> {
        self.waker.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn consumes(&self) -> impl Iterator<Item = MailboxId> {
        let used = self.consumes.iter().take(self.consumed.load(Relaxed).into());
        used.map(|bits| MailboxId { bits: bits.load(Relaxed) }).filter(|mailbox| mailbox.bits != 0)
    }

    /// Only the task itself calls this. Once the list is full, a new mailbox takes the place of any other.
    pub(crate) fn start_consuming(&self, mailbox: MailboxId) {
        if self.consumes().all(|known| known != mailbox) {
            let used = usize::from(self.consumed.load(Relaxed));
            let free = self.consumes[..used].iter().position(|bits| bits.load(Relaxed) == 0).unwrap_or(used);
            let place = if free < self.consumes.len() { free } else { mailbox.slot() % self.consumes.len() };
            self.consumes[place].store(mailbox.bits, Relaxed);
            self.consumed.store(used.max(place + 1) as u8, Relaxed);
        }
    }

    pub(crate) fn note_shared_receiver(&self) {
        if !self.shares_receiver.load(Relaxed) {
            self.shares_receiver.store(true, Relaxed);
        }
    }

    /// Any thread may call this, also after the record has changed hands: no later owner has the same receiver.
    pub(crate) fn stop_consuming(&self, mailbox: MailboxId) {
        for bits in self.consumes.iter().filter(|bits| bits.load(Relaxed) == mailbox.bits) {
            let _ = bits.compare_exchange(mailbox.bits, 0, Relaxed, Relaxed);
        }
    }
}

/// A task's ownership of its record. It is one word, since tokio rounds a task's size up to 128 bytes.
#[derive(Debug)]
pub(crate) struct WatchedTask {
    record: &'static Entry<TaskRecord>,
}

/// Tells one waker from another, and is never zero. To mistake two would only cost a trace.
#[inline]
fn mark_of(waker: &Waker) -> u32 {
    (waker.data().addr() as u32 ^ (core::ptr::from_ref::<RawWakerVTable>(waker.vtable()).addr() as u32).rotate_left(16))
        | 1
}

impl WatchedTask {
    /// The caller has checked that the watchdog runs.
    #[inline]
    pub(crate) fn new(spawned: &'static Location<'static>, of_type: &'static TaskType, set: u32) -> Option<Self> {
        let record = Entry::<TaskRecord>::claim()?;
        if of_type.kind == TaskKind::Main {
            thread::expect_runtime();
        }
        record.generation.store(record.generation.load(Relaxed).wrapping_add(1), Relaxed);
        record.spawned.set(Some(spawned));
        record.of_type.set(Some(of_type));
        record.parent.store(current().map_or(0, |parent| parent.key().0), Relaxed);
        record.set.store(set, Relaxed);
        record.question.store(0, Relaxed);
        super::question::forget_oneshot();
        record.consumed.store(0, Relaxed);
        record.shares_receiver.store(false, Relaxed);
        record.wants_trace.store(0, Relaxed);
        record.phase.store(Phase::Resting as u8, Relaxed);
        Some(Self { record })
    }

    #[inline]
    pub(crate) fn record(&self) -> &'static Entry<TaskRecord> {
        self.record
    }

    /// Runs one poll of the task's future as this task.
    #[inline]
    pub(crate) fn poll<T>(&mut self, cx: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.poll_as(true, cx, poll)
    }

    /// A poll that is not `is_progress` leaves the task's wait going on.
    #[inline]
    pub(crate) fn poll_as<T>(
        &mut self,
        is_progress: bool,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let _running = Running::start(self.record);
        let on_stack = 0_u8;
        let wants_trace = self.record.wants_trace.load(Relaxed) != 0;
        let tracer = if wants_trace { Some(self.start_trace(cx.waker(), &on_stack)) } else { None };
        if tracer.is_none() && is_progress {
            self.count_poll();
        }
        // There is one call of `poll`, so that the compiler makes one copy of the future's code.
        let outcome = poll(&mut Context::from_waker(tracer.as_ref().map_or(cx.waker(), |tracer| tracer.waker())));
        if let Some(tracer) = tracer {
            tracer.finish(outcome.is_ready());
        }
        if outcome.is_pending() && self.record.waker_mark.load(Relaxed) != mark_of(cx.waker()) {
            self.keep_waker(Some(cx.waker()));
        }
        outcome
    }

    #[cold]
    #[inline(never)]
    fn start_trace<'a>(&self, waker: &'a Waker, on_stack: &u8) -> Tracer<'a> {
        self.record.wants_trace.store(0, Relaxed);
        self.record.phase.store(Phase::Started as u8, Relaxed);
        Tracer::start(self.record.key().0, self.record.polls.load(Relaxed), waker, core::ptr::from_ref(on_stack).addr())
    }

    /// Runs a closure, or any other code that is no future, as this task.
    #[inline]
    pub(crate) fn run<R>(&mut self, run: impl FnOnce() -> R) -> R {
        let _running = Running::start(self.record);
        self.count_poll();
        run()
    }

    /// Says that it has nothing to wait for until its next poll, as an actor between two messages.
    #[inline]
    pub(crate) fn rest(&mut self) {
        self.record.phase.store(Phase::Resting as u8, Relaxed);
    }

    /// Runs `drop` as this task, so that a receiver which it drops knows whose it was.
    #[inline]
    pub(crate) fn dropping(&self, drop: impl FnOnce()) {
        let _running = Running::start(self.record);
        drop();
    }

    #[inline]
    fn count_poll(&self) {
        self.record.polls.store(self.record.polls.load(Relaxed).wrapping_add(1), Relaxed);
        self.record.phase.store(Phase::Started as u8, Relaxed);
    }

    #[inline(never)]
    fn keep_waker(&mut self, waker: Option<&Waker>) {
        if !switch::is_inherited() {
            self.record.waker_mark.store(waker.map_or(0, mark_of), Relaxed);
            let new = waker.cloned();
            // The old one is dropped after the lock is released, since that may drop a task.
            let _old = core::mem::replace(&mut *self.record.waker.lock().unwrap_or_else(PoisonError::into_inner), new);
        }
    }
}

impl Drop for WatchedTask {
    #[inline]
    fn drop(&mut self) {
        self.record.phase.store(Phase::Unused as u8, Relaxed);
        if self.record.waker_mark.load(Relaxed) != 0 {
            self.keep_waker(None);
        }
        self.record.release();
    }
}

/// Shows a task as the one that its thread runs, until it is dropped.
struct Running {
    outer: Option<&'static Entry<TaskRecord>>,
    thread: Option<&'static Entry<ThreadRecord>>,
}

impl Running {
    #[inline]
    fn start(task: &'static Entry<TaskRecord>) -> Self {
        let thread = thread::own();
        if let Some(thread) = thread {
            thread.run(task.key().0);
        }
        Self { outer: CURRENT.replace(Some(task)), thread }
    }
}

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.outer);
        match (self.thread, self.outer) {
            (Some(thread), Some(outer)) => thread.run(outer.key().0),
            (Some(thread), None) => thread.task.store(0, Relaxed),
            (None, _) => {}
        }
    }
}
