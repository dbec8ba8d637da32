//! The processes that have had one name, one after another. They share their series and their crash counters.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use actorscope::read::{ProcessStatus, ReadError};

use super::process::Process;
use crate::{
    Config,
    report::{Crashes, Lens, ProcessReport},
};

/// Past the end of its series, so that a crash loop which has backed off to minutes is still counted as one.
const KEEP_CRASH_COUNTS_FOR: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(super) struct Lineage {
    pub(super) live: Option<Process>,
    /// That of the live process, or of the last one until `forget_at`.
    pub(super) report: Option<Arc<ProcessReport>>,
    forget_at: Instant,
    crashes: Crashes,
}

/// What is left to do about a segment that will not be read again.
#[must_use = "an ended process's segment stays in shared memory until it is removed"]
pub(super) enum Parting {
    Exited(Option<PathBuf>),
    Crashed(Option<PathBuf>, Arc<ProcessReport>),
    Unreadable(Option<PathBuf>, ReadError),
}

impl Lineage {
    pub(super) fn new() -> Self {
        let crashes = Crashes { count: 0, lost_messages: 0, since: SystemTime::now() };
        Self { live: None, report: None, forget_at: Instant::now(), crashes }
    }

    /// Ends its series when they are due to, and returns whether there is still anything to remember.
    pub(super) fn age(&mut self, has_room: bool) -> bool {
        if self.live.is_some() || Instant::now() < self.forget_at {
            return true;
        }
        self.report = None;
        has_room && self.crashes.count > 0 && self.forget_at.elapsed() < KEEP_CRASH_COUNTS_FOR
    }

    pub(super) fn poll(&mut self, config: &Config, lens: Option<&Arc<Lens>>) -> Option<Parting> {
        let process = self.live.as_mut()?;
        let mut report = match process.poll(self.crashes, lens) {
            Ok(report) => report,
            Err(error) => return self.give_up(error),
        };
        self.warn_of_changes(&report);
        let parting = match report.status {
            ProcessStatus::Running => None,
            _ => self.live.take().map(|process| self.bury(process, &mut report, config)),
        };
        self.report = Some(Arc::new(report));
        parting
    }

    pub(super) fn drain(&mut self) -> Option<Parting> {
        let error = self.live.as_mut()?.drain().err()?;
        self.give_up(error)
    }

    /// Counts the death of a process that was found only after its successor.
    pub(super) fn add_ended(&mut self, mut process: Process, config: &Config, lens: Option<&Arc<Lens>>) -> Parting {
        match process.poll(self.crashes, lens) {
            Ok(mut report) => self.bury(process, &mut report, config),
            Err(error) => Parting::Unreadable(process.path, error),
        }
    }

    /// No number is better than a wrong one, so the process's series end.
    fn give_up(&mut self, error: ReadError) -> Option<Parting> {
        self.report = None;
        Some(Parting::Unreadable(self.live.take()?.path, error))
    }

    fn bury(&mut self, process: Process, report: &mut ProcessReport, config: &Config) -> Parting {
        let (actor_system, name, waiting_messages) = (report.system.as_str(), report.name.as_str(), report.queued());
        if let Some(exited) = process.handle.exited() {
            tracing::info!(actor_system, process = name, waiting_messages, "a process exited");
            self.forget_at =
                Instant::now() + config.keep_exited_for.saturating_sub(exited.elapsed().unwrap_or(Duration::ZERO));
            return Parting::Exited(process.path);
        }
        self.crashes.count += 1;
        self.crashes.lost_messages = self.crashes.lost_messages.saturating_add(waiting_messages);
        report.crashes = self.crashes;
        self.forget_at = Instant::now() + config.keep_crashed_for;
        Parting::Crashed(process.path, Arc::new(report.clone()))
    }

    /// Logs each way in which measuring falls short, once for a process. The metrics carry the figures.
    fn warn_of_changes(&self, report: &ProcessReport) {
        let before = self.report.as_deref().filter(|before| before.started == report.started);
        let warn = |holds: fn(&ProcessReport) -> bool, what: &str, next_step: &str| {
            if holds(report) && !before.is_some_and(holds) {
                tracing::warn!(actor_system = report.system, process = report.name, next_step, "{what}");
            }
        };
        warn(
            |report| report.samples_lost > 0,
            "samples were overwritten before they were read; message counts are still exact",
            "raise the app's ACTORSCOPE_SNAPSHOT_INTERVAL, or give the collector more CPU",
        );
        warn(
            |report| report.untracked_mailboxes > 0,
            "some mailboxes are not measured",
            "free shared memory, or raise the hub's max_mailboxes",
        );
        warn(
            |report| report.is_series_limited,
            "series were folded into _other or left out",
            "keep ids out of actor type names, or raise series_per_process",
        );
    }
}
