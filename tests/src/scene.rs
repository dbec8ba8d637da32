//! One test's private world: its folders, and the programs that it starts in them.

use std::{
    collections::BTreeMap, ffi::OsStr, fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command, sync::Arc,
};

use tempfile::TempDir;

use crate::{App, Collector};

/// Short intervals, so that tests are quick, and long retention times, so that a slow machine misses nothing.
const SETTINGS: [(&str, &str); 7] = [
    ("mailbox_metrics_poll_interval", "20ms"),
    ("mailbox_metrics_max_poll_interval", "40ms"),
    ("stalled_after", "200ms"),
    ("listing.min_age", "0s"),
    ("window", "1h"),
    ("keep_crashed_for", "1h"),
    ("keep_exited_for", "1h"),
];

/// A temporary folder on tmpfs, which its apps and collectors share with nobody else.
#[derive(Clone, Debug)]
pub struct Scene {
    root: Arc<TempDir>,
    actorscope: PathBuf,
    scripted_app: PathBuf,
    wrapper: Vec<String>,
    copies: Option<Arc<TempDir>>,
}

impl Scene {
    /// Takes the paths of this package's two binaries, which cargo tells only to integration tests.
    pub fn new(actorscope: &str, scripted_app: &str) -> Self {
        let parent = actorscope::default_dir().parent().expect("the default folder has a parent").to_owned();
        let root = tempfile::Builder::new().prefix("actorscope-test-").tempdir_in(parent).unwrap().into();
        Self {
            root,
            actorscope: actorscope.into(),
            scripted_app: scripted_app.into(),
            wrapper: Vec::new(),
            copies: None,
        }
    }

    /// The same scene, whose programs are run by this shell script, as `"$@"`, after `unshare` with these flags, if any.
    pub fn within(&self, namespaces: &str, script: &str) -> Self {
        let unshare = ["unshare"].into_iter().filter(|_| !namespaces.is_empty());
        let words = unshare.chain(namespaces.split_whitespace()).chain(["sh", "-ec", script, "sh"]);
        Self { wrapper: words.map(String::from).collect(), ..self.clone() }
    }

    /// Lets other users into the scene, and gives them copies of its programs.
    pub fn open_to_all(&mut self) {
        fs::set_permissions(self.root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let copies = self.copies.insert(tempfile::tempdir().unwrap().into()).path();
        fs::set_permissions(copies, fs::Permissions::from_mode(0o755)).unwrap();
        for program in [&mut self.actorscope, &mut self.scripted_app] {
            let copy = copies.join(program.file_name().unwrap());
            // Another process makes the copy. Otherwise a child of this one might still have it open for writing when
            // it is run.
            assert!(Command::new("install").args([&*program, &copy]).status().unwrap().success());
            *program = copy;
        }
    }

    /// The folder of the segments. The first app creates it.
    pub fn dir(&self) -> PathBuf {
        self.root.path().join("segments")
    }

    /// The files in [`dir`](Self::dir), sorted. What collectors keep there is left out.
    pub fn segments(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = fs::read_dir(self.dir()).into_iter().flatten().map(|e| e.unwrap().path()).collect();
        let is_kept = |name: &str| {
            ["crashes", "incidents"].contains(&name) || name.contains(".sidecar.") || name.starts_with("alert-counts.")
        };
        paths.retain(|path| !is_kept(&path.file_name().unwrap().to_string_lossy()));
        paths.sort();
        paths
    }

    /// Writes a file outside the folder of the segments.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.root.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    /// A new, empty folder.
    pub fn subfolder(&self) -> PathBuf {
        tempfile::tempdir_in(self.root.path()).unwrap().keep()
    }

    /// A command that inherits no setting of actorscope's or OpenTelemetry's, and no proxy.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self.wrapper.iter().map(OsStr::new).chain([program.as_ref()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if ["ACTORSCOPE_", "OTEL_", "ROTEL_"].iter().any(|ours| upper.starts_with(ours))
                || upper.ends_with("_PROXY")
            {
                command.env_remove(name);
            }
        }
        command.current_dir(self.root.path());
        command
    }

    /// The `actorscope` command with these arguments and no others. It runs where [`write`](Self::write) puts files.
    pub fn actorscope(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.actorscope);
        command.args(args);
        command
    }

    /// Starts process `web` of the actor system `shop`, timing every message.
    pub fn app(&self) -> App {
        self.app_with(&[])
    }

    /// The same with more variables, or other values for those. An empty value unsets one.
    pub fn app_with(&self, variables: &[(&str, &str)]) -> App {
        let mut app = self.app_before_init(variables);
        app.run("init shop");
        app
    }

    /// The same, but the app has yet to call `init`.
    pub fn app_before_init(&self, variables: &[(&str, &str)]) -> App {
        let mut command = self.command(&self.scripted_app);
        command.env("ACTORSCOPE_DIR", self.dir()).env("ACTORSCOPE_PROCESS", "web");
        App::spawn(command.env("ACTORSCOPE_SNAPSHOT_INTERVAL", "1").envs(variables.iter().copied()))
    }

    /// Starts `actorscope run` with short intervals.
    pub fn collector(&self) -> Collector {
        self.collector_with(&[])
    }

    /// The same with more settings, by their dotted keys, or other values for those.
    pub fn collector_with(&self, settings: &[(&str, &str)]) -> Collector {
        let dir = self.dir().display().to_string();
        let place = [("dir", dir.as_str()), ("listen", "127.0.0.1:0")];
        let settings: BTreeMap<_, _> = SETTINGS.iter().chain(&place).chain(settings).copied().collect();
        let file = self.root.path().join(format!("{:016x}.yml", fastrand::u64(..)));
        fs::write(&file, settings.iter().map(|(key, value)| format!("{key}: {value}\n")).collect::<String>()).unwrap();
        Collector::spawn(&mut self.actorscope(&["run", "--log-format", "json"]), file)
    }
}
