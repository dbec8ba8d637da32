//! The collector's one product: an immutable picture of every process, which all outputs read.

mod build;
pub(crate) mod catalog;
mod incident;
mod json;
mod listing;
mod metric;
mod problem;
mod queries;
pub(crate) mod resource;
mod series;
mod tasks;
mod values;
mod view;

use std::{
    fmt::Debug,
    panic::RefUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

pub(crate) use build::Reporter;
pub(crate) use catalog::{ActorReport, HangReport, Health, ProcessReport, Status, TypeReport, WaitReport};
pub(crate) use incident::{CurrentIncident, Ending, IncidentSummary, Occurrence, PROCESS_LOST};
#[cfg(feature = "cli")]
pub(crate) use json::to_pretty_json;
pub(crate) use json::{Absent, UnixTime, records, write_json};
pub(crate) use listing::ListedGroup;
#[cfg(feature = "cli")]
pub(crate) use listing::{TaskListing, task_count};
pub(crate) use metric::{Kind, Metric, Scope};
pub use problem::{Alert, Problem, Severity};
pub(crate) use problem::{AlertId, AlertRecord, ProblemRecord, State, Subject, Tone};
pub(crate) use queries::MAX_NAMED_ACTORS;
pub(crate) use series::HasSeries;
pub use series::Series;
#[cfg(feature = "cli")]
pub(crate) use tasks::has_no_heartbeat;
pub use values::Value;
pub(crate) use values::{ByQueue, LatestTimes, Percentiles, Role, Stall};
pub(crate) use view::{DwellStep, HistoryView, PointView, SeriesView, TasksView, VERSION, View};

// The later stages know the earlier ones only through what a report holds and what can be asked of one.
pub use crate::aggregate::Histogram;
pub(crate) use crate::{
    aggregate::{ActorQuery, Filter, Sort},
    diagnose::{Cause, Chain, ShownFrame, Trace},
};

/// Finds a view's problems, and gives its rows their states. It is the alerts' rules, which come after this stage.
pub(crate) trait Judge: Debug + Send + Sync + RefUnwindSafe {
    fn judge(&self, view: &mut View, health: &Health);
}

/// What the collector knew after one poll. It is cheap to clone.
///
/// ```
/// use actorscope::{MailboxProbe, ObservabilityHub};
/// use actorscope_collector::{Config, MailboxMetricsCollector};
///
/// let hub = ObservabilityHub::builder("shop").private().build()?;
/// let _orders = MailboxProbe::builder("orders").hub(&hub).build();
///
/// let report = MailboxMetricsCollector::for_handle(Config::default(), hub.sync_handle().unwrap()).poll();
/// assert!(report.problems().is_empty() && report.alerts().is_empty());
/// assert!(report.series().any(|series| series.name() == "nexus_actor_mailboxes"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) processes: Vec<Arc<ProcessReport>>,
    /// Crashed processes whose names others have taken. They have no series.
    pub(crate) predecessors: Vec<Arc<ProcessReport>>,
    pub(crate) health: Health,
    pub(crate) alerts: Arc<[Alert]>,
    pub(crate) incidents: Arc<[CurrentIncident]>,
    /// Judging takes time with many actors, so it is left to the reader that wants it. `None` in the empty default.
    pub(crate) judge: Option<Arc<dyn Judge>>,
    /// `None` in the empty default.
    pub(crate) made: Option<Instant>,
}

