//! A `std::sync::mpsc` consumer that hangs. Run `actorscope top` beside it.

use std::{thread, time::Duration};

use actorscope::{std_mpsc as mpsc, variant_name};

enum Payment {
    Charge,
    Refund,
}

fn main() {
    let _hub = actorscope::init("shop");
    let (payments, inbox) = mpsc::sync_channel(("payments", "p-3"), 64);
    thread::spawn(move || {
        for payment in &inbox {
            let _handling = inbox.handling_as(variant_name!(payment, Payment { Charge, Refund }));
            if let Payment::Charge = payment {
                thread::sleep(Duration::MAX);
            }
        }
    });
    for order in 0.. {
        payments.send(if order == 20 { Payment::Charge } else { Payment::Refund }).unwrap();
        thread::sleep(Duration::from_millis(10));
    }
}
