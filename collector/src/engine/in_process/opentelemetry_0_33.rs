//! Feeds an `opentelemetry` 0.33 meter: one observable instrument for each gauge and counter of the catalog.

use std::{
    sync::{Mutex, PoisonError},
    time::Instant,
};

use opentelemetry::{
    KeyValue,
    metrics::{AsyncInstrument, Meter},
};

use super::feed::{FedGauges, FeedSource, Labels, Reading};
use crate::{
    engine::service::Service,
    report::{Kind, Metric, Scope, catalog},
};

/// The callbacks run on the thread of the app's reader, and last as long as its provider.
pub(super) fn register(meter: &Meter, service: &Service) {
    // As in the collector's own OTLP export, its health metrics are left out: they have no label to tell one collector
    // from another.
    for &metric in catalog::ALL.iter().filter(|metric| metric.scope != Scope::Collector) {
        let stream = Instrument { metric, source: FeedSource::of(service), gauges: Mutex::default() };
        match metric.kind {
            Kind::Gauge => {
                let gauge = meter.f64_observable_gauge(metric.name).with_unit(metric.unit);
                gauge.with_description(metric.help).with_callback(move |to| stream.observe_levels(to)).build();
            }
            Kind::Counter => {
                let counter = meter.u64_observable_counter(metric.name).with_unit(metric.unit);
                counter.with_description(metric.help).with_callback(move |to| stream.observe_counts(to)).build();
            }
            Kind::Histogram => {}
        }
    }
}

struct Instrument {
    metric: &'static Metric,
    source: FeedSource,
    gauges: Mutex<FedGauges>,
}

impl Instrument {
    fn observe_counts(&self, instrument: &dyn AsyncInstrument<u64>) {
        for (labels, reading) in self.read() {
            if let Reading::Count(count) = reading {
                instrument.observe(count, &attributes(labels));
            }
        }
    }

    fn observe_levels(&self, instrument: &dyn AsyncInstrument<f64>) {
        let mut levels = Vec::from_iter(self.read().filter_map(|(labels, reading)| match reading {
            Reading::Level(level) => Some((level, labels)),
            _ => None,
        }));
        // Past its cardinality limit the SDK drops the labels of whatever comes later, so the worst go first.
        levels.sort_by(|a, b| b.0.total_cmp(&a.0));
        levels.into_iter().for_each(|(level, labels)| instrument.observe(level, &attributes(labels)));
    }

    fn read(&self) -> impl Iterator<Item = (Labels, Reading)> {
        let (report, holds) = self.source.read();
        let series = report.series().filter(|series| series.name() == self.metric.name && holds(series));
        let readings = self.gauges.lock().unwrap_or_else(PoisonError::into_inner).update(series, Instant::now());
        readings.into_iter().map(|(_, labels, reading)| (labels, reading))
    }
}

fn attributes(labels: Labels) -> Vec<KeyValue> {
    labels.into_iter().map(|(name, value)| KeyValue::new(name, value)).collect()
}
