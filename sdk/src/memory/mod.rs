//! The memory under a segment: a shared file, private pages, or a static array. The crate's `unsafe` lives here.
//!
//! The rules that the `unsafe` blocks cite:
//!
//! 1. A [`Region`]'s address never changes, and its first `committed` words stay mapped until it is dropped. A mapping
//!    may be replaced in place by zeroed private pages, which to atomics is no different from another thread's stores.
//! 2. A region is only ever accessed as `AtomicU64`s, which are valid for any bits, so no other process can make an
//!    access undefined.

#[cfg(all(feature = "std", unix))]
pub(crate) mod folder;
#[cfg(all(feature = "std", unix))]
pub(crate) mod read_only;
#[cfg(all(feature = "std", unix))]
pub(crate) mod shared;

use core::{ops::Deref, ptr::NonNull, slice};

use portable_atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::{
    layout::{Word, header},
    sync::Arc,
};

/// The writer's memory: a fixed range of addresses, of which a growing part is usable.
#[derive(Debug)]
pub(crate) struct Region {
    base: NonNull<AtomicU64>,
    reserved: usize,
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
    Shared(shared::SharedFile),
}

// SAFETY: rule 2.
unsafe impl Send for Region {}
// SAFETY: rule 2.
unsafe impl Sync for Region {}

impl Region {
    /// # Safety
    /// `base` is aligned for `AtomicU64`, and `backing` keeps `reserved` words there for as long as it lives.
    unsafe fn new(base: *mut u8, reserved: usize, backing: Backing) -> Self {
        let base = NonNull::new(base.cast()).expect("memory is never at address zero");
        Self {
            base,
            reserved,
            committed: AtomicUsize::new(0),
            backing,
            #[cfg(all(feature = "std", unix))]
            forks_before: shared::watch_forks(),
        }
    }

    pub(crate) fn from_static(memory: &'static mut [u64]) -> Self {
        memory.fill(0);
        // SAFETY: `AtomicU64` has the size of a `u64` and is valid for any bits. Only its alignment may be stricter.
        let (_, words, _) = unsafe { memory.align_to_mut::<AtomicU64>() };
        // SAFETY: the words are aligned, and ours for ever.
        unsafe { Self::new(words.as_mut_ptr().cast(), words.len(), Backing::Static) }
    }

    /// Reserves private pages, which cost no memory until they are touched.
    #[cfg(feature = "std")]
    pub(crate) fn private(wanted_words: usize) -> std::io::Result<Self> {
        let reserved = cap_to_address_space(wanted_words);
        let pages = memmap2::MmapRaw::from(memmap2::MmapOptions::new().len(reserved * 8).no_reserve_swap().map_anon()?);
        // SAFETY: a mapping is page-aligned, and moves into the backing.
        Ok(unsafe { Self::new(pages.as_mut_ptr(), reserved, Backing::Private { _pages: pages }) })
    }

    #[inline]
    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: rules 1 and 2. The acquire pairs with the release in `commit`.
        unsafe { slice::from_raw_parts(self.base.as_ptr(), self.committed.load(Ordering::Acquire)) }
    }

    /// Makes the first `words` usable. Calls must not overlap.
    pub(crate) fn commit(&self, words: usize) -> Result<(), GrowError> {
        if words <= self.words().len() {
            return Ok(());
        }
        if words > self.reserved {
            return Err(GrowError::Reserved(self.reserved * 8));
        }
        let committed = match &self.backing {
            #[cfg(all(feature = "std", unix))]
            Backing::Shared(file) => file.grow(self.words().len(), words, self.reserved).map_err(GrowError::File)?,
            _ => self.reserved,
        };
        self.committed.store(committed, Ordering::Release);
        Ok(())
    }

    /// Whether this is a forked child's copy of its parent's region.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        #[cfg(all(feature = "std", unix))]
        return shared::forks() != self.forks_before;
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

/// Why a region could not grow.
#[derive(Debug)]
pub(crate) enum GrowError {
    /// The region is limited to this many bytes.
    Reserved(usize),
    #[cfg(all(feature = "std", unix))]
    File(std::io::Error),
}

impl core::fmt::Display for GrowError {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::Reserved(bytes) => write!(f, "its memory is only {bytes} bytes"),
            #[cfg(all(feature = "std", unix))]
            Self::File(error) => error.fmt(f),
        }
    }
}

/// Limits a reservation to 1/32 of the address space. That matters only where addresses are scarce or limited, and the
/// app needs them more.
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

/// Puts zeroed private pages in the place of a mapping. Safe to call from a signal handler or after `fork`.
///
/// # Safety
/// The range is in a mapping that this crate owns, and is accessed by rule 2 alone, or not at all unless `is_usable`.
#[cfg(all(feature = "std", unix))]
unsafe fn blank_out(start: usize, bytes: usize, is_usable: bool) -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    const FLAGS: libc::c_int = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const FLAGS: libc::c_int = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
    // Unused pages get no access, because strict overcommit charges for writable pages and might refuse a whole
    // reservation.
    let protection = if is_usable { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
    // SAFETY: the caller's promise, and rule 1.
    unsafe { libc::mmap(start as _, bytes, protection, FLAGS, -1, 0) != libc::MAP_FAILED }
}
