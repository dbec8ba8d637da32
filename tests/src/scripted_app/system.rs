//! The commands that do to the process what daemons and real-time programs do. Each follows the word `system`.
//!
//! | Command | Does | Answers |
//! |---|---|---|
//! | `close-descriptors` | Closes 3 to 255 | |
//! | `open-files COUNT` | Makes that many files in the working directory, and keeps them open | |
//! | `check-files` | Reads them through their descriptors | How many are as they were written |
//! | `daemon` | `daemon(3)`; the daemon takes the commands | Its id |
//! | `double-fork` | The same by `fork`, `setsid` and `fork`, with `_exit` in both parents | Its id |
//! | `start-session` | `setsid` | |
//! | `drop-capabilities` | Makes limits apply to root too | |
//! | `lock-memory all\|future` | `mlockall` | `ok`, or the error |
//! | `handle-sigbus` | Installs a handler that exits with 42 | |
//! | `bus-error` | Reads a mapping of its own, past the end of the file | Nothing |

use std::{
    fs::File,
    io::{self, Write},
    os::{fd::AsRawFd, unix::fs::FileExt},
    process, ptr,
};

use rustix::process::setsid;

use crate::number;

/// Longer than a new segment, so that a write that was meant for the segment's end lands in it.
const FILE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Process {
    files: Vec<File>,
}

impl Process {
    pub(crate) fn run(&mut self, command: &[&str]) -> String {
        match command {
            // SAFETY: only the SDK has a descriptor among these, and what it does then is under test.
            ["close-descriptors"] => (3..=255).for_each(|descriptor| _ = unsafe { libc::close(descriptor) }),
            ["open-files", count] => self.files.extend((0..number::<usize>(count)).map(|_| filled_file())),
            ["check-files"] => return self.files.iter().filter(|file| is_intact(file)).count().to_string(),
            ["daemon"] => {
                #[allow(deprecated, reason = "on macOS only")]
                // SAFETY: as for `fork`.
                let result = unsafe { libc::daemon(0, 1) };
                assert_eq!(result, 0);
                return process::id().to_string();
            }
            ["double-fork"] => {
                continue_in_child();
                setsid().unwrap();
                continue_in_child();
                return process::id().to_string();
            }
            ["start-session"] => _ = setsid().unwrap(),
            #[cfg(target_os = "linux")]
            ["drop-capabilities"] => {
                const VERSION_3: u32 = 0x2008_0522;
                // SAFETY: the arrays have the layouts of the call's header and of its two sets.
                let result = unsafe { libc::syscall(libc::SYS_capset, &mut [VERSION_3, 0], &[0_u32; 6]) };
                assert_eq!(result, 0);
            }
            ["lock-memory", which] => {
                let flags = libc::MCL_FUTURE | if *which == "all" { libc::MCL_CURRENT } else { 0 };
                // SAFETY: the call changes no memory's contents.
                if unsafe { libc::mlockall(flags) } != 0 {
                    return io::Error::last_os_error().to_string();
                }
            }
            // SAFETY: the handler has the right signature, and only exits.
            ["handle-sigbus"] => _ = unsafe { libc::signal(libc::SIGBUS, exit_with_42 as *const () as usize) },
            ["bus-error"] => {
                let empty = tempfile::tempfile_in(".").unwrap();
                // SAFETY: the page is mapped, so reading it raises a signal and touches nothing else.
                unsafe {
                    let page = libc::mmap(ptr::null_mut(), 1, libc::PROT_READ, libc::MAP_SHARED, empty.as_raw_fd(), 0);
                    assert_ne!(page, libc::MAP_FAILED);
                    page.cast::<u8>().read_volatile();
                }
            }
            _ => panic!("the process cannot {command:?}"),
        }
        "ok".into()
    }
}

fn filled_file() -> File {
    let mut file = tempfile::tempfile_in(".").unwrap();
    file.write_all(&vec![b'x'; FILE_BYTES]).unwrap();
    file
}

fn is_intact(file: &File) -> bool {
    let mut bytes = vec![0; FILE_BYTES + 1];
    file.read_at(&mut bytes, 0).is_ok_and(|length| bytes[..length] == vec![b'x'; FILE_BYTES])
}

fn continue_in_child() {
    // SAFETY: as for `fork`.
    match unsafe { libc::fork() } {
        0 => {}
        // SAFETY: the call only ends the process.
        child => unsafe { libc::_exit((child < 0).into()) },
    }
}

extern "C" fn exit_with_42(_: libc::c_int) {
    // SAFETY: the call only ends the process.
    unsafe { libc::_exit(42) }
}
