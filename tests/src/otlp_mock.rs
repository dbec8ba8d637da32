//! An OTLP/HTTP back end on loopback that keeps what it is sent.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, routing::post};
use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    common::v1::{KeyValue, any_value},
    metrics::v1::{DataPointFlags, Metric, NumberDataPoint, ResourceMetrics, metric::Data, number_data_point::Value},
};
use prost::Message;
use tokio::{net::TcpListener, runtime::Runtime};

use crate::{Labels, Metrics};

/// The mock. It takes uncompressed protobuf.
#[derive(Debug)]
pub struct OtlpMock {
    /// The value for `otlp.endpoint`.
    pub endpoint: String,
    bodies: Arc<Mutex<Vec<Bytes>>>,
    _runtime: Runtime,
}

/// One resource of a request.
#[derive(Debug)]
pub struct Resource {
    /// What describes it.
    pub attributes: Labels,
    /// Its gauges and counters, and the `_count` of each histogram. Ended series are left out.
    pub metrics: Metrics,
}

impl OtlpMock {
    /// A back end that accepts everything.
    pub fn accepting() -> Self {
        Self::start(false)
    }

    /// A back end that reads each request and never answers.
    pub fn hanging() -> Self {
        Self::start(true)
    }

    fn start(hangs: bool) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let bodies = Arc::<Mutex<Vec<Bytes>>>::default();
        let shared = bodies.clone();
        let receive = move |body: Bytes| async move {
            shared.lock().unwrap().push(body);
            if hangs {
                std::future::pending::<()>().await;
            }
            [(CONTENT_TYPE, "application/x-protobuf")]
        };
        runtime.spawn(axum::serve(listener, Router::new().route("/v1/metrics", post(receive))).into_future());
        Self { endpoint, bodies, _runtime: runtime }
    }

    /// The resources of each request so far, oldest request first.
    pub fn requests(&self) -> Vec<Vec<Resource>> {
        let bodies = self.bodies.lock().unwrap().clone();
        let requests = bodies.into_iter().map(|body| ExportMetricsServiceRequest::decode(body).expect("it is OTLP"));
        requests.map(|request| request.resource_metrics.into_iter().map(resource).collect()).collect()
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
