//! Whether a process has been stopped by a signal or a debugger. With nothing queued, its mailboxes cannot tell.

use std::{fs, path::Path};

/// False where `/proc` does not show the process, as from another PID namespace.
pub(super) fn is(os_pid: u32, segment: &Path) -> bool {
    let read = |file: &str| {
        fs::read(format!("/proc/{os_pid}/{file}")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    // The state follows the program's name, which may hold anything.
    let is_stopped =
        read("stat").is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['T', 't'])));
    // In another namespace, the number is another process's.
    let name = segment.file_name().unwrap_or_default().to_string_lossy();
    is_stopped && read("maps").is_ok_and(|maps| maps.contains(&*name))
}
