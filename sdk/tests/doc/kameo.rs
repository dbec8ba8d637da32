// The actor that the kameo adapter's doc examples share. Each includes this file in a hidden line.

pub use actorscope::kameo_0_22::ObservedRef;
pub use kameo::prelude::*;

pub struct Payments(pub u32);
actorscope::kameo_0_22::observe!(impl Actor for Payments, with envelope);

pub struct Charge(pub u32);

impl Message<Charge> for Payments {
    type Reply = u32;

    async fn handle(&mut self, Charge(cents): Charge, _: &mut Context<Self, u32>) -> u32 {
        self.0 += cents;
        self.0
    }
}
