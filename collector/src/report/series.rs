//! A report flattened into the catalog's series: the one form that the exporters read.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actorscope::{DeadLetterReason, Measures, QueueKind, RejectReason, read::ProcessStatus};

use super::{ActorReport, Histogram, PERCENTILES, ProcessReport, Report, TypeReport};
use crate::catalog::{self, Metric};

/// One metric with one set of labels, and its value.
#[derive(Clone, Debug)]
pub struct Series<'a> {
    pub(crate) metric: &'static Metric,
    /// The values of the scope's labels, then of the metric's own.
    pub(crate) label_values: Vec<&'a str>,
    pub(crate) value: Value<'a>,
    /// Since when a counter or a histogram has accumulated.
    pub(crate) since: SystemTime,
}

/// The value of a [`Series`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A level that rises and falls.
    Gauge(f64),
    /// A count that only rises.
    Counter(u64),
    /// Durations in buckets.
    Histogram(&'a Histogram),
}

impl<'a> Series<'a> {
    /// The metric's name, as Prometheus shows it.
    pub fn name(&self) -> &'static str {
        self.metric.name
    }

    /// Each label's name and value. A label with nothing to say is left out.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &'a str)> + '_ {
        let names = self.metric.scope.labels().iter().chain(self.metric.labels).copied();
        names.zip(self.label_values.iter().copied()).filter(|(_, value)| !value.is_empty())
    }

    /// The current value.
    pub fn value(&self) -> Value<'a> {
        self.value
    }
}

impl Report {
    /// Every series: those of each process, then the collector's own.
    pub fn series(&self) -> impl Iterator<Item = Series<'_>> {
        self.processes.iter().flat_map(|process| process.series()).chain(self.health_series())
    }

    fn health_series(&self) -> Vec<Series<'_>> {
        let mut out = Writer { series: Vec::new(), scope: Vec::new(), since: UNIX_EPOCH };
        out.gauge(&catalog::PROCESSES, &[], self.live().count() as u64);
        out.counter(&catalog::POLLS, &[], self.health.poll_duration.count());
        out.push(&catalog::POLL_DURATION, &[], Value::Histogram(&self.health.poll_duration));
        out.seconds(&catalog::POLL_INTERVAL, &[], Some(self.health.poll_interval));
        out.counter(&catalog::SEGMENTS_REFUSED, &[], self.health.segments_refused);
        out.gauge(&catalog::UNREADABLE_SEGMENTS, &[], self.health.unreadable_segments);
        out.gauge(&catalog::SERIES_LIMITED, &[], self.series_limited_processes() as u64);
        out.series
    }
}

impl ProcessReport {
    /// Once a process has ended, its counters and histograms stay, and the gauges of its actors go.
    pub(crate) fn series(&self) -> Vec<Series<'_>> {
        let mut out = Writer { series: Vec::new(), scope: vec![&self.system, &self.name], since: self.crashes.since };
        let is_live = self.status == ProcessStatus::Running;
        out.counter(&catalog::PROCESS_CRASHES, &[], self.crashes.count);
        out.counter(&catalog::PROCESS_LOST_MESSAGES, &[], self.crashes.lost_messages);
        out.seconds(&catalog::PROCESS_START_TIME, &[], self.started.duration_since(UNIX_EPOCH).ok());
        out.gauge(&catalog::PROCESS_WATCHED, &[], (is_live && !self.is_left).into());
        if self.status != ProcessStatus::Exited {
            out.gauge(&catalog::PROCESS_UP, &[], is_live.into());
        }
        if is_live {
            out.gauge(&catalog::UNTRACKED, &[], self.untracked_mailboxes);
            out.gauge(&catalog::SNAPSHOT_INTERVAL, &[], self.snapshot_interval.into());
        }
        out.since = self.histograms_since;
        out.counter(&catalog::SAMPLES_LOST, &[], self.samples_lost);

        for actor_type in &self.types {
            out.within(&actor_type.name, |out| {
                out.since = self.started;
                out.counters(actor_type);
                out.since = self.histograms_since;
                out.histograms(actor_type);
                if is_live {
                    out.levels(actor_type);
                    actor_type.actors.iter().for_each(|actor| out.within(&actor.pid, |out| out.actor(actor)));
                }
            });
        }
        out.series
    }
}

impl TypeReport {
    fn queues(&self) -> impl Iterator<Item = (usize, [&'static str; 1])> {
        let measured = QueueKind::ALL.into_iter().filter(|&kind| self.measures.contains(Measures::queue(kind)));
        measured.map(|kind| (kind as usize, [kind.as_str()]))
    }
}

struct Writer<'a> {
    series: Vec<Series<'a>>,
    scope: Vec<&'a str>,
    since: SystemTime,
}

