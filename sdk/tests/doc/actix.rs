// The actor that the actix adapter's doc examples share. Each includes this file in a hidden line.

pub use actorscope::actix_0_13::{Launch, ObservedAddr, ObservedContext};

pub struct Payments(pub u32);

impl actix::Actor for Payments {
    type Context = ObservedContext<Self>;
}

pub struct Charge(pub u32);

impl actix::Message for Charge {
    type Result = u32;
}

impl actix::Handler<Charge> for Payments {
    type Result = u32;

    fn handle(&mut self, Charge(cents): Charge, _: &mut Self::Context) -> u32 {
        self.0 += cents;
        self.0
    }
}
