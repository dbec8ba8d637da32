//! What a collector leaves for the next one, so that a restart neither hides an alert nor repeats one.
//!
//! It is one file beside the segments, and lasts as they do.

use std::{
    fs::{self, OpenOptions},
    io::{self, BufReader, ErrorKind, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{alert::WatchedCounts, report::UnixTime, text::file::open_in_shared_folder};

const FILE: &str = "alert-counts.json";
const MAX_BYTES: u64 = 16 << 20;
/// While nothing changes, the file is written this often, so that the next collector knows when the watch ended.
const REFRESH_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) time: UnixTime,
    pub(crate) counts: WatchedCounts,
    pub(crate) lineages: Vec<SavedLineage>,
}

/// The processes that have had one name. Each is known by its start, in nanoseconds of Unix time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedLineage {
    pub(crate) actor_system: String,
    pub(crate) process: String,
    pub(crate) running_started_ns: Option<u64>,
    pub(crate) crashes: Vec<Crash>,
    /// An earlier release saved none.
    #[serde(default)]
    pub(crate) totals: Option<CrashTotals>,
    /// The last of them, if it has crashed and is still being reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dead: Option<DeadProcess>,
}

/// What it takes, besides its crash report, to go on reporting a process whose segment is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeadProcess {
    pub(crate) started_ns: u64,
    /// When a collector found it dead.
    pub(crate) found: UnixTime,
    pub(crate) resource: Arc<[(String, String)]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CrashTotals {
    /// When the counting began, in nanoseconds of Unix time.
    pub(crate) since_ns: u64,
    pub(crate) crashes: u64,
    pub(crate) lost_messages: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Crash {
    pub(crate) started_ns: u64,
    /// The last moment at which the process is known to have been alive.
    pub(crate) time: UnixTime,
}

impl Checkpoint {
    /// What an earlier collector of the folder has left, if one has.
    pub(crate) fn load(dir: &Path) -> Option<Self> {
        let path = dir.join(FILE);
        let read = || -> io::Result<Self> {
            let file = open_in_shared_folder(&path, OpenOptions::new().read(true))?;
            Ok(serde_json::from_reader(BufReader::new(file.take(MAX_BYTES)))?)
        };
        let warn = |error: &io::Error| {
            // A folder that cannot be looked in has a warning of its own.
            if path.symlink_metadata().is_ok() {
                let next_step = "see `actorscope dump` for losses and restarts from before now";
                tracing::warn!(file = &*path.to_string_lossy(), %error, next_step, "cannot read the last collector's counts");
            }
        };
        read().inspect_err(warn).ok()
    }
}

/// Writes checkpoints to one folder.
#[derive(Clone, Debug)]
pub(crate) struct CheckpointWriter {
    dir: PathBuf,
    last: Option<Checkpoint>,
    has_warned: bool,
}

impl CheckpointWriter {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, last: None, has_warned: false }
    }

    pub(crate) fn save(&mut self, new: Checkpoint) {
        let is_current = |last: &Checkpoint| {
            (&last.counts, &last.lineages) == (&new.counts, &new.lineages) && new.time.since(last.time) < REFRESH_EVERY
        };
        if new.lineages.is_empty() || self.last.as_ref().is_some_and(is_current) {
            return;
        }
        let (path, draft) = (self.dir.join(FILE), self.dir.join(format!("{FILE}.{:08x}.tmp", fastrand::u32(..))));
        let write = || -> io::Result<()> {
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o640).open(&draft)?;
            file.write_all(&serde_json::to_vec(&new)?)?;
            fs::rename(&draft, &path)
        };
        if let Err(error) = write() {
            // From an old file, the next collector would alert again on what this one has seen.
            [&draft, &path].into_iter().for_each(|file| _ = fs::remove_file(file));
            if error.kind() != ErrorKind::NotFound && !std::mem::replace(&mut self.has_warned, true) {
                let next_step = "give it write access and room there, or it will miss what happens while it restarts";
                tracing::warn!(file = &*path.to_string_lossy(), %error, next_step, "the collector cannot save its counts");
            }
        }
        self.last = Some(new);
    }
}
