//! Finds segments as they appear in the folder, and removes those that have been read for the last time.

use std::{
    collections::HashMap,
    fmt::Display,
    fs, io, mem,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use actorscope::{
    MailboxSyncHandle,
    read::{DeletedSegment, ProcessStatus, find_segments},
};
use rustix::process::{Resource, getrlimit};

/// The cause of a refusal may pass: a permission is granted, or a limit on open files raised.
const RETRY_AFTER: Duration = Duration::from_secs(10);

const LIST_FIX: &str = "point --dir at the apps' ACTORSCOPE_DIR, and run as their user or group";
const NO_ROOM: &str = "the collector is near its limit of open files; raise it, with `ulimit -n` or LimitNOFILE";
/// How many descriptors are kept for connections and crash reports.
const SPARE_FILES: usize = 256;
/// The most unreadable files that a view names.
const MAX_NAMED_FILES: usize = 5;

#[derive(Debug, Default)]
struct KnownFile {
    /// When to try a refused file again. `None` for one that is being read, or that has ended and is still there.
    retry_at: Option<Instant>,
    /// Why it was last refused, if it ever was.
    refusal: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Folder {
    dir: PathBuf,
    known: HashMap<PathBuf, KnownFile>,
    /// Why the folder could not be listed last time, so that a lasting problem is logged once.
    last_problem: Option<String>,
    has_looked_for_deleted: bool,
    pub(crate) refused: u64,
}

impl Folder {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, known: HashMap::new(), last_problem: None, has_looked_for_deleted: false, refused: 0 }
    }

    /// The segments that are new since the last scan, oldest first, so that a process comes before its successor.
    pub(crate) fn scan(&mut self) -> Vec<(PathBuf, MailboxSyncHandle)> {
        let Some(paths) = self.list() else { return Vec::new() };
        self.known.retain(|path, _| paths.binary_search(path).is_ok());
        let mut found = Vec::new();
        let mut room = None;
        for path in paths {
            if self.known.get(&path).is_some_and(|known| known.retry_at.is_none_or(|at| Instant::now() < at)) {
                continue;
            }
            if *room.get_or_insert_with(|| self.room()) <= found.len() {
                self.refuse(&path, &NO_ROOM);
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
        // Once is enough, since a segment that is deleted later is open by then.
        if !mem::replace(&mut self.has_looked_for_deleted, true) {
            self.add_deleted(&mut found);
        }
        // A live segment goes before any copy of it.
        found.sort_by_key(|(_, handle)| (handle.process().started(), handle.status() != ProcessStatus::Running));
        found
    }

    /// Adds the live segments that were deleted before the first scan.
    fn add_deleted(&mut self, found: &mut Vec<(PathBuf, MailboxSyncHandle)>) {
        let mut deleted = DeletedSegment::find_all(&self.dir);
        deleted.retain(|segment| !self.known.contains_key(segment.path()));
        let room = found.len() + self.room();
        for segment in deleted {
            match MailboxSyncHandle::open_deleted(&segment) {
                // A hub that has yielded to the app's own stays open in the app.
                Ok(handle) if handle.status() == ProcessStatus::Exited => {}
                Ok(_) if found.len() >= room => self.refuse(segment.path(), &NO_ROOM),
                Ok(handle) => found.push((segment.path().into(), handle)),
                Err(error) if error.is_not_found() => {}
                Err(error) => self.refuse(segment.path(), &error),
            }
        }
    }

    /// How many more segments may be open, so that the outputs keep some descriptors.
    fn room(&self) -> usize {
        let limit =
            getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX));
        let open = self.known.values().filter(|known| known.retry_at.is_none()).count();
        (limit - SPARE_FILES.min(limit / 2)).saturating_sub(open)
    }

    /// Logs and counts a file that cannot be read, the first time, and leaves it alone for a while.
    pub(crate) fn refuse(&mut self, path: &Path, error: &dyn Display) {
        let known = self.known.entry(path.into()).or_default();
        known.retry_at = Some(Instant::now() + RETRY_AFTER);
        if known.refusal.replace(error.to_string()).is_none() {
            tracing::warn!(file = &*path.to_string_lossy(), reason = %error, "cannot read a segment");
            self.refused += 1;
        }
    }

    /// How many of its files are refused now.
    pub(crate) fn unreadable(&self) -> u64 {
        self.known.values().filter(|known| known.retry_at.is_some()).count() as u64
    }

    /// What keeps the folder, or files in it, from being read.
    pub(crate) fn read_errors(&self) -> Vec<String> {
        let refused = self.known.iter().filter(|(_, known)| known.retry_at.is_some());
        let mut refused = Vec::from_iter(refused.filter_map(|(path, known)| Some((path, known.refusal.as_ref()?))));
        refused.sort();
        let of_folder = self
            .last_problem
            .iter()
            .map(|problem| format!("cannot look in {}: {problem}; {LIST_FIX}", self.dir.display()));
        of_folder
            .chain(
                refused
                    .iter()
                    .take(MAX_NAMED_FILES)
                    .map(|(path, why)| format!("cannot read {}: {why}", path.display())),
            )
            .collect()
    }

    fn list(&mut self) -> Option<Vec<PathBuf>> {
        let listed = match find_segments(&self.dir) {
            // The first app creates the folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed,
        };
        let problem = listed.as_ref().err().map(|error| explain(&self.dir, error));
        if let Some(error) = problem.as_ref().filter(|_| problem != self.last_problem) {
            tracing::warn!(dir = &*self.dir.to_string_lossy(), error, next_step = LIST_FIX, "cannot look for segments");
        }
        self.last_problem = problem;
        listed.ok()
    }
}

/// Removes the file of an ended process.
pub(crate) fn remove_segment(path: &Path) {
    if let Some(error) = fs::remove_file(path).err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        let next_step = "give the collector write access to the folder, with no sticky bit; until then, apps remove these as they start";
        tracing::warn!(file = &*path.to_string_lossy(), %error, next_step, "cannot remove an ended process's segment");
    }
}

/// An error about a path. For a lack of permission, it adds who owns the nearest thing that can be looked at.
pub(crate) fn explain(path: &Path, error: &io::Error) -> String {
    let nearest = path.ancestors().find_map(|path| Some((path, fs::metadata(path).ok()?)));
    match nearest.filter(|_| error.raw_os_error().is_some() && error.kind() == io::ErrorKind::PermissionDenied) {
        Some((path, found)) => {
            let (uid, gid, mode) = (found.uid(), found.gid(), found.mode() & 0o7777);
            format!("{error}; {} has owner {uid}, group {gid} and mode {mode:o}", path.display())
        }
        None => error.to_string(),
    }
}
