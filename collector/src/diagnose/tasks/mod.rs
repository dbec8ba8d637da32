//! Extends the wait graph with the tasks, threads and locks of a process's dump.
//!
//! A mailbox waits for its consumer, a lock for its holders, and a task for locks, mailboxes and other tasks. [`graph`]
//! has those links, [`progress`] says whether they lead to something that has stopped, and [`walk`] tells the way there.

mod chain;
mod graph;
mod hangs;
mod progress;
mod trace;
mod walk;
mod words;

pub(crate) use chain::Chain;
pub(crate) use graph::TaskGraph;
pub(crate) use hangs::{Hang, HangKind};
pub(crate) use trace::ShownFrame;
pub(crate) use trace::Trace;
