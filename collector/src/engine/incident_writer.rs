//! Writes the incidents that wait in the archive, on the caller's thread or on one of its own.

use std::{
    io,
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread::Builder,
    time::{Duration, Instant},
};

use crate::incident::{Archive, SharedHistory};

/// How often the folder of incidents is looked at for others' changes, and what could not be written is tried again.
const TIDY_EVERY: Duration = Duration::from_secs(10);
/// How long a collector that is stopping waits for the last reports to be stored.
pub(super) const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct IncidentWriter {
    archive: Archive,
    tidied: Instant,
}

impl IncidentWriter {
    /// Reads what the folder holds.
    pub(super) fn new(archive: Archive) -> Self {
        archive.tidy();
        Self { archive, tidied: Instant::now() }
    }

    pub(super) fn write(&mut self, history: &SharedHistory) {
        self.archive.flush(history);
        if self.tidied.elapsed() >= TIDY_EVERY {
            self.archive.tidy();
            self.tidied = Instant::now();
        }
    }
}

/// Dropping it waits a moment for the last records to be written.
pub(super) struct IncidentThread {
    archive: Archive,
    /// Closing it ends the thread, which then closes the other.
    wake: Option<SyncSender<()>>,
    has_ended: Receiver<()>,
}

impl IncidentThread {
    pub(super) fn start(mut writer: IncidentWriter, history: SharedHistory) -> io::Result<Self> {
        let ((wake, is_woken), (ending, has_ended)) = (mpsc::sync_channel(1), mpsc::channel());
        let archive = writer.archive.clone();
        Builder::new().name("actorscope-incidents".into()).spawn(move || {
            let _closed_at_the_end = ending;
            while is_woken.recv_timeout(TIDY_EVERY) != Err(RecvTimeoutError::Disconnected) {
                writer.write(&history);
            }
            writer.write(&history);
        })?;
        Ok(Self { archive, wake: Some(wake), has_ended })
    }

    /// Never waits.
    pub(super) fn wake_if_needed(&self) {
        if let Some(wake) = self.wake.as_ref().filter(|_| self.archive.has_waiting()) {
            let _ = wake.try_send(());
        }
    }
}

impl Drop for IncidentThread {
    fn drop(&mut self) {
        self.wake = None;
        let _ = self.has_ended.recv_timeout(LAST_WRITE_TIMEOUT);
    }
}
