//! A report in Prometheus' text format, 0.0.4.

use std::{collections::HashMap, fmt};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType,
    registry::Registry,
};

use crate::{
    Report, Series, Value,
    catalog::{self, Kind},
    output::Stats,
};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

impl Report {
    /// Every series, in the text format that Prometheus scrapes.
    pub fn to_prometheus(&self) -> String {
        encode(self.clone(), Stats::default())
    }
}

pub(super) fn encode(report: Report, stats: Stats) -> String {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape { report, stats }));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

#[derive(Debug)]
struct Scrape {
    report: Report,
    stats: Stats,
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut families: HashMap<&str, Vec<Series<'_>>> = HashMap::new();
        for series in self.report.series().chain(self.stats.series()) {
            families.entry(series.name()).or_default().push(series);
        }
        for metric in catalog::ALL {
            let Some(family) = families.get(metric.name) else { continue };
            let (name, kind) = match metric.kind {
                Kind::Gauge => (metric.name, MetricType::Gauge),
                // The encoder adds the suffix back.
                Kind::Counter => (metric.name.trim_end_matches("_total"), MetricType::Counter),
                Kind::Histogram => (metric.name, MetricType::Histogram),
            };
            let mut encoder = encoder.encode_descriptor(name, metric.help, None, kind)?;
            for series in family {
                encode_value(encoder.encode_family(&series.labels().collect::<Vec<_>>())?, series.value())?;
            }
        }
        Ok(())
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
