//! One trace through tells, asks, the stash, a pool, a topic, a piped future and a remote call, as OpenTelemetry's own SDK
//! receives it. The subscriber is global, which is why these tests are a program of their own.

use std::{
    sync::{LazyLock, Mutex},
    time::Duration,
};

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, Failure, PoolProps, Props, ReplyTo, Topic,
    remote::{Exposed, Listener, Message, Peer, Question, RemoteRef},
};
use opentelemetry::trace::{SpanId, Status, TraceContextExt, TraceId, TracerProvider};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tracing::{Instrument, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

const LONG: Duration = Duration::from_secs(60);

static ENDED: Mutex<Vec<SpanData>> = Mutex::new(Vec::new());
static SUBSCRIBER: LazyLock<SdkTracerProvider> = LazyLock::new(|| {
    let provider = SdkTracerProvider::builder().with_simple_exporter(Keep).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).unwrap();
    provider
});

#[derive(Debug)]
struct Keep;

impl SpanExporter for Keep {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        ENDED.lock().unwrap().extend(spans);
        Ok(())
    }
}

/// Runs a request in a span, shuts the systems down, and returns the trace's spans.
async fn trace_of(systems: &[&ActorSystem], request: impl Future<Output = ()>) -> Vec<SpanData> {
    LazyLock::force(&SUBSCRIBER);
    let span = info_span!("request");
    let trace: TraceId = span.context().span().span_context().trace_id();
    request.instrument(span).await;
    for system in systems {
        system.shutdown().await.unwrap();
    }
    ENDED.lock().unwrap().extract_if(.., |span| span.span_context.trace_id() == trace).collect()
}

