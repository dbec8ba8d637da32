//! Another process's segment, mapped read-only, in such a way that truncating the file cannot kill the reader.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    slice,
};

use portable_atomic::AtomicU64;

use super::{bus_error::GuardedPages, pages::Pages};

/// Opens a file that anyone may have put there: a link is not followed, and a FIFO does not block.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Whether the process that created the segment still holds its lock. Readers test with a shared lock, so they never
/// block each other.
pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Where the file has been cut short, reads go on over zeroes, and their result has to be thrown away.
#[derive(Debug)]
pub(crate) struct Mapping(GuardedPages);

impl Mapping {
    pub(crate) fn new(file: &File, bytes: usize) -> io::Result<Self> {
        Ok(Self(GuardedPages::new(Pages::read_only(file, bytes)?)))
    }

    /// The mapped words. Only relaxed loads are allowed on them, because the pages are read-only.
    #[inline]
    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: a mapping is page-aligned and lives as long as `self`; rules 1 and 2 hold for it as for a region.
        unsafe { slice::from_raw_parts(self.0.pages.start().cast(), self.0.pages.bytes() / 8) }
    }

    pub(crate) fn has_faulted(&self) -> bool {
        self.0.has_faulted()
    }
}
