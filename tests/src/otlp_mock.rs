//! A back end on loopback that takes OTLP/HTTP and alerts, keeps what it is sent, and fails as it is told to.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::{
    Router,
    body::Bytes,
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER},
    },
    response::IntoResponse,
    routing::post,
};
use flate2::read::GzDecoder;
use opentelemetry_proto::tonic::{
    collector::{logs::v1::ExportLogsServiceRequest, metrics::v1::ExportMetricsServiceRequest},
    common::v1::{AnyValue, KeyValue, any_value},
    logs::v1::ResourceLogs,
    metrics::v1::{DataPointFlags, Metric, NumberDataPoint, ResourceMetrics, metric::Data, number_data_point::Value},
};
use prost::Message;
use tokio::{io::AsyncWriteExt, net::TcpListener, runtime::Runtime};

use crate::{Labels, Metrics, Port, Source};

/// The mock. It takes protobuf, plain or gzipped.
#[derive(Debug)]
pub struct OtlpMock {
    /// The value for `otlp.endpoint`, and for `alertmanager.urls`.
    pub endpoint: String,
    seen: Arc<Recorded>,
    port: Port,
    runtime: Option<Runtime>,
}

#[derive(Debug, Default)]
struct Recorded {
    exports: Mutex<Vec<Bytes>>,
    logs: Mutex<Vec<Bytes>>,
    alerts: Mutex<Vec<serde_json::Value>>,
    refused: AtomicUsize,
}

/// How an [`OtlpMock`] answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MockBehaviour {
    /// It accepts everything.
    Healthy,
    /// It accepts metrics and alerts, and has no route for logs.
    MetricsOnly,
    /// Nothing listens.
    Down,
    /// It reads each request and never answers.
    Hanging,
    /// It answers 429, and asks for a second's pause.
    Throttling,
    /// It answers with a megabyte that is not HTTP.
    Garbage,
}

/// One resource of a request.
#[derive(Debug)]
pub struct Resource {
    /// The resource's attributes.
    pub attributes: Labels,
    /// Its gauges and counters, and each histogram's `_count`, or its total `_in_exponential_buckets`. Ended series are
    /// left out.
    pub metrics: Metrics,
}

impl OtlpMock {
    /// A back end that accepts everything.
    pub fn accepting() -> Self {
        Self::new(MockBehaviour::Healthy)
    }

    /// A back end with the given behaviour.
    pub fn new(behaviour: MockBehaviour) -> Self {
        let port = Port::reserve();
        let mut mock = Self { endpoint: port.url(""), seen: Arc::default(), port, runtime: None };
        mock.set(behaviour);
        mock
    }

    /// Breaks every connection, forgets what it was sent, and starts anew.
    pub fn set(&mut self, behaviour: MockBehaviour) {
        (self.runtime, self.seen) = (None, Arc::default());
        if behaviour == MockBehaviour::Down {
            return;
        }
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind(&self.port.address)).unwrap();
        let route = |keep: fn(&Recorded, Bytes)| {
            let seen = self.seen.clone();
            post(async move |headers: HeaderMap, mut body: Bytes| {
                if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
                    let mut plain = Vec::new();
                    io::copy(&mut GzDecoder::new(&*body), &mut plain).unwrap();
                    body = plain.into();
                }
                if behaviour == MockBehaviour::Throttling {
                    seen.refused.fetch_add(1, Relaxed);
                    return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")]).into_response();
                }
                keep(&seen, body);
                if behaviour == MockBehaviour::Hanging {
                    std::future::pending::<()>().await;
                }
                [(CONTENT_TYPE, "application/x-protobuf")].into_response()
            })
        };
        let exports = route(|seen, body| seen.exports.lock().unwrap().push(body));
        let alerts = route(|seen, body| {
            seen.alerts.lock().unwrap().extend(serde_json::from_slice::<Vec<serde_json::Value>>(&body).unwrap());
        });
        if behaviour == MockBehaviour::Garbage {
            runtime.spawn(babble(listener, self.seen.clone()));
        } else {
            let router = Router::new().route("/v1/metrics", exports).route("/api/v2/alerts", alerts);
            let logs = route(|seen, body| seen.logs.lock().unwrap().push(body));
            let router = if behaviour == MockBehaviour::MetricsOnly { router } else { router.route("/v1/logs", logs) };
            runtime.spawn(axum::serve(listener, router).into_future());
        }
        self.runtime = Some(runtime);
    }

    /// How many requests it has throttled or answered with garbage.
    pub fn refused(&self) -> usize {
        self.seen.refused.load(Relaxed)
    }

    /// The size of the newest export.
    pub fn export_bytes(&self) -> usize {
        self.seen.exports.lock().unwrap().last().map_or(0, Bytes::len)
    }

    /// Every log record, oldest first, as its attributes. Those of its resource are among them, as are `body`, `event` and
    /// `severity`.
    pub fn logs(&self) -> Vec<Labels> {
        let bodies = self.seen.logs.lock().unwrap().clone();
        let requests = bodies.into_iter().map(|body| ExportLogsServiceRequest::decode(body).expect("it is OTLP"));
        let mut all = Vec::new();
        for ResourceLogs { resource, scope_logs, .. } in requests.flat_map(|request| request.resource_logs) {
            for record in scope_logs.into_iter().flat_map(|scope| scope.log_records) {
                let attributes = [resource.clone().unwrap_or_default().attributes, record.attributes].concat();
                let own =
                    [("body", shown(record.body)), ("event", record.event_name), ("severity", record.severity_text)];
                let attributes = attributes.into_iter().map(|it| (it.key, shown(it.value)));
                all.push(attributes.chain(own.map(|(key, value)| (key.into(), value))).collect());
            }
        }
        all
    }

    /// Every alert that was posted, oldest first.
    pub fn alerts(&self) -> Vec<serde_json::Value> {
        self.seen.alerts.lock().unwrap().clone()
    }

    /// The resources of each request so far, in the order of their timestamps, as a real back end keeps them. A last
    /// flush can arrive before the export that it cancelled.
    pub fn requests(&self) -> Vec<Vec<Resource>> {
        let bodies = self.seen.exports.lock().unwrap().clone();
        let decode = |body| ExportMetricsServiceRequest::decode(body).expect("it is OTLP");
        let mut requests = Vec::from_iter(bodies.into_iter().map(decode));
        requests.sort_by_cached_key(timestamp);
        requests.into_iter().map(|request| request.resource_metrics.into_iter().map(resource).collect()).collect()
    }
}

