//! Leaves mailboxes out of a signal by their role, alike in the collector's evaluation and in PromQL.

use super::promql::Selector;
use crate::report::{ActorReport, Role, catalog};

/// The roles that a signal leaves out.
#[derive(Clone, Copy)]
pub(super) struct Except(&'static [Role]);

pub(super) const ALL_BUT_ACTORS: Except = Except(&[Role::Channel, Role::Pool, Role::Signal, Role::Batch]);
/// Those that the code has stated, in which messages are meant to wait.
pub(super) const STATED: Except = Except(&[Role::Pool, Role::Signal, Role::Batch]);
pub(super) const POOLS: Except = Except(&[Role::Pool]);

impl Except {
    pub(super) fn leaves_out(self, actor: &ActorReport) -> bool {
        actor.mailbox_info.is_some_and(|info| self.0.contains(&info.role))
    }

    /// The actors that it leaves out. An older collector has no such series, and then none is.
    pub(super) fn promql(self, series: &Selector) -> String {
        let roles = Vec::from_iter(self.0.iter().map(|role| role.as_str())).join("|");
        series.of_actor(&catalog::MAILBOX_INFO, &[&format!(r#"role=~"{roles}""#)])
    }
}

pub(super) fn is_lossy(actor: &ActorReport) -> bool {
    actor.mailbox_info.is_some_and(|info| info.lossy)
}

pub(super) fn lossy_promql(series: &Selector) -> String {
    series.of_actor(&catalog::MAILBOX_INFO, &[r#"lossy="true""#])
}
