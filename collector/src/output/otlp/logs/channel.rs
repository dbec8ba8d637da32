//! One attempt to send one record, with the endpoint, TLS and headers of the settings.
//!
//! `opentelemetry-otlp` would add headers from this process's environment, which the settings have already weighed. So
//! each request's are replaced on its way out.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use bytes::Bytes;
use http::{
    HeaderMap, Request, Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
    uri::Scheme,
};
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Compression, RetryPolicy, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    logs::{LogBatch, LogExporter},
};
use rustls::ClientConfig;
use tonic::{codegen::Service, metadata::MetadataMap, transport::Endpoint};

use super::record;
use crate::{
    incident::Event,
    output::{
        net::{
            client::{Client, Version, connector},
            destination::Destination,
            tls,
        },
        otlp::{
            OtlpError, OtlpSettings, Protocol,
            failure::{CHECK_ADDRESS, CHECK_LOG, Failure, Remedy},
            resource::{AppResource, Resources},
        },
    },
};

/// The gRPC codes that the OTLP specification says to retry, and the one that tonic gives a broken connection.
const RETRIED_CODES: [&str; 7] =
    ["Cancelled", "DeadlineExceeded", "Aborted", "OutOfRange", "Unavailable", "DataLoss", "Unknown"];

/// Where the records go.
#[derive(Clone)]
pub(crate) struct LogBackend {
    destination: Destination,
    tls: ClientConfig,
    settings: OtlpSettings,
    resources: Arc<Mutex<Resources>>,
}

impl LogBackend {
    /// Loads the TLS files, and connects to nothing.
    pub(crate) fn new(settings: &OtlpSettings) -> Result<Self, OtlpError> {
        let destination = settings.destination().ok_or(OtlpError::Endpoint)?;
        let tls = tls::client_config(&settings.tls, destination.url.scheme() == Some(&Scheme::HTTPS))?;
        Ok(Self { destination, tls, settings: settings.clone(), resources: Arc::new(Resources::new(settings).into()) })
    }

    pub(super) fn shown(&self) -> String {
        self.destination.shown()
    }

    /// Records are rare, so each has a connection of its own. The failure holds no secret.
    pub(super) async fn send(&self, event: &Event) -> Result<(), Failure> {
        let http_failure = Arc::new(Mutex::new(None));
        let built = match self.settings.protocol {
            Protocol::HttpProtobuf => self.over_http(http_failure.clone()),
            Protocol::Grpc => self.over_grpc(),
        };
        let mut exporter =
            built.map_err(|error| Failure::new(Remedy::GiveUp, self.destination.secrets.quote(&error), CHECK_LOG))?;
        exporter.set_resource(&self.resource(event));
        let (record, scope, limit) = (record::of(event), record::scope(), self.settings.timeout);
        let records = [(&record, &scope)];
        let failure = match tokio::time::timeout(limit, exporter.export(LogBatch::new(&records))).await {
            Ok(Ok(())) => return Ok(()),
            Err(_) => Failure::timeout(format!("no answer within {}", humantime::format_duration(limit))),
            Ok(Err(error)) => {
                let failure = http_failure.lock().unwrap_or_else(PoisonError::into_inner).take();
                failure.unwrap_or_else(|| of_grpc(&error.to_string()))
            }
        };
        let quote = |text: &str| self.destination.secrets.quote(text);
        Err(Failure { cause: quote(&failure.cause), server_message: quote(&failure.server_message), ..failure })
    }

    /// The same as that of the process's metrics.
    fn resource(&self, event: &Event) -> Resource {
        let mut names = event.incident.subject.path().map(String::from);
        let (system, name) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
        let app = AppResource { system, name, resource: event.resource.to_vec() };
        let attributes = self.resources.lock().unwrap_or_else(PoisonError::into_inner).complete(app).resource;
        Resource::builder_empty()
            .with_attributes(attributes.into_iter().map(|(key, value)| KeyValue::new(key, value)))
            .build()
    }

    fn over_http(&self, failure: Arc<Mutex<Option<Failure>>>) -> Result<opentelemetry_otlp::LogExporter, String> {
        let client = Client::new(self.tls.clone(), Version::Http1);
        let builder = (opentelemetry_otlp::LogExporter::builder().with_http())
            .with_protocol(opentelemetry_otlp::Protocol::HttpBinary)
            .with_endpoint(self.destination.url.to_string())
            .with_http_client(OwnClient { client, headers: self.destination.headers.clone(), failure })
            .with_retry_policy(RetryPolicy::disabled());
        let builder = if self.settings.gzip { builder.with_compression(Compression::Gzip) } else { builder };
        builder.build().map_err(|error| error.to_string())
    }

    fn over_grpc(&self) -> Result<opentelemetry_otlp::LogExporter, String> {
        let Destination { url, headers, .. } = self.destination.clone();
        // The connector does the TLS. If tonic saw `https`, it might want to do so too.
        let plain = format!("http://{}", url.authority().map_or("", |authority| authority.as_str()));
        let endpoint = Endpoint::from_shared(plain).map_err(|error| error.to_string())?.origin(url.clone());
        let mut connector = connector(self.tls.clone(), Version::Http2);
        let channel = endpoint.connect_with_connector_lazy(tower::service_fn(move |_| connector.call(url.clone())));
        let with_own_headers = move |mut request: tonic::Request<()>| {
            *request.metadata_mut() = MetadataMap::from_headers(headers.clone());
            Ok(request)
        };
        let builder = (opentelemetry_otlp::LogExporter::builder().with_tonic())
            .with_channel(channel)
            .with_interceptor(with_own_headers)
            .with_retry_policy(RetryPolicy::disabled());
        let builder = if self.settings.gzip { builder.with_compression(Compression::Gzip) } else { builder };
        builder.build().map_err(|error| error.to_string())
    }
}

/// The library gives a gRPC status only as a part of its error's text.
fn of_grpc(error: &str) -> Failure {
    let status = error.split_once("gRPC code: ").map_or(error, |(_, status)| status);
    let remedy = if RETRIED_CODES.iter().any(|code| status.starts_with(code)) { Remedy::Retry } else { Remedy::GiveUp };
    Failure::new(remedy, format!("gRPC {status}"), CHECK_ADDRESS)
}

/// Carries the library's request over our client, and keeps why it failed, which the library's error leaves out.
struct OwnClient {
    client: Client,
    headers: HeaderMap,
    failure: Arc<Mutex<Option<Failure>>>,
}

#[async_trait]
impl HttpClient for OwnClient {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let theirs = std::mem::replace(request.headers_mut(), self.headers.clone());
        for name in [CONTENT_TYPE, CONTENT_ENCODING] {
            request.headers_mut().extend(theirs.get(&name).map(|value| (name, value.clone())));
        }
        let failure = match self.client.exchange(request).await {
            Ok(answer) if answer.status.is_success() => return Ok(Response::new(answer.body)),
            Ok(answer) => Failure::from_http(&answer),
            Err(error) => error.into(),
        };
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(failure.clone());
        Err(failure.into())
    }
}

impl fmt::Debug for OwnClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnClient").finish_non_exhaustive()
    }
}
