//! Messages, a pair of connected systems, and waits with a deadline.

use std::{net::SocketAddr, time::Duration};

use actorscope::{
    MailboxSyncHandle, ObservabilityHub,
    read::{ActorTypeSnapshot, SlotSnapshot},
};
use actorscope_runtime::{
    ActorRef, ActorSystem, DeadLetterReason, Inbox, MailboxConfig, ReplyTo,
    events::{DeadLetter, Subscription},
    remote::{Exposed, Listener, ListenerBuilder, Message, Peer, PeerBuilder, Question},
};
use serde::{Deserialize, Serialize};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

/// A timeout so long that only a failing test reaches it.
pub(crate) const LONG: Duration = Duration::from_secs(45);
pub(crate) const MS: Duration = Duration::from_millis(1);
/// How many small messages may be in flight to one actor.
pub(crate) const WINDOW: u64 = 4096;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Number(pub(crate) u64);

impl Message for Number {
    const NAME: &str = "test.Number";
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Text(pub(crate) String);

impl Message for Text {
    const NAME: &str = "test.Text";
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SpellNumber(pub(crate) u64);

impl Message for SpellNumber {
    const NAME: &str = "test.SpellNumber";
}

impl Question for SpellNumber {
    type Reply = String;
}

#[derive(Debug)]
pub(crate) enum Received {
    Number(u64),
    Text(String),
    SpellNumber(u64, ReplyTo<String>),
}

pub(crate) fn exposed(name: &str, actor: &ActorRef<Received>) -> Exposed<Received> {
    Exposed::new(name, actor)
        .tell(|Number(number)| Received::Number(number))
        .tell(|Text(text)| Received::Text(text))
        .ask(|SpellNumber(number), reply| Received::SpellNumber(number, reply))
}

/// An inbox that the test reads in place of a remote actor.
pub(crate) struct RemoteInbox(pub(crate) ActorRef<Received>, pub(crate) Inbox<Received>);

impl RemoteInbox {
    pub(crate) async fn next(&mut self) -> Received {
        with_deadline(self.1.recv()).await.unwrap()
    }

    pub(crate) async fn expect(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            let received = self.next().await;
            assert!(matches!(received, Received::Number(it) if it == number), "{received:?} in place of {number}");
        }
    }

    pub(crate) async fn question(&mut self) -> ReplyTo<String> {
        match self.next().await {
            Received::SpellNumber(_, reply) => reply,
            other => panic!("{other:?} in place of a question"),
        }
    }
}

/// A sending and a receiving system, and a port that stays theirs while nothing listens on it.
pub(crate) struct TwoSystems {
    pub(crate) hub: ObservabilityHub,
    pub(crate) sending: ActorSystem,
    pub(crate) receiving: ActorSystem,
    pub(crate) address: SocketAddr,
    dead_letters: Subscription<DeadLetter>,
    _reserved: TcpSocket,
}

impl TwoSystems {
    pub(crate) fn new() -> Self {
        let reserved = TcpSocket::new_v4().unwrap();
        reserved.set_reuseaddr(true).unwrap();
        reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let hub = ObservabilityHub::builder("shop").private().queue_latency_snapshot_interval(1).build().unwrap();
        let sending = ActorSystem::builder().hub(&hub).build();
        let (address, dead_letters) = (reserved.local_addr().unwrap(), sending.events().subscribe());
        Self { hub, sending, receiving: ActorSystem::new(), address, dead_letters, _reserved: reserved }
    }

    pub(crate) fn remote_inbox(&self, mailbox: MailboxConfig) -> RemoteInbox {
        let (actor, inbox) = self.receiving.inbox_with(mailbox).unwrap();
        RemoteInbox(actor, inbox)
    }

    /// A listener with a long keepalive, so that an overloaded test machine is not taken for a frozen peer.
    pub(crate) fn listener(&self) -> ListenerBuilder {
        Listener::builder().port(self.address.port()).keepalive(LONG, LONG).drain_timeout(LONG)
    }

    /// Listens, with this inbox exposed as `jobs`.
    pub(crate) async fn listen(&self, remote_inbox: &RemoteInbox) -> Listener {
        self.listener().expose(exposed("jobs", &remote_inbox.0)).bind(&self.receiving).await.unwrap()
    }

    /// Like `open`, with a relay between the two ends. Dropping the set of its tasks breaks the link, and frees the port.
    pub(crate) async fn open_breakable(&self, mailbox: MailboxConfig) -> (RemoteInbox, Listener, Peer, JoinSet<()>) {
        let remote_inbox = self.remote_inbox(mailbox);
        let listener =
            self.listener().port(0).expose(exposed("jobs", &remote_inbox.0)).bind(&self.receiving).await.unwrap();
        let (socket, to, mut relay) =
            (TcpListener::bind(self.address).await.unwrap(), listener.address(), JoinSet::new());
        relay.spawn(async move {
            let (mut near, mut far) = (socket.accept().await.unwrap().0, TcpStream::connect(to).await.unwrap());
            [&near, &far].iter().for_each(|tcp| tcp.set_nodelay(true).unwrap());
            _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
        });
        (remote_inbox, listener, self.peer(), relay)
    }

    pub(crate) fn builder(&self) -> PeerBuilder {
        Peer::builder(self.address.to_string()).name("far").backoff(MS, 20 * MS).keepalive(LONG, LONG)
    }

    pub(crate) fn peer(&self) -> Peer {
        self.builder().connect(&self.sending).unwrap()
    }

    pub(crate) async fn open(&self, mailbox: MailboxConfig) -> (RemoteInbox, Listener, Peer) {
        let remote_inbox = self.remote_inbox(mailbox);
        let listener = self.listen(&remote_inbox).await;
        (remote_inbox, listener, self.peer())
    }

    /// The sender's dead letters since the last call: for whom, of what type, and why.
    pub(crate) fn dead_letters(&mut self) -> Vec<(String, &'static str, DeadLetterReason)> {
        let letters = std::iter::from_fn(|| self.dead_letters.try_recv());
        letters.map(|letter| (letter.actor.name().unwrap().into(), letter.message_type, letter.reason)).collect()
    }
}

/// The slot of the first peer's mailbox, and its actor type. The subscription to dead letters has a slot too.
pub(crate) fn writer_of(reader: &MailboxSyncHandle) -> (SlotSnapshot, ActorTypeSnapshot<'_>) {
    let slot = reader.slots().find(|slot| reader.actor_type_name(slot.actor_type()) != "Subscription").unwrap();
    let of_type = reader.actor_types().nth(slot.actor_type()).unwrap();
    (slot, of_type)
}

/// Returns the counts of waiting, delivered, undelivered and lost messages, and checks that they add up.
pub(crate) fn counts(peer: &Peer) -> [u64; 4] {
    let counts = peer.counts();
    let parts = [counts.waiting, counts.delivered, counts.undelivered, counts.lost_in_flight];
    assert_eq!(parts.iter().sum::<u64>(), counts.accepted);
    parts
}

pub(crate) async fn with_deadline<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(LONG, future).await.expect("it never happened")
}

pub(crate) async fn until(mut holds: impl FnMut() -> bool) {
    with_deadline(async {
        while !holds() {
            tokio::time::sleep(MS).await;
        }
    })
    .await;
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} does not say {part:?}");
}
