//! The telemetry that an app already has: the real libraries, set up as an app would.

use std::{sync::LazyLock, time::Duration};

use actorscope_tests::{Metrics, OtlpMock, Source};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{MetricExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    metrics::{PeriodicReader, SdkMeterProvider},
};

/// The recorder uses the naming option that changes metric names the most.
static RECORDER: LazyLock<PrometheusHandle> =
    LazyLock::new(|| PrometheusBuilder::new().with_recommended_naming(true).install_recorder().unwrap());

/// One process's part of the global recorder, which all tests share.
pub(crate) struct Recorder(&'static str);

impl Recorder {
    pub(crate) fn of(process: &'static str) -> Self {
        LazyLock::force(&RECORDER);
        Self(process)
    }

    pub(crate) fn text(&self) -> String {
        RECORDER.render()
    }
}

impl Source for Recorder {
    fn name(&self) -> String {
        "metrics-exporter-prometheus".into()
    }

    fn metrics(&self) -> Metrics {
        let all = Metrics::parse(&self.text());
        let own = all.iter().filter(|(_, labels, _)| labels.get("process").is_some_and(|name| name == self.0));
        own.map(|(name, labels, value)| (name.into(), labels.clone(), value)).collect()
    }
}

/// A provider that exports to `endpoint` when it is flushed.
pub(crate) fn provider(endpoint: &str) -> SdkMeterProvider {
    let exporter = MetricExporter::builder().with_http().with_http_client(Direct);
    let exporter = exporter.with_endpoint(format!("{endpoint}/v1/metrics")).build().unwrap();
    let reader = PeriodicReader::builder(exporter).with_interval(Duration::from_secs(3600)).build();
    let resource = Resource::builder_empty().with_service_name("shop").build();
    SdkMeterProvider::builder().with_resource(resource).with_reader(reader).build()
}

/// A provider with a mock behind it. Each reading is a new export.
pub(crate) struct Otlp {
    provider: SdkMeterProvider,
    backend: OtlpMock,
}

impl Otlp {
    pub(crate) fn new() -> Self {
        let backend = OtlpMock::accepting();
        Self { provider: provider(&backend.endpoint), backend }
    }

    pub(crate) fn meter(&self) -> Meter {
        self.provider.meter("shop")
    }
}

impl Source for Otlp {
    fn name(&self) -> String {
        "opentelemetry-otlp".into()
    }

    fn metrics(&self) -> Metrics {
        self.provider.force_flush().unwrap();
        self.backend.requests().pop().unwrap().remove(0).metrics
    }
}

/// An HTTP client that uses no proxy. The default client would follow the machine's proxy settings, away from loopback.
#[derive(Debug)]
struct Direct;

#[async_trait::async_trait]
impl HttpClient for Direct {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let (head, mut body) = agent.run(request.map(Vec::from))?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}
