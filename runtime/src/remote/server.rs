//! A listener's socket, and each connection up to its gRPC stream.

use core::{
    convert::Infallible,
    future::pending,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};
use std::{boxed::Box, format, string::String, sync::Arc, vec::Vec};

use futures_util::StreamExt;
use hyper::{body::Incoming, server::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};
use tonic::{Code, Request, Response, Status, Streaming, body::Body, codegen::http, server::Grpc};

use super::{
    questions::Outbound,
    session::{self, ListenerState, ListenerStep},
    tls::Tls,
    transport::{FrameCodec, HTTP_WINDOW_BYTES, Keepalive, PATH, Socket, explain, stream_of},
    wire::MAX_FRAME_BYTES,
};

/// How many receipts and answers may wait for the socket.
const FRAMES_AHEAD: usize = 256;
/// The pause after a failed `accept`, which happens for example when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Server {
    pub(super) listener_state: Arc<ListenerState>,
    pub(super) tls: Option<Tls>,
    pub(super) keepalive: Keepalive,
}

/// The two directions of a gRPC stream.
type GrpcStreams = (Streaming<Vec<u8>>, Outbound);

impl Server {
    /// Accepts connections, up to `most` at once. It never returns.
    pub(super) async fn accept(self: Arc<Self>, socket: TcpListener, connections: &mut JoinSet<()>, most: usize) {
        loop {
            let accepted = tokio::select! {
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept(), if connections.len() < most => accepted,
            };
            match accepted {
                Ok((tcp, from)) => {
                    let server = self.clone();
                    connections.spawn(async move {
                        let has_link = AtomicBool::new(false);
                        let has_nothing_to_drain = async {
                            server.listener_state.reached(ListenerStep::Draining).await;
                            if has_link.load(Relaxed) {
                                pending().await
                            }
                        };
                        tokio::select! {
                            served = server.serve(tcp, &has_link) => if let Err(error) = served {
                                tracing::warn!(%from, error, "refused a remote sender");
                            },
                            () = has_nothing_to_drain => {}
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection; check the limit on open files");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Serves one connection, which carries one link. It returns an error only if the other end is at fault, not if the
    /// link merely breaks.
    async fn serve(&self, tcp: TcpStream, has_link: &AtomicBool) -> Result<(), String> {
        let limit = self.keepalive.timeout;
        _ = tcp.set_nodelay(true);
        let socket: Socket = match &self.tls {
            Some(tls) => match timeout(limit, tls.acceptor.accept(tcp)).await {
                Ok(Ok(socket)) => Box::new(socket),
                // This is not worth a warning, because a health check connects and leaves in this way.
                Ok(Err(error)) if error.kind() == std::io::ErrorKind::UnexpectedEof => return Ok(()),
                Ok(Err(error)) => return Err(explain(&error)),
                Err(_) => return Err("it did not finish the TLS handshake in time".into()),
            },
            None => Box::new(tcp),
        };
        let (calls, mut called) = mpsc::channel(1);
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(self.keepalive.interval)
            .keep_alive_timeout(limit)
            .max_concurrent_streams(1)
            .initial_stream_window_size(HTTP_WINDOW_BYTES)
            .initial_connection_window_size(HTTP_WINDOW_BYTES)
            .serve_connection(TokioIo::new(socket), hyper::service::service_fn(|it| handle_request(it, calls.clone())));
        let mut connection = pin!(connection);

        let link = async {
            let (inbound, outbound) = timeout(limit, called.recv()).await.ok().flatten()?;
            drop(called);
            has_link.store(true, Relaxed);
            let Err(status) = session::serve(&self.listener_state, inbound, &outbound, limit).await;
            Some((status, outbound))
        };
        let ended = tokio::select! {
            biased;
            _ = &mut connection => return Ok(()),
            ended = link => ended,
        };
        let (status, outbound) = ended.ok_or("it did not open a link in time")?;
        let is_at_fault = matches!(
            status.code(),
            Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange | Code::ResourceExhausted
        );
        let outcome = if is_at_fault { Err(explain(&status)) } else { Ok(()) };

        // Shut down gracefully, because the last receipts and the status still have to reach the sender.
        connection.as_mut().graceful_shutdown();
        let tell = async move { outbound.send((Err(status), None)).await };
        _ = timeout(limit, futures_util::future::join(tell, connection)).await;
        outcome
    }
}

/// Answers a call of the one gRPC method, and hands both directions of its stream to the connection's task.
async fn handle_request(
    request: http::Request<Incoming>,
    calls: mpsc::Sender<GrpcStreams>,
) -> Result<http::Response<Body>, Infallible> {
    if request.uri().path() != PATH {
        return Ok(Status::unimplemented(format!("the only method here is {PATH}")).into_http());
    }
    let link = tower::service_fn(|request: Request<Streaming<Vec<u8>>>| {
        let (outbound, frames) = mpsc::channel(FRAMES_AHEAD);
        core::future::ready(match calls.try_send((request.into_inner(), outbound)) {
            Ok(()) => Ok(Response::new(stream_of(frames).map(|(frame, _unsent)| frame))),
            Err(_) => Err(Status::failed_precondition("a connection carries one link; make another")),
        })
    });
    Ok(Grpc::new(FrameCodec).max_decoding_message_size(MAX_FRAME_BYTES).streaming(link, request).await)
}
