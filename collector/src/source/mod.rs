//! Finds segments, and reads each one when it is due.

mod folder;
mod frozen;
mod pace;
mod segment;
mod settings;

#[cfg(feature = "cli")]
pub(crate) use folder::explain;
pub(crate) use folder::{Folder, remove_segment};
pub(crate) use segment::Segment;
pub(crate) use settings::SourceSettings;
