//! Streams as OTLP messages, one request of a bounded size at a time.

use std::{ptr, sync::Arc};

use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value},
    metrics::v1::{
        self as otlp, AggregationTemporality, DataPointFlags, ExponentialHistogramDataPoint, HistogramDataPoint,
        NumberDataPoint, ResourceMetrics, ScopeMetrics, exponential_histogram_data_point::Buckets, metric::Data,
        number_data_point,
    },
    resource::v1::Resource,
};
use prost::Message;

use super::{
    reading::Reading,
    resource::AppResource,
    settings::{HistogramAggregation, OtlpSettings, Temporality},
    stream::Stream,
};
use crate::report::{Histogram, Kind, Metric, catalog};

/// The most that a nested message's tag and length take, below 256 MiB.
const FRAME_BYTES: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Encoder {
    temporality: AggregationTemporality,
    histograms: HistogramAggregation,
}

impl Encoder {
    pub(super) fn new(settings: &OtlpSettings) -> Self {
        let temporality = match settings.temporality {
            Temporality::Cumulative => AggregationTemporality::Cumulative,
            Temporality::Delta => AggregationTemporality::Delta,
        };
        Self { temporality, histograms: settings.histogram_aggregation }
    }

    /// Encodes as many leading `streams` as have one turn and timestamp and fit in `limit_bytes`, and at least one.
    /// Returns how many it took.
    pub(super) fn request(self, streams: &[Stream], limit_bytes: usize) -> (ExportMetricsServiceRequest, usize) {
        let streams = streams.chunk_by(|a, b| (a.turn, a.time_ns) == (b.turn, b.time_ns)).next().unwrap_or_default();
        let mut request = ExportMetricsServiceRequest::default();
        let mut bytes = 0;
        let mut taken = 0;
        let mut fits = |more_bytes: usize| {
            bytes += more_bytes;
            let fits = taken == 0 || bytes <= limit_bytes;
            taken += usize::from(fits);
            fits
        };
        // The OpenTelemetry Collector's Prometheus exporter reads a metric only up to its first end mark. So nothing may
        // follow one, not even another.
        let share_a_metric = |a: &Stream, b: &Stream| ptr::eq(a.metric, b.metric) && a.reading.is_some();
        let mut full = false;
        for of_origin in streams.chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin)) {
            let mut resource = resource(&of_origin[0].origin);
            // A header is paid for by the first point under it.
            let mut header_bytes = resource.encoded_len() + 2 * FRAME_BYTES;
            let metrics = &mut resource.scope_metrics[0].metrics;
            for of_metric in of_origin.chunk_by(share_a_metric) {
                let mut metric = self.metric(of_metric[0].metric);
                header_bytes += metric.encoded_len() + 2 * FRAME_BYTES;
                let admit = |point_bytes: usize| fits(std::mem::take(&mut header_bytes) + point_bytes + FRAME_BYTES);
                let streams = of_metric.iter();
                let count = match &mut metric.data {
                    Some(Data::Histogram(it)) => fill(&mut it.data_points, streams.map(histogram_point), admit),
                    Some(Data::ExponentialHistogram(it)) => {
                        fill(&mut it.data_points, streams.map(exponential_point), admit)
                    }
                    Some(Data::Gauge(otlp::Gauge { data_points }) | Data::Sum(otlp::Sum { data_points, .. })) => {
                        fill(data_points, streams.map(number_point), admit)
                    }
                    _ => unreachable!("`metric` makes no other kind"),
                };
                if count > 0 {
                    metrics.push(metric);
                }
                full = count < of_metric.len();
                if full {
                    break;
                }
            }
            if !metrics.is_empty() {
                request.resource_metrics.push(resource);
            }
            if full {
                break;
            }
        }
        (request, taken)
    }

    fn metric(self, metric: &Metric) -> otlp::Metric {
        let aggregation_temporality = self.temporality.into();
        let data = match (metric.kind, self.histograms) {
            (Kind::Gauge, _) => Data::Gauge(otlp::Gauge::default()),
            (Kind::Counter, _) => {
                Data::Sum(otlp::Sum { aggregation_temporality, is_monotonic: true, ..Default::default() })
            }
            (Kind::Histogram, HistogramAggregation::Explicit) => {
                Data::Histogram(otlp::Histogram { aggregation_temporality, ..Default::default() })
            }
            (Kind::Histogram, HistogramAggregation::Exponential) => {
                Data::ExponentialHistogram(otlp::ExponentialHistogram { aggregation_temporality, ..Default::default() })
            }
        };
        otlp::Metric {
            name: metric.name.into(),
            description: metric.help.into(),
            unit: metric.unit.into(),
            data: Some(data),
            ..Default::default()
        }
    }
}

