//! The file of this process's segment, behind a descriptor that the app may close at any time.
//!
//! A daemon often closes every descriptor that it does not know, and the next file that it opens gets the same number.
//! So the number is checked before each use, and once it means something else it is never used or closed again.

use std::{
    fs::{File, Metadata, OpenOptions},
    io::{self, Seek, SeekFrom},
    mem::ManuallyDrop,
    os::{
        fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd},
        unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicI32, Ordering::Relaxed},
};

use rustix::process::{Resource, getrlimit};

/// Our descriptor is left at this position, which tells it from one that a reader in this process has of the same file.
/// Every write names its own offset, so the position never moves.
const POSITION: u64 = 0x5c09e;
const NONE: RawFd = -1;

#[derive(Debug)]
pub(super) struct OwnFile {
    descriptor: AtomicI32,
    /// The device and the inode.
    id: (u64, u64),
    path: PathBuf,
}

impl OwnFile {
    /// `path` is absolute, and is where the file will be once it is published.
    pub(super) fn new(file: File, path: PathBuf) -> io::Result<Self> {
        let own = Self { descriptor: NONE.into(), id: id_of(&file.metadata()?), path };
        own.keep(file)?;
        Ok(own)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `f` on the file, which is opened again if the app has closed it. Calls must not overlap.
    pub(super) fn with<R>(&self, f: impl FnOnce(&File) -> io::Result<R>) -> io::Result<R> {
        let file = match self.kept() {
            Some(file) => file,
            None => self.keep(self.open_again()?)?,
        };
        f(&file)
    }

    /// Extends the file from `from` bytes to `to`. Calls must not overlap.
    ///
    /// It writes real zeroes. A hole would be filled at the first store, which fails on a full tmpfs.
    pub(super) fn extend(&self, from: usize, to: usize) -> io::Result<()> {
        static ZEROES: [u8; 32 * 1024] = [0; 32 * 1024];
        check_size_limit(to)?;
        self.with(|file| {
            // Extending a file that was cut short would hide that from its readers.
            if file.metadata()?.len() < from as u64 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let write = |offset: usize| file.write_all_at(&ZEROES[..ZEROES.len().min(to - offset)], offset as u64);
            (from..to).step_by(ZEROES.len()).try_for_each(write)
        })
    }

    /// Writes one word from a forked child, which has neither a descriptor nor a mapping.
    pub(super) fn write_word(&self, word: usize, value: u64) -> io::Result<()> {
        check_size_limit((word + 1) * 8)?;
        self.open_again()?.write_all_at(&value.to_ne_bytes(), word as u64 * 8)
    }

    /// Releases the lock, which closing would not do while the file is mapped.
    #[cfg(feature = "tasks")]
    pub(super) fn unlock(&self) {
        let _ = self.kept().map(|file| file.unlock());
    }

    /// Closes the descriptor, if it is still ours. Safe to call after `fork`.
    pub(super) fn close(&self) {
        drop(self.kept().map(ManuallyDrop::into_inner));
        self.descriptor.store(NONE, Relaxed);
    }

    fn kept(&self) -> Option<ManuallyDrop<File>> {
        let descriptor = Some(self.descriptor.load(Relaxed)).filter(|&descriptor| descriptor != NONE)?;
        // SAFETY: until both checks have passed it is only looked at, which harms no other owner of the number.
        let mut file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        let is_ours = self.is_same(&file) && file.stream_position().is_ok_and(|position| position == POSITION);
        is_ours.then_some(file)
    }

    fn keep(&self, file: File) -> io::Result<ManuallyDrop<File>> {
        // With a standard stream closed, the file gets that number, and the app would print into it. A clone's is higher.
        let mut file = if file.as_raw_fd() <= libc::STDERR_FILENO { file.try_clone()? } else { file };
        file.seek(SeekFrom::Start(POSITION))?;
        let descriptor = file.into_raw_fd();
        self.descriptor.store(descriptor, Relaxed);
        // SAFETY: it was ours a moment ago, and only `close` closes it.
        Ok(ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }))
    }

    fn open_again(&self) -> io::Result<File> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(&self.path)?;
        if self.is_same(&file) { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn is_same(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|found| id_of(&found) == self.id)
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        self.close();
    }
}

fn id_of(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Past its limit on file size, the kernel kills the app rather than return an error.
fn check_size_limit(bytes: usize) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if bytes as u64 > limit => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Ok(()),
    }
}
