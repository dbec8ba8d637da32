//! A back end on loopback, as a tonic `MetricsService` or an HTTP server, and a real exporter to point at it.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io::Read,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceRequest, ExportMetricsServiceResponse,
    metrics_service_server::{MetricsService, MetricsServiceServer},
};
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinHandle,
};
use tokio_rustls::TlsAcceptor;
use tonic::{Status, body::Body, codec::CompressionEncoding, codegen::Service};

use super::fixtures::{self, App, Counts, Point};
use crate::output::otlp::{ExportStats, Exporter, OtlpSettings, Protocol, schedule::Inputs};

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) enum Reply {
    Partial(i64, &'static str),
    Grpc(Status),
    /// Any HTTP status, headers and body, on either protocol.
    Raw(u16, Vec<(&'static str, String)>, Vec<u8>),
    Hang,
}

#[derive(Default)]
pub(super) struct State {
    /// The next answers. When it is empty, requests are accepted.
    pub(super) script: VecDeque<Reply>,
    pub(super) max_bytes: Option<usize>,
    /// The URL and the headers of every request.
    pub(super) heads: Vec<(Uri, HeaderMap)>,
    pub(super) accepted: Vec<ExportMetricsServiceRequest>,
    pub(super) opened: usize,
    pub(super) closed: usize,
}

#[derive(Clone)]
pub(super) struct Mock {
    pub(super) address: SocketAddr,
    protocol: Protocol,
    tls: Option<TlsAcceptor>,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub(super) async fn start(protocol: Protocol) -> Self {
        Self::start_with(protocol, None).await
    }

    /// Serves until the test's runtime ends.
    pub(super) async fn start_with(protocol: Protocol, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), protocol, tls, state: Arc::default() };
        let server = mock.clone();
        tokio::spawn(async move {
            while let Ok((tcp, _)) = listener.accept().await {
                tcp.set_nodelay(true).unwrap();
                let server = server.clone();
                tokio::spawn(async move {
                    server.state().opened += 1;
                    match &server.tls {
                        None => server.serve(tcp).await,
                        Some(tls) => {
                            if let Ok(stream) = tls.accept(tcp).await {
                                server.serve(stream).await;
                            }
                        }
                    }
                    server.state().closed += 1;
                });
            }
        });
        mock
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn then(self, reply: Reply) -> Self {
        self.state().script.push_back(reply);
        self
    }

    pub(super) fn points(&self) -> Vec<Point> {
        fixtures::points(&self.state().accepted)
    }

    pub(super) fn settings(&self) -> OtlpSettings {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let path = if self.protocol == Protocol::Grpc { "" } else { "/v1/metrics" };
        fixtures::settings(self.protocol, &format!("{scheme}://{}{path}", self.address))
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| self.clone().answer(request));
        let stream = TokioIo::new(stream);
        // Many tests break the connection on purpose.
        let _ = match self.protocol {
            Protocol::Grpc => http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await,
            Protocol::HttpProtobuf => http1::Builder::new().serve_connection(stream, service).await,
        };
    }

    async fn answer(self, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let Ok(body) = body.collect().await else { return Ok(raw(400, Vec::new(), Vec::new())) };
        let mut body = body.to_bytes();
        let (reply, max_bytes) = {
            let mut state = self.state();
            state.heads.push((head.uri.clone(), head.headers.clone()));
            (state.script.pop_front(), state.max_bytes.unwrap_or(4 << 20))
        };
        let result = match reply {
            Some(Reply::Hang) => std::future::pending().await,
            Some(Reply::Raw(status, headers, body)) => return Ok(raw(status, headers, body)),
            Some(Reply::Grpc(status)) => Err(status),
            Some(Reply::Partial(rejected_data_points, message)) => {
                Ok(Some(ExportMetricsPartialSuccess { rejected_data_points, error_message: message.into() }))
            }
            None => Ok(None),
        };
        let call = Call(self.clone(), result.map(|partial_success| ExportMetricsServiceResponse { partial_success }));
        if self.protocol == Protocol::Grpc {
            let mut server = MetricsServiceServer::new(call)
                .accept_compressed(CompressionEncoding::Gzip)
                .send_compressed(CompressionEncoding::Gzip)
                .max_decoding_message_size(max_bytes);
            return server.call(Request::from_parts(head, Full::new(body))).await;
        }
        if head.headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip") {
            let mut plain = Vec::new();
            flate2::read::GzDecoder::new(&*body).read_to_end(&mut plain).unwrap();
            body = plain.into();
        }
        if body.len() > max_bytes {
            return Ok(raw(413, Vec::new(), Vec::new()));
        }
        let response = call.export(tonic::Request::new(Message::decode(body).unwrap())).await.unwrap();
        Ok(raw(200, Vec::new(), response.into_inner().encode_to_vec()))
    }
}

fn raw(status: u16, headers: Vec<(&'static str, String)>, body: Vec<u8>) -> Response<Body> {
    let head = headers.into_iter().fold(Response::builder().status(status), |head, (k, v)| head.header(k, v));
    head.body(Body::new(Full::new(Bytes::from(body)))).unwrap()
}

struct Call(Mock, Result<ExportMetricsServiceResponse, Status>);

#[tonic::async_trait]
impl MetricsService for Call {
    async fn export(
        &self,
        request: tonic::Request<ExportMetricsServiceRequest>,
    ) -> Result<tonic::Response<ExportMetricsServiceResponse>, Status> {
        let response = self.1.clone()?;
        self.0.state().accepted.push(request.into_inner());
        Ok(tonic::Response::new(response))
    }
}

/// A real exporter on its thread.
pub(super) struct Running {
    pub(super) reports: watch::Sender<Arc<Vec<App>>>,
    pub(super) stats: Arc<ExportStats>,
    pub(super) task: JoinHandle<std::io::Result<()>>,
}

impl Running {
    pub(super) fn start(settings: &OtlpSettings, apps: Vec<App>) -> Self {
        let exporter = Exporter::new(settings).unwrap();
        let (reports, receiver) = watch::channel(Arc::new(apps));
        let inputs = Inputs { reports: receiver, ended: mpsc::channel(1).1 };
        Self {
            reports,
            stats: exporter.stats(),
            task: tokio::spawn(Exporter::run_on_own_thread(exporter.schedule, inputs)),
        }
    }

    pub(super) async fn until(&self, reached: impl Fn(&Counts) -> bool) -> Counts {
        eventually(|| reached(&Counts::of(&self.stats))).await;
        Counts::of(&self.stats)
    }

    pub(super) async fn stop(self) -> Counts {
        drop(self.reports);
        tokio::time::timeout(WAIT_TIMEOUT, self.task).await.expect("the exporter should stop").unwrap().unwrap();
        Counts::of(&self.stats)
    }
}

/// Exactly one export with no retries: the last flush of an exporter whose reports have already ended.
pub(super) async fn flush(settings: &OtlpSettings, apps: Vec<App>) -> Counts {
    // On the tests' single-threaded runtime, the exporter cannot start before `stop` drops the sender.
    Running::start(settings, apps).stop().await
}

pub(super) async fn eventually(reached: impl Fn() -> bool) {
    let wait = async {
        while !reached() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(WAIT_TIMEOUT, wait).await.expect("the condition should come true");
}
