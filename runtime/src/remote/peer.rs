//! [`Peer`], the connection to one other process, and its options.

use core::{fmt, time::Duration};
use std::{format, string::String, sync::Arc};

use tokio::{runtime::Handle, sync::oneshot};
use tokio_rustls::rustls::pki_types::ServerName;
use tonic::codegen::http::{Uri, uri::Authority};

use super::{
    error::SetupError,
    link::Dialer,
    reference::RemoteRef,
    tls::Tls,
    transport::{Keepalive, check_time},
    writer::{Capacity, Counts, Writer},
};
use crate::system::ActorSystem;

const MAX_CAPACITY: usize = 1 << 24;
/// How long a peer goes on delivering the messages in its mailbox after its last handle is dropped.
const LINGER: Duration = Duration::from_secs(30);

/// Another process's [`Listener`](super::Listener), with the `EndpointWriterMailbox` that holds the messages for it.
///
/// Clones share the mailbox and the link. It is closed by [`close`](Self::close), by the end of its actor system, or once
/// the last clone and [`RemoteRef`] are gone and its messages have left, for which they get 30 s.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// # let listener = listen(&system).await;
/// let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
/// peer.actor("stock").tell(Restock(3)).await?;
/// peer.flush().await;
/// assert_eq!(peer.counts().delivered, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Peer {
    writer: Arc<Writer>,
    /// The link's task learns through this sender that the last clone and reference have been dropped.
    holder: Arc<oneshot::Sender<()>>,
}

impl Peer {
    /// Starts to describe the peer at `host:port`. The host is looked up again at each attempt to connect.
    pub fn builder(address: impl Into<String>) -> PeerBuilder {
        PeerBuilder {
            address: address.into(),
            name: None,
            capacity: 8192,
            capacity_bytes: 64 << 20,
            snapshot_interval: 32,
            backoff: (Duration::from_millis(50), Duration::from_secs(5)),
            keepalive: Keepalive::DEFAULT,
            tls: None,
            server_name: None,
        }
    }

    /// A reference to the actor that the peer exposes under this name. The name is checked only when a message arrives
    /// there.
    pub fn actor(&self, name: &str) -> RemoteRef {
        RemoteRef::new(self.writer.clone(), self.holder.clone(), name)
    }

    /// Whether the link is up. While it is not, the mailbox is suspended.
    pub fn is_connected(&self) -> bool {
        self.writer.is_connected()
    }

    /// Why the link last broke or could not be made, in words for a person; `None` while it is up.
    pub fn link_error(&self) -> Option<String> {
        self.writer.link_error()
    }

    /// What has become of the messages that the peer's mailbox accepted.
    pub fn counts(&self) -> Counts {
        self.writer.counts()
    }

    /// Waits until the mailbox is empty: each message was delivered, or is a dead letter. While the link is down it
    /// waits without limit, so put a timeout around it. The system's shutdown waits likewise, but only while the
    /// link is up. Cancel safe.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// # let listener = listen(&system).await;
    /// # let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
    /// peer.actor("stock").tell(Restock(3)).await?;
    /// peer.flush().await;
    /// assert_eq!(peer.counts().waiting, 0);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn flush(&self) {
        self.writer.emptied().await;
    }

    /// Refuses further messages, and ends the link. Those in the mailbox become dead letters.
    pub fn close(&self) {
        self.writer.close();
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Peer({})", self.writer.name())
    }
}

/// The options of a [`Peer`].
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// # let listener = listen(&system).await;
/// let peer = Peer::builder(listener.address().to_string())
///     .name("warehouse")
///     .capacity(1000)
///     .backoff(Duration::from_millis(100), Duration::from_secs(10))
///     .connect(&system)?;
/// assert_eq!(peer.actor("stock").to_string(), "warehouse/stock");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until it connects"]
pub struct PeerBuilder {
    address: String,
    name: Option<String>,
    capacity: usize,
    capacity_bytes: usize,
    snapshot_interval: u16,
    backoff: (Duration, Duration),
    keepalive: Keepalive,
    tls: Option<Tls>,
    server_name: Option<String>,
}

impl PeerBuilder {
    /// The mailbox's `pid` in metrics and alerts. Default: the address.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// How many messages may be waiting or in flight before senders have to wait. Default: 8,192.
    ///
    /// While the link is up, each remote actor may have 64 messages in the mailbox even if it is full, so that one
    /// stuck actor does not block sends to the others. The mailbox never exceeds its capacity by more than 4,096.
    pub fn capacity(mut self, messages: usize) -> Self {
        self.capacity = messages;
        self
    }

    /// How many bytes the encoded messages may have before senders have to wait. Default: 64 MiB.
    ///
    /// A message takes the share of the [capacity](Self::capacity) that its bytes are of this limit, and at least one
    /// place. One that is larger than the limit is accepted into an empty mailbox. The 64 messages that each actor may
    /// always have never take the mailbox past one and a half times the limit.
    pub fn capacity_bytes(mut self, bytes: usize) -> Self {
        self.capacity_bytes = bytes;
        self
    }

