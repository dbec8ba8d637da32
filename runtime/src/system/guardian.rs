//! A supervisor of top-level actors.

use core::fmt;

use super::actor_system::ActorSystem;
use crate::{
    actor::{Actor, Props, spawn},
    error::SpawnError,
    reference::ActorRef,
    supervision::Supervisor,
    sync::Arc,
    system_state::SupervisionGroup,
};

impl ActorSystem {
    /// Makes a separate guardian, for top-level actors that need another strategy than the system's.
    pub fn guardian(&self, supervisor: Supervisor) -> Guardian {
        Guardian { system: self.clone(), group: SupervisionGroup::new(None, supervisor) }
    }
}

/// Supervises top-level actors with one strategy. Under all-for-one, they are each other's siblings.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let guardian = system.guardian(Supervisor::one_for_one().decide(|_| Directive::Stop));
/// let counter = guardian.spawn(|| Counter(0)).unwrap();
/// counter.tell(Command::Fail).await.unwrap();
/// assert!(matches!(counter.stopped().await, StopReason::Failed(_)));
/// # });
/// ```
#[derive(Clone)]
pub struct Guardian {
    pub(crate) system: ActorSystem,
    pub(crate) group: Arc<SupervisionGroup>,
}

impl Guardian {
    /// Spawns a top-level actor under this guardian.
    ///
    /// # Errors
    /// As for [`ActorSystem::spawn`].
    #[cfg_attr(feature = "tasks", track_caller)]
    pub fn spawn<A: Actor>(&self, props: impl Into<Props<A>>) -> Result<ActorRef<A::Message>, SpawnError> {
        spawn(&self.system.0, Some(self.group.clone()), props.into())
    }
}

impl fmt::Debug for Guardian {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guardian").finish_non_exhaustive()
    }
}
