//! The commands for a bare `MailboxProbe`, which stands for a runtime's mailbox. `QUEUE` is `user` or `system`.
//!
//! - `enqueue PID QUEUE COUNT`, `dequeue PID QUEUE COUNT`, `evict PID QUEUE COUNT`
//! - `start-handler PID MESSAGE_TYPE`: for the message that was dequeued last; it runs until `end-handler PID`
//! - `block PID`: a sender starts to wait, for ever
//! - `suspend PID`, `resume PID`
//! - `stash PID COUNT`, `failure PID COUNT`, `restart PID COUNT`, `dead-letter PID REASON COUNT`

use std::collections::VecDeque;

use actorscope::{DeadLetterReason, HandlerRun, MailboxProbe, QueueKind, Stamp};

use crate::number;

pub(crate) struct Probe {
    probe: MailboxProbe,
    queues: [VecDeque<Stamp>; 2],
    last_taken: Stamp,
    handler: Option<HandlerRun>,
}

impl Probe {
    pub(crate) fn new(name: (&str, &str)) -> Self {
        Self { probe: MailboxProbe::new(name), queues: Default::default(), last_taken: Stamp::default(), handler: None }
    }

    pub(crate) fn run(&mut self, verb: &str, args: &[&str]) {
        let probe = &self.probe;
        match (verb, args) {
            ("enqueue" | "dequeue" | "evict", [queue, count]) => {
                let kind = QueueKind::ALL.into_iter().find(|kind| kind.as_str() == *queue).expect("a queue");
                let queue = &mut self.queues[kind as usize];
                times(count, || match verb {
                    "enqueue" => queue.push_back(probe.enqueue(kind)),
                    "dequeue" => {
                        self.last_taken = queue.pop_front().expect("a message is waiting");
                        probe.dequeue(kind, self.last_taken);
                    }
                    _ => {
                        queue.pop_front().expect("a message is waiting");
                        probe.evict(kind);
                    }
                });
            }
            ("start-handler", [name]) => {
                self.handler = Some(probe.start_handler(probe.message_type(name.to_string().leak()), self.last_taken));
            }
            ("end-handler", []) => probe.end_handler(self.handler.take().expect("a handler runs")),
            ("block", []) => _ = probe.start_blocked_send(),
            ("suspend", []) => probe.suspend(),
            ("resume", []) => probe.resume(),
            ("stash", [count]) => times(count, || probe.stash()),
            ("failure", [count]) => times(count, || probe.failure()),
            ("restart", [count]) => times(count, || probe.restart()),
            ("dead-letter", [reason, count]) => {
                let reason = DeadLetterReason::ALL.iter().find(|known| known.as_str() == *reason).expect("a reason");
                times(count, || probe.dead_letter(*reason));
            }
            _ => panic!("a probe cannot {verb} {args:?}"),
        }
    }
}

fn times(count: &str, mut act: impl FnMut()) {
    (0..number::<usize>(count)).for_each(|_| act());
}