impl<'a> Writer<'a> {
    fn counters(&mut self, of: &'a TypeReport) {
        let counters = &of.counters;
        for (queue, label) in of.queues() {
            self.counter(&catalog::ENQUEUED, &label, counters.enqueued[queue]);
            self.counter(&catalog::DEQUEUED, &label, counters.dequeued[queue]);
        }
        if of.queues().next().is_some() {
            self.counter(&catalog::DROPPED, &["evicted"], counters.evicted);
            self.counter(&catalog::DROPPED, &["abandoned"], counters.abandoned);
        }
        if of.measures.contains(Measures::REJECTIONS) {
            for (reason, count) in RejectReason::ALL.iter().zip(counters.rejected) {
                self.counter(&catalog::REJECTED, &[reason.as_str()], count);
            }
        }
        for (&reason, count) in DeadLetterReason::ALL.iter().zip(counters.dead_letters) {
            if of.measures.contains(Measures::dead_letters(reason)) {
                self.counter(&catalog::DEAD_LETTERS, &[reason.as_str()], count);
            }
        }
        for (metric, measure, count) in [
            (&catalog::SPAWNED, Measures::NONE, counters.spawned),
            (&catalog::STOPPED, Measures::NONE, counters.stopped),
            (&catalog::FAILURES, Measures::FAILURES, counters.failures),
            (&catalog::RESTARTS, Measures::RESTARTS, counters.restarts),
            (&catalog::RESUMES, Measures::SUSPENSION, counters.resumes),
        ] {
            if of.measures.contains(measure) {
                self.counter(metric, &[], count);
            }
        }
    }

    fn histograms(&mut self, of: &'a TypeReport) {
        let histograms = &of.histograms;
        for (kind, dwell) in QueueKind::ALL.iter().zip(&histograms.dwell) {
            self.histogram(&catalog::DWELL, &[kind.as_str()], dwell.as_ref());
        }
        for (message_type, duration) in &histograms.handlers {
            self.histogram(&catalog::HANDLER_DURATION, &[message_type], Some(duration));
        }
        self.histogram(&catalog::SEND_BLOCKED, &[], histograms.send_blocked.as_ref());
        self.histogram(&catalog::SUSPENSION_DURATION, &[], histograms.suspension.as_ref());
    }

    fn levels(&mut self, of: &'a TypeReport) {
        self.gauge(&catalog::MAILBOXES, &[], of.levels.mailboxes);
        for (queue, label) in of.queues() {
            self.gauge(&catalog::QUEUED, &label, of.levels.queued[queue]);
        }
        for (metric, is_measured, level) in [
            (&catalog::MAILBOXES_STALLED, of.queues().next().is_some(), of.levels.stalled),
            (&catalog::BLOCKED_SENDERS, of.measures.contains(Measures::BLOCKED_SENDS), of.levels.blocked_senders),
            (&catalog::STASHED, of.measures.contains(Measures::STASH), of.levels.stashed),
        ] {
            if is_measured {
                self.gauge(metric, &[], level);
            }
        }
    }

    fn actor(&mut self, actor: &'a ActorReport) {
        for (kind, queue) in QueueKind::ALL.iter().zip(&actor.queues) {
            let Some(queue) = queue else { continue };
            self.gauge(&catalog::QUEUE_LENGTH, &[kind.as_str()], queue.length);
            self.gauge(&catalog::QUEUE_LENGTH_PEAK, &[kind.as_str()], queue.peak);
            for ((percentile, _), dwell) in PERCENTILES.iter().zip(queue.dwell.into_iter().flatten()) {
                self.seconds(&catalog::DWELL_PERCENTILE, &[kind.as_str(), percentile], Some(dwell));
            }
        }
        if let Some(capacity) = actor.capacity {
            self.gauge(&catalog::CAPACITY, &[], capacity);
        }
        if let Some(is_suspended) = actor.is_suspended {
            self.gauge(&catalog::SUSPENSION_STATE, &[], is_suspended.into());
        }
        self.seconds(&catalog::OLDEST_AGE, &[], actor.oldest_age);
        self.seconds(&catalog::STALLED, &[], actor.stalled);
        self.seconds(&catalog::HANDLER_RUNNING, &[], actor.handler_running);
        if let Some(stall) = &actor.stall {
            self.gauge(&catalog::STALL_INFO, &stall.labels(), 1);
        }
    }

    fn within(&mut self, label_value: &'a str, write: impl FnOnce(&mut Self)) {
        self.scope.push(label_value);
        write(self);
        self.scope.pop();
    }

    fn gauge(&mut self, metric: &'static Metric, labels: &[&'a str], level: u64) {
        self.push(metric, labels, Value::Gauge(level as f64));
    }

    fn seconds(&mut self, metric: &'static Metric, labels: &[&'a str], duration: Option<Duration>) {
        if let Some(duration) = duration {
            self.push(metric, labels, Value::Gauge(duration.as_secs_f64()));
        }
    }

    fn counter(&mut self, metric: &'static Metric, labels: &[&'a str], count: u64) {
        self.push(metric, labels, Value::Counter(count));
    }

    fn histogram(&mut self, metric: &'static Metric, labels: &[&'a str], histogram: Option<&'a Arc<Histogram>>) {
        if let Some(histogram) = histogram {
            self.push(metric, labels, Value::Histogram(histogram));
        }
    }

    fn push(&mut self, metric: &'static Metric, labels: &[&'a str], value: Value<'a>) {
        debug_assert_eq!((self.scope.len(), labels.len()), (metric.scope.labels().len(), metric.labels.len()));
        self.series.push(Series { metric, label_values: [&self.scope, labels].concat(), value, since: self.since });
    }
}
