//! A kameo actor that hangs, and one that asks it, seen through observed references. Run `actorscope top` beside it.

use std::time::Duration;

use actorscope::kameo_0_22::{ObservedRef, observe};
use kameo::prelude::*;

struct Payments;
observe!(impl Actor for Payments, with envelope);

struct Charge(u32);

impl Message<Charge> for Payments {
    type Reply = ();

    async fn handle(&mut self, Charge(order): Charge, _: &mut Context<Self, ()>) {
        if order == 20 {
            std::future::pending().await
        }
    }
}

struct Orders(ObservedRef<Payments>);
observe!(impl Actor for Orders, with envelope);

struct Order(u32);

impl Message<Order> for Orders {
    type Reply = ();

    async fn handle(&mut self, Order(order): Order, _: &mut Context<Self, ()>) {
        self.0.ask(Charge(order)).await.unwrap();
    }
}

#[tokio::main]
async fn main() {
    let _hub = actorscope::init("shop");
    let payments = ObservedRef::<Payments>::spawn(("payments", "p-3"), Payments);
    let orders = ObservedRef::<Orders>::spawn("orders", Orders(payments));
    for order in 0.. {
        orders.tell(Order(order)).await.unwrap();
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
