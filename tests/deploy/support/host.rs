//! A host for one test: its own mounts, processes and network, which all end with the test.
//!
//! The examples name fixed ports and paths, so they could not otherwise run side by side.

use std::{
    env, fs,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use rustix::{fs::Mode, process::umask};

use super::run;

/// Set only for the copy of the test program that runs inside the namespaces. Its value is the host's folder.
const FOLDER_VARIABLE: &str = "ACTORSCOPE_TEST_HOST";

/// The umask of a container or a service that sets none.
pub(super) const DEFAULT_UMASK: u32 = 0o022;

/// A host whose only network is loopback, with the binary under test at `/usr/local/bin/actorscope`.
pub(crate) struct Host {
    folder: PathBuf,
}

/// Runs `test` on a host of its own, which needs root. It must be the whole body of an ignored test.
///
/// A process cannot move itself into a new PID namespace. So this starts the test program again under `unshare`, for
/// the calling test alone, and it is that copy which calls `test`.
pub(crate) fn on_own_host(test: impl FnOnce(&Host)) {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
        return test(&Host::set_up(folder.into()));
    }
    let test_name = thread::current().name().expect("a test's thread has the test's name").to_owned();
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new("unshare")
        .args(["--mount", "--net", "--pid", "--mount-proc", "--kill-child"])
        .arg(env::current_exe().unwrap())
        .args(["--ignored", "--exact", &test_name, "--color=never"])
        .env(FOLDER_VARIABLE, folder.path())
        .output()
        .expect("unshare is installed");
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    // The test program also succeeds when the name matches no test.
    assert!(output.status.success() && printed.contains("ok. 1 passed"), "on its own host:\n{printed}");
}

impl Host {
    fn set_up(folder: PathBuf) -> Self {
        assert_eq!(std::process::id(), 1, "{FOLDER_VARIABLE} is set outside the test's namespaces; unset it");
        umask(Mode::from_raw_mode(DEFAULT_UMASK));
        run(Command::new("ip").args(["link", "set", "lo", "up"]));
        mount_tmpfs(&folder, "mode=755");

        let host = Self { folder };
        host.name_loopback([]);
        let programs = host.folder("bin");
        fs::copy(env!("CARGO_BIN_EXE_actorscope-under-test"), programs.join("actorscope")).unwrap();
        run(Command::new("mount").arg("--bind").arg(programs).arg("/usr/local/bin"));
        host
    }

    /// A path in the host's own folder, which is in memory.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Writes a file there.
    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Makes a folder there, with its parents.
    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.path(name)).unwrap();
        self.path(name)
    }

    /// The same, and gives it to a user.
    pub(crate) fn folder_of(&self, user: u32, name: &str) -> PathBuf {
        let folder = self.folder(name);
        chown(&folder, Some(user), None).unwrap();
        folder
    }

    /// Makes a folder, and mounts a tmpfs with these options on it.
    pub(crate) fn tmpfs(&self, name: &str, options: &str) -> PathBuf {
        let folder = self.folder(name);
        mount_tmpfs(&folder, options);
        folder
    }

    /// Makes these host names resolve to 127.0.0.1 in the containers.
    pub(crate) fn name_loopback<'a>(&self, names: impl IntoIterator<Item = &'a String>) {
        let lines: String = names.into_iter().map(|name| format!("127.0.0.1 {name}\n")).collect();
        fs::write(self.hosts_file(), lines).unwrap();
    }

    pub(super) fn hosts_file(&self) -> PathBuf {
        self.path("hosts")
    }
}

fn mount_tmpfs(folder: &Path, options: &str) {
    run(Command::new("mount").args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(folder));
}
