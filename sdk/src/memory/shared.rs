//! The shared pages under a region, and how they grow.
//!
//! No addresses are reserved for growth, because `mlockall` counts every mapping against the app's limit, and a 32-bit
//! app has few addresses to spare. A region that outgrows its mapping gets another, twice as large, of the same memory.
//! The earlier ones stay, since mailboxes point into them; they cost addresses, but no further memory.

use std::{io, sync::OnceLock};

use super::{
    bus_error::GuardedPages,
    own_file::OwnFile,
    pages::{Pages, blank_out},
};

/// A file grows by this much at a time.
const GROWTH_BYTES: usize = 128 * 1024;
/// This holds the default ring and about 3,800 mailboxes.
const FIRST_MAPPING_BYTES: usize = 4 << 20;
/// The last of these would be 128 GiB, which is more than the format's limits allow.
const MOST_MAPPINGS: usize = 16;

#[derive(Debug)]
pub(super) struct SharedMemory {
    /// Its lock shows that the process is alive. On Linux a mapping holds that lock too, so it outlasts the descriptor.
    /// A private hub has no file.
    pub(super) file: Option<OwnFile>,
    mappings: [OnceLock<Mapping>; MOST_MAPPINGS],
}

#[derive(Debug)]
enum Mapping {
    OfFile(GuardedPages),
    #[cfg(target_os = "linux")]
    Anonymous(Pages),
}

impl Mapping {
    fn pages(&self) -> &Pages {
        match self {
            Self::OfFile(guarded) => &guarded.pages,
            #[cfg(target_os = "linux")]
            Self::Anonymous(pages) => pages,
        }
    }
}

impl SharedMemory {
    pub(super) fn of_file(file: OwnFile, most_bytes: usize) -> io::Result<Self> {
        let first = map_file(&file, FIRST_MAPPING_BYTES.min(most_bytes))?;
        Ok(Self::new(Some(file), first))
    }

    /// Returns the memory, and the most bytes that it can grow to. That is less than `wanted_bytes` if the app locks its
    /// new mappings and may not lock so much.
    #[cfg(target_os = "linux")]
    pub(super) fn anonymous(wanted_bytes: usize) -> io::Result<(Self, usize)> {
        match Pages::anonymous(wanted_bytes, FIRST_MAPPING_BYTES.min(wanted_bytes)) {
            Ok(first) => Ok((Self::new(None, Mapping::Anonymous(first)), wanted_bytes)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && wanted_bytes > FIRST_MAPPING_BYTES => {
                Self::anonymous(FIRST_MAPPING_BYTES.max(wanted_bytes / 2))
            }
            Err(error) => Err(error),
        }
    }

    fn new(file: Option<OwnFile>, first: Mapping) -> Self {
        let mut mappings = [const { OnceLock::new() }; MOST_MAPPINGS];
        mappings[0] = first.into();
        Self { file, mappings }
    }

    fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().map_while(OnceLock::get)
    }

    pub(super) fn largest(&self) -> &Pages {
        self.mappings().last().expect("there is a first mapping").pages()
    }

    /// Grows from `from` usable bytes to at least `to`, and returns how many of the [`largest`](Self::largest) mapping
    /// are usable now. Calls must not overlap.
    pub(super) fn grow(&self, from: usize, to: usize, most_bytes: usize) -> io::Result<usize> {
        if self.was_cut_short() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let to = to.next_multiple_of(GROWTH_BYTES).min(most_bytes);
        if to > self.largest().bytes() {
            let free = self.mappings.get(self.mappings().count()).ok_or(io::ErrorKind::OutOfMemory)?;
            let _ = free.set(self.map(to.next_power_of_two().min(most_bytes))?);
        }
        self.file.as_ref().map_or(Ok(()), |file| file.extend(from, to)).map(|()| to)
    }

    fn map(&self, bytes: usize) -> io::Result<Mapping> {
        match &self.file {
            Some(file) => map_file(file, bytes),
            #[cfg(target_os = "linux")]
            None => self.largest().map_again(bytes).map(Mapping::Anonymous),
            #[cfg(not(target_os = "linux"))]
            None => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Whether this process has run into the end of its file.
    pub(super) fn was_cut_short(&self) -> bool {
        self.mappings().any(|mapping| matches!(mapping, Mapping::OfFile(guarded) if guarded.has_faulted()))
    }

    /// In a forked child, replaces the memory with private pages and closes the file, so that probes need not check for
    /// a fork.
    pub(super) fn detach(&self) {
        self.file.iter().for_each(OwnFile::close);
        for pages in self.mappings().map(Mapping::pages) {
            // SAFETY: the range is a whole `Pages`.
            unsafe { blank_out(pages.start() as usize, pages.bytes()) };
        }
    }
}

fn map_file(file: &OwnFile, bytes: usize) -> io::Result<Mapping> {
    Ok(Mapping::OfFile(GuardedPages::new(file.with(|file| Pages::writable(file, bytes))?)))
}
