//! The actors under one supervisor: a parent's children, or a guardian's.
//!
//! An actor that fails applies the strategy itself. If it had to ask its parent, a parent that is awaiting that very
//! child would never answer.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::time::Duration;

use super::{Cell, Signal, unwind};
use crate::{
    ActorId, Directive, Failure, StopReason, Supervisor,
    supervision::RestartHistory,
    sync::{Arc, Lock},
};

pub(crate) struct Family {
    pub(crate) parent: Option<Arc<Cell>>,
    /// A one-for-one guardian never needs its members, which spares every spawn a lock.
    has_roll: bool,
    inner: Lock<Inner>,
}

struct Inner {
    supervisor: Supervisor,
    members: BTreeMap<ActorId, Arc<Cell>>,
    /// For all-for-one.
    history: RestartHistory,
}

/// What the actor that failed has to do. Its siblings have been told their part.
#[must_use]
pub(super) enum Verdict {
    Resume,
    RestartAfter(Duration),
    Stop,
    Escalate,
}

impl Verdict {
    pub(super) fn directive(&self) -> Directive {
        match self {
            Self::Resume => Directive::Resume,
            Self::RestartAfter(_) => Directive::Restart,
            Self::Stop => Directive::Stop,
            Self::Escalate => Directive::Escalate,
        }
    }
}

/// The circumstances of a failure.
pub(super) struct Case<'a> {
    pub(super) cell: &'a Cell,
    pub(super) failure: &'a Failure,
    pub(super) is_starting: bool,
    pub(super) can_restart: bool,
    pub(super) history: &'a mut Option<Box<RestartHistory>>,
}

impl Family {
    pub(crate) fn new(parent: Option<Arc<Cell>>, supervisor: Supervisor) -> Arc<Self> {
        let has_roll = parent.is_some() || supervisor.is_all_for_one;
        let inner = Inner { supervisor, members: BTreeMap::new(), history: RestartHistory::default() };
        Arc::new(Self { parent, has_roll, inner: Lock::new(inner) })
    }

    pub(crate) fn supervise(&self, supervisor: Supervisor) {
        drop(self.inner.with(|inner| core::mem::replace(&mut inner.supervisor, supervisor)));
    }

    pub(super) fn join(&self, cell: &Arc<Cell>) {
        if self.has_roll {
            self.inner.with(|inner| inner.members.insert(cell.info.id(), cell.clone()));
        }
    }

    /// The parent may be waiting for the last of them.
    pub(crate) fn leave(&self, id: ActorId) {
        if self.has_roll && self.inner.with(|inner| inner.members.remove(&id).is_some() && inner.members.is_empty()) {
            self.parent.iter().for_each(|parent| parent.wake_up());
        }
    }

    pub(crate) fn members(&self) -> Vec<Arc<Cell>> {
        self.inner.with(|inner| inner.members.values().cloned().collect())
    }

    pub(super) fn has(&self, id: ActorId) -> bool {
        self.inner.with(|inner| inner.members.contains_key(&id))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inner.with(|inner| inner.members.is_empty())
    }

    pub(super) fn judge(&self, case: Case<'_>) -> Verdict {
        let supervisor = self.inner.with(|inner| inner.supervisor.clone());
        let now = case.cell.system.handle.now();
        let verdict = match unwind::catch(|| supervisor.directive(case.failure, case.is_starting)) {
            Ok(Directive::Resume) => Verdict::Resume,
            Ok(Directive::Escalate) => Verdict::Escalate,
            Ok(Directive::Restart) if case.can_restart => {
                let delay = match supervisor.is_all_for_one {
                    true => self.inner.with(|inner| supervisor.admit_restart(&mut inner.history, now)),
                    false => supervisor.admit_restart(case.history.get_or_insert_default(), now),
                };
                delay.map_or(Verdict::Stop, Verdict::RestartAfter)
            }
            _ => Verdict::Stop,
        };
        let siblings = if supervisor.is_all_for_one { self.members() } else { Vec::new() };
        for sibling in siblings.iter().filter(|member| member.info.id() != case.cell.info.id()) {
            match verdict {
                Verdict::RestartAfter(delay) => sibling.signal(Signal::Restart(case.failure.clone(), delay)),
                Verdict::Stop => sibling.signal(Signal::Stop(StopReason::Failed(case.failure.clone()))),
                Verdict::Resume | Verdict::Escalate => {}
            }
        }
        verdict
    }
}