fn fill<P: Message>(into: &mut Vec<P>, points: impl Iterator<Item = P>, mut admit: impl FnMut(usize) -> bool) -> usize {
    into.extend(points.take_while(|point| admit(point.encoded_len())));
    into.len()
}

fn resource(origin: &AppResource) -> ResourceMetrics {
    let attributes = origin.resource.iter().map(|(key, value)| attribute(key, value.clone())).collect();
    let scope = InstrumentationScope {
        name: "actorscope".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    ResourceMetrics {
        resource: Some(Resource { attributes, ..Default::default() }),
        scope_metrics: vec![ScopeMetrics { scope: Some(scope), ..Default::default() }],
        ..Default::default()
    }
}

fn number_point(stream: &Stream) -> NumberDataPoint {
    use number_data_point::Value::{AsDouble, AsInt};
    let value = match (&stream.reading, stream.metric.kind) {
        (Some(Reading::Gauge(level)), _) => AsDouble(*level),
        (Some(Reading::Counter(count)), _) => AsInt(i64::try_from(*count).unwrap_or(i64::MAX)),
        // An end mark's value is to be ignored, but the schema calls a point without one invalid.
        (_, Kind::Counter) => AsInt(0),
        _ => AsDouble(0.0),
    };
    NumberDataPoint {
        attributes: attributes(stream),
        start_time_unix_nano: if stream.metric.kind == Kind::Gauge { 0 } else { stream.start_ns },
        time_unix_nano: stream.time_ns,
        flags: flags(stream),
        value: Some(value),
        ..Default::default()
    }
}

fn histogram_point(stream: &Stream) -> HistogramDataPoint {
    let histogram = match &stream.reading {
        Some(Reading::Histogram(histogram)) => histogram,
        // An end mark keeps the bounds: they tell Prometheus which `_bucket` series have ended.
        _ => &Histogram::default(),
    };
    let (mut explicit_bounds, bucket_counts): (Vec<_>, Vec<_>) = histogram.buckets().unzip();
    // OTLP implies the infinite bound.
    explicit_bounds.pop();
    HistogramDataPoint {
        attributes: attributes(stream),
        start_time_unix_nano: stream.start_ns,
        time_unix_nano: stream.time_ns,
        flags: flags(stream),
        count: histogram.count(),
        sum: Some(histogram.sum_seconds()),
        bucket_counts,
        explicit_bounds,
        ..Default::default()
    }
}

fn exponential_point(stream: &Stream) -> ExponentialHistogramDataPoint {
    let histogram = match &stream.reading {
        Some(Reading::Histogram(histogram)) => histogram,
        _ => &Histogram::default(),
    };
    let buckets = histogram.exponential().cloned().unwrap_or_default();
    ExponentialHistogramDataPoint {
        attributes: attributes(stream),
        start_time_unix_nano: stream.start_ns,
        time_unix_nano: stream.time_ns,
        flags: flags(stream),
        count: histogram.count(),
        sum: Some(histogram.sum_seconds()),
        scale: buckets.scale,
        zero_count: buckets.zero_count,
        positive: Some(Buckets { offset: buckets.offset, bucket_counts: buckets.counts }),
        negative: Some(Buckets::default()),
        ..Default::default()
    }
}

fn flags(stream: &Stream) -> u32 {
    // `process_watched` ends with a plain 0. PromQL's ranges skip an end mark, so CollectorDown would take the last 1 for
    // a collector that has died.
    let has_value = stream.reading.is_some() || ptr::eq(stream.metric, &catalog::PROCESS_WATCHED);
    if has_value { 0 } else { DataPointFlags::NoRecordedValueMask as u32 }
}

fn attributes(stream: &Stream) -> Vec<KeyValue> {
    stream.labels().filter(|(_, value)| !value.is_empty()).map(|(name, value)| attribute(name, value)).collect()
}

fn attribute(key: &str, value: String) -> KeyValue {
    let value = AnyValue { value: Some(any_value::Value::StringValue(value)) };
    KeyValue { key: key.into(), value: Some(value), ..Default::default() }
}
