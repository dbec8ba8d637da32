//! The sample app: orders are checked, reserved, charged and confirmed, under a load that swells and now and then spikes.

use std::{f64::consts::TAU, fs, io::Read, time::Duration};

use actorscope::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};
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
    runtime.spawn(open());

    let was_told = matches!(std::io::stdin().read(&mut [0]), Ok(1));
    drop(runtime);
    // If the parent was killed, nobody else will tidy up.
    if let Some(segment) = hub.path().filter(|_| !was_told) {
        fs::remove_file(segment)?;
        segment.parent().filter(|_| owns_dir).map(fs::remove_dir).transpose()?;
    }
    Ok(())
}

async fn open() {
    let (to_orders, orders_inbox) = mpsc::channel("orders", 1024);
    let (to_inventory, inventory_inbox) = mpsc::channel("inventory", 256);
    let workers = (1..=PAYMENT_WORKERS).map(|n| mpsc::channel(("payments", format!("p-{n}")), 64));
    let (to_payments, payment_inboxes): (Vec<_>, Vec<_>) = workers.unzip();
    let (to_email, email_inbox) = mpsc::unbounded_channel("email");

    tokio::spawn(orders(orders_inbox, to_inventory));
    tokio::spawn(inventory(inventory_inbox, to_payments));
    for inbox in payment_inboxes {
        tokio::spawn(payments(inbox, to_email.clone()));
    }
    tokio::spawn(email(email_inbox));
    customers(to_orders).await;
}

/// Orders a second: a slow swell, and a two-second sale every twenty that is more than the payment workers can take.
fn demand(seconds: f64) -> f64 {
    let sale = if (8.0..10.0).contains(&(seconds % 20.0)) { 1500.0 } else { 0.0 };
    300.0 + 150.0 * (seconds * TAU / 30.0).sin() + sale
}

async fn customers(orders: Sender<Order>) {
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
        let _ = orders.try_send(Order { id, is_refund: fastrand::u8(..20) == 0 });
    }
}

async fn orders(mut inbox: Receiver<Order>, inventory: Sender<Order>) -> Option<()> {
    loop {
        let order = inbox.recv().await?;
        let _handling = inbox.handling();
        inventory.send(order).await.ok()?;
    }
}

async fn inventory(mut inbox: Receiver<Order>, payments: Vec<Sender<Order>>) -> Option<()> {
    loop {
        let order = inbox.recv().await?;
        let _handling = inbox.handling_as(if order.is_refund { "Restock" } else { "Reserve" });
        payments[order.id % payments.len()].send(order).await.ok()?;
    }
}

async fn payments(mut inbox: Receiver<Order>, email: UnboundedSender<Order>) -> Option<()> {
    loop {
        let order = inbox.recv().await?;
        let _handling = inbox.handling_as(if order.is_refund { "Refund" } else { "Charge" });
        // The call to the payment provider.
        sleep(Duration::from_millis(if order.is_refund { 6 } else { fastrand::u64(1..=2) })).await;
        email.send(order).ok()?;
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
