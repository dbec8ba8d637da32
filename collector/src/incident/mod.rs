//! What is kept of the past: the recent history of each type and actor, a report of each crash, and the counts that
//! the next collector goes on from.

mod checkpoint;
mod crash;
mod history;

pub(crate) use checkpoint::{Checkpoint, CheckpointWriter, Crash, SavedLineage};
#[cfg(feature = "cli")]
pub(crate) use crash::StoredCrash;
pub(crate) use crash::{CrashSettings, CrashStore};
pub(crate) use history::{History, SharedHistory};
