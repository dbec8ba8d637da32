//! Watch actor mailboxes and channels from outside the process.

extern crate alloc;

mod profile;

pub use profile::{ParseProfileError, Profile};

/// The folder that apps and collectors use when none is named.
pub fn default_dir() -> std::path::PathBuf {
    format!("/dev/shm/actorscope-{}", rustix::process::geteuid().as_raw()).into()
}
