//! The sender's end of a link: it connects, carries frames for the writer, and connects again when the link breaks.

use core::{convert::Infallible, hash::BuildHasher, time::Duration};
use std::{boxed::Box, format, hash::RandomState, string::String, vec::Vec};

use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    net::{TcpStream, lookup_host},
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tonic::{
    Request, Streaming,
    client::Grpc,
    codegen::http::{Uri, uri::PathAndQuery},
};

use super::{
    transport::{FrameCodec, HTTP_WINDOW_BYTES, Keepalive, PATH, Socket, explain, stream_of},
    wire::{Frame, MAX_FRAME_BYTES, OLDEST_VERSION, VERSION},
    writer::Writer,
};

/// The back-off is reset only by a link that lasts this long. Otherwise a peer that accepts and then fails would be
/// retried at the highest rate.
const STABLE_AFTER: Duration = Duration::from_secs(1);
/// How many frames may wait for the socket. The number is small, so that messages gather into batches in the mailbox
/// instead.
const FRAMES_AHEAD: usize = 8;

pub(super) struct Dialer {
    pub(super) address: String,
    pub(super) origin: Uri,
    pub(super) tls: Option<(TlsConnector, ServerName<'static>)>,
    pub(super) keepalive: Keepalive,
    pub(super) backoff: (Duration, Duration),
}

struct Link {
    outbound: mpsc::Sender<Vec<u8>>,
    inbound: Streaming<Vec<u8>>,
    version: u16,
    window: usize,
    /// Drives the connection until it is dropped.
    _connection: JoinSet<hyper::Result<()>>,
}

impl Dialer {
    /// Connects, and connects again whenever the link breaks. It never returns.
    pub(super) async fn keep_connected(self, writer: &Writer) {
        // The standard library seeds this from the operating system.
        let random = RandomState::new();
        let sender = u128::from(random.hash_one("high")) << 64 | u128::from(random.hash_one("low"));
        let (peer, (first, longest), limit) = (writer.name(), self.backoff, self.keepalive.timeout);
        let mut pause = first;
        for attempt in 0.. {
            let hello = Frame::Hello { lowest: OLDEST_VERSION, highest: VERSION, sender, link: attempt };
            let error = match timeout(limit, self.open(hello, attempt)).await {
                Ok(Ok(link)) => {
                    tracing::info!(peer, "connected to a peer");
                    let since = Instant::now();
                    writer.link_opened(link.version, link.window);
                    let Err(error) = link.exchange_frames(writer).await;
                    if since.elapsed() >= STABLE_AFTER {
                        pause = first;
                    }
                    format!("the link to {} broke: {error}", self.address)
                }
                Ok(Err(error)) => format!("cannot connect to {}: {error}", self.address),
                Err(_) => format!("cannot connect to {}: no answer within {limit:?}", self.address),
            };
            if writer.link_error().as_ref() != Some(&error) {
                tracing::warn!(peer, error, "a peer is away; its mailbox is suspended until it is back");
            }
            writer.link_broke(error);
            // The pause is shortened at random, so that a listener's peers do not all reconnect at once.
            sleep(pause - pause / 2048 * (random.hash_one(attempt) % 1024) as u32).await;
            pause = longest.min(pause * 2);
        }
    }

    async fn open(&self, hello: Frame<'_>, attempt: u64) -> Result<Link, String> {
        let found = lookup_host(&self.address).await.map_err(|error| format!("{error}; check the host's name"))?;
        let mut addresses = Vec::from_iter(found);
        // Each attempt starts at a different address, because one that drops packets uses up the whole attempt.
        let first = attempt as usize % addresses.len().max(1);
        addresses.rotate_left(first);
        let tcp = TcpStream::connect(&addresses[..]).await.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp));
        let tcp = tcp.map_err(|error| format!("{error}; check that the peer is up, and listens there"))?;
        self.handshake(tcp, hello).await.map_err(|error| match self.tls {
            Some(_) => format!("{error}; check that both ends use TLS, and trust each other's certificates"),
            None => format!("{error}; check that it is a listener of this protocol, and does not require TLS"),
        })
    }

    async fn handshake(&self, tcp: TcpStream, hello: Frame<'_>) -> Result<Link, String> {
        let socket: Socket = match &self.tls {
            Some((tls, name)) => Box::new(tls.connect(name.clone(), tcp).await.map_err(|error| explain(&error))?),
            None => Box::new(tcp),
        };
        let handshake = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(self.keepalive.interval)
            .keep_alive_timeout(self.keepalive.timeout)
            .keep_alive_while_idle(true)
            .initial_stream_window_size(HTTP_WINDOW_BYTES)
            .initial_connection_window_size(HTTP_WINDOW_BYTES)
            .handshake(TokioIo::new(socket));
        let (mut requests, driver) = handshake.await.map_err(|error| explain(&error))?;
        let mut connection = JoinSet::new();
        connection.spawn(driver);

        let (outbound, frames) = mpsc::channel(FRAMES_AHEAD);
        _ = outbound.try_send(hello.encode());
        let service = tower::service_fn(move |request| requests.send_request(request));
        let mut grpc = Grpc::with_origin(service, self.origin.clone()).max_decoding_message_size(MAX_FRAME_BYTES);
        let response =
            grpc.streaming(Request::new(stream_of(frames)), PathAndQuery::from_static(PATH), FrameCodec).await;
        let mut inbound = response.map_err(|status| explain(&status))?.into_inner();
        match Frame::decode(&next(&mut inbound).await?) {
            Ok(Frame::Welcome { version: version @ OLDEST_VERSION..=VERSION, window: window @ 1.. }) => {
                Ok(Link { outbound, inbound, version, window: window as usize, _connection: connection })
            }
            _ => Err(format!("it did not agree to a protocol version from {OLDEST_VERSION} to {VERSION}")),
        }
    }
}

impl Link {
    /// Sends and receives frames until the link breaks. It keeps reading even while a write is blocked, so that the two
    /// ends cannot deadlock.
    async fn exchange_frames(mut self, writer: &Writer) -> Result<Infallible, String> {
        let write = async {
            while let Ok(place) = self.outbound.reserve().await {
                place.send(writer.next_frame().await);
            }
            // The stream has closed. Leave it to the read side to end the link, since it still has to take the last
            // receipts and learn the cause.
            core::future::pending().await
        };
        let read = async {
            loop {
                let bytes = next(&mut self.inbound).await?;
                let taken = Frame::decode(&bytes).and_then(|frame| writer.receive(frame));
                taken.map_err(|error| format!("a frame from the peer {error}"))?;
            }
        };
        tokio::select! {
            biased;
            broken = read => broken,
            never = write => never,
        }
    }
}

async fn next(inbound: &mut Streaming<Vec<u8>>) -> Result<Vec<u8>, String> {
    inbound.message().await.map_err(|status| explain(&status))?.ok_or_else(|| "the peer ended it".into())
}
