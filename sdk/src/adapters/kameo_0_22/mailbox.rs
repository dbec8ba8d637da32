//! kameo's own mailboxes, with every send counted. Spawn with one, and change nothing else:
//!
//! ```text
//! let payments = Payments::spawn_with_mailbox(Payments, mailbox::bounded("payments", 64));
//! ```
//!
//! It works for any actor. With [`observe!`](super::observe) as well, a stall names its handler, and what a stopping
//! actor drains counts as abandoned rather than taken. Refused and blocked sends are not seen.
//!
//! kameo registers a mailbox's `metrics` counters as it makes it, and these stand in for them. Your own recorder still
//! gets its counts.

use core::cell::Cell;
use std::sync::Arc;

use kameo::{
    Actor,
    mailbox::{MailboxReceiver, MailboxSender},
};
use metrics::{Counter, CounterFn, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use super::ledger::Ledger;
use crate::{MailboxName, MailboxProbe};

type Mailbox<A> = (MailboxSender<A>, MailboxReceiver<A>);

/// Like [`kameo::mailbox::bounded`], and reported under `name`.
pub fn bounded<'a, A: Actor>(name: impl Into<MailboxName<'a>>, capacity: usize) -> Mailbox<A> {
    counted(name.into(), Some(capacity), || kameo::mailbox::bounded(capacity))
}

/// Like [`kameo::mailbox::unbounded`], and reported under `name`.
pub fn unbounded<'a, A: Actor>(name: impl Into<MailboxName<'a>>) -> Mailbox<A> {
    counted(name.into(), None, kameo::mailbox::unbounded)
}

fn counted<A: Actor>(name: MailboxName<'_>, capacity: Option<usize>, make: impl FnOnce() -> Mailbox<A>) -> Mailbox<A> {
    let probe = MailboxProbe::builder(name).single_consumer().build();
    if !probe.is_enabled() {
        return make();
    }
    probe.set_capacity(capacity);
    let ledger = Arc::new(Ledger::new(probe));
    metrics::with_recorder(|outer| metrics::with_local_recorder(&Taps { outer, ledger }, make))
}

std::thread_local! {
    static IS_ASKED: Cell<bool> = const { Cell::new(false) };
    static ANSWER: Cell<Option<Arc<Ledger>>> = const { Cell::new(None) };
}

/// Learns from an actor's first receive whether its mailbox is a counted one. A mailbox is made before its actor has an
/// id, so there is no other way to tell.
pub(super) struct Introduction(());

impl Introduction {
    pub(super) fn ask() -> Self {
        IS_ASKED.set(true);
        Self(())
    }

    pub(super) fn answer(self) -> Option<Arc<Ledger>> {
        ANSWER.take()
    }
}

impl Drop for Introduction {
    fn drop(&mut self) {
        IS_ASKED.set(false);
        ANSWER.take();
    }
}

struct Taps<'a> {
    outer: &'a dyn Recorder,
    ledger: Arc<Ledger>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Sent,
    Received,
    ReceivedOther,
}

struct Tap {
    event: Event,
    ledger: Arc<Ledger>,
    outer: Counter,
}

impl CounterFn for Tap {
    fn increment(&self, count: u64) {
        match self.event {
            Event::Sent => self.ledger.sent(),
            event => {
                self.ledger.received(event == Event::Received);
                if IS_ASKED.get() {
                    let _ = ANSWER.try_with(|answer| answer.set(Some(self.ledger.clone())));
                }
            }
        }
        self.outer.increment(count);
    }

    fn absolute(&self, count: u64) {
        self.outer.absolute(count);
    }
}

/// Only the receiver holds this one.
impl Drop for Tap {
    fn drop(&mut self) {
        if self.event == Event::Received {
            self.ledger.probe.close();
        }
    }
}

impl Recorder for Taps<'_> {
    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        let outer = self.outer.register_counter(key, metadata);
        let event = match key.name() {
            "kameo_messages_sent" => Event::Sent,
            "kameo_messages_received" => Event::Received,
            "kameo_lifecycle_received" | "kameo_link_died_received" => Event::ReceivedOther,
            _ => return outer,
        };
        Counter::from_arc(Arc::new(Tap { event, ledger: self.ledger.clone(), outer }))
    }

    fn register_gauge(&self, key: &Key, metadata: &Metadata<'_>) -> Gauge {
        self.outer.register_gauge(key, metadata)
    }

    fn register_histogram(&self, key: &Key, metadata: &Metadata<'_>) -> Histogram {
        self.outer.register_histogram(key, metadata)
    }

    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, description: SharedString) {
        self.outer.describe_counter(name, unit, description);
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, description: SharedString) {
        self.outer.describe_gauge(name, unit, description);
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, description: SharedString) {
        self.outer.describe_histogram(name, unit, description);
    }
}
