//! Another process's segment, mapped read-only, in such a way that truncating the file cannot kill the reader.
//!
//! Touching a mapped page past the end of its file raises SIGBUS, and checking the size first is a race. So a handler
//! blanks out the mapping that faulted and flags it; the read goes on over zeroes, and its result is thrown away.
//! Every other SIGBUS goes to the handler that was there before. Only a process that opens a segment installs it.

use std::{
    boxed::Box,
    fs::{File, OpenOptions, TryLockError},
    io, iter,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    slice,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use memmap2::{MmapOptions, MmapRaw};
use portable_atomic::AtomicU64;

use super::blank_out;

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

#[derive(Debug)]
pub(crate) struct Mapping {
    pages: MmapRaw,
    entry: &'static MappingEntry,
}

impl Mapping {
    pub(crate) fn new(file: &File, bytes: usize) -> io::Result<Self> {
        install_handler();
        let pages = MmapOptions::new().len(bytes).map_raw_read_only(file)?;
        let entry = MappingEntry::take();
        entry.faulted.store(false, SeqCst);
        entry.bytes.store(bytes, SeqCst);
        entry.start.store(pages.as_ptr() as usize, SeqCst);
        Ok(Self { pages, entry })
    }

    /// The mapped words. Only relaxed loads are allowed on them, because the pages are read-only.
    #[inline]
    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: a mapping is page-aligned and lives as long as `self`; rules 1 and 2 hold for it as for a region.
        unsafe { slice::from_raw_parts(self.pages.as_ptr().cast(), self.pages.len() / 8) }
    }

    pub(crate) fn has_faulted(&self) -> bool {
        self.entry.faulted.load(SeqCst)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.entry.start.store(0, SeqCst);
        self.entry.taken.store(false, SeqCst);
    }
}

/// One mapping's entry in a list that a signal handler can walk: entries are reused, never freed.
#[derive(Debug, Default)]
struct MappingEntry {
    taken: AtomicBool,
    /// The mapping's address, or zero while the entry is not in use.
    start: AtomicUsize,
    bytes: AtomicUsize,
    faulted: AtomicBool,
    next: OnceLock<&'static MappingEntry>,
}

static FIRST: OnceLock<&'static MappingEntry> = OnceLock::new();

impl MappingEntry {
    fn take() -> &'static Self {
        let mut link = &FIRST;
        loop {
            let entry = *link.get_or_init(|| Box::leak(Box::default()));
            if !entry.taken.swap(true, SeqCst) {
                return entry;
            }
            link = &entry.next;
        }
    }

    fn blank_out_if_contains(&self, address: usize) -> bool {
        let (start, bytes) = (self.start.load(SeqCst), self.bytes.load(SeqCst));
        // Load `start` again, in case the entry was reused between the loads and `bytes` belongs to another mapping.
        let ours = start != 0 && address.wrapping_sub(start) < bytes && self.start.load(SeqCst) == start;
        if ours {
            self.faulted.store(true, SeqCst);
        }
        // SAFETY: the range is a `Mapping`'s, which the faulting thread has borrowed.
        ours && unsafe { blank_out(start, bytes, true) }
    }
}

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

fn install_handler() {
    // SAFETY: all zeroes is a valid `sigaction`, and `on_sigbus` has the signature that `SA_SIGINFO` asks for.
    PREVIOUS.get_or_init(|| unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = on_sigbus as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        previous
    });
}

extern "C" fn on_sigbus(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let address = unsafe { (*info).si_addr() } as usize;
    if iter::successors(FIRST.get(), |entry| entry.next.get()).any(|entry| entry.blank_out_if_contains(address)) {
        return;
    }
    type SignalHandler = extern "C" fn(libc::c_int);
    type InfoHandler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut libc::c_void);
    let previous = PREVIOUS.get().filter(|action| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction));
    // SAFETY: the previous action's flags say which of the two signatures its handler has.
    unsafe {
        match previous {
            Some(action) if action.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, InfoHandler>(action.sa_sigaction)(signal, info, context);
            }
            Some(action) => std::mem::transmute::<usize, SignalHandler>(action.sa_sigaction)(signal),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}
