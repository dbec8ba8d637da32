//! Tests each end of a link against a mock of the other, which either follows the protocol or breaks it.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use actorscope_runtime::{
    MailboxConfig,
    remote::{Exposed, MAX_MESSAGE_BYTES, Message},
};
use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, StreamBody, combinators::BoxBody};
use hyper::{
    Request, Response,
    body::{Frame, Incoming},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tonic::{Code, Status};

use crate::{
    support::*,
    wire::{WELCOME, answer, batch, hello, receipt},
};

/// One end of a gRPC stream.
struct RawStream {
    outbound: mpsc::UnboundedSender<Bytes>,
    inbound: Incoming,
    buffer: Vec<u8>,
}

fn body() -> (mpsc::UnboundedSender<Bytes>, BoxBody<Bytes, Infallible>) {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let chunks = futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx));
    (sender, BoxBody::new(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk))))))
}

impl RawStream {
    async fn dial(systems: &TwoSystems) -> Self {
        let tcp = TokioIo::new(TcpStream::connect(systems.address).await.unwrap());
        let (mut requests, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), tcp).await.unwrap();
        tokio::spawn(connection);
        let (outbound, body) = body();
        let request = Request::post(format!("http://{}/actorscope.remote.Mailbox/Link", systems.address));
        let response = requests.send_request(request.header("content-type", "application/grpc").body(body).unwrap());
        Self { outbound, inbound: with_deadline(response).await.unwrap().into_body(), buffer: Vec::new() }
    }

    async fn handshake(systems: &TwoSystems, sender: u128, link: u64) -> Self {
        let mut raw = Self::dial(systems).await;
        raw.send(&hello([0, 1], sender, link));
        assert_eq!(raw.next().await.unwrap(), WELCOME);
        raw
    }

    async fn accept(socket: &TcpListener) -> Self {
        let (tcp, (calls, mut called)) = (with_deadline(socket.accept()).await.unwrap().0, mpsc::unbounded_channel());
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (outbound, body) = body();
            _ = calls.send(Self { outbound, inbound: request.into_body(), buffer: Vec::new() });
            std::future::ready(Response::builder().header("content-type", "application/grpc").body(body))
        });
        let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        tokio::spawn(server.serve_connection(TokioIo::new(tcp), service));
        with_deadline(called.recv()).await.unwrap()
    }

    fn send(&self, frame: &[u8]) {
        _ = self.outbound.send([&[0][..], &(frame.len() as u32).to_be_bytes(), frame].concat().into());
    }

    async fn next(&mut self) -> Result<Vec<u8>, Status> {
        loop {
            if let Some(&[_, length @ ..]) = self.buffer.first_chunk::<5>()
                && let end = 5 + u32::from_be_bytes(length) as usize
                && self.buffer.len() >= end
            {
                let rest = self.buffer.split_off(end);
                return Ok(std::mem::replace(&mut self.buffer, rest).split_off(5));
            }
            match with_deadline(self.inbound.frame()).await.unwrap().unwrap().into_data() {
                Ok(data) => self.buffer.extend_from_slice(&data),
                Err(trailers) => return Err(Status::from_header_map(trailers.trailers_ref().unwrap()).unwrap()),
            }
        }
    }

    async fn expect_end(mut self, code: Code, complaint: &str) {
        let status = loop {
            if let Err(status) = self.next().await {
                break status;
            }
        };
        assert_says(status.message(), complaint);
        assert_eq!(status.code(), code);
    }
}

fn numbers(first: u64, numbers: &[u8]) -> Vec<u8> {
    // MessagePack encodes a small number as the single byte with that value.
    batch(first, "jobs", &numbers.chunks(1).map(|number| (Number::NAME, None, number)).collect::<Vec<_>>())
}

#[tokio::test]
async fn a_sender_written_from_the_docs_is_served() {
    let systems = TwoSystems::new();
    let mut remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let _listener = systems.listen(&remote_inbox).await;
    let mut raw = RawStream::handshake(&systems, 1, 0).await;
    raw.send(&batch(
        5,
        "jobs",
        &[(Number::NAME, None, &[7]), (Number::NAME, None, &[0xc1]), (SpellNumber::NAME, Some(9), &[2])],
    ));
    assert_eq!(raw.next().await.unwrap(), receipt(5, 1, 0));
    assert!(raw.next().await.unwrap().starts_with(&receipt(6, 1, 6)));
    assert_eq!(raw.next().await.unwrap(), receipt(7, 1, 0));
    remote_inbox.expect([7]).await;
    remote_inbox.question().await.send("two".into());
    assert_eq!(raw.next().await.unwrap(), answer(9, 0, b"\xa3two"));
}

