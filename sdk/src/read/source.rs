//! Where a reader's words come from: a hub in this process, or another process's file.

use portable_atomic::AtomicU64;

use super::error::Cause;
use crate::{memory::Region, sync::Arc};

#[derive(Debug)]
pub(super) enum Source {
    Region(Arc<Region>),
    #[cfg(all(feature = "std", unix))]
    File(file::SegmentFile),
}

impl Source {
    #[inline]
    pub(super) fn words(&self) -> &[AtomicU64] {
        match self {
            Self::Region(region) => region.words(),
            #[cfg(all(feature = "std", unix))]
            Self::File(file) => file.mapping.words(),
        }
    }

    /// Makes the first `words` readable.
    pub(super) fn reach(&mut self, words: usize) -> Result<(), Cause> {
        #[cfg(all(feature = "std", unix))]
        if let Self::File(file) = self
            && words > file.mapping.words().len()
        {
            file.remap()?;
        }
        if words <= self.words().len() { Ok(()) } else { Err(Cause::Truncated) }
    }

    /// Whether the first `words` have been there all along.
    pub(super) fn is_whole(&self, words: usize) -> bool {
        match self {
            Self::Region(region) => words <= region.words().len(),
            #[cfg(all(feature = "std", unix))]
            Self::File(file) => file.is_whole(words),
        }
    }

    /// Whether the writer lives; `None` where only its exit mark can tell.
    pub(super) fn is_held(&self) -> Option<bool> {
        match self {
            Self::Region(_) => None,
            #[cfg(all(feature = "std", unix))]
            Self::File(file) => crate::memory::foreign::is_locked(&file.file).ok(),
        }
    }
}

#[cfg(all(feature = "std", unix))]
pub(super) mod file {
    use std::{format, fs::File, io, os::unix::fs::MetadataExt, path::Path};

    use super::Cause;
    use crate::{
        layout::header,
        memory::foreign::{self, Mapping},
    };

    #[derive(Debug)]
    pub(in crate::read) struct SegmentFile {
        pub(super) file: File,
        pub(super) mapping: Mapping,
    }

    impl SegmentFile {
        pub(in crate::read) fn open(path: &Path) -> Result<Self, Cause> {
            let file = foreign::open(path).map_err(|error| explain(path, &error))?;
            Ok(Self { mapping: map(&file)?, file })
        }

        pub(super) fn remap(&mut self) -> Result<(), Cause> {
            if self.mapping.has_faulted() {
                return Err(Cause::Truncated);
            }
            self.mapping = map(&self.file)?;
            Ok(())
        }

        /// The size is checked too, since a cut within the last page reads as zeroes and raises nothing.
        pub(super) fn is_whole(&self, words: usize) -> bool {
            !self.mapping.has_faulted() && self.file.metadata().is_ok_and(|found| found.len() / 8 >= words as u64)
        }
    }

    fn map(file: &File) -> Result<Mapping, Cause> {
        let unmapped = |error| Cause::Unopened(format!("it cannot be mapped: {error}; check the collector's limits"));
        match usize::try_from(file.metadata().map_err(unmapped)?.len()) {
            Ok(bytes) if bytes >= header::WORDS * 8 => Mapping::new(file, bytes).map_err(unmapped),
            _ => Err(Cause::NotASegment),
        }
    }

    fn explain(path: &Path, error: &io::Error) -> Cause {
        match std::fs::symlink_metadata(path) {
            _ if error.kind() == io::ErrorKind::NotFound => Cause::Gone,
            Ok(found) if !found.is_file() => {
                Cause::Unopened("it is a link or a special file, not a segment; move it out of the folder".into())
            }
            Ok(found) if error.kind() == io::ErrorKind::PermissionDenied => {
                let (uid, gid, mode) = (found.uid(), found.gid(), found.mode() & 0o7777);
                Cause::Unopened(format!("it has owner {uid}, group {gid} and mode {mode:o}; run as that user or group"))
            }
            _ => Cause::Unopened(format!("{error}; check the folder's permissions and the collector's limits")),
        }
    }
}