fn timestamp(request: &ExportMetricsServiceRequest) -> Option<u64> {
    let metrics = request.resource_metrics.iter().flat_map(|it| &it.scope_metrics).flat_map(|it| &it.metrics);
    let newest = |metric: &Metric| match metric.data.as_ref()? {
        Data::Gauge(it) => it.data_points.iter().map(|point| point.time_unix_nano).max(),
        Data::Sum(it) => it.data_points.iter().map(|point| point.time_unix_nano).max(),
        Data::Histogram(it) => it.data_points.iter().map(|point| point.time_unix_nano).max(),
        Data::ExponentialHistogram(it) => it.data_points.iter().map(|point| point.time_unix_nano).max(),
        Data::Summary(_) => None,
    };
    metrics.filter_map(newest).max()
}

impl Source for OtlpMock {
    fn name(&self) -> String {
        self.endpoint.clone()
    }

    /// What the newest request holds.
    fn metrics(&self) -> Metrics {
        let body = self.seen.exports.lock().unwrap().last().cloned().unwrap_or_default();
        let resources = ExportMetricsServiceRequest::decode(body).expect("it is OTLP").resource_metrics;
        resources.into_iter().flat_map(|it| it.scope_metrics).flat_map(|scope| scope.metrics).flat_map(series).collect()
    }
}

async fn babble(listener: TcpListener, seen: Arc<Recorded>) {
    let noise: Arc<[u8]> = std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20).collect();
    while let Ok((mut stream, _)) = listener.accept().await {
        seen.refused.fetch_add(1, Relaxed);
        let noise = noise.clone();
        tokio::spawn(async move { stream.write_all(&noise).await });
    }
}

fn resource(sent: ResourceMetrics) -> Resource {
    Resource {
        attributes: labels(sent.resource.unwrap_or_default().attributes),
        metrics: sent.scope_metrics.into_iter().flat_map(|scope| scope.metrics).flat_map(series).collect(),
    }
}

fn series(Metric { name, data, .. }: Metric) -> Vec<(String, Labels, f64)> {
    let is_live = |flags: u32| flags & DataPointFlags::NoRecordedValueMask as u32 == 0;
    let number = |point: NumberDataPoint| {
        let value = match point.value.filter(|_| is_live(point.flags))? {
            Value::AsDouble(value) => value,
            Value::AsInt(value) => value as f64,
        };
        Some((name.clone(), labels(point.attributes), value))
    };
    match data {
        Some(Data::Gauge(gauge)) => gauge.data_points.into_iter().filter_map(number).collect(),
        Some(Data::Sum(sum)) => sum.data_points.into_iter().filter_map(number).collect(),
        Some(Data::Histogram(histogram)) => (histogram.data_points.into_iter().filter(|point| is_live(point.flags)))
            .map(|point| (format!("{name}_count"), labels(point.attributes), point.count as f64))
            .collect(),
        Some(Data::ExponentialHistogram(histogram)) => {
            let live = histogram.data_points.into_iter().filter(|point| is_live(point.flags));
            live.map(|point| {
                let positive: u64 = point.positive.iter().flat_map(|buckets| &buckets.bucket_counts).sum();
                (
                    format!("{name}_in_exponential_buckets"),
                    labels(point.attributes),
                    (point.zero_count + positive) as f64,
                )
            })
            .collect()
        }
        other => panic!("{name} is of an unexpected kind: {other:?}"),
    }
}

fn labels(attributes: Vec<KeyValue>) -> Labels {
    let label = |KeyValue { key, value, .. }| match value.and_then(|any| any.value) {
        Some(any_value::Value::StringValue(text)) => (key, text),
        other => panic!("{key} is not a string: {other:?}"),
    };
    attributes.into_iter().map(label).collect()
}

fn shown(value: Option<AnyValue>) -> String {
    match value.and_then(|any| any.value) {
        Some(any_value::Value::StringValue(text)) => text,
        Some(any_value::Value::IntValue(number)) => number.to_string(),
        Some(any_value::Value::DoubleValue(number)) => number.to_string(),
        Some(any_value::Value::ArrayValue(list)) => {
            Vec::from_iter(list.values.into_iter().map(Some).map(shown)).join(", ")
        }
        other => panic!("a log record has an unexpected value: {other:?}"),
    }
}
