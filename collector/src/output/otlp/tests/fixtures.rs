//! What the tests share: snapshots built from the catalog, settings, a captured log, and requests flattened into
//! points.

use std::{
    io,
    sync::{Arc, Mutex, Once},
    time::{Duration, SystemTime},
};

use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    common::v1::{KeyValue, any_value},
    metrics::v1::{ExponentialHistogramDataPoint, HistogramDataPoint, metric::Data, number_data_point},
};
use tracing::subscriber::DefaultGuard;

use crate::{
    output::otlp::{
        ExportStats, OtlpSettings, Protocol,
        resource::AppResource,
        streams::{ProcessSeries, Snapshot},
    },
    report::{HasSeries, Health, Histogram, Series, Value},
    report::{Metric, catalog},
};

pub(super) const BOTH: [Protocol; 2] = [Protocol::Grpc, Protocol::HttpProtobuf];
pub(super) const SINCE_NS: u64 = 1_600_000_000_000_000_000;

#[derive(Clone)]
pub(super) struct App {
    pub(super) origin: AppResource,
    pub(super) since: SystemTime,
    rows: Vec<(&'static Metric, Vec<String>, Amount)>,
}

#[derive(Clone)]
enum Amount {
    Plain(Value<'static>),
    Histogram(Box<Histogram>),
}

impl App {
    pub(super) fn new(name: &str) -> Self {
        let origin = AppResource { system: "shop".into(), name: name.into(), resource: Vec::new() };
        Self { origin, since: SystemTime::UNIX_EPOCH + Duration::from_nanos(SINCE_NS), rows: Vec::new() }
    }

    pub(super) fn attribute(mut self, key: &str, value: impl ToString) -> Self {
        self.origin.resource.push((key.into(), value.to_string()));
        self
    }

    pub(super) fn enqueued(self, count: u64) -> Self {
        self.with(&catalog::ENQUEUED, &["orders", "user"], Value::Counter(count))
    }

    pub(super) fn dwell(mut self, histogram: Histogram) -> Self {
        self.rows.push((&catalog::DWELL, vec!["orders".into(), "user".into()], Amount::Histogram(histogram.into())));
        self
    }

    /// A queue length for each actor, equal to its number.
    pub(super) fn actors(self, numbers: std::ops::Range<u32>) -> Self {
        numbers.fold(self, |app, n| {
            app.with(&catalog::QUEUE_LENGTH, &["orders", &format!("a-{n}"), "user"], Value::Gauge(n.into()))
        })
    }

    /// `labels` follow `actor_system` and `process`.
    pub(super) fn with(mut self, metric: &'static Metric, labels: &[&str], value: Value<'static>) -> Self {
        self.rows.push((metric, labels.iter().map(|&label| label.into()).collect(), Amount::Plain(value)));
        self
    }
}

impl Snapshot for Vec<App> {
    fn has_processes(&self) -> bool {
        !self.is_empty()
    }

    fn processes(&self) -> impl Iterator<Item = ProcessSeries<'_>> {
        self.iter().map(|app| {
            let series = app.rows.iter().map(|(metric, labels, amount)| Series {
                metric,
                label_values: [&app.origin.system, &app.origin.name].into_iter().chain(labels).map(|s| &**s).collect(),
                value: match amount {
                    Amount::Plain(value) => *value,
                    Amount::Histogram(histogram) => Value::Histogram(histogram),
                },
                since: app.since,
            });
            ProcessSeries { origin: app.origin.clone(), has_ended: false, series: series.collect() }
        })
    }
}

/// One app with one counter.
pub(super) fn shop(enqueued: u64) -> Vec<App> {
    vec![App::new("web").enqueued(enqueued)]
}

pub(super) fn settings(protocol: Protocol, endpoint: &str) -> OtlpSettings {
    OtlpSettings {
        endpoint: endpoint.parse().unwrap(),
        protocol,
        timeout: Duration::from_secs(60),
        export_interval: Duration::from_secs(3600),
        export_timeout: Duration::from_secs(60),
        ..OtlpSettings::default()
    }
}

pub(super) fn health(stats: &ExportStats) -> Health {
    let mut health = Health::default();
    stats.add_to(&mut health);
    health
}

/// The counters that [`ExportStats`] gives as series.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub(super) success: u64,
    pub(super) failure: u64,
    pub(super) retries: u64,
    pub(super) accepted: u64,
    pub(super) rejected: u64,
    pub(super) dropped: u64,
}

