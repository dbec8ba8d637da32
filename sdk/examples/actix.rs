//! An actix actor that blocks its arbiter, seen with no change to any send. Run `actorscope top` beside it.

use std::time::Duration;

use actix::prelude::*;
use actorscope::actix_0_13::{Launch, ObservedContext};

struct Payments;

impl Actor for Payments {
    type Context = ObservedContext<Self>;
}

struct Charge(u32);

impl Message for Charge {
    type Result = ();
}

impl Handler<Charge> for Payments {
    type Result = ();

    fn handle(&mut self, Charge(order): Charge, _: &mut Self::Context) {
        if order == 20 {
            std::thread::sleep(Duration::MAX);
        }
    }
}

fn main() {
    let _hub = actorscope::init("shop");
    System::new().block_on(async {
        let payments: Addr<Payments> = Launch::new().start_in_arbiter(&Arbiter::new().handle(), |_| Payments).into();
        for order in 0.. {
            payments.do_send(Charge(order));
            actix::clock::sleep(Duration::from_millis(10)).await;
        }
    });
}
