//! A report flattened into the catalog's series: the one form that the exporters read.

use std::time::SystemTime;

use super::{Histogram, ProcessReport};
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

impl ProcessReport {
    pub(crate) fn series(&self) -> Vec<Series<'_>> {
        let label_values = vec![self.system.as_str(), self.name.as_str()];
        vec![Series { metric: &catalog::PROCESS_UP, label_values, value: Value::Gauge(1.0), since: SystemTime::now() }]
    }
}
