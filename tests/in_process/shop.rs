//! A private hub on a manual clock, whose collector feeds both libraries.

use std::time::Duration;

use actorscope::{MailboxProbe, ManualClock, ObservabilityHub, QueueKind::User, Stamp};
use actorscope_collector::{Config, InProcess, InProcessBuilder};
use actorscope_tests::{Source, wait_until};

use crate::pipelines::{Otlp, Recorder};

/// The clock can move by less than this without a poll.
pub(crate) const POLL: Duration = Duration::from_millis(40);
const SETTINGS: &str = "{mailbox_metrics_poll_interval: 40ms, mailbox_metrics_max_poll_interval: 40ms}";

pub(crate) struct Shop {
    pub(crate) collector: Option<InProcess>,
    pub(crate) hub: ObservabilityHub,
    pub(crate) clock: ManualClock,
    pub(crate) otlp: Otlp,
    pub(crate) recorder: Recorder,
    /// A mailbox whose count of messages shows which poll an output has reached.
    marker: MailboxProbe,
    marks: u32,
}

impl Shop {
    pub(crate) fn open(process: &'static str) -> Self {
        let clock = ManualClock::new();
        clock.set(Duration::from_secs(1000));
        let hub = ObservabilityHub::builder("shop").process(process).queue_latency_snapshot_interval(1);
        let hub = hub.clock(clock.clone()).build().unwrap();
        let (marker, otlp, recorder) =
            (MailboxProbe::builder("marker").hub(&hub).build(), Otlp::new(), Recorder::of(process));
        let mut shop = Self { collector: None, hub, clock, otlp, recorder, marker, marks: 0 };
        shop.start_collector(|builder| builder);
        shop
    }

    pub(crate) fn start_collector(&mut self, more: impl FnOnce(InProcessBuilder) -> InProcessBuilder) {
        self.collector = None;
        let builder = InProcess::builder().hub(&self.hub).config(Config::from_yaml(SETTINGS).unwrap()).http(false);
        self.collector = Some(more(builder.opentelemetry_0_33(&self.otlp.meter()).metrics_0_25()).start());
    }

    pub(crate) fn actor(&self, actor_type: &str, pid: &str) -> MailboxProbe {
        MailboxProbe::builder((actor_type, pid)).hub(&self.hub).build()
    }

    /// Moves the clock, and waits until both feeds have all that the collector then sees.
    pub(crate) fn pass(&mut self, time: Duration) {
        // A recorder is written series by series, so only a second mark shows that the first has been written whole.
        for step in [time - POLL, POLL] {
            self.marks += 1;
            send(&self.marker, 1);
            take(&self.marker, 1);
            self.clock.advance(step);
            let taken = r#"mailbox_dequeued_total{actor_type="marker",queue_kind="user"}"#;
            let has_come = || self.recorder.metrics().values(taken) == [f64::from(self.marks)];
            wait_until("the recorder to be written", || self.collector.is_none() || has_come());
        }
    }
}

pub(crate) fn send(to: &MailboxProbe, messages: u32) {
    (0..messages).for_each(|_| _ = to.enqueue(User));
}

/// Takes messages without timing them.
pub(crate) fn take(from: &MailboxProbe, messages: u32) {
    (0..messages).for_each(|_| from.dequeue(User, Stamp::default()));
}
