//! Says who waits on whom, and why an actor has stopped taking messages.

mod cause;
mod recurrence;
mod tasks;
mod waits;

pub(crate) use cause::{Cause, diagnose};
pub(crate) use tasks::{Chain, Hang, HangKind, ShownFrame, TaskGraph, Trace};
pub(crate) use waits::WaitGraph;