impl Report {
    /// The alerts that are firing by the collector's own evaluation, the most severe first.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use actorscope::{MailboxProbe, ManualClock, ObservabilityHub, QueueKind};
    /// # use actorscope_collector::{Config, MailboxMetricsCollector, Severity};
    /// # let clock = ManualClock::new();
    /// # let hub = ObservabilityHub::builder("shop").private().clock(clock.clone()).build()?;
    /// # let mut collector = MailboxMetricsCollector::for_handle(Config::default(), hub.sync_handle().unwrap());
    /// let orders = MailboxProbe::builder("orders").hub(&hub).build();
    /// let _never_taken = orders.enqueue(QueueKind::User);
    /// clock.advance(Duration::from_secs(40));
    ///
    /// let report = collector.poll();
    /// let alert = &report.alerts()[0];
    /// assert_eq!((alert.name(), alert.severity()), ("MailboxStalled", Severity::Critical));
    /// assert!(alert.labels().any(|label| label == ("actor_type", "orders")));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn alerts(&self) -> &[Alert] {
        &self.alerts
    }

    /// What is wrong at this moment, the worst first, by the alerts' thresholds but without waiting for their holds.
    ///
    /// An actor that only waits on another is counted in that one's problem. Each call looks at every actor of the report.
    ///
    /// ```
    /// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind};
    /// # use actorscope_collector::{Config, MailboxMetricsCollector, Severity};
    /// # let hub = ObservabilityHub::builder("shop").private().clock(actorscope::ManualClock::new()).build()?;
    /// # let mut collector = MailboxMetricsCollector::for_handle(Config::default(), hub.sync_handle().unwrap());
    /// let orders = MailboxProbe::builder("orders").hub(&hub).build();
    /// let _waiting: Vec<_> = (0..2000).map(|_| orders.enqueue(QueueKind::User)).collect();
    ///
    /// let problems = collector.poll().problems();
    /// assert_eq!((problems[0].alert_name(), problems[0].severity()), ("MailboxBacklog", Severity::Warning));
    /// assert!(problems[0].text().starts_with("orders/orders-1 has 2,000 messages waiting"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn problems(&self) -> Vec<Problem> {
        self.view().problems.into_iter().map(Problem).collect()
    }

    /// Every series: those of each process, then the collector's own.
    ///
    /// ```
    /// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind};
    /// # use actorscope_collector::{Config, MailboxMetricsCollector, Value};
    /// # let hub = ObservabilityHub::builder("shop").private().build()?;
    /// # let mut collector = MailboxMetricsCollector::for_handle(Config::default(), hub.sync_handle().unwrap());
    /// let orders = MailboxProbe::builder("orders").hub(&hub).build();
    /// orders.dequeue(QueueKind::User, orders.enqueue(QueueKind::User));
    ///
    /// let report = collector.poll();
    /// let value = |name| report.series().find(|series| series.name() == name).unwrap().value();
    /// assert_eq!(value("nexus_actor_mailbox_dequeued_total"), Value::Counter(1));
    /// let Value::Histogram(dwell) = value("nexus_actor_mailbox_queue_dwell_duration_seconds") else { panic!() };
    /// assert_eq!(dwell.count(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn series(&self) -> impl Iterator<Item = Series<'_>> {
        self.processes.iter().flat_map(|process| process.series()).chain(self.health.series())
    }

    /// The report with its problems, and with a state for each row that is not healthy.
    pub(crate) fn view(&self) -> View {
        let mut view = View {
            version: VERSION,
            time: UnixTime::now(),
            alerts: self.alerts.iter().map(|alert| alert.record.clone()).collect(),
            processes: [&self.processes[..], &self.predecessors].concat(),
            incidents: self.incidents.iter().map(|incident| incident.summary.clone()).collect(),
            ..View::default()
        };
        self.judge.iter().for_each(|judge| judge.judge(&mut view, &self.health));
        for problem in &mut view.problems {
            problem.incident = self.incidents.iter().find(|it| it.has(problem)).map(|it| it.summary.id.clone());
        }
        view
    }

    /// Adds a crashed process, unless the report has it already.
    pub(crate) fn add_predecessor(&mut self, crashed: Arc<ProcessReport>) {
        if !self.processes.iter().chain(&self.predecessors).any(|other| other.is_same_run(&crashed)) {
            self.predecessors.push(crashed);
        }
    }

    /// Whether it is younger than `stale_after`. An older one means that polling has stopped.
    pub(crate) fn is_fresh(&self, stale_after: Duration) -> bool {
        self.made.is_some_and(|made| made.elapsed() < stale_after)
    }

    /// Says that the collector is stopping as it was told to, so that a back end does not take its silence for a death.
    pub(crate) fn no_longer_watched(mut self) -> Self {
        self.processes.iter_mut().for_each(|process| Arc::make_mut(process).process_watched = 0);
        self
    }
}
