//! A hub and a collector in one process, on one manual clock.

use std::{collections::VecDeque, time::Duration};

use actorscope::{HubBuilder, MailboxName, MailboxProbe, ManualClock, ObservabilityHub, QueueKind::User, Stamp};
use actorscope_collector::{Config, Histogram, MailboxMetricsCollector, Report, Series, Value};

pub(crate) const US: Duration = Duration::from_micros(1);
pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const S: Duration = Duration::from_secs(1);
pub(crate) const POLL: Duration = Duration::from_millis(250);

pub(crate) struct Rig {
    pub(crate) hub: ObservabilityHub,
    pub(crate) clock: ManualClock,
    pub(crate) collector: MailboxMetricsCollector,
    pub(crate) report: Report,
    config: Config,
    since_poll: Duration,
}

impl Rig {
    /// A rig with production's snapshot interval. Healthy actors are listed at once, so that a test need not wait for
    /// their gauges.
    pub(crate) fn new() -> Self {
        Self::at_interval(64)
    }

    pub(crate) fn at_interval(interval: u16) -> Self {
        Self::with("listing: {min_age: 0s}", |hub| hub.queue_latency_snapshot_interval(interval))
    }

    /// A rig with the collector's default settings, except for those that `config` sets.
    pub(crate) fn with(config: &str, set_up: impl FnOnce(HubBuilder) -> HubBuilder) -> Self {
        Self::on_clock(ManualClock::new(), config, set_up)
    }

    pub(crate) fn on_clock(clock: ManualClock, config: &str, set_up: impl FnOnce(HubBuilder) -> HubBuilder) -> Self {
        clock.set(1000 * S);
        let builder = ObservabilityHub::builder("shop").process("web").queue_latency_snapshot_interval(64);
        let hub = set_up(builder.clock(clock.clone()).seed(7)).build().unwrap();
        let config = Config::from_yaml(config).unwrap();
        let collector = MailboxMetricsCollector::for_handle(config.clone(), hub.sync_handle().unwrap());
        Self { hub, clock, collector, report: Report::default(), config, since_poll: Duration::ZERO }
    }

    /// Replaces the collector with one that has no history.
    pub(crate) fn restart_collector(&mut self) {
        self.collector = MailboxMetricsCollector::for_handle(self.config.clone(), self.hub.sync_handle().unwrap());
    }

    pub(crate) fn queue<'a>(&self, name: impl Into<MailboxName<'a>>) -> Queue {
        Queue::new(MailboxProbe::builder(name).hub(&self.hub).build())
    }

    pub(crate) fn poll(&mut self) -> &mut Self {
        (self.report, self.since_poll) = (self.collector.poll(), Duration::ZERO);
        self
    }

    /// Moves the clock, with a poll every 250 ms on the way.
    pub(crate) fn pass(&mut self, mut time: Duration) -> &mut Self {
        while self.since_poll + time >= POLL {
            let step = POLL - self.since_poll;
            self.clock.advance(step);
            time -= step;
            self.poll();
        }
        self.clock.advance(time);
        self.since_poll += time;
        self
    }

    /// The series that a selector such as `mailbox_rejected_total reason=full` matches in the last report.
    pub(crate) fn select(&self, selector: &str) -> Vec<Series<'_>> {
        let mut words = selector.split_whitespace();
        let name = words.next().unwrap();
        let labels: Vec<_> = words.map(|word| word.split_once('=').unwrap()).collect();
        let matches = |series: &Series<'_>| {
            series.name().strip_prefix("nexus_actor_").unwrap_or(series.name()) == name
                && labels.iter().all(|&wanted| series.labels().any(|label| label == wanted))
        };
        self.report.series().filter(matches).collect()
    }

    pub(crate) fn has(&self, selector: &str) -> bool {
        !self.select(selector).is_empty()
    }

    /// The value of the one series that matches; for a histogram, its count.
    #[track_caller]
    pub(crate) fn get(&self, selector: &str) -> f64 {
        number(self.one(selector))
    }

    pub(crate) fn sum(&self, selector: &str) -> f64 {
        self.select(selector).iter().map(|series| number(series.value())).sum()
    }

    #[track_caller]
    pub(crate) fn histogram(&self, selector: &str) -> &Histogram {
        match self.one(selector) {
            Value::Histogram(histogram) => histogram,
            other => panic!("{selector} is {other:?}"),
        }
    }

    /// One label's value in every series that matches, sorted.
    pub(crate) fn labels(&self, selector: &str, label: &str) -> Vec<String> {
        let value =
            |series: &Series<'_>| series.labels().find(|&(name, _)| name == label).map(|(_, value)| value.into());
        let mut values: Vec<_> = self.select(selector).iter().filter_map(value).collect();
        values.sort();
        values
    }

    pub(crate) fn listed(&self) -> Vec<String> {
        self.labels("mailbox_queue_length queue_kind=user", "pid")
    }

    #[track_caller]
    fn one(&self, selector: &str) -> Value<'_> {
        match &self.select(selector)[..] {
            [series] => series.value(),
            found => panic!("{} series match `{selector}`", found.len()),
        }
    }
}

fn number(value: Value<'_>) -> f64 {
    match value {
        Value::Gauge(level) => level,
        Value::Counter(count) => count as f64,
        Value::Histogram(histogram) => histogram.count() as f64,
        other => panic!("{other:?} is no number"),
    }
}

#[track_caller]
pub(crate) fn assert_near(found: f64, expected: f64, percent: f64) {
    assert!((found - expected).abs() <= expected * percent / 100.0, "{found} is not within {percent}% of {expected}");
}

/// The simplest queue that a probe can be put on.
pub(crate) struct Queue {
    pub(crate) probe: MailboxProbe,
    pub(crate) stamps: VecDeque<Stamp>,
}

impl Queue {
    pub(crate) fn new(probe: MailboxProbe) -> Self {
        Self { probe, stamps: VecDeque::new() }
    }

    pub(crate) fn send(&mut self, messages: usize) {
        self.stamps.extend((0..messages).map(|_| self.probe.enqueue(User)));
    }

    pub(crate) fn take_one(&mut self) -> Stamp {
        let stamp = self.stamps.pop_front().expect("a message is waiting");
        self.probe.dequeue(User, stamp);
        stamp
    }

    pub(crate) fn take(&mut self, messages: usize) {
        (0..messages).for_each(|_| _ = self.take_one());
    }

    /// Messages that pass through one at a time, with no wait.
    pub(crate) fn relay(&mut self, messages: usize) {
        for _ in 0..messages {
            self.send(1);
            self.take(1);
        }
    }
}
