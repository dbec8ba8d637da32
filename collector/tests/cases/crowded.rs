//! With tens of thousands of mailboxes, a healthy process gets a new report less often. Trouble must not wait for one.

use std::time::Duration;

use crate::rig::{MS, POLL, Queue, Rig, S};

const SENT: &str = "mailbox_enqueued_total actor_type=busy queue_kind=user";

/// One process that never counts as quiet, so that every poll interval brings a poll.
struct Host {
    rig: Rig,
    busy: Queue,
    others: Vec<Queue>,
}

impl Host {
    fn with_mailboxes(mailboxes: usize) -> Self {
        let mut rig = Rig::with("{quiet_messages_per_second: 0, mailbox_metrics_max_poll_interval: 4s}", |hub| hub);
        let (busy, others) = (rig.queue("busy"), (0..mailboxes).map(|_| rig.queue("session")).collect());
        rig.poll();
        Self { rig, busy, others }
    }

    /// Lets one poll interval pass, with some traffic. Returns whether the report has that traffic.
    fn step(&mut self) -> bool {
        let before = self.rig.get(SENT);
        self.busy.relay(10);
        self.rig.clock.advance(POLL);
        self.rig.collector.tick();
        self.rig.report = self.rig.collector.report();
        self.rig.get(SENT) > before
    }

    fn time_to_next_report(&mut self) -> Duration {
        POLL * (1..100).find(|_| self.step()).expect("a report comes")
    }
}

#[test]
fn only_a_crowded_host_waits_for_the_longest_poll_interval_and_no_count_is_lost() {
    let mut roomy = Host::with_mailboxes(100);
    assert_eq!([(); 3].map(|()| roomy.time_to_next_report()), [POLL; 3]);

    let mut crowded = Host::with_mailboxes(21_000);
    assert_eq!([(); 2].map(|()| crowded.time_to_next_report()), [4 * S; 2]);
    assert_eq!(crowded.rig.get(SENT), 320.0);
    assert_eq!(crowded.rig.get("samples_lost_total"), 0.0);
}

#[test]
fn trouble_in_any_mailbox_is_reported_without_that_wait() {
    type Trouble = fn(&mut Queue);
    let troubles: [(Trouble, Duration); 4] = [
        (|queue| queue.send(5000), POLL),
        (|queue| queue.send(1), 1250 * MS),
        (|queue| queue.probe.suspend(), 1250 * MS),
        (|queue| _ = queue.probe.start_handler(Default::default(), Default::default()), 1250 * MS),
    ];
    for (nth, (trouble, at_the_latest)) in troubles.into_iter().enumerate() {
        let mut host = Host::with_mailboxes(21_000);
        assert!(!host.step());
        trouble(&mut host.others[20_000]);
        assert!(host.time_to_next_report() <= at_the_latest, "trouble {nth}");
        assert!(host.step(), "trouble {nth} keeps the reports coming");
    }
}

#[test]
fn a_flood_between_two_reports_loses_no_sample() {
    let mut rig = Rig::with("{quiet_messages_per_second: 0}", |hub| hub.queue_latency_snapshot_interval(1));
    let (mut busy, _others) = (rig.queue("busy"), Vec::from_iter((0..21_000).map(|_| rig.queue("session"))));
    rig.poll();
    // Any two of the large bursts would overflow the ring.
    for messages in [10, 70_000, 70_000, 70_000] {
        busy.relay(messages);
        rig.clock.advance(POLL);
        rig.collector.tick();
    }
    assert_eq!(rig.poll().get("samples_lost_total"), 0.0);
    assert_eq!(rig.get("mailbox_queue_dwell_duration_seconds actor_type=busy queue_kind=user"), 210_010.0);
}
