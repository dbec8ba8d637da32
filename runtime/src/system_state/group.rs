//! The actors under one supervisor: a parent's children, or a guardian's.
//!
//! An actor that fails applies the strategy itself. Asking its parent could deadlock, because the parent may be
//! awaiting a reply from that very child.
//!
//! Under all-for-one, each decision to restart or stop the group begins a new *generation*. An instance belongs to the
//! generation in which it started. If it fails in a later one, the group's decision covers that failure already. It also
//! covers a member that joins during the back-off, and fails before that is over. Only the others that have joined since
//! are then left to restart.

use alloc::{collections::BTreeMap, vec::Vec};
use core::time::Duration;

use crate::{
    cell::{ActorCell, AnyMailbox},
    failure::Failure,
    info::ActorId,
    mailbox::Signal,
    stop::StopReason,
    supervision::{Directive, RestartHistory, Supervisor},
    sync::{Arc, Lock},
    unwind,
};

pub(crate) struct SupervisionGroup {
    pub(crate) parent: Option<ActorCell>,
    /// Whether `members` is kept up to date. A one-for-one guardian never needs the list, so its spawns skip the lock.
    tracks_members: bool,
    inner: Lock<GroupState>,
}

#[derive(Default)]
struct GroupState {
    supervisor: Supervisor,
    members: BTreeMap<ActorId, AnyMailbox>,
    /// The members that have joined since the group last sent out a restart. It is empty before the first.
    newcomers: BTreeMap<ActorId, AnyMailbox>,
    /// The restart history that all members share under all-for-one.
    history: RestartHistory,
    /// Why the last member ended that failed or was killed, unless another has joined since.
    #[cfg(feature = "std")]
    last_loss: Option<StopReason>,
    generation: u32,
    /// When this generation starts, or `None` if the last one was stopped.
    restart_at: Option<Duration>,
}

/// What the actor that failed has to do next. Its siblings have already been sent their signals.
#[must_use]
pub(crate) enum Decision {
    Resume,
    RestartAt(Duration),
    Stop,
    Escalate,
}

impl Decision {
    pub(crate) fn directive(&self) -> Directive {
        match self {
            Self::Resume => Directive::Resume,
            Self::RestartAt(_) => Directive::Restart,
            Self::Stop => Directive::Stop,
            Self::Escalate => Directive::Escalate,
        }
    }
}

/// What a supervisor needs to know about a failure to decide on it.
pub(crate) struct FailureContext<'a> {
    pub(crate) cell: &'a ActorCell,
    pub(crate) failure: &'a Failure,
    pub(crate) is_starting: bool,
    pub(crate) can_restart: bool,
    /// It is being drained, and restarts may never get it to its messages. So it stops instead, and its siblings go on.
    pub(crate) is_last_try: bool,
    pub(crate) generation: u32,
    pub(crate) history: &'a mut RestartHistory,
}

impl SupervisionGroup {
    pub(crate) fn new(parent: Option<ActorCell>, supervisor: Supervisor) -> Arc<Self> {
        let tracks_members = parent.is_some() || supervisor.is_all_for_one;
        Arc::new(Self { parent, tracks_members, inner: Lock::new(GroupState { supervisor, ..GroupState::default() }) })
    }

    pub(crate) fn supervise(&self, supervisor: Supervisor) {
        drop(self.inner.with(|inner| core::mem::replace(&mut inner.supervisor, supervisor)));
    }

    pub(crate) fn join(&self, id: ActorId, member: impl FnOnce() -> AnyMailbox) {
        if self.tracks_members {
            self.add(id, member());
        }
    }

    /// It is apart from `join`, so that all actor types can share one copy.
    #[inline(never)]
    fn add(&self, id: ActorId, member: AnyMailbox) {
        self.inner.with(|inner| {
            #[cfg(feature = "std")]
            inner.last_loss.take();
            if inner.restart_at.is_some() {
                inner.newcomers.insert(id, member.clone());
            }
            inner.members.insert(id, member)
        });
    }

    /// Removes a member. The parent is woken when the last one leaves, because it may be waiting for its children to
    /// stop. A pool is woken when any does, because it may be waiting for that one.
    pub(crate) fn leave(&self, id: ActorId, _reason: &StopReason) {
        let leave = |inner: &mut GroupState| {
            #[cfg(feature = "std")]
            if !matches!(_reason, StopReason::Normal) {
                inner.last_loss = Some(_reason.clone());
            }
            inner.newcomers.remove(&id);
            (inner.members.remove(&id), inner.members.is_empty())
        };
        if let (Some((Some(_), true)), Some(parent)) =
            (self.tracks_members.then(|| self.inner.with(leave)), &self.parent)
        {
            #[cfg(feature = "std")]
            self.stop_if_empty_pool();
            parent.wake_up();
        } else {
            #[cfg(feature = "std")]
            self.wake_pool();
        }
    }

