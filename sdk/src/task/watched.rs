//! Watching a future that something else runs.

use core::{
    any::type_name,
    fmt,
    panic::Location,
    pin::Pin,
    task::{Context, Poll},
};

use super::{NO_SET, recorded::Recorded};
use crate::{
    dump::TaskKind,
    watch::task::{self, TaskRecord, TaskType, WatchedTask},
    watchdog,
};

/// Watches a future as a task of its own: one for `block_on`, `Handle::spawn` or another executor.
///
/// Inside a task that is watched already it adds nothing, since that task's traces reach into it. If the process has no
/// hub yet, it is watched from its first poll after there is one.
///
/// ```
/// use actorscope::task::watch;
///
/// let runtime = tokio::runtime::Runtime::new().unwrap();
/// let refresh = runtime.spawn(watch(async { 7 }).named("refresh prices"));
/// assert_eq!(runtime.block_on(watch(refresh)).unwrap(), 7);
/// ```
#[track_caller]
pub fn watch<F: Future>(future: F) -> Watched<F> {
    Watched::at(future, Location::caller(), TaskKind::Task)
}

pin_project_lite::pin_project! {
    /// The future of [`watch`]. It must not be polled again once it is ready.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Watched<F> {
        #[pin]
        recorded: Recorded<F>,
        made: &'static Location<'static>,
        name: Option<&'static str>,
        // What it is if a tokio task polls it.
        kind: TaskKind,
    }
}

impl<F> Watched<F> {
    pub(super) fn at(future: F, made: &'static Location<'static>, kind: TaskKind) -> Self {
        Self { recorded: Recorded::new(future, None), made, name: None, kind }
    }

    /// Gives the task a name, in place of that of its future's function.
    ///
    /// This also names a task of [`spawn`](super::spawn), as in `spawn(watch(future).named("refresh prices"))`.
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = Some(name);
        self
    }

    fn task_type(&self, kind: TaskKind) -> &'static TaskType {
        let unnamed = match kind {
            TaskKind::Main => const { &TaskType::of::<F>(TaskKind::Main) },
            _ => const { &TaskType::of::<F>(TaskKind::Task) },
        };
        self.name.and_then(|name| TaskType::named(kind, name)).unwrap_or(unnamed)
    }

    /// Claims a record, unless this poll is a part of another watched task's.
    fn start(self: Pin<&mut Self>) {
        if let Some(outer) = enclosing() {
            if outer.of_type.get().is_some_and(|outer| outer.name() == type_name::<Self>()) {
                outer.of_type.set(Some(self.task_type(TaskKind::Task)));
            }
            return;
        }
        let kind = if tokio::task::try_id().is_some() { self.kind } else { TaskKind::Main };
        let task = WatchedTask::new(self.made, self.task_type(kind), NO_SET);
        *self.project().recorded.task() = task;
    }
}

/// The watched task that the running code is a part of.
#[inline]
pub(crate) fn enclosing() -> Option<&'static TaskRecord> {
    let outer = task::current()?;
    // The future of `block_on` may drive a `LocalSet`, whose tasks have wakers of their own that no trace of it reaches.
    let is_main = outer.of_type.get().is_some_and(|outer| outer.kind == TaskKind::Main);
    (!is_main || tokio::task::try_id().is_none()).then_some(outer)
}

impl<F: Future> Future for Watched<F> {
    type Output = F::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        #[cfg(unix)]
        crate::main_panic::forget_panics();
        let has_record = self.as_mut().project().recorded.task().is_some();
        let was_running = has_record || watchdog::is_running();
        if was_running && !has_record {
            self.as_mut().start();
        }
        let outcome = self.project().recorded.poll(cx);
        // An `async fn main` installs the hub in its first poll, and might never be polled again.
        if !was_running && outcome.is_pending() && watchdog::is_running() {
            cx.waker().wake_by_ref();
        }
        outcome
    }
}

impl<F> fmt::Debug for Watched<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watched").field("made", self.made).field("name", &self.name).finish_non_exhaustive()
    }
}
