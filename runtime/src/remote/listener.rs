//! [`Listener`]: the socket, and each connection up to its gRPC stream.

use core::{
    convert::Infallible,
    fmt,
    net::{Ipv4Addr, SocketAddr},
    pin::pin,
    time::Duration,
};
use std::{boxed::Box, format, string::String, sync::Arc, vec::Vec};

use hyper::{body::Incoming, server::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
    task::{JoinHandle, JoinSet},
    time::{sleep, timeout},
};
use tonic::{Code, Request, Response, Status, Streaming, body::Body, codegen::http, server::Grpc};

use super::{
    Exposed, SetupError, Tls,
    exposed::AnyExposed,
    session::{self, ListenerState, Outbound},
    transport::{FrameCodec, HTTP_WINDOW_BYTES, Keepalive, PATH, Socket, explain, stream_of},
    wire::MAX_FRAME_BYTES,
};
use crate::ActorSystem;

/// How many receipts and answers may wait for the socket.
const FRAMES_AHEAD: usize = 256;
/// The pause after a failed `accept`, which happens for example when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Lets other processes reach the actors that are exposed on it, and no others.
///
/// It listens until it is dropped or [closed](Self::close), or its actor system ends.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// let listener = Listener::builder().bind(&system).await?;
/// assert!(listener.address().ip().is_loopback());
/// listener.close().await;
/// # Ok(())
/// # }
/// ```
#[must_use = "dropping a listener closes it"]
pub struct Listener {
    address: SocketAddr,
    listener_state: Arc<ListenerState>,
    /// Dropping this sender ends the listener's task.
    open: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Listener {
    /// Starts to set up a listener. By default it listens on loopback, on a port that the operating system chooses.
    pub fn builder() -> ListenerBuilder {
        ListenerBuilder {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            tls: None,
            keepalive: Keepalive::DEFAULT,
            max_connections: 1024,
            actors: Vec::new(),
        }
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Exposes one more actor, in place of any that had its name, which is [withdrawn](Self::withdraw).
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// let listener = Listener::builder().bind(&system).await?;
    /// let (stock, _inbox) = system.inbox::<Restock>();
    /// listener.expose(Exposed::new("stock", &stock).tell(|restock: Restock| restock))?;
    ///
    /// assert!(listener.withdraw("stock"));
    /// assert!(!listener.withdraw("stock"));
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the name is invalid, or it has no message type or one twice.
    pub fn expose<M: Send + 'static>(&self, actor: Exposed<M>) -> Result<(), SetupError> {
        let (name, exposed) = actor.into_any()?;
        if let Some(replaced) = self.listener_state.actors.with(|actors| actors.insert(name, exposed)) {
            replaced.withdraw();
        }
        Ok(())
    }

    /// Makes a name unreachable from the next batch on. Of a batch that is being delivered, the messages that find no
    /// room are refused. Returns whether the name was exposed.
    pub fn withdraw(&self, name: &str) -> bool {
        self.listener_state
            .actors
            .with(|actors| actors.remove(name))
            .inspect(|withdrawn| withdrawn.withdraw())
            .is_some()
    }

    /// Ends every link, and waits until the port is free and nothing more is delivered.
    ///
    /// It is cancel safe: the listener closes even if the future is dropped.
    pub async fn close(self) {
        drop(self.open);
        _ = self.task.await;
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({})", self.address)
    }
}

/// The options of a [`Listener`].
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// let builder = Listener::builder().max_connections(16).keepalive(Duration::from_secs(5), Duration::from_secs(20));
/// assert_ne!(builder.bind(&system).await?.address().port(), 0);
/// # Ok(())
/// # }
/// ```
#[must_use = "a builder does nothing until it is bound"]
pub struct ListenerBuilder {
    address: SocketAddr,
    tls: Option<Tls>,
    keepalive: Keepalive,
    max_connections: usize,
    actors: Vec<Result<NamedActor, SetupError>>,
}

type NamedActor = (String, Arc<dyn AnyExposed>);

impl ListenerBuilder {
    /// The port. Default: any that is free.
    pub fn port(mut self, port: u16) -> Self {
        self.address.set_port(port);
        self
    }

