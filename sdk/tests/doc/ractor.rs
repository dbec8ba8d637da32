// The actor that the ractor adapter's doc examples share. Each includes this file in a hidden line.

pub use actorscope::ractor_0_16::{Observed, ObservedRef, Stamped};
pub use ractor::Actor;
use ractor::{ActorProcessingErr, ActorRef, RpcReplyPort};

pub enum Payment {
    Charge(u32),
    Total(RpcReplyPort<u32>),
}

#[cfg(feature = "ractor-0_16-cluster")]
impl ractor::Message for Payment {}

pub struct Payments;

#[cfg_attr(feature = "ractor-0_16-async-trait", ractor::async_trait)]
impl Actor for Payments {
    type Msg = Stamped<Payment>;
    type State = u32;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<u32, ActorProcessingErr> {
        Ok(0)
    }

    async fn handle(&self, _: ActorRef<Self::Msg>, it: Self::Msg, sum: &mut u32) -> Result<(), ActorProcessingErr> {
        match it.into_inner() {
            Payment::Charge(cents) => *sum += cents,
            Payment::Total(reply) => reply.send(*sum)?,
        }
        Ok(())
    }
}
