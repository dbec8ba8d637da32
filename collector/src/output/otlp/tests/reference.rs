//! Our counters and histograms beside those that the OpenTelemetry SDK makes of the same samples.

use std::collections::BTreeMap;

use opentelemetry::{KeyValue, metrics::MeterProvider};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_proto::tonic::metrics::v1::{ExponentialHistogramDataPoint, metric::Data};
use opentelemetry_sdk::metrics::{self as sdk, Aggregation, InstrumentKind, SdkMeterProvider};

use super::{
    fixtures::{App, BOTH, Point},
    mock::{Mock, flush},
};
use crate::{
    output::otlp::{HistogramAggregation, OtlpSettings, Protocol, Temporality},
    report::{
        Histogram,
        catalog::{DWELL, ENQUEUED},
    },
};

fn bounds() -> Vec<f64> {
    Histogram::default().buckets().map(|(bound, _)| bound).filter(|bound| bound.is_finite()).collect()
}

/// For each export, the durations in nanoseconds and their weights. The range widens, and is narrow again at the end.
fn samples() -> Vec<Vec<(u64, u64)>> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut between =
        |low: f64, high: f64| Vec::from_iter((0..300).map(|_| (low * (high / low).powf(random.f64())) as u64));
    let edges = bounds().into_iter().chain([0.125, 2.0, 4.0]).map(|bound| (bound * 1e9).round() as u64);
    let edges = edges.flat_map(|ns| [ns - 1, ns, ns + 1]).chain([0, 3_600_000_000_000]).collect();
    let rounds = [vec![1_234_567], between(1e6, 2e6), between(1e4, 1e8), edges, between(1.0, 1e12), between(1e6, 2e6)];
    rounds.map(|round| round.into_iter().map(|ns| (ns, random.u64(1..=8))).collect()).into()
}

async fn through_the_sdk(temporality: Temporality, histograms: HistogramAggregation) -> Mock {
    let mock = Mock::start(Protocol::Grpc).await;
    let exporter = opentelemetry_otlp::MetricExporter::builder()
        .with_temporality(match temporality {
            Temporality::Cumulative => sdk::Temporality::Cumulative,
            Temporality::Delta => sdk::Temporality::Delta,
        })
        .with_tonic()
        .with_endpoint(format!("http://{}", mock.address));
    let view = move |instrument: &sdk::Instrument| {
        let aggregation = match histograms {
            HistogramAggregation::Explicit => {
                Aggregation::ExplicitBucketHistogram { boundaries: bounds(), record_min_max: false }
            }
            HistogramAggregation::Exponential => {
                Aggregation::Base2ExponentialHistogram { max_size: 160, max_scale: 20, record_min_max: false }
            }
        };
        let stream = sdk::Stream::builder().with_aggregation(aggregation).build().unwrap();
        (instrument.kind() == InstrumentKind::Histogram).then_some(stream)
    };
    let provider =
        SdkMeterProvider::builder().with_periodic_exporter(exporter.build().unwrap()).with_view(view).build();
    let record = move || {
        let meter = provider.meter("reference");
        let counter = meter.u64_counter(ENQUEUED.name).with_unit(ENQUEUED.unit).with_description(ENQUEUED.help).build();
        let histogram = meter.f64_histogram(DWELL.name).with_unit(DWELL.unit).with_description(DWELL.help).build();
        let labels = [("actor_system", "shop"), ("process", "web"), ("actor_type", "orders"), ("queue_kind", "user")];
        let labels = labels.map(|(key, value)| KeyValue::new(key, value));
        for round in samples() {
            for (ns, weight) in round {
                counter.add(weight, &labels);
                (0..weight).for_each(|_| histogram.record(ns as f64 / 1e9, &labels));
            }
            provider.force_flush().unwrap();
        }
    };
    tokio::task::spawn_blocking(record).await.unwrap();
    mock
}

