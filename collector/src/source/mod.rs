//! Finds segments, and reads each one when it is due.

mod folder;
mod frozen;
mod pace;
mod segment;
mod settings;

pub(crate) use folder::{Folder, explain, remove_segment};
pub(crate) use segment::Segment;
pub(crate) use settings::SourceSettings;