    /// The pool whose workers the members are, if they are.
    #[cfg(feature = "std")]
    pub(crate) fn pool(&self) -> Option<&ActorCell> {
        self.parent.as_ref().filter(|parent| parent.is_pool())
    }

    #[cfg(feature = "std")]
    pub(crate) fn wake_pool(&self) {
        self.pool().into_iter().for_each(ActorCell::wake_up);
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_parent_stopping(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.turn_status.phase() == crate::cell::LifecyclePhase::Stopping)
    }

    /// A pool that is at work stops with its last worker.
    #[cfg(feature = "std")]
    pub(crate) fn stop_if_empty_pool(&self) {
        let Some(pool) = self.pool().filter(|pool| !pool.flags().has_ended()) else { return };
        let reason = self.inner.with(|inner| {
            let is_over = inner.members.is_empty() && pool.turn_status.phase() == crate::cell::LifecyclePhase::Working;
            is_over.then(|| inner.last_loss.clone().unwrap_or(StopReason::Normal))
        });
        reason.into_iter().for_each(|reason| pool.signal(Signal::Stop(reason)));
    }

    pub(crate) fn members(&self) -> Vec<AnyMailbox> {
        self.inner.with(|inner| list(&inner.members))
    }

    pub(crate) fn stop_members(&self, drain: bool) {
        for member in self.members() {
            if drain { member.drain() } else { member.cell().signal(Signal::Stop(StopReason::Normal)) }
        }
    }

    pub(crate) fn member(&self, id: ActorId) -> Option<ActorCell> {
        self.inner.with(|inner| inner.members.get(&id).map(|member| member.cell().clone()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.inner.with(|inner| inner.members.is_empty())
    }

    /// The present generation, and the time before which no member of it restarts.
    pub(crate) fn generation(&self) -> (u32, Duration) {
        let read = || self.inner.with(|inner| (inner.generation, inner.restart_at.unwrap_or_default()));
        self.tracks_members.then(read).unwrap_or_default()
    }

    pub(crate) fn decide(&self, failed: FailureContext<'_>) -> Decision {
        let supervisor = self.inner.with(|inner| inner.supervisor.clone());
        let wants_restart = match unwind::catch(|| supervisor.directive(failed.failure, failed.is_starting)) {
            Ok(Directive::Resume) => return Decision::Resume,
            Ok(Directive::Escalate) => return Decision::Escalate,
            Ok(Directive::Restart) if failed.is_last_try => return Decision::Stop,
            directive => failed.can_restart && matches!(directive, Ok(Directive::Restart)),
        };
        let now = failed.cell.services.now();
        let admit = |history: &mut RestartHistory| {
            wants_restart.then(|| supervisor.admit_restart(history, now))?.map(|delay| now.saturating_add(delay))
        };
        if !supervisor.is_all_for_one {
            return admit(failed.history).map_or(Decision::Stop, Decision::RestartAt);
        }

        let (restart_at, next, to_signal) = self.inner.with(|inner| {
            let next = inner.generation.wrapping_add(1);
            if failed.generation != inner.generation && (wants_restart || inner.restart_at.is_none()) {
                return (inner.restart_at, next, Vec::new());
            }
            let is_covered = wants_restart && inner.restart_at.is_some_and(|at| now < at);
            if !is_covered {
                (inner.generation, inner.restart_at) = (next, admit(&mut inner.history));
            }
            let newcomers = core::mem::take(&mut inner.newcomers);
            (inner.restart_at, next, list(if is_covered { &newcomers } else { &inner.members }))
        });
        for sibling in to_signal.iter().map(AnyMailbox::cell).filter(|it| it.info.id() != failed.cell.info.id()) {
            sibling.signal(match restart_at {
                Some(_) => Signal::Restart(failed.failure.clone(), next),
                None => Signal::Stop(StopReason::Failed(failed.failure.clone())),
            });
        }
        restart_at.map_or(Decision::Stop, Decision::RestartAt)
    }
}

fn list(members: &BTreeMap<ActorId, AnyMailbox>) -> Vec<AnyMailbox> {
    members.values().cloned().collect()
}
