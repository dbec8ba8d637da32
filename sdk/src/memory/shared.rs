//! A region in a file that belongs to this process: how it grows, and what `exit` and `fork` do to it.

use std::{
    cell::Cell,
    fs::File,
    io,
    mem::ManuallyDrop,
    os::{fd::AsRawFd, unix::fs::FileExt},
    sync::{
        Arc, Mutex, MutexGuard, Once, PoisonError, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    vec::Vec,
};

use memmap2::{MmapOptions, MmapRaw};
use rustix::process::{Resource, getrlimit};

use super::{Backing, Region, blank_out, cap_to_address_space};

const GROWTH_WORDS: usize = 128 * 1024 / 8;

#[derive(Debug)]
pub(super) struct SharedFile {
    pages: MmapRaw,
    /// The file, whose lock shows that the process is alive. It is not dropped in a forked child, which has already
    /// closed it.
    file: ManuallyDrop<File>,
    inherited: AtomicBool,
}

impl Region {
    /// Maps the file that `create` returns, with room to grow to `wanted_words`.
    pub(crate) fn shared(wanted_words: usize, create: impl FnOnce() -> io::Result<File>) -> io::Result<Arc<Self>> {
        watch_forks();
        // Lock the list before opening the file, so that no child is forked with a descriptor that the list does not
        // have.
        let mut regions = regions();
        let file = create()?;
        let reserved = cap_to_address_space(wanted_words);
        let pages = MmapOptions::new().len(reserved * 8).map_raw(&file)?;
        let base = pages.as_mut_ptr();
        let file = SharedFile { pages, file: ManuallyDrop::new(file), inherited: AtomicBool::new(false) };
        // SAFETY: a mapping is page-aligned, and moves into the backing. `commit` extends the file before any use.
        let region = Arc::new(unsafe { Self::new(base, reserved, Backing::Shared(file)) });
        regions.retain(|region| region.strong_count() > 0);
        regions.push(Arc::downgrade(&region));
        Ok(region)
    }
}

impl SharedFile {
    /// Extends the file from `from` words to at least `to`, and returns its new size in words.
    ///
    /// It writes real zeroes. A hole would be filled at the first store, and on a full tmpfs that is a SIGBUS.
    pub(super) fn grow(&self, from: usize, to: usize, reserved: usize) -> io::Result<usize> {
        static ZEROES: [u8; 32 * 1024] = [0; 32 * 1024];
        let to = to.next_multiple_of(GROWTH_WORDS).min(reserved);
        // Check the limit on file size first, because past it the kernel kills the app rather than return an error.
        if self.is_inherited() || getrlimit(Resource::Fsize).current.is_some_and(|limit| to as u64 * 8 > limit) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        for offset in (from * 8..to * 8).step_by(ZEROES.len()) {
            self.file.write_all_at(&ZEROES[..ZEROES.len().min(to * 8 - offset)], offset as u64)?;
        }
        Ok(to)
    }

    fn is_inherited(&self) -> bool {
        self.inherited.load(Relaxed)
    }

    /// In a forked child, replaces the segment with private pages and closes the file, so that probes need not check
    /// for a fork.
    fn detach_in_child(&self, committed_words: usize) {
        if !self.inherited.swap(true, Relaxed) {
            // SAFETY: the mapping is ours (rule 1), and `inherited` keeps the descriptor from being used or closed again.
            unsafe {
                blank_out(self.pages.as_ptr() as usize, self.pages.len(), false);
                blank_out(self.pages.as_ptr() as usize, committed_words * 8, true);
                libc::close(self.file.as_raw_fd());
            }
        }
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: this is the only place that drops it.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// How many forks lie between this process and the ancestor that first made a region.
#[inline]
pub(super) fn forks() -> usize {
    FORKS.load(Relaxed)
}

/// Installs the hooks, and returns [`forks`].
pub(super) fn watch_forks() -> usize {
    static HOOKS: Once = Once::new();
    // SAFETY: the four functions take no arguments, live as long as this code does, and never unwind.
    HOOKS.call_once(|| unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child));
    });
    forks()
}

type Regions = MutexGuard<'static, Vec<Weak<Region>>>;

fn regions() -> Regions {
    static REGIONS: Mutex<Vec<Weak<Region>>> = Mutex::new(Vec::new());
    REGIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

static MAIN_PANICKED: AtomicBool = AtomicBool::new(false);

/// Records a panic in `main`, so that the `exit` that follows it is not marked as clean.
pub(crate) fn note_panic_in_main() {
    MAIN_PANICKED.store(true, Relaxed);
}

extern "C" fn at_exit() {
    if !MAIN_PANICKED.load(Relaxed) {
        // In a forked child this writes only to the private pages, so it does not mark the parent's segment.
        regions().iter().filter_map(Weak::upgrade).for_each(|region| region.mark_exited());
    }
}

std::thread_local! {
    /// Holds the list's lock across a `fork`, so that the child gets a consistent list. The value has no destructor, so
    /// it is usable even while its thread exits.
    static FORKING: Cell<Option<ManuallyDrop<Regions>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    FORKING.set(Some(ManuallyDrop::new(regions())));
}

extern "C" fn after_fork_in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    FORKS.fetch_add(1, Relaxed);
    let Some(regions) = FORKING.take().map(ManuallyDrop::into_inner) else { return };
    for region in regions.iter().filter_map(Weak::upgrade) {
        if let Backing::Shared(file) = &region.backing {
            file.detach_in_child(region.words().len());
        }
    }
}
