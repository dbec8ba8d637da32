//! [`Listener`], its options, and its drain.

use core::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};
use std::{format, string::String, sync::Arc, vec::Vec};

use tokio::{
    net::TcpListener,
    sync::oneshot,
    task::{JoinHandle, JoinSet},
    time::timeout,
};

use super::{
    error::{DeliveryError, ErrorKind, SetupError},
    exposed::{AnyExposed, Exposed},
    server::Server,
    session::{self, ListenerState, ListenerStep},
    tls::Tls,
    transport::Keepalive,
};
use crate::{
    system::ActorSystem,
    system_state::{ShutdownPart, ShutdownStep, SystemState},
};

/// After a drain has run out of time, the links get this long to send their last receipts.
const LAST_RECEIPTS_WITHIN: Duration = Duration::from_secs(1);

/// Lets other processes reach the actors that are exposed on it, and no others.
///
/// It listens until it is dropped or [closed](Self::close), or its actor system begins to shut down. Each of those drains
/// it.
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
            drain_timeout: Duration::from_secs(5),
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
        if let Some(replaced) = self.listener_state.actors.with(|actors| actors.insert(name.clone(), exposed)) {
            replaced.withdraw(withdrawn(&name));
        }
        Ok(())
    }

    /// Makes a name unreachable from the next batch on. Of a batch that is being delivered, the messages that find no
    /// room are refused. Returns whether the name was exposed.
    pub fn withdraw(&self, name: &str) -> bool {
        self.listener_state
            .actors
            .with(|actors| actors.remove(name))
            .inspect(|exposed| exposed.withdraw(withdrawn(name)))
            .is_some()
    }

    /// Frees the port, drains every link, and waits until nothing more is delivered.
    ///
    /// Each sender is asked to keep its further messages for the next listener. Those that it has sent are delivered, and
    /// its questions answered. After the [drain's timeout](ListenerBuilder::drain_timeout), the messages that have found
    /// no room are refused, which makes them dead letters of their sender.
    ///
    /// It is cancel safe: the listener closes even if the future is dropped.
    pub async fn close(self) {
        drop(self.open);
        _ = self.task.await;
    }
}

fn withdrawn(name: &str) -> DeliveryError {
    DeliveryError::new(
        ErrorKind::UnknownActor,
        format!("{name:?} was withdrawn or replaced while its mailbox was full"),
    )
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
    drain_timeout: Duration,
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

    /// How long a [close](Listener::close) waits for room in mailboxes, and for replies. Default: 5 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.drain_timeout = timeout;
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
        let Self { address, tls, keepalive, max_connections, drain_timeout, actors } = self;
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
        let ((open, closed), system) = (oneshot::channel(), system.0.clone());
        let listening = Arc::new(Listening);
        system.shutdown.include(listening.clone());
        let task = tokio::spawn(async move {
            let (_listening, mut connections) = (listening, JoinSet::new());
            tokio::select! {
                () = server.clone().accept(socket, &mut connections, max_connections) => {}
                _ = closed => {}
                () = system.shutdown.reached(ShutdownStep::Settling) => {}
            }
            drain(&server.listener_state, connections, drain_timeout, &system).await;
        });
        Ok(Listener { address, listener_state, open, task })
    }
}

impl fmt::Debug for ListenerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerBuilder").field("address", &self.address).finish_non_exhaustive()
    }
}

/// A shutdown waits for as long as this exists.
struct Listening;

impl ShutdownPart for Listening {
    fn is_busy(&self) -> bool {
        true
    }
}

async fn drain(listener: &ListenerState, mut connections: JoinSet<()>, limit: Duration, system: &SystemState) {
    let mut all_ended = async || while connections.join_next().await.is_some() {};
    listener.step.send_replace(ListenerStep::Draining);
    tokio::select! {
        _ = timeout(limit, all_ended()) => {}
        () = system.shutdown.reached(ShutdownStep::Draining) => {}
    }
    listener.step.send_replace(ListenerStep::Refusing);
    listener.actors.with(|actors| actors.values().for_each(|exposed| exposed.withdraw(session::closing())));
    _ = timeout(LAST_RECEIPTS_WITHIN, all_ended()).await;
    connections.shutdown().await;
}
