//! A hub and a collector beside real tasks and actors, on tokio's paused clock.

use std::{collections::BTreeSet, time::Duration};

use actorscope::{Clock, ObservabilityHub};
use actorscope_collector::{Alert, Config, MailboxMetricsCollector, Report, Severity};
use actorscope_runtime::ActorSystem;
use tokio::time::{Instant, sleep};

struct PausedClock(Instant);

impl Clock for PausedClock {
    fn now_ns(&self) -> u64 {
        (self.0.elapsed() + Duration::from_secs(1000)).as_nanos() as u64
    }
}

pub(crate) struct Service {
    pub(crate) hub: ObservabilityHub,
    pub(crate) actors: ActorSystem,
    pub(crate) report: Report,
    /// Every alert that has fired, as `name severity type`.
    pub(crate) fired: BTreeSet<String>,
    collector: MailboxMetricsCollector,
    config: Config,
}

impl Service {
    /// Call it in a runtime whose clock is paused. `settings` are the collector's.
    pub(crate) fn start(settings: &str, seed: u64) -> Self {
        let hub = ObservabilityHub::builder("shop").process("web").queue_latency_snapshot_interval(64);
        let hub = hub.clock(PausedClock(Instant::now())).seed(seed).build().unwrap();
        let config = Config::from_yaml(settings).unwrap();
        let collector = MailboxMetricsCollector::for_handle(config.clone(), hub.sync_handle().unwrap());
        let actors = ActorSystem::builder().hub(&hub).build();
        Self { hub, actors, report: Report::default(), fired: BTreeSet::new(), collector, config }
    }

    pub(crate) fn restart_collector(&mut self) {
        self.collector = MailboxMetricsCollector::for_handle(self.config.clone(), self.hub.sync_handle().unwrap());
    }

    /// Lets time pass, with a poll each second, which is as seldom as a collector polls by default.
    pub(crate) async fn pass(&mut self, seconds: u64) -> &mut Self {
        for _ in 0..seconds {
            sleep(Duration::from_secs(1)).await;
            self.report = self.collector.poll();
            self.fired.extend(self.report.alerts().iter().map(describe));
        }
        self
    }

    /// The page that leads, if there is one.
    pub(crate) fn page(&self) -> Option<&Alert> {
        self.report.alerts().first().filter(|alert| alert.severity() == Severity::Critical)
    }

    /// How many seconds it takes until there is a page, if one comes within the limit.
    pub(crate) async fn until_page(&mut self, limit: u64) -> Option<u64> {
        for seconds in 1..=limit {
            if self.pass(1).await.page().is_some() {
                return Some(seconds);
            }
        }
        None
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        self.report.problems().iter().map(|problem| problem.text().into()).collect()
    }
}

/// `name severity type`.
pub(crate) fn describe(alert: &Alert) -> String {
    let of_type = alert.labels().find(|&(name, _)| name == "actor_type").unwrap_or_default().1;
    format!("{} {} {of_type}", alert.name(), alert.severity().as_str())
}
