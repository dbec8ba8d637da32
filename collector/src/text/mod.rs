//! Text in and out: reading a file that a person saved, writing figures for people, and suggesting a name.

pub(crate) mod columns;
pub(crate) mod file;
pub(crate) mod format;
pub(crate) mod suggest;
