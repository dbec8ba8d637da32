//! The sample app: orders are checked, reserved, charged and confirmed, under a load that swells and now and then spikes.
//!
//! Three stages are actors, and the last is a plain tokio channel.

use std::{f64::consts::TAU, fs, io::Read, time::Duration};

use actorscope::mpsc::{self, UnboundedReceiver, UnboundedSender};
use actorscope_runtime::{Actor, ActorRef, ActorSystem, Context, Failure, MailboxConfig, Props, SpawnError};
use tokio::time::{Instant, sleep};

use crate::cli::Outcome;

/// What the parent writes to standard input to end the app.
pub(super) const STOP: &[u8] = b"\n";

const PAYMENT_WORKERS: usize = 4;

struct Order {
    id: usize,
    is_refund: bool,
}

pub(in crate::cli) fn run(owns_dir: bool) -> Outcome {
    let hub = actorscope::init("shop");
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build()?;
    runtime.block_on(async { open() })?;

    let was_told = matches!(std::io::stdin().read(&mut [0]), Ok(1));
    drop(runtime);
    // If the parent was killed, nobody else will tidy up.
    if let Some(segment) = hub.path().filter(|_| !was_told) {
        fs::remove_file(segment)?;
        segment.parent().filter(|_| owns_dir).map(fs::remove_dir).transpose()?;
    }
    Ok(())
}

fn open() -> Result<(), SpawnError> {
    let system = ActorSystem::new();
    let (to_email, email_inbox) = mpsc::unbounded_channel("email");
    tokio::spawn(email(email_inbox));

    let worker = |n| {
        let email = to_email.clone();
        system.spawn(
            Props::new(move || Payments { email: email.clone() })
                .name(format!("p-{n}"))
                .mailbox(MailboxConfig::bounded(64)),
        )
    };
    let payments = (1..=PAYMENT_WORKERS).map(worker).collect::<Result<Vec<_>, _>>()?;
    let inventory = system
        .spawn(Props::new(move || Inventory { payments: payments.clone() }).mailbox(MailboxConfig::bounded(256)))?;
    let orders = system
        .spawn(Props::new(move || Orders { inventory: inventory.clone() }).mailbox(MailboxConfig::bounded(1024)))?;
    tokio::spawn(customers(orders));
    Ok(())
}

/// Orders a second: a slow swell, and a two-second sale every twenty that is more than the payment workers can take.
fn demand(seconds: f64) -> f64 {
    let sale = if (8.0..10.0).contains(&(seconds % 20.0)) { 1500.0 } else { 0.0 };
    300.0 + 150.0 * (seconds * TAU / 30.0).sin() + sale
}

async fn customers(orders: ActorRef<Order>) {
    let opened = Instant::now();
    let mut next = opened;
    for id in 0.. {
        // Arrivals are independent. Those who came while the shop was frozen have gone elsewhere.
        let gap = -(1.0 - fastrand::f64()).ln() / demand(opened.elapsed().as_secs_f64());
        next += Duration::from_secs_f64(gap);
        if next.elapsed() > Duration::from_secs(1) {
            next = Instant::now();
        }
        tokio::time::sleep_until(next).await;
        // A full shop turns customers away, which shows as rejected sends.
        let _ = orders.try_tell(Order { id, is_refund: fastrand::u8(..20) == 0 });
    }
}

struct Orders {
    inventory: ActorRef<Order>,
}

impl Actor for Orders {
    type Message = Order;

    async fn handle(&mut self, order: Order, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(self.inventory.tell(order).await?)
    }

    fn type_name() -> &'static str {
        "orders"
    }
}

struct Inventory {
    payments: Vec<ActorRef<Order>>,
}

impl Actor for Inventory {
    type Message = Order;

    async fn handle(&mut self, order: Order, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(self.payments[order.id % self.payments.len()].tell(order).await?)
    }

    fn type_name() -> &'static str {
        "inventory"
    }

    fn message_name(order: &Order) -> Option<&'static str> {
        Some(if order.is_refund { "Restock" } else { "Reserve" })
    }
}

struct Payments {
    email: UnboundedSender<Order>,
}

impl Actor for Payments {
    type Message = Order;

    async fn handle(&mut self, order: Order, _: &mut Context<Self>) -> Result<(), Failure> {
        // The call to the payment provider.
        sleep(Duration::from_millis(if order.is_refund { 6 } else { fastrand::u64(1..=2) })).await;
        Ok(self.email.send(order)?)
    }

    fn type_name() -> &'static str {
        "payments"
    }

    fn message_name(order: &Order) -> Option<&'static str> {
        Some(if order.is_refund { "Refund" } else { "Charge" })
    }
}

async fn email(mut inbox: UnboundedReceiver<Order>) {
    let mut batch = Vec::new();
    while inbox.recv_many(&mut batch, 100).await > 0 {
        let _handling = inbox.handling_as("Receipts");
        sleep(Duration::from_millis(1)).await;
        batch.clear();
    }
}
