//! Runs a program as a container would: as process 1, with no capabilities, on a root of its own.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use actorscope_tests::{Process, Signal, fetched};
use rustix::{
    fs::Mode,
    process::{Pid, kill_process, umask},
};

use super::{Host, host::DEFAULT_UMASK, run, tool};

/// What an example says about one of its programs.
///
/// In place of an image, it sees the host's `/usr`, and the fetched servers under `/opt`.
#[derive(Default)]
pub(crate) struct Container {
    pub(crate) command: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) user: u32,
    pub(crate) group: u32,
    pub(crate) more_groups: Vec<u32>,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) has_read_only_root: bool,
    pub(crate) working_dir: Option<PathBuf>,
    pub(crate) umask: Option<u32>,
}

/// A file or a folder of the host's, and where the container sees it.
pub(crate) struct Mount {
    pub(crate) source: PathBuf,
    pub(crate) target: PathBuf,
    pub(crate) is_read_only: bool,
}

impl Container {
    /// Starts it under bubblewrap.
    pub(crate) fn start(&self, host: &Host) -> RunningContainer {
        let mut bwrap = tool("bwrap");
        // setpriv needs the capabilities to change the user, and then drops them.
        bwrap.args(["--unshare-pid", "--as-pid-1", "--cap-add", "ALL"]);
        self.add_file_system(&mut bwrap, host);
        bwrap.arg("--chdir").arg(self.working_dir.as_deref().unwrap_or(Path::new("/")));
        bwrap.args(["--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/bin"]);
        for (name, value) in &self.env {
            bwrap.args(["--setenv", name, value]);
        }

        let groups: Vec<_> = [self.group].iter().chain(&self.more_groups).map(u32::to_string).collect();
        bwrap.args(["setpriv", "--no-new-privs", "--inh-caps=-all", "--bounding-set=-all"]);
        bwrap.args(["--reuid", &self.user.to_string(), "--regid", &self.group.to_string()]);
        bwrap.args(["--groups", &groups.join(",")]).args(&self.command);

        // The umask is the whole process's, but on its own host a test has the process to itself.
        let previous = umask(Mode::from_raw_mode(self.umask.unwrap_or(DEFAULT_UMASK)));
        let bwrap = Process::spawn(&mut bwrap);
        umask(previous);
        RunningContainer { bwrap }
    }

    fn add_file_system(&self, bwrap: &mut Command, host: &Host) {
        bwrap.args(["--ro-bind", "/usr", "/usr", "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64"]);
        bwrap.args(["--proc", "/proc", "--dev", "/dev", "--dir", "/etc"]);
        bwrap.arg("--ro-bind").arg(host.hosts_file()).arg("/etc/hosts");
        bwrap.arg("--ro-bind").arg(fetched(".")).arg("/opt");
        for mount in &self.mounts {
            // Left to bubblewrap, the parent folder would be open only to root.
            bwrap.arg("--dir").arg(mount.target.parent().unwrap());
            bwrap.arg(if mount.is_read_only { "--ro-bind" } else { "--bind" }).args([&mount.source, &mount.target]);
        }
        if self.has_read_only_root {
            bwrap.args(["--remount-ro", "/"]);
        }
    }
}

/// A container that has started. If the test fails, its output is printed.
pub(crate) struct RunningContainer {
    bwrap: Process,
}

impl RunningContainer {
    /// Sends a signal to the container's program.
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.program(), signal).unwrap();
    }

    /// Sends a signal to the one process that the program has started.
    pub(crate) fn signal_child(&self, signal: Signal) {
        kill_process(only_child_of(self.program().as_raw_nonzero()), signal).unwrap();
    }

    /// Waits for the program to end.
    #[track_caller]
    pub(crate) fn finish(&mut self) -> ExitStatus {
        self.bwrap.finish()
    }

    fn program(&self) -> Pid {
        only_child_of(self.bwrap.id())
    }
}

fn only_child_of(parent: impl ToString) -> Pid {
    let children = run(Command::new("pgrep").args(["--parent", &parent.to_string()]));
    Pid::from_raw(children.trim().parse().expect("the process has one child")).unwrap()
}
