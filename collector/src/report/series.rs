//! A report's records unfolded into series, which is the form that the exporters read.

use std::{ptr, time::SystemTime};

use super::{
    catalog::{self, ActorReport, Field, HangReport, Health, LockReport, ProcessReport, TypeReport},
    metric::{Kind, Metric, Scope, Since},
    values::{Unfolder, Value, Values},
};
use crate::aggregate::SeriesCosts;

/// One metric with one set of labels, and its value. [`Report::series`](crate::Report::series) has an example.
#[derive(Clone, Debug)]
pub struct Series<'a> {
    pub(crate) metric: &'static Metric,
    /// The values of the scope's labels, then of the metric's own.
    pub(crate) label_values: Vec<&'a str>,
    pub(crate) value: Value<'a>,
    /// Since when a counter or a histogram has accumulated.
    pub(crate) since: SystemTime,
}

impl<'a> Series<'a> {
    /// The metric's name, as Prometheus shows it.
    pub fn name(&self) -> &'static str {
        self.metric.name
    }

    /// Each label's name and value. A label with nothing to say is left out.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &'a str)> + '_ {
        self.metric.label_names().zip(self.label_values.iter().copied()).filter(|(_, value)| !value.is_empty())
    }

    /// The current value.
    pub fn value(&self) -> Value<'a> {
        self.value
    }
}

/// A record that has series: a process, with its types and actors, or the collector's health.
pub(crate) trait HasSeries {
    /// Gives `found` the label values and the value of each series of one metric.
    fn each_series<'a>(&'a self, metric: &Metric, found: &mut dyn FnMut(&[&'a str], Value<'a>));

    /// Since when a counter or a histogram has accumulated.
    fn since(&self, metric: &Metric) -> SystemTime;

    fn series(&self) -> Vec<Series<'_>> {
        let mut series = Vec::new();
        for &metric in catalog::ALL {
            let since = self.since(metric);
            self.each_series(metric, &mut |labels, value| {
                series.push(Series { metric, label_values: labels.to_vec(), value, since });
            });
        }
        series
    }
}

impl HasSeries for ProcessReport {
    fn each_series<'a>(&'a self, metric: &Metric, found: &mut dyn FnMut(&[&'a str], Value<'a>)) {
        if (!self.is_running() && !metric.outlives_process) || (self.is_recalled && metric.scope != Scope::Process) {
            return;
        }
        let found = &mut |labels: &[&'a str], value| found(labels, of_kind(metric, value));
        let out = &mut Unfolder { labels: vec![&self.actor_system, &self.process], found };
        if let Some(field) = field(Self::METRICS, metric) {
            field(self).unfold(out);
        } else if let Some(field) = field(TypeReport::METRICS, metric) {
            self.actor_types.iter().for_each(|of_type| out.under(&of_type.actor_type, field(of_type)));
        } else if let Some(field) = field(LockReport::METRICS, metric) {
            self.locks.iter().for_each(|lock| out.under(&lock.name, field(lock)));
        } else if let Some(field) = field(HangReport::METRICS, metric) {
            self.hangs.iter().for_each(|hang| out.under(&hang.name, field(hang)));
        } else if let Some(field) = field(ActorReport::METRICS, metric) {
            for of_type in &self.actor_types {
                out.labels.push(&of_type.actor_type);
                of_type.listed().for_each(|actor| out.under(&actor.pid, field(actor)));
                out.labels.pop();
            }
        }
    }

    fn since(&self, metric: &Metric) -> SystemTime {
        match metric.since {
            Since::ProcessStart => self.process_start_time_seconds.0,
            Since::FirstSample => self.first_sample.0,
            Since::FirstSeen => self.first_seen.0,
        }
    }
}

impl HasSeries for Health {
    fn each_series<'a>(&'a self, metric: &Metric, found: &mut dyn FnMut(&[&'a str], Value<'a>)) {
        if let Some(field) = field(Self::METRICS, metric) {
            let found = &mut |labels: &[&'a str], value| found(labels, of_kind(metric, value));
            field(self).unfold(&mut Unfolder { labels: Vec::new(), found });
        }
    }

    fn since(&self, _: &Metric) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }
}

fn field<Record>(fields: &[Field<Record>], metric: &Metric) -> Option<fn(&Record) -> &dyn Values> {
    fields.iter().find(|(known, _)| ptr::eq(*known, metric)).map(|&(_, field)| field)
}

fn of_kind<'a>(metric: &Metric, value: Value<'a>) -> Value<'a> {
    match value {
        Value::Counter(level) if metric.kind == Kind::Gauge => Value::Gauge(level as f64),
        value => value,
    }
}

/// What each thing takes of `series_per_process`.
pub(super) fn costs() -> SeriesCosts {
    let of = |scope| {
        let metrics = catalog::ALL.iter().filter(|metric| metric.scope == scope && metric.kind != Kind::Histogram);
        metrics.map(|metric| metric.most_series).sum()
    };
    SeriesCosts { process: of(Scope::Process), actor_type: of(Scope::ActorType), actor: of(Scope::Actor) }
}