    /// The interface and the port. Default: `127.0.0.1`. Beyond loopback, use [`tls`](Self::tls).
    pub fn address(mut self, address: SocketAddr) -> Self {
        self.address = address;
        self
    }

    /// Requires mutual TLS. Default: no encryption, and whoever can connect can send.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Sets the keepalive, as for [a peer](super::PeerBuilder::keepalive). `timeout` also limits each step of the
    /// handshake.
    pub fn keepalive(mut self, interval: Duration, timeout: Duration) -> Self {
        self.keepalive = Keepalive { interval, timeout };
        self
    }

    /// The most connections at once. Further ones wait until one ends. Default: 1,024.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.max_connections = connections;
        self
    }

    /// Exposes an actor from the first connection on, so that a peer with messages waiting does not find it missing.
    pub fn expose<M: Send + 'static>(mut self, actor: Exposed<M>) -> Self {
        self.actors.push(actor.into_any());
        self
    }

    /// Starts to listen, on the tokio runtime that the caller is in.
    ///
    /// It is cancel safe: if the future is dropped before it is ready, nothing is left listening.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// let listener = Listener::builder().bind(&system).await?;
    /// let same_port = Listener::builder().address(listener.address()).bind(&system).await;
    /// assert!(same_port.unwrap_err().to_string().starts_with("cannot listen on"));
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the address cannot be bound, an option or an exposed actor is invalid, or two have one name.
    pub async fn bind(self, system: &ActorSystem) -> Result<Listener, SetupError> {
        let Self { address, tls, keepalive, max_connections, actors } = self;
        keepalive.check()?;
        if max_connections == 0 {
            return Err(SetupError("max_connections is 0; use 1 or more".into()));
        }
        let listener_state = Arc::<ListenerState>::default();
        for actor in actors {
            let (name, exposed) = actor?;
            if listener_state.actors.with(|actors| actors.insert(name.clone(), exposed)).is_some() {
                return Err(SetupError(format!("two actors are exposed as {name:?}; give each a name of its own")));
            }
        }
        let unbound = |error| SetupError(format!("cannot listen on {address}: {error}; free it, or choose another"));
        let socket = TcpListener::bind(address).await.map_err(unbound)?;
        let address = socket.local_addr().map_err(unbound)?;
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(%address, "listening beyond loopback with no TLS: whoever can connect can send to the actors");
        }

        let server = Arc::new(Server { listener_state: listener_state.clone(), tls, keepalive });
        let ((open, closed), system) = (oneshot::channel(), system.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            tokio::select! {
                () = server.accept(socket, &mut connections, max_connections) => {}
                _ = closed => {}
                _ = system.ended() => {}
            }
            connections.shutdown().await;
        });
        Ok(Listener { address, listener_state, open, task })
    }
}

impl fmt::Debug for ListenerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerBuilder").field("address", &self.address).finish_non_exhaustive()
    }
}

struct Server {
    listener_state: Arc<ListenerState>,
    tls: Option<Tls>,
    keepalive: Keepalive,
}

/// The two directions of a gRPC stream.
type GrpcStreams = (Streaming<Vec<u8>>, Outbound);

impl Server {
    /// Accepts connections, up to `most` at once. It never returns.
    async fn accept(self: Arc<Self>, socket: TcpListener, connections: &mut JoinSet<()>, most: usize) {
        loop {
            let accepted = tokio::select! {
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept(), if connections.len() < most => accepted,
            };
            match accepted {
                Ok((tcp, from)) => {
                    let server = self.clone();
                    connections.spawn(async move {
                        if let Err(error) = server.serve(tcp).await {
                            tracing::warn!(%from, error, "refused a remote sender");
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
    async fn serve(&self, tcp: TcpStream) -> Result<(), String> {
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
        let tell = async move { outbound.send(Err(status)).await };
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
            Ok(()) => Ok(Response::new(stream_of(frames))),
            Err(_) => Err(Status::failed_precondition("a connection carries one link; make another")),
        })
    });
    Ok(Grpc::new(FrameCodec).max_decoding_message_size(MAX_FRAME_BYTES).streaming(link, request).await)
}
