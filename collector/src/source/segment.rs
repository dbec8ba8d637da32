//! One open segment: its file, its ring of samples, and when it is next due.

use std::{path::PathBuf, sync::Arc};

use actorscope::{
    MailboxSyncHandle,
    read::{ProcessStatus, ReadError, Sample},
};

use super::{SourceSettings, frozen, pace::Pace};

/// How many samples are read at once.
const BATCH: usize = 64;
/// A ring with less than this share unread has nearly all its room left for a sudden flood.
const NEARLY_EMPTY: f64 = 1.0 / 32.0;

#[derive(Debug)]
pub(crate) struct Segment {
    /// `None` for a hub of this process, and once the file has been deleted.
    pub(crate) path: Option<PathBuf>,
    /// Where it was found. The app's mapping keeps that file name, even once the file is deleted.
    first_path: Option<PathBuf>,
    pub(crate) handle: MailboxSyncHandle,
    pub(crate) pace: Pace,
    batch: Vec<Sample>,
}

impl Segment {
    pub(crate) fn new(settings: Arc<SourceSettings>, path: Option<PathBuf>, handle: MailboxSyncHandle) -> Self {
        Self {
            pace: Pace::new(settings, handle.now()),
            batch: Vec::with_capacity(BATCH),
            first_path: path.clone(),
            path,
            handle,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.handle.status() == ProcessStatus::Running
    }

    /// Whether its file should be in the folder. An app may remove its own once it has set the exit mark, so look for
    /// the file first.
    pub(crate) fn needs_file(&self) -> bool {
        self.is_running() && !self.handle.has_exit_mark()
    }

    pub(crate) fn is_of_same_process(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.handle.process(), other.handle.process());
        (ours.started(), ours.os_pid(), ours.actor_system(), ours.name())
            == (theirs.started(), theirs.os_pid(), theirs.actor_system(), theirs.name())
    }

    /// The file has been moved, linked or copied. Reading it as another process would double its counts and its crash.
    pub(crate) fn found_again(&mut self, again: Self) {
        if again.is_running() && !self.path.as_ref().is_some_and(|path| path.exists()) {
            self.path = again.path;
        } else {
            let (file, process) = (again.path.unwrap_or_default(), self.handle.process().name());
            let (file, next_step) = (&*file.to_string_lossy(), "move it out of the folder");
            tracing::warn!(file, process, next_step, "a copy of a segment is left unread");
        }
    }

    /// Starts a poll: learns whether the process lives, and of its new mailboxes.
    pub(crate) fn refresh(&mut self) -> Result<(), ReadError> {
        // This comes before the refresh, since another collector may remove the file as soon as the process has ended.
        let deleted = self.path.take_if(|path| matches!(path.try_exists(), Ok(false)));
        self.handle.refresh()?;
        if let Some(path) = deleted.filter(|_| self.needs_file()) {
            let (file, process) = (&*path.to_string_lossy(), self.handle.process().name());
            let next_step = "keep cleaners such as logind's RemoveIPC out of the folder; until the app restarts, only a \
                             collector of its user and PID namespace can find it";
            tracing::warn!(file, process, next_step, "a live segment was deleted");
        }
        Ok(())
    }

    /// Reads the samples that are there now, and no more: a flood must not keep the collector here.
    pub(crate) fn drain(&mut self, mut take: impl FnMut(&[Sample], &MailboxSyncHandle)) -> Result<(), ReadError> {
        let (waiting, capacity) = (self.handle.samples_waiting(), self.handle.ring_capacity());
        self.pace.drained(self.handle.now(), self.ring_fill());
        // Rings that the app has outgrown may hold samples too, but together fewer than the present one.
        for _ in 0..=waiting.min(2 * capacity) / BATCH as u64 {
            let has_more = self.handle.read_samples(&mut self.batch, BATCH)?;
            take(&self.batch, &self.handle);
            if !has_more {
                break;
            }
        }
        Ok(())
    }

    /// Skips a drain if the ring is nearly empty, since a sample costs less in a large batch. Returns whether it did.
    pub(crate) fn put_off_drain(&mut self) -> bool {
        let fill = self.ring_fill();
        if fill < NEARLY_EMPTY {
            self.pace.drained(self.handle.now(), fill);
        }
        fill < NEARLY_EMPTY
    }

    fn ring_fill(&self) -> f64 {
        self.handle.samples_waiting() as f64 / self.handle.ring_capacity().max(1) as f64
    }

    /// Whether the process is known to be stopped by a signal or a debugger.
    pub(crate) fn is_frozen(&self, has_no_heartbeat: bool) -> bool {
        // A collector inside the process runs only when that does, and its clock may be a test's.
        let Some(path) = self.first_path.as_deref().filter(|_| self.is_running()) else { return false };
        has_no_heartbeat || self.handle.process().os_pid().is_some_and(|id| frozen::is(id, path))
    }
}
