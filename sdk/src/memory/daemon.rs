//! Tells a process that has left a daemon in its place from one that has crashed.
//!
//! The parent of `daemon(3)` leaves by `_exit`, which runs no code of ours, so it leaves no exit mark. What sets it apart
//! from a parent that was killed is that it ended right after a fork, and that its child has started a session of its
//! own and still runs the same program. A reader learns of the session from the system, or from the daemon itself,
//! which writes to its parent's segment when it opens its first mailbox and when it exits.

use std::{
    format, fs,
    os::unix::fs::MetadataExt,
    string::String,
    sync::atomic::{AtomicI32, Ordering::Relaxed},
    thread,
    time::Duration,
};

use portable_atomic::AtomicU64;
use rustix::{
    io::Errno,
    process::{Pid, test_kill_process_group},
};

use crate::{
    Clock,
    clock::SystemClock,
    layout::{Bits, Word, header},
};

// `header::LAST_FORK`. The time is in the high bits, so that the latest fork has the highest value.
const CHILD: Bits = Bits::new(0, 22);
const FORKED_MS: Bits = CHILD.then(42);
/// No fork can replace this value.
const RULED_OUT: u64 = u64::MAX;

/// A parent has to end within this time of its fork, and its child has this long to start a session.
const HANDOVER_MS: u64 = 2_000;
/// Up to this long after its fork, a child that has started a session waits for a parent that is on its way out.
const PARENT_WAIT_MS: u64 = 1_000;

/// The process that forked last: in a child, its first parent.
static PARENT: AtomicI32 = AtomicI32::new(0);
static LAST_FORK_MS: AtomicU64 = AtomicU64::new(0);

fn now_ms() -> u64 {
    SystemClock::new().now_ns() / 1_000_000
}

/// This process's session, which is zero if its leader is in another PID namespace.
fn session() -> i32 {
    session_of(0).unwrap_or(0)
}

/// `None` if there is no such process. It works where `/proc` hides other users' processes.
fn session_of(process: i32) -> Option<i32> {
    // SAFETY: the call only returns a number.
    Some(unsafe { libc::getsid(process) }).filter(|&session| session >= 0)
}

pub(super) fn before_fork() {
    PARENT.store(std::process::id() as i32, Relaxed);
    LAST_FORK_MS.store(now_ms(), Relaxed);
}

/// Records that this process is crashing, whatever its children do.
pub(super) fn rule_out(segment: &[AtomicU64]) {
    segment.get(header::LAST_FORK).into_iter().for_each(|word| word.set(RULED_OUT));
}

/// What a descendant knows of the fork by which it came to inherit a region. Zero in the region's owner.
#[derive(Debug, Default)]
pub(super) struct Inheritance {
    first_child: AtomicI32,
    owners_session: AtomicI32,
}

impl Inheritance {
    /// Runs in the owner's child, while that still shares the segment. It holds the lock until then too, so no reader
    /// sees the owner's end before this.
    pub(super) fn begin(&self, segment: &[AtomicU64]) {
        let child = std::process::id();
        self.first_child.store(child as i32, Relaxed);
        self.owners_session.store(session(), Relaxed);
        if let Some(word) = segment.get(header::LAST_FORK) {
            word.fetch_max(FORKED_MS.with(LAST_FORK_MS.load(Relaxed)) | CHILD.with(child.into()), Relaxed);
        }
    }

    /// If this process is a daemon, returns the value for `header::DAEMON`. A daemon has left the owner's session and
    /// has lost its parent; a worker has done at most one of the two.
    pub(super) fn daemon_mark(&self, may_wait: bool) -> Option<u64> {
        let first_child = self.first_child.load(Relaxed);
        if first_child == 0 || [0, self.owners_session.load(Relaxed)].contains(&session()) {
            return None;
        }
        let parent = PARENT.load(Relaxed);
        let is_orphan = || ![0, parent].contains(&(std::os::unix::process::parent_id() as i32));
        // A parent that is leaving does not sleep. It is a zombie while its other threads end.
        while may_wait
            && !is_orphan()
            && now_ms() < LAST_FORK_MS.load(Relaxed) + PARENT_WAIT_MS
            && ProcessStat::of(parent).is_some_and(|parent| matches!(parent.state, 'R' | 'D' | 'Z'))
        {
            thread::sleep(Duration::from_micros(200));
        }
        is_orphan().then_some(first_child as u64)
    }
}

/// Why a process has ended without an exit mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnmarkedEnd {
    Crashed,
    LeftDaemon {
        forked_ms: u64,
    },
    /// Its child may be about to start a session.
    TooEarlyToTell,
}

impl UnmarkedEnd {
    /// Judges a segment whose lock is free. The times are on the app's clock: the latest at which it is known to have
    /// been alive, and the present.
    pub(crate) fn of(segment: &[AtomicU64], alive_ms: u64, now_ms: u64) -> Self {
        let fork = segment[header::LAST_FORK].get();
        let (child, handover) = (CHILD.of(fork), FORKED_MS.of(fork)..FORKED_MS.of(fork) + HANDOVER_MS);
        if child == 0 || fork == RULED_OUT || alive_ms >= handover.end {
            return Self::Crashed;
        }
        let (mut is_daemon, mut may_become_daemon) = (false, true);
        if shows_processes_of(segment[header::PID_NAMESPACE].get()) {
            let child = child as i32;
            let session = session_of(child).filter(|_| ProcessStat::of(child).is_none_or(|it| it.is_live_fork()));
            may_become_daemon = session.is_some();
            // After a double fork, the session lives on without the child that started it.
            is_daemon = session.map_or_else(|| has_live_fork(child), |session| session == child);
        }
        // The mark is read last, because a daemon that has just exited is no longer in `/proc`.
        if is_daemon || segment[header::DAEMON].get() == child {
            Self::LeftDaemon { forked_ms: handover.start }
        } else if may_become_daemon && handover.contains(&now_ms) {
            Self::TooEarlyToTell
        } else {
            Self::Crashed
        }
    }
}

/// The inode of this process's PID namespace, or zero where that is unknown.
pub(crate) fn pid_namespace() -> u64 {
    fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino())
}

/// Whether the process ids in `/proc` are those of this namespace.
fn shows_processes_of(namespace: u64) -> bool {
    let is_own_proc = || fs::read_link("/proc/self").is_ok_and(|own| own == *format!("{}", std::process::id()));
    namespace != 0 && namespace == pid_namespace() && is_own_proc()
}

/// Whether a fork lives on in the session that this process started. One that `/proc` hides is taken to be a fork.
fn has_live_fork(leader: i32) -> bool {
    if Pid::from_raw(leader).is_none_or(|group| test_kill_process_group(group) == Err(Errno::SRCH)) {
        return false;
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut members = ids.filter(|&id| session_of(id) == Some(leader)).filter_map(ProcessStat::of).peekable();
    members.peek().is_none() || members.any(|member| member.is_live_fork())
}

/// Some fields of `/proc/<pid>/stat`, which any user may read.
struct ProcessStat {
    state: char,
    flags: u64,
}

impl ProcessStat {
    fn of(id: i32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The fields follow the program's name, which may hold anything.
        let field = |nth| text.rsplit_once(") ")?.1.split(' ').nth(nth);
        Some(Self { state: field(0)?.chars().next()?, flags: field(6)?.parse().ok()? })
    }

    /// Whether it lives, and still runs the program that forked it.
    fn is_live_fork(&self) -> bool {
        const PF_FORKNOEXEC: u64 = 0x40;
        !matches!(self.state, 'Z' | 'X') && self.flags & PF_FORKNOEXEC != 0
    }
}
