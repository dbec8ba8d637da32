//! A model of a back end that enforces what the strictest real ones do.
//!
//! - Prometheus, from 3.6, refuses a point that is older than the last of its series, or as old with another value, and
//!   then stores nothing of the request. It writes each of a resource's timestamps to the series `target_info` too.
//! - The OpenTelemetry Collector's Prometheus exporter reads a metric only up to its first end mark.
//! - A hosted back end limits the size of a request.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    metrics::v1::{DataPointFlags, metric::Data},
};
use prost::Message;

use super::fixtures::{Point, points};
use crate::output::otlp::{
    clock::TICK_NS,
    failure::{CHECK_LOG, CHECK_SIZE, Failure, Remedy},
};

const TARGET_INFO: &str = "target_info";

/// A resource, a name and labels.
type Key = (String, String, String);

#[derive(Clone)]
pub(super) struct Store {
    max_bytes: usize,
    /// Whether only the service's name and instance tell resources apart, as in Prometheus.
    is_prometheus: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    series: HashMap<Key, Vec<Point>>,
    out_of_order: usize,
}

impl Store {
    pub(super) fn prometheus(max_bytes: usize) -> Self {
        Self { max_bytes, is_prometheus: true, state: Arc::default() }
    }

    /// Every resource attribute is a part of a series' identity, as OTLP defines it.
    pub(super) fn otlp(max_bytes: usize) -> Self {
        Self { is_prometheus: false, ..Self::prometheus(max_bytes) }
    }

    pub(super) fn receive(&self, request: &ExportMetricsServiceRequest) -> Result<(), Failure> {
        if request.encoded_len() > self.max_bytes {
            return Err(Failure::new(Remedy::Split, "too large", CHECK_SIZE));
        }
        let mut points = points([&up_to_end_marks(request.clone())]);
        let targets = BTreeMap::from_iter(points.iter().map(|point| {
            let (name, labels) = (TARGET_INFO.into(), point.resource.clone());
            ((point.time_ns, &point.resource), Point { name, labels, ended: false, value: 1.0, ..point.clone() })
        }));
        let targets = Vec::from_iter(targets.into_values());
        points.extend(targets);

        let state = &mut *self.state.lock().unwrap();
        let mut added: HashMap<Key, Vec<Point>> = HashMap::new();
        for point in points {
            let key = self.key(&point);
            let last = added.get(&key).or(state.series.get(&key)).and_then(|series| series.last());
            let sample = |point: &Point| (point.time_ns / TICK_NS, point.ended, point.value);
            match last.map(sample) {
                Some(last) if last == sample(&point) => {}
                Some((last_ms, ..)) if last_ms >= sample(&point).0 => {
                    state.out_of_order += 1;
                    return Err(Failure::new(Remedy::GiveUp, "out of order sample", CHECK_LOG));
                }
                _ => added.entry(key).or_default().push(point),
            }
        }
        added.into_iter().for_each(|(key, points)| state.series.entry(key).or_default().extend(points));
        Ok(())
    }

    /// How many requests it has refused for their timestamps.
    pub(super) fn out_of_order(&self) -> usize {
        self.state.lock().unwrap().out_of_order
    }

    /// The points of each series of one metric.
    pub(super) fn series(&self, name: &str) -> Vec<Vec<Point>> {
        let state = self.state.lock().unwrap();
        state.series.iter().filter(|(key, _)| key.1 == name).map(|(_, points)| points.clone()).collect()
    }

    /// The newest values of one metric's series that have not ended, sorted.
    pub(super) fn current(&self, name: &str) -> Vec<u64> {
        let newest = self.series(name).into_iter().filter_map(|mut points| points.pop());
        let mut values = Vec::from_iter(newest.filter(|point| !point.ended).map(|point| point.value as u64));
        values.sort();
        values
    }

    fn key(&self, point: &Point) -> Key {
        let identifies = |pair: &&str| pair.starts_with("service.name=") || pair.starts_with("service.instance.id=");
        let resource = point.resource.split(',').filter(|pair| !self.is_prometheus || identifies(pair));
        (resource.collect(), point.name.clone(), point.labels.clone())
    }
}

fn up_to_end_marks(mut request: ExportMetricsServiceRequest) -> ExportMetricsServiceRequest {
    fn cut<P>(points: &mut Vec<P>, flags: fn(&P) -> u32) {
        let mark = points.iter().position(|point| flags(point) == DataPointFlags::NoRecordedValueMask as u32);
        points.truncate(mark.map_or(usize::MAX, |index| index + 1));
    }
    let scopes = request.resource_metrics.iter_mut().flat_map(|resource| &mut resource.scope_metrics);
    for metric in scopes.flat_map(|scope| &mut scope.metrics) {
        match metric.data.as_mut().unwrap() {
            Data::Gauge(it) => cut(&mut it.data_points, |point| point.flags),
            Data::Sum(it) => cut(&mut it.data_points, |point| point.flags),
            Data::Histogram(it) => cut(&mut it.data_points, |point| point.flags),
            Data::ExponentialHistogram(it) => cut(&mut it.data_points, |point| point.flags),
            Data::Summary(_) => panic!("no summary is exported"),
        }
    }
    request
}
