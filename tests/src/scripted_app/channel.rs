//! The commands for an `actorscope::mpsc` channel. Each answers with the number of messages that it moved.
//!
//! | Command | Does |
//! |---|---|
//! | `send PID COUNT` | Sends without waiting for room |
//! | `send-timeout PID MS` | Sends one, and waits that long for room |
//! | `recv PID COUNT` | Receives without waiting |
//! | `handle PID COUNT MESSAGE_TYPE MS` | The same, and handles each for that long |
//! | `pass PID COUNT` | Sends and receives each in turn, and counts those that arrive as they were sent |
//! | `close PID` | Drops the receiver |

use std::thread;

use actorscope::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};

use crate::{millis, number};

pub(crate) enum Channel {
    Bounded(Sender<usize>, Option<Receiver<usize>>),
    Unbounded(UnboundedSender<usize>, Option<UnboundedReceiver<usize>>),
}

impl Channel {
    pub(crate) fn bounded(name: (&str, &str), capacity: usize) -> Self {
        let (tx, rx) = mpsc::channel(name, capacity);
        Self::Bounded(tx, Some(rx))
    }

    pub(crate) fn unbounded(name: (&str, &str)) -> Self {
        let (tx, rx) = mpsc::unbounded_channel(name);
        Self::Unbounded(tx, Some(rx))
    }

    pub(crate) fn run(&mut self, verb: &str, args: &[&str]) -> usize {
        match (verb, args, self) {
            ("send", [count], Self::Bounded(tx, _)) => successes(count, |n| tx.try_send(n).is_ok()),
            ("send", [count], Self::Unbounded(tx, _)) => successes(count, |n| tx.send(n).is_ok()),
            ("send-timeout", [ms], Self::Bounded(tx, _)) => {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
                runtime.block_on(tx.send_timeout(0, millis(ms))).is_ok().into()
            }
            ("recv", [count], Self::Bounded(_, Some(rx))) => successes(count, |_| rx.try_recv().is_ok()),
            ("recv", [count], Self::Unbounded(_, Some(rx))) => successes(count, |_| rx.try_recv().is_ok()),
            ("handle", [count, message_type, ms], Self::Bounded(_, Some(rx))) => {
                let message_type = &*message_type.to_string().leak();
                let mut handle = || {
                    rx.try_recv().ok()?;
                    let _handling = rx.handling_as(message_type);
                    thread::sleep(millis(ms));
                    Some(())
                };
                successes(count, |_| handle().is_some())
            }
            ("pass", [count], Self::Bounded(tx, Some(rx))) => {
                successes(count, |n| tx.try_send(n).is_ok() && rx.try_recv() == Ok(n))
            }
            ("close", [], Self::Bounded(_, rx)) => rx.take().map_or(0, |rx| rx.len()),
            ("close", [], Self::Unbounded(_, rx)) => rx.take().map_or(0, |rx| rx.len()),
            _ => panic!("this channel cannot {verb} {args:?}"),
        }
    }
}

fn successes(count: &str, mut attempt: impl FnMut(usize) -> bool) -> usize {
    (0..number(count)).filter(|&n| attempt(n)).count()
}
