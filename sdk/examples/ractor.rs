//! A ractor actor that hangs, with its queue seen through the envelope. Run `actorscope top` beside it.

use std::time::Duration;

use actorscope::{
    name_message,
    ractor_0_16::{Observed, ObservedRef, Stamped},
    variant_name,
};
use ractor::{Actor, ActorProcessingErr, ActorRef};

enum Payment {
    Charge,
    Refund,
}

#[cfg(feature = "ractor-0_16-cluster")]
impl ractor::Message for Payment {}

struct Payments;

#[cfg_attr(feature = "ractor-0_16-async-trait", ractor::async_trait)]
impl Actor for Payments {
    type Msg = Stamped<Payment>;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(&self, _: ActorRef<Self::Msg>, payment: Self::Msg, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let payment = payment.into_inner();
        name_message(variant_name!(payment, Payment { Charge, Refund }));
        match payment {
            Payment::Charge => std::future::pending().await,
            Payment::Refund => Ok(()),
        }
    }
}

#[tokio::main]
async fn main() {
    let _hub = actorscope::init("shop");
    let (payments, _) = Actor::spawn(None, Observed::stamped(("payments", "p-3"), Payments), ()).await.unwrap();
    let payments = ObservedRef::new(payments);
    for order in 0.. {
        payments.cast(if order == 20 { Payment::Charge } else { Payment::Refund }).unwrap();
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
