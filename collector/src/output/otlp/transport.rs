//! One attempt at one request, over the chosen protocol and within the request timeout.

use std::time::Duration;

use http::uri::Scheme;
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use rustls::ClientConfig;

use super::{OtlpSettings, Protocol, failure::Failure, grpc, protobuf};
use crate::output::net::{
    client::{Client, Version},
    destination::Destination,
    tls::{self, TlsError},
};

/// Sends requests to a back end. It is a trait so that minutes of retries can be tested on a paused clock.
pub(super) trait Transport {
    async fn attempt(&mut self, request: ExportMetricsServiceRequest) -> Result<ExportMetricsServiceResponse, Failure>;
}

pub(crate) struct Network {
    destination: Destination,
    tls: ClientConfig,
    protocol: Protocol,
    gzip: bool,
    timeout: Duration,
    /// The client is kept only while its last request succeeded.
    client: Option<Client>,
}

impl Network {
    pub(super) fn new(destination: Destination, settings: &OtlpSettings) -> Result<Self, TlsError> {
        let tls = tls::client_config(&settings.tls, destination.url.scheme() == Some(&Scheme::HTTPS))?;
        let OtlpSettings { protocol, gzip, timeout, .. } = *settings;
        Ok(Self { destination, tls, protocol, gzip, timeout, client: None })
    }
}

impl Transport for Network {
    async fn attempt(&mut self, request: ExportMetricsServiceRequest) -> Result<ExportMetricsServiceResponse, Failure> {
        // A failed or cancelled attempt drops the client. The next one then looks the host up again, and does not
        // queue behind a connection that has silently died.
        let version = if self.protocol == Protocol::Grpc { Version::Http2 } else { Version::Http1 };
        let client = self.client.take().unwrap_or_else(|| Client::new(self.tls.clone(), version));
        let exchange = async {
            match self.protocol {
                Protocol::Grpc => grpc::export(&client, &self.destination, request, self.gzip, self.timeout).await,
                Protocol::HttpProtobuf => protobuf::export(&client, &self.destination, request, self.gzip).await,
            }
        };
        let response = tokio::time::timeout(self.timeout, exchange).await.map_err(|_| {
            Failure::timeout(format!("no answer within {}", humantime::format_duration(self.timeout)))
        })??;
        self.client = Some(client);
        Ok(response)
    }
}
