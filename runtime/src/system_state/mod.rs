//! What a system keeps for its actors: its dispatchers, their names and supervisors, and how they all end. It knows
//! nothing of an actor's type.

mod group;
mod live;
mod names;
mod progress;
mod shared;
pub(crate) mod shutdown;

pub(crate) use group::{Decision, FailureContext, SupervisionGroup};
pub(crate) use live::LiveSlot;
#[cfg(feature = "std")]
pub(crate) use progress::{ShutdownPart, ShutdownStep};
pub(crate) use shared::SystemState;
