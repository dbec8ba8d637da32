//! Finds segments as they appear in the folder, and removes those that have been read for the last time.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use actorscope::{
    MailboxSyncHandle,
    read::{ReadError, find_segments},
};

/// The cause of a refusal may pass: a permission is granted, or a limit on open files raised.
const RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
struct Known {
    /// `None` while it is being read, and if it has been and could not be removed.
    retry_at: Option<Instant>,
    was_refused: bool,
}

#[derive(Debug)]
pub(crate) struct Folder {
    dir: PathBuf,
    known: HashMap<PathBuf, Known>,
    /// So that a lasting problem is logged once.
    last_problem: Option<io::ErrorKind>,
    pub(crate) refused: u64,
}

impl Folder {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, known: HashMap::new(), last_problem: None, refused: 0 }
    }

    /// The segments that are new since the last scan, oldest first, so that a process comes before its successor.
    pub(crate) fn scan(&mut self) -> Vec<(PathBuf, MailboxSyncHandle)> {
        let Some(paths) = self.list() else { return Vec::new() };
        self.known.retain(|path, _| paths.binary_search(path).is_ok());
        let mut found = Vec::new();
        for path in paths {
            if self.known.get(&path).is_some_and(|known| known.retry_at.is_none_or(|at| Instant::now() < at)) {
                continue;
            }
            match MailboxSyncHandle::open(&path) {
                Ok(handle) => {
                    self.known.entry(path.clone()).or_default().retry_at = None;
                    found.push((path, handle));
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => self.refuse(&path, &error),
            }
        }
        found.sort_by_key(|(_, handle)| handle.process().started());
        found
    }

    /// Logs and counts a file that cannot be read, the first time, and leaves it alone for a while.
    pub(crate) fn refuse(&mut self, path: &Path, error: &ReadError) {
        let known = self.known.entry(path.into()).or_default();
        known.retry_at = Some(Instant::now() + RETRY_AFTER);
        if !std::mem::replace(&mut known.was_refused, true) {
            tracing::warn!(file = &*path.to_string_lossy(), reason = %error, "cannot read a segment");
            self.refused += 1;
        }
    }

    /// How many of its files are refused now.
    pub(crate) fn unreadable(&self) -> u64 {
        self.known.values().filter(|known| known.retry_at.is_some()).count() as u64
    }

    pub(crate) fn remove(&self, path: &Path) {
        if let Some(error) = fs::remove_file(path).err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            let next_step =
                "give the collector write access to the folder; until then, apps remove these as they start";
            tracing::warn!(file = &*path.to_string_lossy(), %error, next_step, "cannot remove an ended process's segment");
        }
    }

    fn list(&mut self) -> Option<Vec<PathBuf>> {
        let listed = match find_segments(&self.dir) {
            // The first app creates the folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed,
        };
        let problem = listed.as_ref().err();
        if let Some(error) = problem.filter(|error| Some(error.kind()) != self.last_problem) {
            let next_step = "point --dir at the apps' ACTORSCOPE_DIR, and run as their user or group";
            tracing::warn!(dir = &*self.dir.to_string_lossy(), %error, next_step, "cannot look for segments");
        }
        self.last_problem = problem.map(io::Error::kind);
        listed.ok()
    }
}
