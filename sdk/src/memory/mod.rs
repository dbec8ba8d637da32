//! The memory under a segment: a shared file, private pages, or a static array. The crate's `unsafe` lives here.
//!
//! The rules that the `unsafe` blocks cite:
//!
//! 1. Words that a [`Region`] has handed out stay mapped at that address until it is dropped. It may map them again
//!    elsewhere, and a mapping may be replaced in place by zeroed private pages. To atomics, neither is any different
//!    from another thread's stores.
//! 2. A region is only ever accessed as `AtomicU64`s, which are valid for any bits, so no other process can make an
//!    access undefined.

#[cfg(all(feature = "std", unix))]
mod bus_error;
#[cfg(all(feature = "std", unix))]
pub(crate) mod daemon;
#[cfg(all(feature = "std", unix))]
pub(crate) mod deleted;
#[cfg(all(feature = "std", unix))]
pub(crate) mod folder;
#[cfg(all(feature = "std", unix))]
pub(crate) mod hooks;
#[cfg(all(feature = "std", unix))]
mod own_file;
#[cfg(all(feature = "std", unix))]
mod pages;
#[cfg(all(feature = "std", unix))]
pub(crate) mod read_only;
#[cfg(all(feature = "std", unix))]
mod shared;
#[cfg(all(feature = "tasks", unix))]
pub(crate) mod transient;

use core::{ops::Deref, ptr::NonNull, slice};

use portable_atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering};

use crate::{
    layout::{Word, header},
    portable::Arc,
};

/// The writer's memory, of which a growing part is usable.
#[derive(Debug)]
pub(crate) struct Region {
    /// The start of the largest mapping.
    base: AtomicPtr<AtomicU64>,
    most_words: usize,
    committed: AtomicUsize,
    backing: Backing,
    #[cfg(all(feature = "std", unix))]
    forks_before: usize,
}

#[derive(Debug)]
enum Backing {
    Static,
    #[cfg(feature = "std")]
    Private {
        _pages: memmap2::MmapRaw,
    },
    #[cfg(all(feature = "std", unix))]
    Shared(std::boxed::Box<shared::SharedMemory>, daemon::Inheritance),
}

impl Region {
    /// # Safety
    /// `base` is aligned for `AtomicU64`, and is the start of `backing`. That holds `most_words`, unless it is shared.
    unsafe fn new(base: *mut u8, most_words: usize, backing: Backing) -> Self {
        Self {
            base: AtomicPtr::new(base.cast()),
            most_words,
            committed: AtomicUsize::new(0),
            backing,
            #[cfg(all(feature = "std", unix))]
            forks_before: hooks::watch_forks(),
        }
    }

    pub(crate) fn from_static(memory: &'static mut [u64]) -> Self {
        memory.fill(0);
        // SAFETY: `AtomicU64` has the size of a `u64` and is valid for any bits. Only its alignment may be stricter.
        let (_, words, _) = unsafe { memory.align_to_mut::<AtomicU64>() };
        // SAFETY: the words are aligned, and ours for ever.
        unsafe { Self::new(words.as_mut_ptr().cast(), words.len(), Backing::Static) }
    }

    /// Memory that only this process can reach, and that costs nothing until it is used.
    #[cfg(feature = "std")]
    pub(crate) fn private(wanted_words: usize) -> std::io::Result<Arc<Self>> {
        let most_words = cap_to_address_space(wanted_words);
        // Emulators such as Valgrind cannot map memory a second time. There, as on other systems, all the addresses are
        // reserved at once.
        #[cfg(target_os = "linux")]
        if let Ok(region) = hooks::register(|| {
            shared::SharedMemory::anonymous(most_words * 8).map(|(memory, bytes)| Self::of_shared(memory, bytes / 8))
        }) {
            return Ok(region);
        }
        let pages =
            memmap2::MmapRaw::from(memmap2::MmapOptions::new().len(most_words * 8).no_reserve_swap().map_anon()?);
        // SAFETY: a mapping is page-aligned, and moves into the backing.
        Ok(Arc::new(unsafe { Self::new(pages.as_mut_ptr(), most_words, Backing::Private { _pages: pages }) }))
    }

    #[inline]
    pub(crate) fn words(&self) -> &[AtomicU64] {
        // The acquire pairs with the release in `commit`, so the mapping that is loaded next holds this many words.
        let committed = self.committed.load(Ordering::Acquire);
        // SAFETY: rules 1 and 2.
        unsafe { slice::from_raw_parts(self.base.load(Ordering::Relaxed), committed) }
    }

    /// Makes the first `words` usable. Calls must not overlap.
    pub(crate) fn commit(&self, words: usize) -> Result<(), GrowError> {
        if words <= self.words().len() {
            return Ok(());
        }
        if words > self.most_words {
            return Err(GrowError::Limit(self.most_words * 8));
        }
        let committed = match &self.backing {
            #[cfg(all(feature = "std", unix))]
            Backing::Shared(memory, _) => {
                let _no_forks = hooks::hold_off_forks();
                let grown = memory.grow(self.words().len() * 8, words * 8, self.most_words * 8);
                self.base.store(memory.largest().start().cast(), Ordering::Relaxed);
                grown.map_err(GrowError::System)? / 8
            }
            _ => self.most_words,
        };
        self.committed.store(committed, Ordering::Release);
        Ok(())
    }

