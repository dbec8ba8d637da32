//! Says who waits on whom, and why an actor has stopped taking messages.

mod cause;
mod waits;

pub(crate) use cause::{Cause, diagnose};
pub(crate) use waits::WaitGraph;
