//! A probe on a home-made queue, whose consumer hangs. Run `actorscope top` beside it.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex},
    thread,
    time::Duration,
};

use actorscope::{MailboxProbe, Measures, QueueKind::User, RejectReason, Stamp};

const CAPACITY: usize = 64;

struct Queue<T> {
    messages: Mutex<VecDeque<(Stamp, T)>>,
    has_message: Condvar,
    probe: MailboxProbe,
}

impl<T> Queue<T> {
    fn new(name: (&str, &str)) -> Self {
        let measures = Measures::USER_QUEUE | Measures::REJECTIONS | Measures::HANDLERS;
        let probe = MailboxProbe::builder(name).capacity(CAPACITY).measures(measures).build();
        Self { messages: Mutex::default(), has_message: Condvar::new(), probe }
    }

    fn try_push(&self, message: T) -> Result<(), T> {
        let mut messages = self.messages.lock().unwrap();
        if messages.len() == CAPACITY {
            self.probe.reject(RejectReason::Full);
            return Err(message);
        }
        messages.push_back((self.probe.enqueue(User), message));
        self.has_message.notify_one();
        Ok(())
    }

    fn handle_next(&self, handler: impl FnOnce(T)) {
        let messages = self.has_message.wait_while(self.messages.lock().unwrap(), |it| it.is_empty());
        let (stamp, message) = messages.unwrap().pop_front().unwrap();
        self.probe.dequeue(User, stamp);
        let run = self.probe.start_handler(self.probe.message_type_of::<T>(), stamp);
        self.probe.as_consumer(|| handler(message));
        self.probe.end_handler(run);
    }
}

struct Charge(u32);

fn main() {
    let _hub = actorscope::init("shop");
    let payments = Queue::new(("payments", "p-3"));
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                payments.handle_next(|Charge(order)| {
                    thread::sleep(if order == 20 { Duration::MAX } else { Duration::ZERO })
                });
            }
        });
        for order in 0.. {
            let _ = payments.try_push(Charge(order));
            thread::sleep(Duration::from_millis(10));
        }
    });
}
