//! What is kept of the past: each incident, the recent history of each type and actor, a report of each crash, and the
//! counts that the next collector goes on from.
//!
//! `signs` turns a process's problems and alerts into signs of trouble, and `tracker` decides which fault each belongs to.
//! `followed` keeps one fault's `record` up to date, with a `snapshot` now and then. The `archive` holds the records,
//! adds their `charts`, and keeps them in a `folder` within the `limits`.

mod archive;
mod charts;
mod checkpoint;
mod crash;
mod event;
mod files;
mod folder;
mod followed;
mod history;
mod limits;
mod record;
mod signs;
mod snapshot;
#[cfg(test)]
mod tests;
mod tracker;

pub(crate) use archive::Archive;
pub(crate) use checkpoint::{Checkpoint, CheckpointWriter, Crash, CrashTotals, DeadProcess, SavedLineage};
#[cfg(feature = "cli")]
pub(crate) use crash::StoredCrash;
pub(crate) use crash::{CrashSettings, CrashStore};
#[cfg(feature = "otlp-logs")]
pub(crate) use event::Event;
pub(crate) use event::EventSender;
#[cfg(feature = "cli")]
pub(crate) use folder::parse;
pub(crate) use history::{History, SharedHistory};
pub(crate) use limits::IncidentSettings;
pub(crate) use record::{Incident, IncidentList, Latency};
pub(crate) use tracker::Tracker;
