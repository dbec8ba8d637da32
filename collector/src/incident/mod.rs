//! What is kept of the past: the recent history of each type and actor, and a report of each crash.

mod crash;
mod history;

#[cfg(feature = "cli")]
pub(crate) use crash::StoredCrash;
pub(crate) use crash::{CrashSettings, CrashStore};
pub(crate) use history::{History, SharedHistory};
