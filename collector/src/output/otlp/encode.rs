//! Streams as OTLP messages, one request of a bounded size at a time.

use std::{ptr, sync::Arc};

use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value},
    metrics::v1::{
        self as otlp, AggregationTemporality, DataPointFlags, HistogramDataPoint, NumberDataPoint, ResourceMetrics,
        ScopeMetrics, metric::Data, number_data_point,
    },
    resource::v1::Resource,
};
use prost::Message;

use super::{
    clock::TICK_NS,
    streams::{AppResource, Reading, Stream},
};
use crate::{
    report::Histogram,
    report::{Kind, Metric},
};

/// The most that a nested message's tag and length take, below 256 MiB.
const FRAME_BYTES: usize = 5;

/// Encodes as many leading `streams` as fit in `limit_bytes`, and at least one. Returns how many it took.
pub(super) fn request(streams: &[Stream], now_ns: u64, limit_bytes: usize) -> (ExportMetricsServiceRequest, usize) {
    let mut request = ExportMetricsServiceRequest::default();
    let mut bytes = 0;
    let mut taken = 0;
    let mut fits = |more_bytes: usize| {
        bytes += more_bytes;
        let fits = taken == 0 || bytes <= limit_bytes;
        taken += usize::from(fits);
        fits
    };
    let mut full = false;
    for of_origin in streams.chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin)) {
        let mut resource = resource(&of_origin[0].origin);
        // A header is paid for by the first point under it.
        let mut header_bytes = resource.encoded_len() + 2 * FRAME_BYTES;
        let metrics = &mut resource.scope_metrics[0].metrics;
        for of_metric in of_origin.chunk_by(|a, b| ptr::eq(a.metric, b.metric)) {
            let mut metric = metric(of_metric[0].metric);
            header_bytes += metric.encoded_len() + 2 * FRAME_BYTES;
            let mut admit = |point_bytes: usize| fits(std::mem::take(&mut header_bytes) + point_bytes + FRAME_BYTES);
            let count = match &mut metric.data {
                Some(Data::Histogram(otlp::Histogram { data_points, .. })) => {
                    fill(data_points, of_metric.iter().map(|stream| histogram_point(stream, now_ns)), &mut admit)
                }
                Some(Data::Gauge(otlp::Gauge { data_points }) | Data::Sum(otlp::Sum { data_points, .. })) => {
                    fill(data_points, of_metric.iter().map(|stream| number_point(stream, now_ns)), &mut admit)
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

fn metric(metric: &Metric) -> otlp::Metric {
    let aggregation_temporality = AggregationTemporality::Cumulative.into();
    let data = match metric.kind {
        Kind::Gauge => Data::Gauge(otlp::Gauge::default()),
        Kind::Counter => Data::Sum(otlp::Sum { aggregation_temporality, is_monotonic: true, ..Default::default() }),
        Kind::Histogram => Data::Histogram(otlp::Histogram { aggregation_temporality, ..Default::default() }),
    };
    otlp::Metric {
        name: metric.name.into(),
        description: metric.help.into(),
        unit: metric.unit.into(),
        data: Some(data),
        ..Default::default()
    }
}

fn number_point(stream: &Stream, now_ns: u64) -> NumberDataPoint {
    use number_data_point::Value::{AsDouble, AsInt};
    let value = match (&stream.reading, stream.metric.kind) {
        (Some(Reading::Gauge(level)), _) => AsDouble(*level),
        (Some(Reading::Counter(count)), _) => AsInt(i64::try_from(*count).unwrap_or(i64::MAX)),
        // An end mark's value is to be ignored, but the schema calls a point without one invalid.
        (_, Kind::Counter) => AsInt(0),
        _ => AsDouble(0.0),
    };
    let (time_unix_nano, flags) = time_and_flags(stream, now_ns);
    NumberDataPoint {
        attributes: attributes(stream),
        start_time_unix_nano: if stream.metric.kind == Kind::Gauge { 0 } else { stream.start_ns },
        time_unix_nano,
        flags,
        value: Some(value),
        ..Default::default()
    }
}

fn histogram_point(stream: &Stream, now_ns: u64) -> HistogramDataPoint {
    let histogram = match &stream.reading {
        Some(Reading::Histogram(histogram)) => histogram,
        // An end mark keeps the bounds: they tell Prometheus which `_bucket` series have ended.
        _ => &Histogram::default(),
    };
    let (mut explicit_bounds, bucket_counts): (Vec<_>, Vec<_>) = histogram.buckets().unzip();
    // OTLP implies the infinite bound.
    explicit_bounds.pop();
    let (time_unix_nano, flags) = time_and_flags(stream, now_ns);
    HistogramDataPoint {
        attributes: attributes(stream),
        start_time_unix_nano: stream.start_ns,
        time_unix_nano,
        flags,
        count: histogram.count(),
        sum: Some(histogram.sum_seconds()),
        bucket_counts,
        explicit_bounds,
        ..Default::default()
    }
}

fn time_and_flags(stream: &Stream, now_ns: u64) -> (u64, u32) {
    match stream.reading {
        Some(_) => (now_ns, 0),
        // A successor whose resource differs only in, say, its version is the same series to Prometheus. One tick
        // earlier, the predecessor's end neither clashes with the successor's point nor hides it.
        None => (now_ns - TICK_NS, DataPointFlags::NoRecordedValueMask as u32),
    }
}

fn attributes(stream: &Stream) -> Vec<KeyValue> {
    stream.labels().map(|(name, value)| attribute(name, value)).collect()
}

fn attribute(key: &str, value: String) -> KeyValue {
    let value = AnyValue { value: Some(any_value::Value::StringValue(value)) };
    KeyValue { key: key.into(), value: Some(value), ..Default::default() }
}
