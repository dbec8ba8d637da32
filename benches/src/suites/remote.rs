//! The remote mailbox beside one unary gRPC call a message, over loopback with no TLS.
//!
//! Each end has a tokio runtime with one thread, and every contender delivers to the same observed, counting actor.

use std::{
    convert::Infallible,
    rc::Rc,
    time::{Duration, Instant},
};

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, Failure, MailboxConfig, Props, ReplyTo,
    remote::{Exposed, Listener, Message, Peer, Question, RemoteRef},
};
use serde::{Deserialize, Serialize};
use tokio::{
    runtime::{Builder, Runtime},
    task::JoinSet,
};
use tonic::{
    Request, Response, Status,
    codegen::http::{self, uri::PathAndQuery},
    transport::{Channel, Server, server::TcpIncoming},
};
use tonic_prost::ProstCodec;

use crate::harness::{Bench, Contender, ns_each};

const ROUNDS: usize = 15;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Add(u64);

#[derive(Serialize, Deserialize)]
struct Take;

impl Message for Add {
    const NAME: &str = "bench.Add";
}

impl Message for Take {
    const NAME: &str = "bench.Take";
}

impl Question for Take {
    type Reply = u64;
}

enum Command {
    Add(u64),
    Take(ReplyTo<u64>),
}

struct Counter(u64);

impl Actor for Counter {
    type Message = Command;

    async fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Result<(), Failure> {
        match command {
            Command::Add(amount) => self.0 += amount,
            Command::Take(reply) => reply.send(std::mem::take(&mut self.0)),
        }
        Ok(())
    }
}

/// A way to reach the counter.
trait Route: Clone + Send + 'static {
    fn add(&self, amount: u64) -> impl Future<Output = ()> + Send;
    fn take(&self) -> impl Future<Output = u64> + Send;
}

impl Route for RemoteRef {
    async fn add(&self, amount: u64) {
        self.tell(Add(amount)).await.unwrap();
    }

    async fn take(&self) -> u64 {
        self.ask(Take, TIMEOUT).await.unwrap()
    }
}

impl Route for Channel {
    async fn add(&self, amount: u64) {
        call(self, "/bench.Counter/Add", amount).await;
    }

    async fn take(&self) -> u64 {
        call(self, "/bench.Counter/Take", 0).await
    }
}

/// What tonic's generated client does, with a `UInt64Value` each way.
async fn call(channel: &Channel, path: &'static str, value: u64) -> u64 {
    let mut grpc = tonic::client::Grpc::new(channel.clone());
    grpc.ready().await.unwrap();
    grpc.unary(Request::new(value), PathAndQuery::from_static(path), ProstCodec::default()).await.unwrap().into_inner()
}

async fn serve_unary(counter: ActorRef<Command>, incoming: TcpIncoming) {
    let service = tower::service_fn(move |request: http::Request<tonic::body::Body>| {
        let (counter, is_add) = (counter.clone(), request.uri().path().ends_with("Add"));
        let method = tower::service_fn(move |request: Request<u64>| {
            let counter = counter.clone();
            async move {
                Ok::<_, Status>(Response::new(match is_add {
                    true => counter.tell(Command::Add(request.into_inner())).await.map(|()| 0).unwrap(),
                    false => counter.ask(Command::Take, TIMEOUT).await.unwrap(),
                }))
            }
        });
        async { Ok::<_, Infallible>(tonic::server::Grpc::new(ProstCodec::default()).unary(method, request).await) }
    });
    Server::builder().serve_with_incoming(service, incoming).await.unwrap();
}

struct Ends {
    sender: Runtime,
    ours: RemoteRef,
    unary: Channel,
    _listener: Listener,
    _receiver: Runtime,
}

impl Ends {
    fn new() -> Rc<Self> {
        let runtime = || Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (sender, receiver) = (runtime(), runtime());
        let (listener, unary_address) = receiver.block_on(async {
            let system = ActorSystem::new();
            let counter = system.spawn(Props::once(Counter(0)).mailbox(MailboxConfig::bounded(1024))).unwrap();
            let exposed = Exposed::new("counter", &counter).tell(|Add(amount)| Command::Add(amount));
            let listener = Listener::builder().expose(exposed.ask(|Take, reply| Command::Take(reply)));
            let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
            let address = incoming.local_addr().unwrap();
            tokio::spawn(serve_unary(counter, incoming));
            (listener.bind(&system).await.unwrap(), address)
        });
        let (ours, unary) = sender.block_on(async {
            let peer = Peer::builder(listener.address().to_string()).connect(&ActorSystem::new()).unwrap();
            let endpoint = Channel::from_shared(format!("http://{unary_address}")).unwrap();
            (peer.actor("counter"), endpoint.connect().await.unwrap())
        });
        Rc::new(Self { sender, ours, unary, _listener: listener, _receiver: receiver })
    }

    fn contender<F>(self: &Rc<Self>, name: &'static str, round: impl Fn(&Self) -> F + 'static) -> Contender<'static>
    where
        F: Future<Output = f64> + Send + 'static,
    {
        let ends = self.clone();
        Contender::new(name, move || ends.sender.block_on(ends.sender.spawn(round(&ends))).unwrap())
    }
}

/// Until the actor has handled them all.
async fn tells(route: impl Route, senders: u64, each: u64) -> f64 {
    let start = Instant::now();
    let send = |route| async move {
        for _ in 0..each {
            Route::add(&route, 1).await;
        }
    };
    (0..senders).map(|_| send(route.clone())).collect::<JoinSet<_>>().join_all().await;
    assert_eq!(route.take().await, senders * each);
    ns_each(start.elapsed(), senders * each)
}

async fn ask_latency(route: impl Route, percentile: usize) -> f64 {
    let mut times = Vec::new();
    for _ in 0..1000 {
        let start = Instant::now();
        route.take().await;
        times.push(start.elapsed());
    }
    times.sort();
    ns_each(times[percentile * 10], 1)
}

pub fn run(bench: &mut Bench) {
    // One sender's calls go one at a time, which is what keeps them in order.
    for (name, senders, calls) in [("one sender", 1, 2000), ("64 senders", 64, 100)] {
        bench.compare(&format!("remote: tell, {name}"), ROUNDS, || {
            let ends = Ends::new();
            vec![
                ends.contender("actorscope, observed", move |ends| {
                    tells(ends.ours.clone(), senders, 256_000 / senders)
                }),
                ends.contender("unary gRPC call", move |ends| tells(ends.unary.clone(), senders, calls)),
            ]
        });
    }
    for percentile in [50, 99] {
        bench.compare(&format!("remote: ask round trip, p{percentile}"), ROUNDS, || {
            let ends = Ends::new();
            vec![
                ends.contender("actorscope, observed", move |ends| ask_latency(ends.ours.clone(), percentile)),
                ends.contender("unary gRPC call", move |ends| ask_latency(ends.unary.clone(), percentile)),
            ]
        });
    }
}
