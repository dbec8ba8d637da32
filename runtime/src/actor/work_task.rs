//! The task that runs one of an actor's streams or futures, and how the actor ends it.

use std::{
    boxed::Box,
    collections::BTreeMap,
    future::poll_fn,
    task::{Context, Poll, Waker},
};

use crate::{
    cell::{ActorCell, causes},
    handle::Task,
    info::ActorId,
    mailbox::Signal,
    running,
    sync::{
        Arc, AtomicUsize, Lock,
        Ordering::{Acquire, Release},
    },
    system_state::{ShutdownPart, SystemState},
    unwind,
};

/// Names one of an actor's streams or futures, for [`Context::cancel_work`](crate::Context::cancel_work).
///
/// [`Context::cancel_work`](crate::Context::cancel_work) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkId(u64);

/// The executor's task only borrows the future from here for each poll. So the actor can drop it at once, without
/// waiting for that task's turn.
struct Work {
    owner: ActorCell,
    state: Lock<WorkState>,
}

enum WorkState {
    Waiting(Task, Waker),
    Polled { is_cancelled: bool },
    Ended,
}

impl Work {
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let taken = self.state.with(|state| match std::mem::replace(state, WorkState::Ended) {
            WorkState::Waiting(future, _) => {
                *state = WorkState::Polled { is_cancelled: false };
                Some(future)
            }
            _ => None,
        });
        let Some(mut future) = taken else { return Poll::Ready(()) };
        let poll = running::run_as(self.owner.info.id(), || unwind::catch(|| future.as_mut().poll(cx)));
        causes::settle(poll.as_ref().err());
        let mut future = Some(future);
        let is_cancelled = self.state.with(|state| {
            let is_cancelled = matches!(state, WorkState::Polled { is_cancelled: true });
            if let Some(future) = future.take_if(|_| !is_cancelled && matches!(poll, Ok(Poll::Pending))) {
                *state = WorkState::Waiting(future, cx.waker().clone());
            }
            is_cancelled
        });
        let Some(future) = future else { return Poll::Pending };
        unwind::drop_contained(future);
        if let (Err(panic), false) = (poll, is_cancelled) {
            self.owner.signal(Signal::Failed(panic));
        }
        if let WorkState::Polled { is_cancelled: true } = self.state.with(|it| std::mem::replace(it, WorkState::Ended))
        {
            self.owner.wake_up();
        }
        Poll::Ready(())
    }

    /// Returns whether it was still going on. If another thread is polling it, that one drops it, and wakes the actor.
    fn cancel(&self) -> bool {
        let before = self.state.with(|state| match state {
            WorkState::Polled { .. } => std::mem::replace(state, WorkState::Polled { is_cancelled: true }),
            _ => std::mem::replace(state, WorkState::Ended),
        });
        match before {
            WorkState::Waiting(future, task) => {
                unwind::drop_contained(future);
                task.wake();
                true
            }
            WorkState::Polled { is_cancelled } => !is_cancelled,
            WorkState::Ended => false,
        }
    }

    fn has_ended(&self) -> bool {
        self.state.with(|state| matches!(state, WorkState::Ended))
    }
}

/// How many of an actor's piped futures are pending. Its drain and a shutdown wait for them.
#[derive(Default)]
struct PendingPipes(AtomicUsize);

impl ShutdownPart for PendingPipes {
    fn is_busy(&self) -> bool {
        self.0.load(Acquire) > 0
    }
}

/// A piped future's task holds this until it has sent the result, or reported the panic.
pub(super) struct PendingPipe(Arc<PendingPipes>, ActorCell);

impl Drop for PendingPipe {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Release);
        self.1.wake_up();
    }
}

/// One actor's streams and futures.
#[derive(Default)]
pub(super) struct OwnedWork {
    all: BTreeMap<WorkId, Arc<Work>>,
    /// At this length, those that have ended are removed.
    tidy_at: usize,
    pipes: Option<Arc<PendingPipes>>,
}

impl OwnedWork {
    pub(super) fn start(&mut self, owner: &ActorCell, future: Task, pipe: Option<PendingPipe>) -> WorkId {
        if self.all.len() >= self.tidy_at {
            self.all.retain(|_, work| !work.has_ended());
            self.tidy_at = 2 * self.all.len() + 1;
        }
        let state = Lock::new(WorkState::Waiting(future, Waker::noop().clone()));
        let (id, work) = (WorkId(ActorId::new().0), Arc::new(Work { owner: owner.clone(), state }));
        self.all.insert(id, work.clone());
        owner.services.handle().spawn(Box::pin(async move {
            poll_fn(|cx| work.poll(cx)).await;
            drop(pipe);
        }));
        id
    }

    pub(super) fn count_pipe(&mut self, owner: &ActorCell, system: &SystemState) -> PendingPipe {
        let pipes = self.pipes.get_or_insert_with(|| {
            let pipes = Arc::<PendingPipes>::default();
            system.shutdown.include(pipes.clone());
            pipes
        });
        pipes.0.fetch_add(1, Release);
        PendingPipe(pipes.clone(), owner.clone())
    }

    pub(super) fn has_pipes(&self) -> bool {
        self.pipes.as_ref().is_some_and(|pipes| pipes.is_busy())
    }

    pub(super) fn cancel(&self, id: WorkId) -> bool {
        self.all.get(&id).is_some_and(|work| work.cancel())
    }

    pub(super) fn cancel_all(&self) {
        self.all.values().for_each(|work| _ = work.cancel());
    }

    pub(super) fn has_ended(&mut self) -> bool {
        self.all.retain(|_, work| !work.has_ended());
        self.all.is_empty()
    }
}
