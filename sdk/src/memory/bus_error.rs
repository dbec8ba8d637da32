//! Keeps a process alive when a file that it has mapped is cut short.
//!
//! Touching a mapped page past the end of its file raises SIGBUS, and checking the size first is a race. So a handler
//! blanks out the mapping from that page on, and flags it; the access is then repeated, over private zeroes.
//!
//! Every other SIGBUS goes to the handler that was there before, with the mask and the flags that it asked for. Only a
//! process that maps a segment's file installs the handler.

use std::{
    boxed::Box,
    iter, mem, ptr,
    sync::{
        Once, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use super::pages::{Pages, blank_out, page_bytes};

/// A mapping of a file, which the handler knows of.
#[derive(Debug)]
pub(super) struct GuardedPages {
    pub(super) pages: Pages,
    entry: &'static Entry,
}

impl GuardedPages {
    pub(super) fn new(pages: Pages) -> Self {
        install_handler();
        let entry = Entry::take();
        entry.faulted.store(false, SeqCst);
        entry.bytes.store(pages.bytes(), SeqCst);
        entry.start.store(pages.start() as usize, SeqCst);
        Self { pages, entry }
    }

    /// Whether some of the pages are no longer the file's.
    pub(super) fn has_faulted(&self) -> bool {
        self.entry.faulted.load(SeqCst)
    }
}

impl Drop for GuardedPages {
    fn drop(&mut self) {
        self.entry.start.store(0, SeqCst);
        self.entry.taken.store(false, SeqCst);
    }
}

/// One mapping's entry in a list that a signal handler can walk: entries are reused, never freed.
#[derive(Debug, Default)]
struct Entry {
    taken: AtomicBool,
    /// The mapping's address, or zero while the entry is not in use.
    start: AtomicUsize,
    bytes: AtomicUsize,
    faulted: AtomicBool,
    next: OnceLock<&'static Entry>,
}

static FIRST: OnceLock<&'static Entry> = OnceLock::new();

impl Entry {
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

    /// The pages before the address stay shared. An app thus keeps its lock, and goes on publishing how long its
    /// segment should be, so readers see that it was cut and do not take its last counts for a stall.
    fn blank_out_from(&self, address: usize, page_bytes: usize) -> bool {
        let (start, bytes) = (self.start.load(SeqCst), self.bytes.load(SeqCst));
        // Load `start` again, in case the entry was reused between the loads and `bytes` belongs to another mapping.
        if start == 0 || address.wrapping_sub(start) >= bytes || self.start.load(SeqCst) != start {
            return false;
        }
        self.faulted.store(true, SeqCst);
        let page = address - address % page_bytes;
        // SAFETY: the range is in a `GuardedPages`, which the faulting thread has borrowed. After `mlockall` the app
        // may have room for one page only.
        unsafe { blank_out(page, start + bytes - page) || blank_out(page, page_bytes) }
    }
}

/// What the handler needs to know. It is set before the handler is installed.
struct Surroundings {
    previous: libc::sigaction,
    page_bytes: usize,
}

static SURROUNDINGS: OnceLock<Surroundings> = OnceLock::new();

fn current_action() -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`, and the call only writes to it.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(libc::SIGBUS, ptr::null(), &mut action);
        action
    }
}

fn has_handler(action: &libc::sigaction) -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

fn install_handler() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let mut action =
            SURROUNDINGS.get_or_init(|| Surroundings { previous: current_action(), page_bytes: page_bytes() }).previous;
        if !has_handler(&action) {
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
        }
        action.sa_flags = (action.sa_flags | libc::SA_SIGINFO) & !libc::SA_RESETHAND;
        action.sa_sigaction = on_sigbus as *const () as usize;
        // SAFETY: `on_sigbus` has the signature that `SA_SIGINFO` asks for.
        unsafe { libc::sigaction(libc::SIGBUS, &action, ptr::null_mut()) };
    });
}

extern "C" fn on_sigbus(signal: libc::c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    let Some(Surroundings { previous, page_bytes }) = SURROUNDINGS.get() else { return };
    // SAFETY: the kernel passes a valid `siginfo_t`. A later handler that calls this one passes that on, or null.
    let fault = unsafe { info.as_ref() }.filter(|info| is_fault(info.si_code));
    // SAFETY: a fault has an address.
    if let Some(address) = fault.map(|info| unsafe { info.si_addr() } as usize)
        && iter::successors(FIRST.get(), |entry| entry.next.get())
            .any(|entry| entry.blank_out_from(address, *page_bytes))
    {
        return;
    }

    type SignalHandler = extern "C" fn(libc::c_int);
    type InfoHandler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut libc::c_void);
    // If the app has installed a handler since, which called this one, then the signal's fate is for the app to decide.
    let is_in_charge = current_action().sa_sigaction == on_sigbus as *const () as usize;
    // SAFETY: the previous action's flags say which of the two signatures its handler has.
    unsafe {
        if has_handler(previous) {
            if is_in_charge && previous.sa_flags & libc::SA_RESETHAND != 0 {
                libc::signal(signal, libc::SIG_DFL);
            }
            match previous.sa_flags & libc::SA_SIGINFO {
                0 => mem::transmute::<usize, SignalHandler>(previous.sa_sigaction)(signal),
                _ => mem::transmute::<usize, InfoHandler>(previous.sa_sigaction)(signal, info, context),
            }
        } else if is_in_charge && (fault.is_some() || previous.sa_sigaction == libc::SIG_DFL) {
            // A fault cannot be ignored: the kernel would have ended the process too.
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// Whether an access raised the signal. Otherwise some process sent it.
fn is_fault(code: libc::c_int) -> bool {
    #[cfg(target_os = "linux")]
    if code == libc::BUS_MCEERR_AR {
        return true;
    }
    [libc::BUS_ADRALN, libc::BUS_ADRERR, libc::BUS_OBJERR].contains(&code)
}
