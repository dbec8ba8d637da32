//! A report in Prometheus' text format, 0.0.4.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType,
    registry::Registry,
};

use crate::report::{HasSeries, Kind, Metric, Report, Value, catalog};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

impl Report {
    /// Every series, in the text format that Prometheus scrapes. The [crate's front page](crate) has an example.
    pub fn to_prometheus(&self) -> String {
        let mut text = String::new();
        encode(self.clone(), &mut text).expect("writing to a string cannot fail");
        text
    }
}

/// Writes as it goes, so the text of a large report is never in memory at once.
pub(super) fn encode(report: Report, out: &mut impl fmt::Write) -> fmt::Result {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape(report)));
    prometheus_text::encode(out, &registry)
}

#[derive(Debug)]
struct Scrape(Report);

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        catalog::ALL.iter().try_for_each(|metric| self.encode_family(metric, &mut encoder))
    }
}

impl Scrape {
    fn encode_family(&self, metric: &Metric, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let records = || self.0.processes.iter().map(|it| &**it as &dyn HasSeries).chain([&self.0.health as _]);
        let has_series = |record: &dyn HasSeries| {
            let mut has_series = false;
            record.each_series(metric, &mut |_, _| has_series = true);
            has_series
        };
        if !records().any(has_series) {
            return Ok(());
        }
        let (name, kind) = match metric.kind {
            Kind::Gauge => (metric.name, MetricType::Gauge),
            // The encoder adds the suffix back.
            Kind::Counter => (metric.name.trim_end_matches("_total"), MetricType::Counter),
            Kind::Histogram => (metric.name, MetricType::Histogram),
        };
        let (mut encoder, mut labels) = (encoder.encode_descriptor(name, metric.help, None, kind)?, Vec::new());
        records().try_for_each(|record| {
            let mut result = Ok(());
            record.each_series(metric, &mut |label_values, value| {
                labels.clear();
                labels.extend(metric.label_names().zip(label_values.iter().copied()).filter(|it| !it.1.is_empty()));
                result = result.and_then(|()| encode_value(encoder.encode_family(&labels)?, value));
            });
            result
        })
    }
}

fn encode_value(mut encoder: MetricEncoder<'_>, value: Value<'_>) -> fmt::Result {
    match value {
        // Most levels are whole numbers, and read better as such.
        Value::Gauge(level) if level == level as i64 as f64 => encoder.encode_gauge(&(level as i64)),
        Value::Gauge(level) => encoder.encode_gauge(&level),
        Value::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(&count, None),
        Value::Histogram(histogram) => {
            let buckets: Vec<_> = histogram.buckets().collect();
            encoder.encode_histogram::<NoLabelSet>(histogram.sum_seconds(), histogram.count(), &buckets, None)
        }
    }
}
