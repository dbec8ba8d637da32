//! An HTTP client, plain or over TLS, that limits the size of responses and closes its connection when it is dropped.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use rustls::ClientConfig;
use tokio::task::JoinSet;

pub(crate) const MAX_ANSWER_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Http1,
    Http2,
}

/// Connects on first use and keeps the connection. Dropping it closes the connection at once.
pub(crate) struct Client {
    pool: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    /// hyper closes a connection gracefully, which a peer that has stopped reading can delay for ever, with the request
    /// still in hyper's buffers. The client owns hyper's tasks, so that dropping it ends them.
    _tasks: Arc<Mutex<JoinSet<()>>>,
}

/// A whole response.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    pub(crate) trailers: Option<HeaderMap>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("cannot connect")]
    Connect(#[source] legacy::Error),
    #[error("the connection failed")]
    Broken(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20)]
    AnswerTooLarge,
}

/// Opens connections, plain or over TLS as each URL says.
pub(crate) fn connector(tls: ClientConfig, version: Version) -> HttpsConnector<HttpConnector> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    match version {
        Version::Http1 => builder.enable_http1().wrap_connector(tcp),
        Version::Http2 => builder.enable_http2().wrap_connector(tcp),
    }
}

impl Client {
    pub(crate) fn new(tls: ClientConfig, version: Version) -> Self {
        let tasks = Arc::default();
        let pool = legacy::Client::builder(Spawner(Arc::downgrade(&tasks)))
            .http2_only(version == Version::Http2)
            .build(connector(tls, version));
        Self { pool, _tasks: tasks }
    }

    /// Follows no redirect, and sets no time limit: the caller does.
    pub(crate) async fn exchange(&self, request: Request<Bytes>) -> Result<Answer, ClientError> {
        let response = self.pool.request(request.map(Full::new)).await.map_err(|error| {
            if error.is_connect() { ClientError::Connect(error) } else { ClientError::Broken(error.into()) }
        })?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() { ClientError::AnswerTooLarge } else { ClientError::Broken(error) }
        })?;
        let trailers = body.trailers().cloned();
        Ok(Answer { status: head.status, headers: head.headers, body: body.to_bytes(), trailers })
    }
}

#[derive(Clone)]
struct Spawner(Weak<Mutex<JoinSet<()>>>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        let Some(tasks) = self.0.upgrade() else { return };
        let mut tasks = tasks.lock().unwrap_or_else(PoisonError::into_inner);
        // A finished task stays in the set until it is joined.
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }
}
