//! Tables for a terminal, shared by `dump`, `top` and the demo.

mod columns;
mod entries;
mod layout;

pub(super) use columns::{activity, actors, locks, problem_line, process_status, processes, types};
pub(super) use entries::{Entry, entries, entries_of};
pub(super) use layout::{Cell, track, wrap};
