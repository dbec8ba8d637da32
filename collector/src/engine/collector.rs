//! [`MailboxMetricsCollector`]: the stages, run on the caller's thread.

use std::time::Duration;

use actorscope::MailboxSyncHandle;

use super::{poller::Poller, recorder::Recorder};
use crate::{config::Config, incident::CrashStore, report::Report};

/// Finds segments, polls them and builds a [`Report`]. It is synchronous, and has no thread of its own.
///
/// Call [`tick`](Self::tick) in a loop, or [`poll`](Self::poll) whenever you want fresh numbers. Neither fails: a segment
/// that cannot be read is logged through `tracing`, and is among the report's problems.
#[derive(Debug)]
pub struct MailboxMetricsCollector {
    config: Config,
    poller: Poller,
    recorder: Recorder,
}

impl MailboxMetricsCollector {
    /// Reads every process that has a segment in the configured folder, and removes the segments of ended ones. It
    /// keeps a record of each incident, and a report of each process that crashed.
    ///
    /// ```
    /// # use actorscope::ObservabilityHub;
    /// # use actorscope_collector::{Config, MailboxMetricsCollector};
    /// # let dir = tempfile::tempdir()?;
    /// let _app = ObservabilityHub::builder("shop").dir(dir.path()).build()?;
    ///
    /// let mut collector = MailboxMetricsCollector::new(Config::builder().dir(dir.path()).build()?);
    /// assert!(collector.poll().to_prometheus().contains("actorscope_collector_processes 1"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new(config: Config) -> Self {
        let crashes = config.crash_store();
        Self::with(config, None, Some(crashes))
    }

    /// Reads the same folder and changes nothing in it, so it can run beside a sidecar. It removes no segment and keeps no
    /// incident or crash report.
    ///
    /// ```
    /// # use actorscope::{ObservabilityHub, read::find_segments};
    /// # use actorscope_collector::{Config, MailboxMetricsCollector};
    /// # let dir = tempfile::tempdir()?;
    /// drop(ObservabilityHub::builder("shop").dir(dir.path()).build()?);
    ///
    /// let mut collector = MailboxMetricsCollector::read_only(Config::builder().dir(dir.path()).build()?);
    /// assert!(collector.poll().series().any(|series| series.name() == "nexus_actor_process_watched"));
    /// assert_eq!(find_segments(dir.path())?.len(), 1, "the ended app's segment is still there");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read_only(config: Config) -> Self {
        Self::with(config, None, None)
    }

    /// Reads one hub, and no folder. It writes incidents to files only if `incidents.dir` is set. The [crate's front page](crate) has an example.
    pub fn for_handle(config: Config, handle: MailboxSyncHandle) -> Self {
        let crashes = config.crash_store();
        Self::with(config, Some(handle), Some(crashes))
    }

    fn with(config: Config, hub: Option<MailboxSyncHandle>, crashes: Option<CrashStore>) -> Self {
        let archive = crashes.is_some().then(|| config.archive(hub.is_none()));
        let mut recorder = match hub {
            Some(_) => Recorder::new(crashes),
            None => Recorder::new(crashes).with_checkpoints(config.source.dir()),
        };
        let mut poller = Poller::new(config.source.clone(), config.aggregate.clone(), config.alerts.clone(), hub);
        archive.into_iter().for_each(|archive| recorder.keep_incidents(&mut poller, archive, None));
        Self { config, poller, recorder }
    }

    /// Looks for new segments and reads every process now, due or not.
    pub fn poll(&mut self) -> Report {
        self.poller.poll_all();
        self.recorder.record(&mut self.poller);
        self.recorder.save_checkpoint(&self.poller);
        self.report()
    }

    /// Does what is due, and returns how long to sleep before the next call.
    ///
    /// A process is polled at the poll interval, and less often while it is quiet. Its ring is drained in between if
    /// it fills fast.
    ///
    /// ```
    /// # use actorscope::ObservabilityHub;
    /// # use actorscope_collector::{Config, MailboxMetricsCollector};
    /// # let hub = ObservabilityHub::builder("shop").private().build()?;
    /// # let mut collector = MailboxMetricsCollector::for_handle(Config::default(), hub.sync_handle().unwrap());
    /// for _ in 0..3 {
    ///     std::thread::sleep(collector.tick());
    ///     assert!(collector.report().problems().is_empty());
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tick(&mut self) -> Duration {
        let sleep = self.poller.tick(usize::MAX);
        self.recorder.record(&mut self.poller);
        sleep
    }

    /// Takes new settings, and keeps its counts, its series and the state of its alerts. Returns the keys of those that
    /// cannot change while it runs, such as `window`, and that keep their old values.
    ///
    /// ```
    /// # use actorscope_collector::{Config, MailboxMetricsCollector};
    /// let mut collector = MailboxMetricsCollector::read_only(Config::default());
    /// assert_eq!(collector.reload(Config::from_yaml("{window: 5m, alerts.MailboxStalled: 1m}")?), ["window"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reload(&mut self, config: Config) -> Vec<&'static str> {
        let (config, kept) = self.config.reloaded(config);
        self.config = config.clone();
        self.poller.reconfigure(config.source, config.aggregate, config.alerts);
        kept
    }

    /// What the last polls found.
    pub fn report(&self) -> Report {
        self.poller.report()
    }

    /// From the next poll on, reports also hold the actors that the query picks.
    #[cfg(feature = "cli")]
    pub(crate) fn set_query(&mut self, query: crate::report::ActorQuery) {
        self.poller.query = Some(query.into());
    }

    #[cfg(feature = "cli")]
    pub(crate) fn history(&self) -> &crate::incident::SharedHistory {
        &self.recorder.history
    }
}