    /// Whether some of its words have been lost, because its file was cut short.
    pub(crate) fn was_cut_short(&self) -> bool {
        match &self.backing {
            #[cfg(all(feature = "std", unix))]
            Backing::Shared(memory, _) => memory.was_cut_short(),
            _ => false,
        }
    }

    /// Whether this is a forked child's copy of its parent's region.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        #[cfg(all(feature = "std", unix))]
        return hooks::forks() != self.forks_before;
        #[cfg(not(all(feature = "std", unix)))]
        return false;
    }

    pub(crate) fn mark_exited(&self) {
        #[cfg(feature = "std")]
        let now = crate::clock::unix_time_ns().max(1);
        #[cfg(not(feature = "std"))]
        let now = 1;
        if let Some(word) = self.words().get(header::EXITED) {
            word.publish(now);
        }
    }
}

#[cfg(all(feature = "std", unix))]
impl Region {
    /// Maps a draft's new file, with room to grow to `wanted_words`.
    pub(crate) fn in_file(draft: &folder::Draft, wanted_words: usize) -> std::io::Result<Arc<Self>> {
        let most_words = cap_to_address_space(wanted_words);
        hooks::register(|| {
            let file = own_file::OwnFile::new(draft.create()?, std::path::absolute(draft.published_path())?)?;
            Ok(Self::of_shared(shared::SharedMemory::of_file(file, most_words * 8)?, most_words))
        })
    }

    fn of_shared(memory: shared::SharedMemory, most_words: usize) -> Self {
        let base = memory.largest().start();
        // SAFETY: a mapping is page-aligned, and moves into the backing.
        unsafe { Self::new(base, most_words, Backing::Shared(memory.into(), daemon::Inheritance::default())) }
    }

    fn file(&self) -> Option<&own_file::OwnFile> {
        if let Backing::Shared(memory, _) = &self.backing { memory.file.as_ref() } else { None }
    }

    /// Where its file was published, wherever the working directory is now.
    pub(crate) fn absolute_path(&self) -> Option<&std::path::Path> {
        self.file().map(own_file::OwnFile::path)
    }

    /// Makes readers take its process for ended, though that lives on.
    #[cfg(feature = "tasks")]
    pub(crate) fn unlock(&self) {
        self.file().into_iter().for_each(own_file::OwnFile::unlock);
    }

    fn detach_in_child(&self) {
        if let Backing::Shared(memory, inheritance) = &self.backing {
            if memory.file.is_some() {
                inheritance.begin(self.words());
            }
            memory.detach();
        }
    }

    /// If the region's owner has left this process behind as a daemon, says so in the owner's segment. Returns whether it
    /// has. With `may_wait`, a parent that is still on its way out is given a moment.
    pub(crate) fn announce_daemon(&self, may_wait: bool) -> bool {
        let Backing::Shared(_, inheritance) = &self.backing else { return false };
        let Some((file, mark)) = self.file().zip(inheritance.daemon_mark(may_wait)) else { return false };
        // A collector may have removed the segment already.
        let _ = file.write_word(header::DAEMON, mark);
        true
    }
}

/// Why a region could not grow.
#[derive(Debug)]
pub(crate) enum GrowError {
    /// The region is limited to this many bytes.
    Limit(usize),
    #[cfg(all(feature = "std", unix))]
    System(std::io::Error),
}

impl core::fmt::Display for GrowError {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::Limit(bytes) => write!(f, "its memory is only {bytes} bytes"),
            #[cfg(all(feature = "std", unix))]
            Self::System(error) => error.fmt(f),
        }
    }
}

/// Limits a region to 1/32 of the address space. That matters only where addresses are scarce or limited, and the app
/// needs them more.
#[cfg(feature = "std")]
fn cap_to_address_space(wanted_words: usize) -> usize {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::As).current.unwrap_or(u64::MAX);
    // Windows charges the whole reservation against the page file.
    #[cfg(not(unix))]
    let limit: u64 = 2 << 30;
    wanted_words.min(usize::try_from(limit).unwrap_or(usize::MAX) / 32 / 8)
}

/// `N` words of a region, reached without a bounds check or a look at the region itself.
#[derive(Debug)]
pub(crate) struct RegionView<const N: usize> {
    words: NonNull<[AtomicU64; N]>,
    _region: Arc<Region>,
}

// SAFETY: rule 2.
unsafe impl<const N: usize> Send for RegionView<N> {}
// SAFETY: rule 2.
unsafe impl<const N: usize> Sync for RegionView<N> {}

impl<const N: usize> RegionView<N> {
    pub(crate) fn new(region: &Arc<Region>, offset: usize) -> Option<Self> {
        let words = NonNull::from(region.words().get(offset..)?.first_chunk()?);
        Some(Self { words, _region: region.clone() })
    }
}

impl<const N: usize> Deref for RegionView<N> {
    type Target = [AtomicU64; N];

    #[inline]
    fn deref(&self) -> &Self::Target {
        // SAFETY: rules 1 and 2; the view keeps its region alive.
        unsafe { self.words.as_ref() }
    }
}
