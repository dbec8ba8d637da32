//! kameo's own mailboxes, with every send counted. Spawn with one, and change nothing else:
//!
//! ```text
//! let payments = Payments::spawn_with_mailbox(Payments, mailbox::bounded("payments", 64));
//! ```
//!
//! It works for any actor. With [`observe!`](super::observe) as well, a stall names its handler, and what a stopping
//! actor drains counts as abandoned rather than taken. Refused and blocked sends are not seen.
//!
//! kameo registers a mailbox's `metrics` counters when it makes the mailbox, and this module intercepts them. Your own
//! recorder still gets its counts.

use core::cell::Cell;
use std::sync::Arc;

use kameo::{
    Actor,
    mailbox::{MailboxReceiver, MailboxSender},
};
use metrics::{Counter, CounterFn, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use super::counted_mailbox::CountedMailbox;
use crate::{MailboxName, MailboxProbe};

type MailboxPair<A> = (MailboxSender<A>, MailboxReceiver<A>);

/// Like [`kameo::mailbox::bounded`], and reported under `name`.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/kameo.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let mailbox = actorscope::kameo_0_22::mailbox::bounded("payments", 64);
/// let payments = Payments::spawn_with_mailbox(Payments(0), mailbox);
/// assert_eq!(payments.ask(Charge(250)).await.unwrap(), 250);
/// # }
/// ```
///
/// # Panics
/// If `capacity` is zero, as kameo's own does.
pub fn bounded<'a, A: Actor>(name: impl Into<MailboxName<'a>>, capacity: usize) -> MailboxPair<A> {
    make_counted(name.into(), Some(capacity), || kameo::mailbox::bounded(capacity))
}

/// Like [`kameo::mailbox::unbounded`], and reported under `name`.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/kameo.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let mailbox = actorscope::kameo_0_22::mailbox::unbounded("payments");
/// let payments = Payments::spawn_with_mailbox(Payments(0), mailbox);
/// assert_eq!(payments.ask(Charge(250)).await.unwrap(), 250);
/// # }
/// ```
pub fn unbounded<'a, A: Actor>(name: impl Into<MailboxName<'a>>) -> MailboxPair<A> {
    make_counted(name.into(), None, kameo::mailbox::unbounded)
}

fn make_counted<A: Actor>(
    name: MailboxName<'_>,
    capacity: Option<usize>,
    make: impl FnOnce() -> MailboxPair<A>,
) -> MailboxPair<A> {
    let probe = MailboxProbe::builder(name).single_consumer().build();
    if !probe.is_enabled() {
        return make();
    }
    probe.set_capacity(capacity);
    let counted = Arc::new(CountedMailbox::new(probe));
    metrics::with_recorder(|outer| metrics::with_local_recorder(&InterceptingRecorder { outer, counted }, make))
}

std::thread_local! {
    static IS_DETECTING: Cell<bool> = const { Cell::new(false) };
    static DETECTED: Cell<Option<Arc<CountedMailbox>>> = const { Cell::new(None) };
}

/// Detects, during an actor's first receive, whether its mailbox is a counted one. There is no other way to tell,
/// because a mailbox is made before its actor has an id.
pub(super) struct MailboxDetection(());

impl MailboxDetection {
    pub(super) fn start() -> Self {
        IS_DETECTING.set(true);
        Self(())
    }

    pub(super) fn finish(self) -> Option<Arc<CountedMailbox>> {
        DETECTED.take()
    }
}

impl Drop for MailboxDetection {
    fn drop(&mut self) {
        IS_DETECTING.set(false);
        DETECTED.take();
    }
}

struct InterceptingRecorder<'a> {
    outer: &'a dyn Recorder,
    counted: Arc<CountedMailbox>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CounterKind {
    Sent,
    Received,
    ReceivedOther,
}

struct InterceptingCounter {
    kind: CounterKind,
    counted: Arc<CountedMailbox>,
    outer: Counter,
}

impl CounterFn for InterceptingCounter {
    fn increment(&self, count: u64) {
        match self.kind {
            CounterKind::Sent => self.counted.sent(),
            kind => {
                self.counted.received(kind == CounterKind::Received);
                if IS_DETECTING.get() {
                    let _ = DETECTED.try_with(|detected| detected.set(Some(self.counted.clone())));
                }
            }
        }
        self.outer.increment(count);
    }

    fn absolute(&self, count: u64) {
        self.outer.absolute(count);
    }
}

/// Only the receiver holds the counter of received messages, so dropping that one means that the mailbox has closed.
impl Drop for InterceptingCounter {
    fn drop(&mut self) {
        if self.kind == CounterKind::Received {
            self.counted.probe.close();
        }
    }
}

impl Recorder for InterceptingRecorder<'_> {
    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        let outer = self.outer.register_counter(key, metadata);
        let kind = match key.name() {
            "kameo_messages_sent" => CounterKind::Sent,
            "kameo_messages_received" => CounterKind::Received,
            "kameo_lifecycle_received" | "kameo_link_died_received" => CounterKind::ReceivedOther,
            _ => return outer,
        };
        Counter::from_arc(Arc::new(InterceptingCounter { kind, counted: self.counted.clone(), outer }))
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