async fn through_ours(protocol: Protocol, temporality: Temporality, histograms: HistogramAggregation) -> Mock {
    let (mock, dir) = (Mock::start(protocol).await, tempfile::tempdir().unwrap());
    let settings = OtlpSettings {
        temporality,
        histogram_aggregation: histograms,
        dir: Some(dir.path().into()),
        ..mock.settings()
    };
    let mut histogram = Histogram::default();
    for round in samples() {
        round.into_iter().for_each(|(ns, weight)| histogram.record_in_both_layouts(ns, weight));
        flush(&settings, vec![App::new("web").enqueued(histogram.count()).dwell(histogram.clone())]).await;
    }
    mock
}

/// The first request's metrics with their kinds and temporalities, but no points.
fn headings(mock: &Mock) -> Vec<String> {
    let mut metrics = mock.state().accepted[0].resource_metrics[0].scope_metrics[0].metrics.clone();
    for metric in &mut metrics {
        match metric.data.as_mut().unwrap() {
            Data::Sum(it) => it.data_points.clear(),
            Data::Histogram(it) => it.data_points.clear(),
            Data::ExponentialHistogram(it) => it.data_points.clear(),
            other => panic!("unexpected {other:?}"),
        }
    }
    metrics.sort_by_key(|metric| metric.name.clone());
    metrics.iter().map(|metric| format!("{metric:?}")).collect()
}

/// One metric's point of each export. The SDK exports once more as it shuts down.
fn points(mock: &Mock, name: &str) -> Vec<Point> {
    mock.points().into_iter().filter(|point| point.name == name).take(samples().len()).collect()
}

/// The count of each bucket that has one, by its index at `scale`.
fn buckets(point: &ExponentialHistogramDataPoint, scale: i32) -> BTreeMap<i32, u64> {
    let (positive, mut buckets) = (point.positive.as_ref().unwrap(), BTreeMap::new());
    for (index, &count) in (positive.offset..).zip(&positive.bucket_counts).filter(|&(_, &count)| count > 0) {
        *buckets.entry(index >> (point.scale - scale)).or_default() += count;
    }
    buckets
}

fn assert_same_point(ours: &Point, theirs: &Point, temporality: Temporality) {
    assert_eq!((&ours.labels, ours.value), (&theirs.labels, theirs.value));
    // The SDK adds floats where we add whole nanoseconds.
    let assert_close = |ours: f64, theirs: f64| assert!((ours / theirs - 1.0).abs() < 1e-12, "{ours} {theirs}");
    if let Some((ours, theirs)) = ours.histogram.as_ref().zip(theirs.histogram.as_ref()) {
        assert_eq!((&ours.explicit_bounds, &ours.bucket_counts), (&theirs.explicit_bounds, &theirs.bucket_counts));
        assert_close(ours.sum(), theirs.sum());
    }
    if let Some((ours, theirs)) = ours.exponential.as_ref().zip(theirs.exponential.as_ref()) {
        // The SDK begins each delta at the finest scale, where ours has that of the total.
        assert!(ours.scale == theirs.scale || (temporality == Temporality::Delta && ours.scale < theirs.scale));
        assert_eq!(buckets(ours, ours.scale), buckets(theirs, ours.scale));
        assert_eq!((ours.zero_count, ours.zero_threshold), (theirs.zero_count, theirs.zero_threshold));
        assert_close(ours.sum(), theirs.sum());
    }
}

#[tokio::test]
async fn each_temporality_and_kind_of_histogram_gives_the_points_that_the_opentelemetry_sdk_gives() {
    for temporality in [Temporality::Cumulative, Temporality::Delta] {
        for histograms in [HistogramAggregation::Explicit, HistogramAggregation::Exponential] {
            let reference = through_the_sdk(temporality, histograms).await;
            for protocol in BOTH {
                let mock = through_ours(protocol, temporality, histograms).await;
                assert_eq!(headings(&mock), headings(&reference));
                for name in [ENQUEUED.name, DWELL.name] {
                    let (ours, theirs) = (points(&mock, name), points(&reference, name));
                    assert_eq!([ours.len(), theirs.len()], [samples().len(); 2]);
                    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_same_point(ours, theirs, temporality));
                    for pair in ours.windows(2).chain(theirs.windows(2)) {
                        let start_ns =
                            if temporality == Temporality::Delta { pair[0].time_ns } else { pair[0].start_ns };
                        assert_eq!(pair[1].start_ns, start_ns);
                    }
                }
            }
        }
    }
}