#[tokio::test]
async fn a_closing_listener_asks_a_sender_of_version_2_to_finish_and_refuses_one_of_version_1() {
    let systems = TwoSystems::new();
    let mut remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let listener = systems.listen(&remote_inbox).await;
    let (mut old, mut new) = (RawStream::handshake(&systems, 1, 0).await, RawStream::dial(&systems).await);
    new.send(&hello([1, 9], 2, 0));
    assert_eq!(new.next().await.unwrap()[..3], [1, 0, 2]);
    old.send(&batch(0, "jobs", &[(SpellNumber::NAME, Some(9), &[2])]));
    assert_eq!(old.next().await.unwrap(), receipt(0, 1, 0));
    let reply = remote_inbox.question().await;

    let closed = tokio::spawn(listener.close());
    assert_eq!(new.next().await.unwrap(), [6]);
    [numbers(0, &[7]), vec![7]].iter().for_each(|frame| new.send(frame));
    assert_eq!(new.next().await.unwrap(), receipt(0, 1, 0));
    new.expect_end(Code::Unavailable, "the listener has closed").await;

    old.send(&numbers(1, &[8]));
    assert!(old.next().await.unwrap().starts_with(&receipt(1, 1, 2)));
    reply.send("two".into());
    assert_eq!(old.next().await.unwrap(), answer(9, 0, b"\xa3two"));
    old.expect_end(Code::Unavailable, "the listener has closed").await;
    with_deadline(closed).await.unwrap();
    remote_inbox.expect([7]).await;
    assert!(remote_inbox.0.is_empty());
}

#[tokio::test]
async fn questions_wait_while_their_asker_does_not_read_its_large_replies() {
    let systems = TwoSystems::new();
    let RemoteInbox(actor, mut inbox) = systems.remote_inbox(MailboxConfig::unbounded());
    let _listener = systems.listener().expose(exposed("jobs", &actor)).bind(&systems.receiving).await.unwrap();
    let answered = Arc::new(AtomicU64::new(0));
    let count = answered.clone();
    tokio::spawn(async move {
        while let Some(Received::SpellNumber(_, reply)) = inbox.recv().await {
            reply.send("a".repeat(1 << 20));
            count.fetch_add(1, SeqCst);
        }
    });
    let mut raw = RawStream::handshake(&systems, 1, 0).await;
    for first in [0, 500] {
        raw.send(&batch(
            first,
            "jobs",
            &Vec::from_iter((first..first + 500).map(|n| (SpellNumber::NAME, Some(n), &[1][..]))),
        ));
    }
    let mut read = 0;
    while read < 200 {
        read += u64::from(raw.next().await.unwrap().len() > 1 << 20);
        let unread = answered.load(SeqCst) - read;
        assert!(unread < 170, "{unread} MiB of replies wait for the asker");
    }
}

