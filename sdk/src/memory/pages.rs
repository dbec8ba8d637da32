//! One mapping of shared pages, made so that it takes nothing from what the app may lock in memory.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, RawFd},
    ptr,
};

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;
#[cfg(any(target_os = "linux", target_os = "android"))]
const ANONYMOUS: libc::c_int = libc::MAP_ANON | libc::MAP_NORESERVE;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const ANONYMOUS: libc::c_int = libc::MAP_ANON;

/// A page-aligned range of addresses, which is unmapped when this is dropped.
#[derive(Debug)]
pub(super) struct Pages {
    start: *mut libc::c_void,
    bytes: usize,
}

// SAFETY: rule 2.
unsafe impl Send for Pages {}
// SAFETY: rule 2.
unsafe impl Sync for Pages {}

impl Pages {
    pub(super) fn read_only(file: &File, bytes: usize) -> io::Result<Self> {
        Self::of_file(file, bytes, libc::PROT_READ)
    }

    /// Maps the first `bytes` of a file, which may be shorter than that.
    pub(super) fn writable(file: &File, bytes: usize) -> io::Result<Self> {
        Self::of_file(file, bytes, READ_WRITE)
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.start.cast()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[cfg(not(target_os = "linux"))]
    fn of_file(file: &File, bytes: usize, protection: libc::c_int) -> io::Result<Self> {
        Self::map(bytes, protection, 0, file.as_raw_fd())
    }

    /// After `mlockall(MCL_FUTURE)` a new mapping is locked, and counts against the app's limit. One that grows keeps
    /// its state, so this maps one page, unlocks it, and makes it grow.
    #[cfg(target_os = "linux")]
    fn of_file(file: &File, bytes: usize, protection: libc::c_int) -> io::Result<Self> {
        let page = Self::map(1, protection, 0, file.as_raw_fd())?;
        page.unlock_if_limited();
        // SAFETY: nothing points into the page yet.
        let grown = Self::own(unsafe { libc::mremap(page.start, 1, bytes, libc::MREMAP_MAYMOVE) }, bytes)?;
        // The page has become part of the larger mapping.
        std::mem::forget(page);
        Ok(grown)
    }

    /// Makes shared memory of `most_bytes` that has no file, and maps its first `bytes`.
    #[cfg(target_os = "linux")]
    pub(super) fn anonymous(most_bytes: usize, bytes: usize) -> io::Result<Self> {
        // The first mapping sets the size for good. It allows no access, so that `mlockall` does not fill it.
        let whole = Self::map(most_bytes, libc::PROT_NONE, ANONYMOUS, -1)?;
        let pages = whole.map_again(bytes)?;
        // SAFETY: the mapping is ours.
        match unsafe { libc::mprotect(pages.start, bytes, READ_WRITE) } {
            0 => Ok(pages),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Maps the first `bytes` of the same memory at another address.
    #[cfg(target_os = "linux")]
    pub(super) fn map_again(&self, bytes: usize) -> io::Result<Self> {
        self.unlock_if_limited();
        // SAFETY: with an old size of zero, the old mapping stays as it is.
        Self::own(unsafe { libc::mremap(self.start, 0, bytes, libc::MREMAP_MAYMOVE) }, bytes)
    }

    /// An app that may lock any amount keeps these pages locked too, since it locks its memory to avoid page faults.
    #[cfg(target_os = "linux")]
    fn unlock_if_limited(&self) {
        if rustix::process::getrlimit(rustix::process::Resource::Memlock).current.is_some() {
            // SAFETY: the mapping is ours, and its contents do not change.
            unsafe { libc::munlock(self.start, self.bytes) };
        }
    }

    fn map(bytes: usize, protection: libc::c_int, flags: libc::c_int, descriptor: RawFd) -> io::Result<Self> {
        // SAFETY: the kernel chooses an address that is free.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, libc::MAP_SHARED | flags, descriptor, 0) };
        Self::own(start, bytes)
    }

    fn own(start: *mut libc::c_void, bytes: usize) -> io::Result<Self> {
        if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self { start, bytes }) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and by rule 1 nothing points into it any longer.
        unsafe { libc::munmap(self.start, self.bytes) };
    }
}

pub(super) fn page_bytes() -> usize {
    // SAFETY: the call only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Puts zeroed private pages in the place of shared ones. Safe to call from a signal handler or after `fork`.
///
/// # Safety
/// The range starts at a page, and lies within a [`Pages`].
pub(super) unsafe fn blank_out(start: usize, bytes: usize) -> bool {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | ANONYMOUS;
    // SAFETY: the caller's promise, and rule 1.
    unsafe { libc::mmap(start as _, bytes, READ_WRITE, flags, -1, 0) != libc::MAP_FAILED }
}
