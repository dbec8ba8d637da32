//! Finds segments that were deleted while their apps live, as logind's `RemoveIPC` does at logout.
//!
//! The app cannot put its file back: a deleted file takes no new name, and a copy would miss the counts that are added
//! while it is made. But Linux shows the files that a process has open, to its own user and to root.

use std::{
    collections::{BTreeMap, BTreeSet},
    format,
    fs::{self, File, OpenOptions},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    vec::Vec,
};

use super::folder;

/// A live segment that is no longer in its folder.
#[doc(hidden)]
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct DeletedSegment {
    path: PathBuf,
    /// A link to it in `/proc`.
    pub(crate) link: PathBuf,
    id: (u64, u64),
}

impl DeletedSegment {
    /// The live segments that were deleted from this folder, or with it. There are none where `/proc` does not show
    /// their processes.
    pub fn find_all(dir: &Path) -> Vec<Self> {
        let Some((real_dir, device)) = resolve(dir) else { return Vec::new() };
        // Once the default folder is gone, any user can make one of that name.
        let owner = (dir == folder::default_dir()).then(|| rustix::process::geteuid().as_raw());
        let mut found = BTreeMap::new();
        // An app that has closed its descriptor still has its mapping, though only root may open that.
        for links in
            lock_holders(device).into_iter().flat_map(|id| ["fd", "map_files"].map(|of| format!("/proc/{id}/{of}")))
        {
            for link in fs::read_dir(links).into_iter().flatten().flatten().map(|entry| entry.path()) {
                if let Some(path) = deleted_target(&link)
                    && let Ok(name) = path.strip_prefix(&real_dir)
                    && name.components().count() == 1
                    && folder::is_segment(name)
                    && let Ok(file) = fs::metadata(&link)
                    && file.is_file()
                    && file.dev() == device
                    && owner.is_none_or(|owner| owner == file.uid())
                {
                    found.entry(file.ino()).or_insert(Self { path: dir.join(name), link, id: (device, file.ino()) });
                }
            }
        }
        found.into_values().collect()
    }

    /// Where it was.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(&self.link)?;
        let found = file.metadata()?;
        // The app may have given the descriptor's number to another file since.
        if (found.dev(), found.ino()) == self.id { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

/// The folder's path as the kernel gives it, and its device. The folder itself may be gone.
fn resolve(dir: &Path) -> Option<(PathBuf, u64)> {
    let dir = std::path::absolute(dir).ok()?;
    dir.ancestors().find_map(|existing| {
        let real = existing.canonicalize().ok()?;
        Some((real.join(dir.strip_prefix(existing).ok()?), fs::metadata(real).ok()?.dev()))
    })
}

/// The processes that hold an exclusive `flock` on this device. Looking only at these spares every other process.
fn lock_holders(device: u64) -> BTreeSet<u32> {
    let device = format!("{:02x}:{:02x}:", rustix::fs::major(device as _), rustix::fs::minor(device as _));
    let holder = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, "FLOCK", _, "WRITE", id, file, ..] if file.starts_with(&device) => id.parse().ok(),
        _ => None,
    };
    fs::read_to_string("/proc/locks").unwrap_or_default().lines().filter_map(holder).collect()
}

fn deleted_target(link: &Path) -> Option<PathBuf> {
    let target = fs::read_link(link).ok()?;
    Some(target.with_file_name(target.file_name()?.to_str()?.strip_suffix(" (deleted)")?))
}
