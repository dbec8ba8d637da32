//! Three threads on one crossbeam channel, which hang one after another. Run `actorscope top` beside it.

use std::{thread, time::Duration};

use actorscope::crossbeam_channel_0_5 as channel;

struct Charge(u32);

fn main() {
    let _hub = actorscope::init("shop");
    let (payments, inbox) = channel::bounded::<Charge>(("payments", "pool"), 64);
    for inbox in [inbox.clone(), inbox.clone(), inbox] {
        thread::spawn(move || {
            for Charge(order) in &inbox {
                let _handling = inbox.handling();
                if order >= 20 {
                    thread::sleep(Duration::MAX);
                }
            }
        });
    }
    for order in 0.. {
        payments.send(Charge(order)).unwrap();
        thread::sleep(Duration::from_millis(10));
    }
}
