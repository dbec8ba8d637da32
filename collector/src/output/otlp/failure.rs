//! Why a request failed, what the exporter may do about it, and what the operator should do.

use std::{
    error::Error,
    io, iter,
    time::{Duration, SystemTime},
};

use http::{StatusCode, header::RETRY_AFTER};
use prost::Message;

use crate::output::net::client::{Answer, ClientError};

pub(super) const CHECK_PROTOCOL: &str =
    "check the endpoint, its scheme and the protocol: grpc is usually on port 4317, http/protobuf on 4318";
pub(super) const CHECK_CREDENTIALS: &str = "check the credentials in the OTLP headers";
pub(super) const CHECK_LOAD: &str = "check the back end's health and rate limits, or export less often";
pub(super) const CHECK_SIZE: &str = "raise the request size limit of the back end, or of the proxy before it";
pub(super) const CHECK_LOG: &str = "look for the reason in the back end's log";
const CHECK_SPEED: &str = "check that the back end is reachable and keeps up, or raise the OTLP timeouts";
const CHECK_REPLICAS: &str = "check whether replicas share a host name, and so write the same series; if so, give each \
                              its own ACTORSCOPE_PROCESS, or set otlp.instance_id to unique";
pub(super) const CHECK_ADDRESS: &str =
    "check that the back end runs at this host and port: grpc is usually on port 4317, http/protobuf on 4318";
const CHECK_TLS: &str = "check that the port speaks TLS, that the CA file and host name fit the server's certificate, \
                         and whether the server wants a client certificate";
const CHECK_CONNECTION: &str = "check that the back end is healthy, whether it wants https or a client certificate, \
                                and the protocol: grpc is usually on port 4317, http/protobuf on 4318";
const CHECK_PATH: &str = "check the endpoint's path (usually /v1/metrics for http/protobuf, none for grpc), \
                          and that the back end's OTLP receiver is on and speaks this protocol";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub(super) struct Failure {
    pub(super) remedy: Remedy,
    pub(super) cause: String,
    /// The back end's own words, which may echo a secret.
    pub(super) server_message: String,
    pub(super) next_step: &'static str,
    /// Whether the back end may have stored the points all the same.
    pub(super) may_be_stored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    Retry,
    /// The back end is throttling: send it nothing for this long.
    RetryAfter(Duration),
    /// Send the same points in smaller requests.
    Split,
    GiveUp,
}

impl Failure {
    pub(super) fn new(remedy: Remedy, cause: impl Into<String>, next_step: &'static str) -> Self {
        Self { remedy, cause: cause.into(), server_message: String::new(), next_step, may_be_stored: false }
    }

    /// A request that has left, and has had no answer in time.
    pub(super) fn timeout(cause: impl Into<String>) -> Self {
        Self { may_be_stored: true, ..Self::new(Remedy::Retry, cause, CHECK_SPEED) }
    }

    /// Reads an HTTP status other than success, as the OTLP specification does.
    pub(super) fn from_http(answer: &Answer) -> Self {
        let (remedy, next_step) = match answer.status {
            StatusCode::TOO_MANY_REQUESTS
            | StatusCode::BAD_GATEWAY
            | StatusCode::SERVICE_UNAVAILABLE
            | StatusCode::GATEWAY_TIMEOUT => {
                (retry_after(answer).map_or(Remedy::Retry, Remedy::RetryAfter), CHECK_LOAD)
            }
            StatusCode::PAYLOAD_TOO_LARGE => (Remedy::Split, CHECK_SIZE),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => (Remedy::GiveUp, CHECK_CREDENTIALS),
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => (Remedy::GiveUp, CHECK_PATH),
            StatusCode::UNSUPPORTED_MEDIA_TYPE => (Remedy::GiveUp, CHECK_PROTOCOL),
            status if status.is_redirection() => (Remedy::GiveUp, "set the endpoint to the URL that it redirects to"),
            _ => (Remedy::GiveUp, CHECK_LOG),
        };
        // The specification asks for a protobuf `Status`; Prometheus and most proxies send text.
        let server_message = match tonic_types::Status::decode(answer.body.clone()) {
            Ok(status) if !status.message.is_empty() => status.message,
            _ => String::from_utf8_lossy(&answer.body).into_owned(),
        };
        let next_step = if says_out_of_order(&server_message) { CHECK_REPLICAS } else { next_step };
        // A proxy gives these two when it has passed the request on and lost the answer.
        let may_be_stored = matches!(answer.status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT);
        Self { remedy, cause: format!("HTTP {}", answer.status), server_message, next_step, may_be_stored }
    }
}

/// Whether these are Prometheus's words for a series that has a point as new or newer. Our own timestamps only rise, so
/// another writer is the likely cause.
fn says_out_of_order(message: &str) -> bool {
    ["out of order sample", "duplicate sample for timestamp"].iter().any(|words| message.contains(words))
}

fn retry_after(answer: &Answer) -> Option<Duration> {
    let header = |name| answer.headers.get(name)?.to_str().ok().map(str::trim);
    let value = header(RETRY_AFTER)?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    // The date is on the server's clock, so the wait is measured from the server's `Date` header.
    let now = header(http::header::DATE).and_then(|date| httpdate::parse_http_date(date).ok());
    httpdate::parse_http_date(value).ok()?.duration_since(now.unwrap_or_else(SystemTime::now)).ok()
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        let chain = || iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
        let (remedy, next_step) = match error {
            ClientError::AnswerTooLarge => (Remedy::GiveUp, CHECK_PROTOCOL),
            _ if chain().any(is_tls) => (Remedy::Retry, CHECK_TLS),
            ClientError::Connect(_) => (Remedy::Retry, CHECK_ADDRESS),
            ClientError::Broken(_) => (Remedy::Retry, CHECK_CONNECTION),
        };
        // hyper-util's error is skipped, because it says only "client error (Connect)".
        let causes = chain().filter(|error| !error.is::<hyper_util::client::legacy::Error>());
        let cause = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        Self { may_be_stored: !matches!(error, ClientError::Connect(_)), ..Self::new(remedy, cause, next_step) }
    }
}

/// Whether rustls caused the error. An `io::Error` is opened explicitly, because its `source` skips the error that it
/// wraps, which is rustls's.
fn is_tls(error: &(dyn Error + 'static)) -> bool {
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    error.is::<rustls::Error>() || wrapped.is_some_and(|inner| is_tls(inner))
}
