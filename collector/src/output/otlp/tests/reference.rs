//! Our histogram beside the one that the OpenTelemetry SDK makes of the same samples.

use opentelemetry::{KeyValue, metrics::MeterProvider};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_sdk::metrics::SdkMeterProvider;

use super::{
    fixtures::{App, BOTH},
    mock::{Mock, flush},
};
use crate::{output::otlp::Protocol, report::Histogram, report::catalog::DWELL};

/// Name, unit, description and temporality.
fn heading(mock: &Mock) -> (String, String, String, i32) {
    let metric = mock.state().accepted[0].resource_metrics[0].scope_metrics[0].metrics[0].clone();
    let Some(Data::Histogram(histogram)) = metric.data else { panic!("not an explicit histogram") };
    (metric.name, metric.unit, metric.description, histogram.aggregation_temporality)
}

#[tokio::test]
async fn the_same_samples_through_opentelemetry_otlp_and_our_exporter_decode_to_the_same_histogram() {
    let bounds: Vec<f64> = Histogram::default().buckets().map(|(bound, _)| bound).filter(|b| b.is_finite()).collect();
    let mut random = fastrand::Rng::with_seed(7);
    let mut samples_ns = vec![0, 3_600_000_000_000];
    samples_ns.extend(bounds.iter().map(|bound| (bound * 1e9).round() as u64).flat_map(|ns| [ns - 1, ns, ns + 1]));
    samples_ns.extend((0..1_000).map(|_| 10_f64.powf(random.f64() * 12.0) as u64));

    let reference = Mock::start(Protocol::Grpc).await;
    let endpoint = format!("http://{}", reference.address);
    let exporter = opentelemetry_otlp::MetricExporter::builder().with_tonic().with_endpoint(endpoint).build().unwrap();
    let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter).build();
    let meter = provider.meter("reference");
    let instrument = meter
        .f64_histogram(DWELL.name)
        .with_unit(DWELL.unit)
        .with_description(DWELL.help)
        .with_boundaries(bounds)
        .build();
    let labels = [("actor_system", "shop"), ("process", "web"), ("actor_type", "orders"), ("queue_kind", "user")];
    let labels = labels.map(|(key, value)| KeyValue::new(key, value));

    let mut histogram = Histogram::default();
    for sample_ns in samples_ns {
        let weight = random.u64(1..=8);
        histogram.record(sample_ns, weight);
        (0..weight).for_each(|_| instrument.record(sample_ns as f64 / 1e9, &labels));
    }
    tokio::task::spawn_blocking(move || provider.shutdown()).await.unwrap().unwrap();
    let theirs = reference.points().remove(0);
    let expected = theirs.histogram.unwrap();

    for protocol in BOTH {
        let mock = Mock::start(protocol).await;
        flush(&mock.settings(), vec![App::new("web").dwell(histogram.clone())]).await;
        let ours = mock.points().remove(0);
        let actual = ours.histogram.unwrap();
        assert_eq!((heading(&mock), &ours.labels), (heading(&reference), &theirs.labels));
        assert_eq!(actual.explicit_bounds, expected.explicit_bounds);
        assert_eq!((&actual.bucket_counts, actual.count), (&expected.bucket_counts, expected.count));
        // The SDK adds floats where we add whole nanoseconds.
        assert!((actual.sum() / expected.sum() - 1.0).abs() < 1e-12);
    }
}