    /// The mean gap between two timed messages while the mailbox is busy. Default: 32; use 8 to watch backpressure closely.
    ///
    /// The message that starts a backlog, the one that fills 80% of the capacity, and the last to leave are always timed.
    pub fn endpoint_writer_queue_snapshot_interval(mut self, interval: u16) -> Self {
        self.snapshot_interval = interval;
        self
    }

    /// The pause before an attempt to reconnect. It doubles from `first` to `longest`, and each pause is shortened by
    /// up to half at random. Default: 50 ms and 5 s.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.backoff = (first, longest);
        self
    }

    /// Sends a ping after `interval` of silence, and treats the link as broken if no answer comes within `timeout`.
    /// `timeout` also limits each attempt to connect. Default: 2 s and 8 s.
    pub fn keepalive(mut self, interval: Duration, timeout: Duration) -> Self {
        self.keepalive = Keepalive { interval, timeout };
        self
    }

    /// Uses mutual TLS. Default: no encryption and no authentication.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// The name that the listener's certificate must have. Default: the address's host.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// Opens the mailbox, and connects in the background for as long as it takes. Messages are accepted at once.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let system = ActorSystem::new();
    /// # let listener = listen(&system).await;
    /// let address = listener.address().to_string();
    /// assert!(Peer::builder(&address).connect(&system).is_ok());
    /// assert!(Peer::builder(&address).capacity(0).connect(&system).is_err());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the address or an option is invalid, or the caller is not in a tokio runtime.
    pub fn connect(self, system: &ActorSystem) -> Result<Peer, SetupError> {
        let dialer = self.dialer()?;
        let runtime = Handle::try_current()
            .map_err(|_| SetupError("a peer needs tokio; connect from inside a runtime that has I/O enabled".into()))?;
        let name = self.name.unwrap_or(self.address);
        let capacity = Capacity { messages: self.capacity, bytes: self.capacity_bytes };
        let writer = Arc::new(Writer::new(system.clone(), name, capacity, self.snapshot_interval));
        system.0.shutdown.include(writer.clone());
        let (holder, let_go) = oneshot::channel();
        let owned = ClosesOnDrop(writer.clone());
        runtime.spawn(async move {
            let writer = &*owned.0;
            let lingered = async {
                _ = let_go.await;
                tokio::time::timeout(LINGER, writer.emptied()).await
            };
            tokio::select! {
                () = dialer.keep_connected(writer) => {}
                () = writer.closed() => {}
                _ = lingered => {}
            }
        });
        Ok(Peer { writer, holder: Arc::new(holder) })
    }

    fn dialer(&self) -> Result<Dialer, SetupError> {
        let Self { address, capacity, backoff: (first, longest), .. } = self;
        if !(1..=MAX_CAPACITY).contains(capacity) {
            return Err(SetupError(format!("the capacity is {capacity}; use 1 to {MAX_CAPACITY}")));
        }
        if self.capacity_bytes == 0 {
            return Err(SetupError("capacity_bytes is 0; use 1 or more".into()));
        }
        if self.snapshot_interval == 0 {
            return Err(SetupError("endpoint_writer_queue_snapshot_interval is 0; use 1 to 65535".into()));
        }
        self.keepalive.check()?;
        check_time("the first back-off", *first)?;
        check_time("the longest back-off", *longest)?;
        if first > longest {
            return Err(SetupError(format!("the first back-off, {first:?}, is over the longest; swap them")));
        }
        if self.server_name.is_some() && self.tls.is_none() {
            return Err(SetupError("a server_name is checked only under TLS; set tls too".into()));
        }

        let no_address = || SetupError(format!("{address:?} is not an address; use host:port, with no scheme"));
        let authority: Authority = address.parse().map_err(|_| no_address())?;
        if authority.port_u16().is_none_or(|port| port == 0) || authority.host().is_empty() || address.contains('@') {
            return Err(no_address());
        }
        let host = self.server_name.as_deref().unwrap_or(authority.host().trim_matches(['[', ']']));
        let tls = self.tls.as_ref().map(|tls| match ServerName::try_from(String::from(host)) {
            Ok(name) => Ok((tls.connector.clone(), name)),
            Err(_) => Err(SetupError(format!("no certificate can name {host:?}; set server_name to a DNS name"))),
        });
        let tls = tls.transpose()?;
        let origin = Uri::builder().scheme(if tls.is_some() { "https" } else { "http" });
        let origin = origin.authority(authority).path_and_query("/").build().map_err(|_| no_address())?;
        Ok(Dialer { address: address.clone(), origin, tls, keepalive: self.keepalive, backoff: self.backoff })
    }
}

/// Closes the writer however the link's task ends, even if its executor shuts down, so that senders stop waiting and
/// every message is accounted for.
struct ClosesOnDrop(Arc<Writer>);

impl Drop for ClosesOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