#[tokio::test]
async fn a_sender_that_breaks_the_protocol_is_told_why_and_the_others_go_on() {
    let systems = TwoSystems::new();
    let (mut remote_inbox, listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    let stuck = systems.remote_inbox(MailboxConfig::bounded(1));
    listener.expose(exposed("stuck", &stuck.0)).unwrap();
    until(|| peer.is_connected()).await;

    for (first, code, complaint) in [
        (hello([3, 4], 1, 0), Code::FailedPrecondition, "versions 3 to 4, and the listener 1 to 2; upgrade"),
        (numbers(0, &[1]), Code::InvalidArgument, "came before its hello"),
    ] {
        let raw = RawStream::dial(&systems).await;
        raw.send(&first);
        raw.expect_end(code, complaint).await;
    }
    let flood = batch(0, "stuck", &vec![(Number::NAME, None, &[1][..]); 512]);
    for (sender, frames, code, complaint) in [
        (1, vec![vec![2, 0]], Code::InvalidArgument, "a frame from the sender ends too soon"),
        (2, vec![WELCOME.into()], Code::InvalidArgument, "a kind that a sender does not send"),
        (3, vec![vec![0; MAX_MESSAGE_BYTES + 2049]], Code::OutOfRange, "the limit is: 4196352 bytes"),
        (4, vec![flood; 9], Code::ResourceExhausted, "overran \"stuck\"'s window"),
    ] {
        let raw = RawStream::handshake(&systems, sender, 0).await;
        frames.iter().for_each(|frame| raw.send(frame));
        raw.expect_end(code, complaint).await;
    }
    let mut tcp = TcpStream::connect(systems.address).await.unwrap();
    tcp.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
    _ = with_deadline(tcp.read_to_end(&mut Vec::new())).await;

    peer.actor("jobs").try_tell(Number(5)).unwrap();
    remote_inbox.expect([5]).await;
    assert_eq!(writer_of(&systems.hub.sync_handle().unwrap()).1.resumes(), 1, "its link never broke");
}

#[tokio::test]
async fn a_connection_that_opens_no_link_is_closed() {
    let systems = TwoSystems::new();
    let _listener = systems.listener().keepalive(LONG, 20 * MS).bind(&systems.receiving).await.unwrap();
    let mut tcp = TcpStream::connect(systems.address).await.unwrap();
    with_deadline(tcp.read_to_end(&mut Vec::new())).await.unwrap();
}

#[tokio::test]
async fn a_value_nested_without_end_does_not_overflow_the_stack() {
    #[derive(Serialize, Deserialize)]
    enum Chain {
        L(Box<Chain>),
        E,
    }
    impl Message for Chain {
        const NAME: &str = "test.Chain";
    }

    let systems = TwoSystems::new();
    let (remote_inbox, listener, _peer) = systems.open(MailboxConfig::unbounded()).await;
    listener.expose(Exposed::new("chains", &remote_inbox.0).tell(|_: Chain| Received::Number(0))).unwrap();
    let mut raw = RawStream::handshake(&systems, 1, 0).await;
    for (first, depth, code) in [(0, 128, 0), (1, 129, 6), (2, 300_000, 6)] {
        let payload = [&b"\x81\xa1L".repeat(depth)[..], b"\xa1E"].concat();
        raw.send(&batch(first, "chains", &[(Chain::NAME, None, &payload)]));
        assert!(raw.next().await.unwrap().starts_with(&receipt(first, 1, code)), "at depth {depth}");
    }
}

#[tokio::test]
async fn what_an_old_link_still_holds_never_arrives_after_a_newer_links_messages() {
    let systems = TwoSystems::new();
    let mut remote_inbox = systems.remote_inbox(MailboxConfig::bounded(1));
    let _listener = systems.listen(&remote_inbox).await;
    let mut old = RawStream::handshake(&systems, 1, 4).await;
    old.send(&numbers(0, &[1, 2, 3]));
    assert_eq!(old.next().await.unwrap(), receipt(0, 1, 0));

    let new = RawStream::handshake(&systems, 1, 6).await;
    let delayed = RawStream::dial(&systems).await;
    delayed.send(&hello([1, 1], 1, 5));
    delayed.expect_end(Code::Aborted, "a newer link").await;
    new.send(&numbers(3, &[4, 5]));
    remote_inbox.expect([1, 4, 5]).await;
    old.expect_end(Code::Aborted, "a newer link").await;
}

#[tokio::test]
async fn a_listener_that_breaks_the_protocol_costs_only_the_link() {
    let systems = TwoSystems::new();
    let socket = TcpListener::bind(systems.address).await.unwrap();
    let peer = systems.peer();
    let mut raw = RawStream::accept(&socket).await;
    assert!(raw.next().await.unwrap().starts_with(&[0, 0, 1, 0, 2]));
    raw.send(&[1, 0, 3, 0, 0x10, 0, 0]);

    for (number, frame, complaint) in [
        (0, receipt(0, 2, 0), "did not agree to a protocol version from 1 to 2"),
        (1, vec![9], "is a receipt for messages that are not in flight"),
        (2, receipt(2, 1, 0), "a frame from the peer is of an unknown kind"),
    ] {
        let next = RawStream::accept(&socket).await;
        assert_says(peer.link_error().unwrap(), complaint);
        raw = next;
        raw.next().await.unwrap();
        raw.send(&WELCOME);
        peer.actor("jobs").try_tell(Number(number)).unwrap();
        assert_eq!(raw.next().await.unwrap(), numbers(number, &[number as u8]));
        raw.send(&frame);
    }
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 1, 0, 2]);
}