impl Counts {
    pub(super) fn of(stats: &ExportStats) -> Self {
        let health = health(stats);
        let series = health.series();
        let count = |metric: &Metric, labels: &[&str]| match series
            .iter()
            .find(|s| s.name() == metric.name && s.label_values == labels)
            .map(Series::value)
        {
            Some(Value::Counter(count)) => count,
            other => panic!("{} {labels:?} is {other:?}", metric.name),
        };
        Self {
            success: count(&catalog::EXPORTS, &["success"]),
            failure: count(&catalog::EXPORTS, &["failure"]),
            retries: count(&catalog::EXPORT_RETRIES, &[]),
            accepted: count(&catalog::EXPORT_POINTS, &["accepted"]),
            rejected: count(&catalog::EXPORT_POINTS, &["rejected"]),
            dropped: count(&catalog::EXPORT_POINTS, &["dropped"]),
        }
    }
}

/// A data point, with the fields of the metric and the resource that contain it.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub(super) resource: String,
    pub(super) name: String,
    pub(super) labels: String,
    pub(super) start_ns: u64,
    pub(super) time_ns: u64,
    pub(super) ended: bool,
    /// For a histogram, its count.
    pub(super) value: f64,
    pub(super) histogram: Option<HistogramDataPoint>,
    pub(super) exponential: Option<ExponentialHistogramDataPoint>,
}

pub(super) fn points<'a>(requests: impl IntoIterator<Item = &'a ExportMetricsServiceRequest>) -> Vec<Point> {
    let mut points = Vec::new();
    for group in requests.into_iter().flat_map(|request| &request.resource_metrics) {
        let resource = text(&group.resource.as_ref().unwrap().attributes);
        for metric in group.scope_metrics.iter().flat_map(|scope| &scope.metrics) {
            let point = |attributes: &[KeyValue], start_ns, time_ns, flags, value, histogram| Point {
                resource: resource.clone(),
                name: metric.name.clone(),
                labels: text(attributes),
                start_ns,
                time_ns,
                ended: flags == 1,
                value,
                histogram,
                exponential: None,
            };
            let numbers = match metric.data.as_ref().unwrap() {
                Data::Gauge(gauge) => &gauge.data_points,
                Data::Sum(sum) => &sum.data_points,
                Data::Histogram(histogram) => {
                    points.extend(histogram.data_points.iter().map(|p| {
                        let (start, time) = (p.start_time_unix_nano, p.time_unix_nano);
                        point(&p.attributes, start, time, p.flags, p.count as f64, Some(p.clone()))
                    }));
                    continue;
                }
                Data::ExponentialHistogram(histogram) => {
                    points.extend(histogram.data_points.iter().map(|p| {
                        let (start, time) = (p.start_time_unix_nano, p.time_unix_nano);
                        let point = point(&p.attributes, start, time, p.flags, p.count as f64, None);
                        Point { exponential: Some(p.clone()), ..point }
                    }));
                    continue;
                }
                other => panic!("unexpected {other:?}"),
            };
            points.extend(numbers.iter().map(|p| {
                let value = match p.value.unwrap() {
                    number_data_point::Value::AsDouble(value) => value,
                    number_data_point::Value::AsInt(value) => value as f64,
                };
                point(&p.attributes, p.start_time_unix_nano, p.time_unix_nano, p.flags, value, None)
            }));
        }
    }
    points
}

/// `key=value,…`, sorted.
fn text(attributes: &[KeyValue]) -> String {
    let pair = |pair: &KeyValue| match pair.value.as_ref().and_then(|value| value.value.as_ref()) {
        Some(any_value::Value::StringValue(value)) => format!("{}={value}", pair.key),
        other => panic!("{} is {other:?}", pair.key),
    };
    let mut pairs: Vec<_> = attributes.iter().map(pair).collect();
    pairs.sort();
    pairs.join(",")
}

/// What this thread, and any exporter that it starts, logs.
pub(super) struct Log {
    text: Sink,
    _guard: DefaultGuard,
}

impl Log {
    pub(super) fn capture() -> Self {
        // tracing caches for each call site whether anyone listens, and may ask only the thread that gets there first.
        static LISTENER: Once = Once::new();
        LISTENER.call_once(|| std::mem::forget(tracing::Dispatch::new(tracing_subscriber::fmt().finish())));
        let text = Sink::default();
        let sink = text.clone();
        let subscriber = tracing_subscriber::fmt().with_ansi(false).with_max_level(tracing::Level::DEBUG);
        Self { text, _guard: tracing::subscriber::set_default(subscriber.with_writer(move || sink.clone()).finish()) }
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8(self.text.0.lock().unwrap().clone()).unwrap()
    }

    /// The exporter's lines at `level`.
    pub(super) fn at(&self, level: &str) -> Vec<String> {
        self.text().lines().filter(|line| line.contains(level) && line.contains("otlp::")).map(Into::into).collect()
    }

    #[track_caller]
    pub(super) fn assert_one_warning(&self, with: &[&str]) {
        let warnings = self.at("WARN");
        assert!(warnings.len() == 1 && with.iter().all(|words| warnings[0].contains(words)), "{with:?}: {warnings:#?}");
    }
}

#[derive(Clone, Default)]
struct Sink(Arc<Mutex<Vec<u8>>>);

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
