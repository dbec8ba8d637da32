//! The actors under one supervisor: a parent's children, or a guardian's.
//!
//! An actor that fails applies the strategy itself. Asking its parent could deadlock, because the parent may be
//! awaiting a reply from that very child.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::time::Duration;

use super::{ActorCell, Signal, unwind};
use crate::{
    ActorId, Directive, Failure, StopReason, Supervisor,
    supervision::RestartHistory,
    sync::{Arc, Lock},
};

pub(crate) struct SupervisionGroup {
    pub(crate) parent: Option<Arc<ActorCell>>,
    /// Whether `members` is kept up to date. A one-for-one guardian never needs the list, so its spawns skip the lock.
    tracks_members: bool,
    inner: Lock<GroupState>,
}

struct GroupState {
    supervisor: Supervisor,
    members: BTreeMap<ActorId, Arc<ActorCell>>,
    /// The restart history that all members share under all-for-one.
    history: RestartHistory,
}

/// What the actor that failed has to do next. Its siblings have already been sent their signals.
#[must_use]
pub(super) enum Decision {
    Resume,
    RestartAfter(Duration),
    Stop,
    Escalate,
}

impl Decision {
    pub(super) fn directive(&self) -> Directive {
        match self {
            Self::Resume => Directive::Resume,
            Self::RestartAfter(_) => Directive::Restart,
            Self::Stop => Directive::Stop,
            Self::Escalate => Directive::Escalate,
        }
    }
}

/// What a supervisor needs to know about a failure to decide on it.
pub(super) struct FailureContext<'a> {
    pub(super) cell: &'a ActorCell,
    pub(super) failure: &'a Failure,
    pub(super) is_starting: bool,
    pub(super) can_restart: bool,
    pub(super) history: &'a mut Option<Box<RestartHistory>>,
}

impl SupervisionGroup {
    pub(crate) fn new(parent: Option<Arc<ActorCell>>, supervisor: Supervisor) -> Arc<Self> {
        let tracks_members = parent.is_some() || supervisor.is_all_for_one;
        let inner = GroupState { supervisor, members: BTreeMap::new(), history: RestartHistory::default() };
        Arc::new(Self { parent, tracks_members, inner: Lock::new(inner) })
    }

    pub(crate) fn supervise(&self, supervisor: Supervisor) {
        drop(self.inner.with(|inner| core::mem::replace(&mut inner.supervisor, supervisor)));
    }

    pub(super) fn join(&self, cell: &Arc<ActorCell>) {
        if self.tracks_members {
            self.inner.with(|inner| inner.members.insert(cell.info.id(), cell.clone()));
        }
    }

    /// Removes a member. The parent is woken when the last one leaves, because it may be waiting for its children to
    /// stop.
    pub(crate) fn leave(&self, id: ActorId) {
        if self.tracks_members
            && self.inner.with(|inner| inner.members.remove(&id).is_some() && inner.members.is_empty())
        {
            self.parent.iter().for_each(|parent| parent.wake_up());
        }
    }

    pub(crate) fn members(&self) -> Vec<Arc<ActorCell>> {
        self.inner.with(|inner| inner.members.values().cloned().collect())
    }

    pub(super) fn has(&self, id: ActorId) -> bool {
        self.inner.with(|inner| inner.members.contains_key(&id))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inner.with(|inner| inner.members.is_empty())
    }

    pub(super) fn decide(&self, failed: FailureContext<'_>) -> Decision {
        let supervisor = self.inner.with(|inner| inner.supervisor.clone());
        let now = failed.cell.system.handle.now();
        let decision = match unwind::catch(|| supervisor.directive(failed.failure, failed.is_starting)) {
            Ok(Directive::Resume) => Decision::Resume,
            Ok(Directive::Escalate) => Decision::Escalate,
            Ok(Directive::Restart) if failed.can_restart => {
                let delay = match supervisor.is_all_for_one {
                    true => self.inner.with(|inner| supervisor.admit_restart(&mut inner.history, now)),
                    false => supervisor.admit_restart(failed.history.get_or_insert_default(), now),
                };
                delay.map_or(Decision::Stop, Decision::RestartAfter)
            }
            _ => Decision::Stop,
        };
        let siblings = if supervisor.is_all_for_one { self.members() } else { Vec::new() };
        for sibling in siblings.iter().filter(|member| member.info.id() != failed.cell.info.id()) {
            match decision {
                Decision::RestartAfter(delay) => sibling.signal(Signal::Restart(failed.failure.clone(), delay)),
                Decision::Stop => sibling.signal(Signal::Stop(StopReason::Failed(failed.failure.clone()))),
                Decision::Resume | Decision::Escalate => {}
            }
        }
        decision
    }
}
