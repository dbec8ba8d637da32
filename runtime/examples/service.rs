//! A shop behind axum: a pool prices each order, one actor keeps the stock, and a topic tells whoever cares.
//!
//! ```sh
//! cargo run -p actorscope-runtime --features spans --example service
//! curl -X POST localhost:3000/orders/socks
//! ```
//!
//! Each span is logged as it ends, so one request shows its whole way. `actorscope top` shows the mailboxes.

use std::{error::Error, time::Duration};

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, AskError, Context, Failure, HandlerFuture, Invocation, MailboxConfig, Overflow,
    PoolProps, Props, ReplyTo, SystemConfig, Topic, WrapHandler,
};
use axum::{
    Router,
    extract::{Path, State},
    http::StatusCode,
    routing::post,
};
use tokio::{net::TcpListener, time::sleep};
use tracing::Instrument;
use tracing_subscriber::fmt::format::FmtSpan;

/// A real service would read this from a file, so that it can be tuned without a new build.
const CONFIG: &str = "
mailboxes:
  requests: { mailbox-capacity: 1000, overflow: reject }
deployment:
  pricing: { router: shared-queue, nr-of-instances: 4, mailbox: requests }
  stock: { mailbox: requests }
";
const PATIENCE: Duration = Duration::from_secs(5);

/// One worker of the pool.
struct Pricer;

impl Actor for Pricer {
    type Message = (String, ReplyTo<u32>);

    async fn handle(&mut self, (item, reply): Self::Message, _: &mut Context<Self>) -> Result<(), Failure> {
        reply.send(look_up_price(&item).await.map_err(Failure::new)?);
        Ok(())
    }

    fn message_name(_: &Self::Message) -> Option<&'static str> {
        Some("Price")
    }
}

async fn look_up_price(item: &str) -> anyhow::Result<u32> {
    sleep(Duration::from_millis(20)).await;
    anyhow::ensure!(item == "socks", "the catalogue has no {item:?}");
    Ok(250)
}

/// Fails a handler that takes too long, so that its worker is restarted.
struct Timeout(Duration);

impl WrapHandler for Timeout {
    async fn wrap(&mut self, _: Invocation<'_>, handler: HandlerFuture<'_>) -> Result<(), Failure> {
        tokio::time::timeout(self.0, handler).await?
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Sale {
    cents: u32,
}

struct Stock {
    items: u32,
    sales: Topic<Sale>,
}

enum StockMessage {
    Delivered(u32),
    /// Its reply says whether there was one to sell.
    Buy(Sale, ReplyTo<bool>),
    Paid(Sale, ReplyTo<bool>),
}

impl Actor for Stock {
    type Message = StockMessage;

    async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
        // A restart drops this stream before the new instance attaches its own.
        let deliveries = futures_util::stream::unfold((), |()| async {
            sleep(Duration::from_secs(10)).await;
            Some((3, ()))
        });
        cx.attach_stream(deliveries, |items| StockMessage::Delivered(items.unwrap_or(0)));
        Ok(())
    }

    async fn handle(&mut self, message: StockMessage, cx: &mut Context<Self>) -> Result<(), Failure> {
        match message {
            StockMessage::Delivered(items) => self.items += items,
            StockMessage::Buy(_, reply) if self.items == 0 => reply.send(false),
            StockMessage::Buy(sale, reply) => {
                self.items -= 1;
                // The stock goes on with other orders while the bank takes its time.
                cx.pipe(async move {
                    sleep(Duration::from_millis(100)).instrument(tracing::info_span!("bank")).await;
                    StockMessage::Paid(sale, reply)
                });
            }
            StockMessage::Paid(sale, reply) => {
                self.sales.publish(sale).await;
                reply.send(true);
            }
        }
        Ok(())
    }

    fn message_name(message: &StockMessage) -> Option<&'static str> {
        Some(actorscope::variant_name!(message, StockMessage { Delivered, Buy, Paid }))
    }
}

#[derive(Clone)]
struct Shop {
    pricing: ActorRef<(String, ReplyTo<u32>)>,
    stock: ActorRef<StockMessage>,
    sales: Topic<Sale>,
}

impl Shop {
    fn start() -> Result<(ActorSystem, Self), Box<dyn Error>> {
        let system = ActorSystem::builder().config(SystemConfig::from_yaml(CONFIG)?).build();
        let pricers = PoolProps::new(1, || Pricer).workers(|worker| worker.wrap(Timeout(Duration::from_secs(1))));
        let pricing = system.spawn_pool(pricers.name("pricing"))?.into();
        let sales = Topic::new(&system, "sales");
        let of_stock = sales.clone();
        let stock = system.spawn(Props::new(move || Stock { items: 2, sales: of_stock.clone() }).name("stock"))?;
        Ok((system, Self { pricing, stock, sales }))
    }

    async fn order(&self, item: String) -> (StatusCode, String) {
        let cents = match self.pricing.ask_with_cause(|reply| (item, reply), PATIENCE).await {
            Ok(cents) => cents,
            Err(AskError::Failed(failure)) => return (StatusCode::BAD_GATEWAY, format!("{failure}\n")),
            Err(error) => return (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        };
        match self.stock.ask(|reply| StockMessage::Buy(Sale { cents }, reply), PATIENCE).await {
            Ok(true) => (StatusCode::OK, format!("sold for {cents} cents\n")),
            Ok(false) => (StatusCode::CONFLICT, "sold out\n".into()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        }
    }

    fn routes(self) -> Router {
        let order = async |State(shop): State<Self>, Path(item): Path<String>| {
            shop.order(item).instrument(tracing::info_span!("order")).await
        };
        Router::new().route("/orders/{item}", post(order)).with_state(self)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let _hub = actorscope::init("shop");
    tracing_subscriber::fmt().with_span_events(FmtSpan::CLOSE).with_target(false).init();
    let (system, shop) = Shop::start()?;

    // A ticker that falls behind misses the oldest sales, and holds up no order.
    let lossy = actorscope::Intent::new().lossy();
    let mut sales = shop.sales.inbox(MailboxConfig::bounded(100).overflow(Overflow::DropOldest).intent(lossy))?;
    tokio::spawn(async move {
        while let Some(sale) = sales.recv().await {
            tracing::info!(sale.cents, "a sale");
        }
    });

    let socket = TcpListener::bind("127.0.0.1:3000").await?;
    axum::serve(socket, shop.routes()).with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await }).await?;
    Ok(system.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn the_shop_sells_out_and_sells_again_after_a_delivery() {
    let (system, shop) = Shop::start().unwrap();
    let mut sales = shop.sales.inbox(MailboxConfig::unbounded()).unwrap();
    let order = async |item: &str| shop.order(item.into()).await;

    assert_eq!(order("hat").await, (StatusCode::BAD_GATEWAY, "the catalogue has no \"hat\"\n".into()));
    for expected in [StatusCode::OK, StatusCode::OK, StatusCode::CONFLICT] {
        assert_eq!(order("socks").await.0, expected);
    }
    sleep(Duration::from_secs(10)).await;
    assert_eq!(order("socks").await, (StatusCode::OK, "sold for 250 cents\n".into()));

    system.shutdown().await.unwrap();
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| sales.try_recv())), vec![Sale { cents: 250 }; 3]);
}
