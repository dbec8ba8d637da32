//! Every adapter on its real library: one contract that all keep, what is peculiar to each, and the examples.

mod actix;
mod channels;
mod contract;
mod examples;
mod intent;
mod kameo;
mod ractor;
#[expect(dead_code, reason = "the collector's own cases use the rest")]
#[path = "../../collector/tests/cases/rig.rs"]
mod rig;
mod world;
