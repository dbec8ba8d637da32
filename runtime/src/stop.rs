//! Why an actor has stopped, and the notice of it.

use crate::{failure::Failure, info::ActorInfo};

/// Why an actor stopped.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let counter = system.spawn(|| Counter(0)).unwrap();
/// counter.kill();
/// assert!(matches!(counter.stopped().await, StopReason::Killed));
/// # });
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StopReason {
    /// The actor was told to stop: by itself, by its parent, through a reference or by the shutdown.
    Normal,
    /// Its supervisor stopped it, for its own failure or a sibling's.
    Failed(Failure),
    /// It was killed, or its executor shut down under it.
    Killed,
}

/// The notice that a watched actor has stopped.
///
/// [`Context::watch`](crate::Context::watch) has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Terminated {
    /// The actor that stopped.
    pub actor: ActorInfo,
    /// Why it stopped.
    pub reason: StopReason,
}
