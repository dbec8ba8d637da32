//! One OTLP request over gRPC, with its status read as the OTLP specification says.

use std::{
    error::Error,
    future::ready,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse, metrics_service_client::MetricsServiceClient,
};
use tonic::{Code, Status, body::Body, codec::CompressionEncoding, codegen::Service, metadata::MetadataMap};
use tonic_types::StatusExt;

use super::failure::{CHECK_CREDENTIALS, CHECK_LOAD, CHECK_LOG, CHECK_PROTOCOL, CHECK_SIZE, Failure, Remedy};
use crate::output::net::{
    client::{Client, MAX_ANSWER_BYTES},
    destination::Destination,
};

/// `grpc-timeout` has eight digits, and tonic panics on what does not fit.
const MAX_TIMEOUT: Duration = Duration::from_secs(99_999_999);

pub(super) async fn export(
    client: &Client,
    destination: &Destination,
    message: ExportMetricsServiceRequest,
    gzip: bool,
    timeout: Duration,
) -> Result<ExportMetricsServiceResponse, Failure> {
    let channel = Unary { client, headers: &destination.headers };
    let mut service = MetricsServiceClient::with_origin(channel, destination.url.clone())
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_ANSWER_BYTES);
    if gzip {
        service = service.send_compressed(CompressionEncoding::Gzip);
    }
    let mut request = tonic::Request::new(message);
    request.set_timeout(timeout.min(MAX_TIMEOUT));
    service.export(request).await.map(tonic::Response::into_inner).map_err(|status| classify(&status))
}

fn classify(status: &Status) -> Failure {
    if let Some(failure) = status.source().and_then(|source| source.downcast_ref::<Failure>()) {
        return failure.clone();
    }
    let retry_info = status.get_details_retry_info();
    let retry = retry_info.as_ref().and_then(|info| info.retry_delay).map_or(Remedy::Retry, Remedy::RetryAfter);
    let (remedy, next_step) = match status.code() {
        Code::ResourceExhausted if retry_info.is_some() => (retry, CHECK_LOAD),
        Code::ResourceExhausted | Code::OutOfRange if says_too_large(status.message()) => (Remedy::Split, CHECK_SIZE),
        Code::ResourceExhausted => (Remedy::GiveUp, CHECK_LOAD),
        Code::Cancelled | Code::DeadlineExceeded | Code::Unavailable => (retry, CHECK_LOAD),
        Code::Aborted | Code::OutOfRange | Code::DataLoss => (retry, CHECK_LOG),
        Code::Unauthenticated | Code::PermissionDenied => (Remedy::GiveUp, CHECK_CREDENTIALS),
        Code::Unimplemented => {
            (Remedy::GiveUp, "check that the back end takes OTLP metrics at this endpoint, and gzip if that is on")
        }
        _ => (Remedy::GiveUp, CHECK_LOG),
    };
    Failure {
        remedy,
        cause: format!("gRPC {:?}", status.code()),
        server_message: status.message().to_owned(),
        next_step,
        may_be_stored: matches!(
            status.code(),
            Code::Cancelled | Code::DeadlineExceeded | Code::Aborted | Code::DataLoss
        ),
    }
}

/// Whether a status message says that the request was too large. That has no code of its own, and splitting a request
/// for an exhausted quota would only add load. Servers say "larger than max", "too large", "exceeds maximum size" or
/// "size limit".
fn says_too_large(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    ["larger than", "too large", "maximum size", "size limit"].iter().any(|words| message.contains(words))
}

/// Carries tonic's unary calls over our client, so that both protocols share TLS, limits and error messages.
struct Unary<'a> {
    client: &'a Client,
    headers: &'a HeaderMap,
}

impl<'a> Service<Request<Body>> for Unary<'a> {
    type Response = Response<Body>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Failure>> + 'a>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(call(self.client, self.headers.clone(), request))
    }
}

async fn call(client: &Client, mut headers: HeaderMap, request: Request<Body>) -> Result<Response<Body>, Failure> {
    let (mut head, body) = request.into_parts();
    // Where both name a header, gRPC's own wins.
    headers.extend(head.headers);
    head.headers = headers;
    let body = body.collect().await.map_err(|status| classify(&status))?.to_bytes();
    let answer = client.exchange(Request::from_parts(head, body)).await?;

    let has_status = |block: &HeaderMap| block.contains_key(Status::GRPC_STATUS);
    if !has_status(&answer.headers) && !answer.trailers.as_ref().is_some_and(has_status) {
        // A proxy answered, or a server of another kind.
        return Err(match answer.status {
            StatusCode::OK => Failure::new(Remedy::GiveUp, "HTTP 200 OK, but the answer is not gRPC", CHECK_PROTOCOL),
            _ => Failure::from_http(&answer),
        });
    }
    let trailers = answer.trailers.map(|trailers| Ok(without_bad_details(trailers)));
    let mut response = Response::new(Body::new(Full::new(answer.body).with_trailers(ready(trailers))));
    *response.status_mut() = answer.status;
    *response.headers_mut() = without_bad_details(answer.headers);
    Ok(response)
}

/// Removes status details that are not base64, because tonic panics on them.
fn without_bad_details(headers: HeaderMap) -> HeaderMap {
    const DETAILS: &str = "grpc-status-details-bin";
    let mut metadata = MetadataMap::from_headers(headers);
    if metadata.get_bin(DETAILS).is_some_and(|details| details.to_bytes().is_err()) {
        metadata.remove_bin(DETAILS);
    }
    metadata.into_headers()
}
