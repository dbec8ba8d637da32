//! Says who waits on whom, and why an actor has stopped taking messages.

mod cause;
mod forwarded;
mod recurrence;
mod standstill;
mod waits;

pub(crate) use cause::{Cause, diagnose};
pub(crate) use waits::WaitGraph;
