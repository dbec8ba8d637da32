//! A kameo actor that hangs, seen with no change to any send. Run `actorscope top` beside it.

use std::time::Duration;

use actorscope::kameo_0_22::{mailbox, observe};
use kameo::prelude::*;

struct Payments;
observe!(impl Actor for Payments);

struct Charge(u32);

impl Message<Charge> for Payments {
    type Reply = ();

    async fn handle(&mut self, Charge(order): Charge, _: &mut Context<Self, ()>) {
        if order == 20 {
            std::future::pending().await
        }
    }
}

#[tokio::main]
async fn main() {
    let _hub = actorscope::init("shop");
    let payments = Payments::spawn_with_mailbox(Payments, mailbox::bounded(("payments", "p-3"), 64));
    for order in 0.. {
        payments.tell(Charge(order)).await.unwrap();
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
