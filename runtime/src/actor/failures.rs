//! What an actor does with a failure before it acts on it: asks its supervisor, reports it, or passes it up.

use super::definition::{Actor, Context};
use crate::{
    cell::ActorCell,
    events::ActorFailed,
    failure::Failure,
    info::ActorId,
    mailbox::Signal,
    system_state::{Decision, FailureContext, shutdown},
};

impl<A: Actor> Context<A> {
    /// Asks the supervisor, and reports the failure. It is not inlined, so that all actor types can share one copy.
    #[inline(never)]
    pub(super) fn decide(
        &mut self,
        failure: &Failure,
        is_starting: bool,
        is_from_child: bool,
        can_restart: bool,
    ) -> Decision {
        // Only a message's key or copy can have failed here. A restart would stop the workers, with all that they have.
        #[cfg(feature = "std")]
        if self.cell().is_pool() && !is_starting && !is_from_child {
            report_failure(self.cell(), failure, &Decision::Resume);
            return Decision::Resume;
        }
        let is_stuck = is_starting || (is_from_child && self.has_got_no_further());
        let (cell, generation) = (&self.consumer.owner, self.generation);
        let is_last_try = is_stuck && cell.flags().is_closed();
        let history = &mut self.resources.get_or_insert_default().history;
        let failed = FailureContext { cell, failure, is_starting, can_restart, is_last_try, generation, history };
        let decision = self.supervisor.as_ref().unwrap_or(&self.system.root).decide(failed);
        report_failure(cell, failure, &decision);
        #[cfg(feature = "std")]
        if is_from_child && matches!(decision, Decision::RestartAt(_)) && cell.flags().is_closed() {
            let consumed = self.consumer.consumed();
            let waiting = self.consumer.mailbox.lengths().0 + self.consumer.stashed();
            let received = consumed.saturating_add_unsigned(waiting as u64);
            self.resources().left_to_drain.get_or_insert(consumed..received).start = consumed;
        }
        decision
    }

    /// Whether a child's failure has restarted it during its drain, and it has consumed no message since. The count
    /// stops at what was waiting at the first such restart, because each instance can pipe itself new messages.
    fn has_got_no_further(&self) -> bool {
        #[cfg(feature = "std")]
        if let Some(left) = self.resources.as_ref().and_then(|resources| resources.left_to_drain.as_ref()) {
            return left.is_empty() || self.consumer.consumed() <= left.start;
        }
        false
    }

    /// Passes a failure to the parent, and returns true. With no parent, it shuts the system down.
    #[inline(never)]
    pub(super) fn escalate(&self, failure: &Failure) -> bool {
        let parent = &self.supervisor().parent;
        match parent {
            Some(parent) => parent.signal(Signal::Escalated(self.cell().info.id(), failure.clone())),
            None => shutdown::begin(&self.system, Some(failure.clone())),
        }
        parent.is_some()
    }

    /// The child that has escalated a failure, unless it has stopped since.
    pub(super) fn child(&self, id: ActorId) -> Option<ActorCell> {
        self.child_group()?.member(id)
    }
}

fn report_failure(cell: &ActorCell, failure: &Failure, decision: &Decision) {
    let directive = decision.directive();
    cell.telemetry.failed();
    cell.services.events.publish_with(|| ActorFailed { actor: cell.info.clone(), failure: failure.clone(), directive });
    #[cfg(feature = "std")]
    tracing::warn!(actor = %cell.info, %failure, ?directive, "an actor failed");
}

/// Counts and logs a panic in an instance that is being stopped or restarted. Such a panic is not supervised.
pub(super) fn log_lost_failure(cell: &ActorCell, outcome: Result<(), Failure>) {
    if let Err(_failure) = outcome {
        cell.telemetry.failed();
        #[cfg(feature = "std")]
        tracing::warn!(actor = %cell.info, failure = %_failure, "an actor failed as it was being stopped or restarted");
    }
}
