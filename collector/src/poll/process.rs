//! One process that is being read: a poll of its segment from start to report.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use actorscope::{
    MailboxSyncHandle,
    read::{ProcessStatus, ReadError, Sample},
};

use super::{frozen, pace::Pace, resource};
use crate::{
    Config,
    aggregate::Aggregate,
    report::{Crashes, Lens, ProcessReport},
};

const BATCH: usize = 64;
/// So many actors that were running or had messages are in a crash report, besides the listed ones.
const LAST_ACTORS: usize = 200;

#[derive(Debug)]
pub(super) struct Process {
    pub(super) path: Option<PathBuf>,
    pub(super) handle: MailboxSyncHandle,
    pub(super) pace: Pace,
    config: Arc<Config>,
    aggregate: Aggregate,
    batch: Vec<Sample>,
    name: String,
    resource: Vec<(String, String)>,
    histograms_since: SystemTime,
    /// How many had been sent at the last poll.
    messages: u64,
}

impl Process {
    pub(super) fn new(config: Arc<Config>, path: Option<PathBuf>, handle: MailboxSyncHandle, name: String) -> Self {
        // With every sample still in the ring, the histograms are whole, and carry on from any that an earlier collector
        // exported. Otherwise they start now: counting the ring's remains again would show as a burst that never was.
        let (histograms_from, histograms_since) = match handle.reads_from_first_sample() {
            true => (Duration::ZERO, handle.process().started()),
            false => (Duration::from_millis(handle.now().as_millis() as u64), SystemTime::now()),
        };
        Self {
            pace: Pace::new(&config, handle.now()),
            aggregate: Aggregate::new(config.clone(), histograms_from),
            resource: resource::of(handle.process(), &name),
            batch: Vec::with_capacity(BATCH),
            path,
            handle,
            config,
            name,
            histograms_since,
            messages: 0,
        }
    }

    pub(super) fn is(&self, other: &MailboxSyncHandle) -> bool {
        let (ours, theirs) = (self.handle.process(), other.process());
        (ours.started(), ours.os_pid(), ours.actor_system(), ours.name())
            == (theirs.started(), theirs.os_pid(), theirs.actor_system(), theirs.name())
    }

    /// Its segment has been moved, linked or copied. As another process, that would double its counts and its crash.
    pub(super) fn found_again(&mut self, path: PathBuf, handle: &MailboxSyncHandle) {
        if handle.status() == ProcessStatus::Running && !self.path.as_ref().is_some_and(|path| path.exists()) {
            self.path = Some(path);
        } else {
            let (file, next_step) = (&*path.to_string_lossy(), "move it out of the folder");
            tracing::warn!(file, process = self.name, next_step, "a copy of a segment is left unread");
        }
    }

    pub(super) fn poll(&mut self, crashes: Crashes, lens: Option<&Arc<Lens>>) -> Result<ProcessReport, ReadError> {
        // Before the refresh, since another collector may remove the file as soon as the process has ended.
        let deleted = self.path.take_if(|path| matches!(path.try_exists(), Ok(false)));
        self.handle.refresh()?;
        if let Some(path) = deleted.filter(|_| self.handle.status() == ProcessStatus::Running) {
            let next_step =
                "keep cleaners such as logind's RemoveIPC out of the folder, and restart the app before this collector";
            tracing::warn!(
                file = &*path.to_string_lossy(),
                process = self.name,
                next_step,
                "a live segment was deleted; no other collector can find it"
            );
        }
        let has_crashed = self.handle.status() == ProcessStatus::Crashed;
        let of_crash = has_crashed.then(|| Arc::new(Lens { limit: LAST_ACTORS, ..Lens::default() }));
        if lens.or(of_crash.as_ref()).is_some_and(|lens| self.aggregate.look_through(lens)) {
            // A first look tells which actors are picked, so that the samples still in the ring give their percentiles.
            self.aggregate.add_slots(&self.handle);
            self.aggregate.publish(&self.handle);
        }
        self.drain()?;
        let now = self.handle.now();
        self.aggregate.add_slots(&self.handle);
        let published = self.aggregate.publish(&self.handle);
        let (handle, info) = (&self.handle, self.handle.process());
        let last_sign = handle.exited().or_else(|| SystemTime::now().checked_sub(handle.silent_for()));
        let mut report = ProcessReport {
            system: info.actor_system().into(),
            name: self.name.clone(),
            resource: self.resource.clone(),
            status: handle.status(),
            is_left: false,
            last_seen: last_sign.unwrap_or(info.started()).max(info.started()),
            is_frozen: false,
            os_pid: info.os_pid(),
            started: info.started(),
            histograms_since: self.histograms_since,
            crashes,
            snapshot_interval: info.queue_latency_snapshot_interval(),
            samples_lost: handle.samples_lost(),
            untracked_mailboxes: handle.untracked_mailboxes(),
            is_series_limited: self.aggregate.is_series_limited(),
            types: published.types,
            waits: published.waits,
            matching: published.matching,
        };
        handle.verify()?;

        let messages = report.types.iter().flat_map(|of| of.counters.enqueued).fold(0, u64::saturating_add);
        let is_still = std::mem::replace(&mut self.messages, messages) == messages;
        report.is_frozen =
            is_still && self.path.as_deref().zip(report.os_pid).is_some_and(|(path, id)| frozen::is(id, path));
        self.pace.polled(&self.config, now, messages, report.queued() == 0 && !self.aggregate.has_slow_actor());
        Ok(report)
    }

    /// Reads the samples that are there now, and no more: a flood must not keep the collector here.
    pub(super) fn drain(&mut self) -> Result<(), ReadError> {
        let (now, waiting) = (self.handle.now(), self.handle.samples_waiting());
        let capacity = self.handle.ring_capacity().max(1);
        self.pace.drained(&self.config, now, waiting as f64 / capacity as f64);
        // Rings that were outgrown may hold some too, but together less than the present one.
        for _ in 0..=waiting.min(2 * capacity) / BATCH as u64 {
            let has_more = self.handle.read_samples(&mut self.batch, BATCH)?;
            self.aggregate.add_samples(&self.batch, &self.handle);
            if !has_more {
                break;
            }
        }
        Ok(())
    }
}