/// A line for each span below `parent`, in the order of their starts.
fn tree(spans: &[SpanData], parent: SpanId, depth: usize) -> String {
    let mut children = Vec::from_iter(spans.iter().filter(|span| span.parent_span_id == parent));
    children.sort_by_key(|span| span.start_time);
    let describe = |span: &SpanData| {
        let actor = span.attributes.iter().find(|it| it.key.as_str() == "actor").map(|it| format!(" {}", it.value));
        let error =
            if let Status::Error { description } = &span.status { format!(": {description}") } else { "".into() };
        let below = tree(spans, span.span_context.span_id(), depth + 1);
        format!("\n{}{}{}{error}{below}", "  ".repeat(depth), span.name, actor.unwrap_or_default())
    };
    children.into_iter().map(describe).collect()
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Price;

impl Message for Price {
    const NAME: &str = "test.Price";
}

impl Question for Price {
    type Reply = ();
}

enum Step {
    Stash(ReplyTo<()>),
    Open,
    Call(RemoteRef, ReplyTo<()>),
    Reply(ReplyTo<()>),
    Fail,
    Bounce(u32, ReplyTo<()>),
    BounceOffATask(u32, ReplyTo<()>),
}

#[derive(Default)]
struct Clerk {
    is_open: bool,
}

impl Actor for Clerk {
    type Message = Step;

    async fn handle(&mut self, step: Step, cx: &mut Context<Self>) -> Result<(), Failure> {
        match step {
            Step::Stash(_) if !self.is_open => cx.stash(step)?,
            Step::Open => self.is_open = cx.unstash(),
            Step::Call(remote, reply) => {
                cx.pipe(async move { (remote.ask(Price, LONG).await.unwrap(), Step::Reply(reply)).1 });
            }
            Step::Stash(reply) | Step::Reply(reply) | Step::Bounce(0, reply) => {
                info_span!("own").in_scope(|| reply.send(()))
            }
            Step::BounceOffATask(left, reply) => {
                let next = left.checked_sub(1).map_or(Step::Bounce as fn(_, _) -> _, |_| Step::BounceOffATask);
                let (myself, next) = (cx.myself(), next(left.saturating_sub(1), reply));
                tokio::spawn(async move { myself.try_tell(next).unwrap() }.in_current_span());
            }
            Step::Fail => return Err(Failure::new("out of stock")),
            Step::Bounce(left, reply) => cx.myself().try_tell(Step::Bounce(left - 1, reply))?,
        }
        Ok(())
    }
}

fn clerk(system: &ActorSystem) -> ActorRef<Step> {
    system.spawn(Props::new(Clerk::default).name("c")).unwrap()
}

#[tokio::test]
async fn a_stashed_message_stays_in_its_own_trace_with_a_span_for_each_wait() {
    let system = ActorSystem::new();
    let clerk = clerk(&system);
    let open = clerk.clone();
    let request = async {
        let opened = async { tokio::spawn(async move { open.try_tell(Step::Open).unwrap() }).await };
        tokio::join!(biased; clerk.ask(Step::Stash, LONG), opened).0.unwrap();
    };
    let expected = "
request
  mailbox Clerk/c
  handle Clerk/c
    stash Clerk/c
    handle Clerk/c
      own";
    assert_eq!(tree(&trace_of(&[&system], request).await, SpanId::INVALID, 0), expected);
}

#[tokio::test]
async fn a_trace_passes_a_piped_future_a_link_and_a_pool() {
    let (near, far) = (ActorSystem::new(), ActorSystem::new());
    let pool = far.spawn_pool(PoolProps::new(1, Clerk::default).name("p")).unwrap();
    let exposed = Exposed::new("prices", &pool).ask(|Price, reply| Step::Reply(reply));
    let listener = Listener::builder().expose(exposed).bind(&far).await.unwrap();
    let prices = Peer::builder(listener.address().to_string()).name("far").connect(&near).unwrap().actor("prices");
    let request = async { clerk(&near).ask(|reply| Step::Call(prices, reply), LONG).await.unwrap() };
    let expected = "
request
  mailbox Clerk/c
  handle Clerk/c
    mailbox far/prices
    remote prices
      mailbox Pool/p
      handle Pool/p
        mailbox Clerk/p/1
        handle Clerk/p/1
          own
    mailbox Clerk/c
    handle Clerk/c
      own";
    assert_eq!(tree(&trace_of(&[&near, &far], request).await, SpanId::INVALID, 0), expected);
}

#[tokio::test]
async fn a_subscribers_failure_is_an_error_in_the_publishers_trace_and_a_wait_is_as_long_as_it_was() {
    let system = ActorSystem::new();
    let (topic, clerk) = (Topic::new(&system, "orders"), clerk(&system));
    topic.subscribe(&clerk, |()| Step::Fail);
    let request = async {
        clerk.suspend();
        topic.publish(()).await;
        tokio::time::sleep(Duration::from_millis(30)).await;
        clerk.resume();
    };
    let spans = trace_of(&[&system], request).await;
    assert_eq!(tree(&spans, SpanId::INVALID, 0), "\nrequest\n  mailbox Clerk/c\n  handle Clerk/c: out of stock");
    let wait = spans.iter().find(|span| span.name == "mailbox").unwrap();
    assert!(wait.end_time.duration_since(wait.start_time).unwrap() >= Duration::from_millis(25));
}

#[tokio::test]
async fn a_trace_ends_after_64_mailboxes_so_that_an_endless_exchange_keeps_no_spans() {
    let system = ActorSystem::new();
    let request = async { clerk(&system).ask(|reply| Step::Bounce(10_000, reply), LONG).await.unwrap() };
    assert_eq!(trace_of(&[&system], request).await.len(), 1 + 2 * 64);
}

#[tokio::test]
async fn a_trace_that_passes_through_the_apps_own_tasks_ends_too() {
    let system = ActorSystem::new();
    let request = async { clerk(&system).ask(|reply| Step::BounceOffATask(10_000, reply), LONG).await.unwrap() };
    assert_eq!(trace_of(&[&system], request).await.len(), 1 + 2 * 256);
}
