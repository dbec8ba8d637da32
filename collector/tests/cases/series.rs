//! Series and memory stay bounded, and totals stay exact, however many actors and names there are.

use std::collections::HashSet;

use actorscope::{
    DeadLetterReason, MailboxProbe,
    QueueKind::{System, User},
    RejectReason,
};
use actorscope_collector::Value;

use crate::rig::{MS, Queue, Rig, S, assert_near};

/// The series that Prometheus would store for the app.
fn stored_series(rig: &Rig) -> usize {
    let text = rig.report.to_prometheus();
    let lines: Vec<_> = text.lines().filter(|line| line.starts_with("nexus_actor_")).collect();
    let distinct: HashSet<_> = lines.iter().map(|line| line.rsplit_once(' ').unwrap().0).collect();
    assert_eq!(distinct.len(), lines.len(), "a series is there twice");
    lines.len()
}

#[test]
fn churn_is_counted_in_full_and_reuses_its_slots() {
    let mut rig = Rig::with("", |hub| hub);
    for _ in 0..2000 {
        let mut ten: Vec<_> = (0..10).map(|_| rig.queue("request")).collect();
        for queue in &mut ten {
            queue.send(3);
            queue.take(2);
        }
        rig.pass(10 * MS);
    }
    rig.poll();
    assert_eq!(["mailboxes", "spawned_total", "stopped_total"].map(|m| rig.get(m)), [0.0, 20_000.0, 20_000.0]);
    assert_eq!(["mailbox_enqueued_total", "mailbox_dequeued_total"].map(|m| rig.get(m)), [60_000.0, 40_000.0]);
    assert_eq!(rig.get("mailbox_dropped_total reason=abandoned"), 20_000.0);
    assert_eq!(rig.hub.sync_handle().unwrap().slots().count(), 10);
}

#[test]
fn ten_thousand_actors_of_a_type_list_twenty_and_total_exactly() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queues: Vec<_> = (0..10_000).map(|_| rig.queue("worker")).collect();
    queues.iter_mut().enumerate().for_each(|(n, queue)| queue.send(n % 3));
    rig.pass(6 * S);
    assert_eq!(rig.listed().len(), 20);
    assert_eq!(["mailboxes", "mailbox_queued_messages"].map(|m| rig.get(m)), [10_000.0, 9_999.0]);
}

#[test]
fn types_past_the_cap_fold_into_other_with_their_totals_and_their_names() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queues: Vec<_> = (0..10_000).map(|n| rig.queue(format!("type-{n}"))).collect();
    queues.iter_mut().for_each(|queue| queue.relay(2));
    queues[9_999].send(1000);
    rig.pass(6 * S);
    assert_eq!(rig.select("mailboxes").len(), 501);
    assert_eq!(rig.get("mailboxes actor_type=_other"), 9_500.0);
    assert_eq!(rig.sum("mailbox_dequeued_total"), 20_000.0);
    assert_eq!(rig.get("mailbox_queue_length actor_type=_other pid=type-9999"), 1000.0);
    assert!(stored_series(&rig) <= 50_000);
}

#[test]
fn message_types_past_the_cap_fold_into_other() {
    let mut rig = Rig::at_interval(1);
    let mut queue = rig.queue("orders");
    for n in 0..300 {
        queue.send(1);
        let (stamp, name) = (queue.take_one(), format!("Message{n}").leak());
        queue.probe.end_handler(queue.probe.start_handler(queue.probe.message_type(name), stamp));
    }
    assert_eq!(rig.poll().select("handler_duration_seconds").len(), 65);
    assert_eq!(rig.get("handler_duration_seconds message_type=_other"), 236.0);
}

/// Leaves a mailbox with every series that one can have.
fn use_everything(rig: &Rig, actor_type: &str, message_types: &[&'static str]) -> Queue {
    let mut queue = Queue::new(MailboxProbe::builder(actor_type).hub(&rig.hub).capacity(8).build());
    let probe = queue.probe.clone();
    for name in message_types {
        queue.send(1);
        probe.end_handler(probe.start_handler(probe.message_type(name), queue.take_one()));
    }
    probe.dequeue(System, probe.enqueue(System));
    probe.end_blocked_send(probe.start_blocked_send());
    probe.reject(RejectReason::Full);
    probe.dead_letter(DeadLetterReason::Closed);
    probe.dead_letter(DeadLetterReason::InFlight);
    [MailboxProbe::suspend, MailboxProbe::resume, MailboxProbe::stash, MailboxProbe::failure, MailboxProbe::restart]
        .iter()
        .for_each(|record| record(&probe));
    queue.send(1);
    queue
}

#[test]
fn the_series_budget_assumes_what_a_type_and_an_actor_can_really_cost() {
    let mut rig = Rig::at_interval(1);
    let _queue = use_everything(&rig, "orders", &["Order"]);
    rig.pass(6 * S);
    let plain = |label: &str, other: &str| {
        let has = |series: &actorscope_collector::Series<'_>, label| series.labels().any(|(name, _)| name == label);
        let series = rig.report.series().filter(|series| !matches!(series.value(), Value::Histogram(_)));
        series.filter(|series| has(series, label) && !has(series, other)).count()
    };
    assert_eq!([plain("process", "actor_type"), plain("actor_type", "pid"), plain("pid", "")], [9, 28, 18]);
}

#[test]
fn a_process_stays_within_its_series_and_keeps_its_totals_and_its_stalled_actors() {
    for limit in [1000, 5000] {
        let mut rig = Rig::with(&format!("series_per_process: {limit}"), |hub| hub.queue_latency_snapshot_interval(1));
        let mut queues: Vec<_> =
            (0..200).map(|n| use_everything(&rig, &format!("t-{}", n / 2), &["A", "B", "C"])).collect();
        queues.iter_mut().for_each(|queue| queue.take(1));
        rig.pass(10 * S);
        queues[0].send(1);
        queues[199].send(1);
        rig.pass(6 * S);
        assert!((limit / 2..=limit).contains(&stored_series(&rig)), "{} of {limit}", stored_series(&rig));
        assert_eq!(rig.sum("mailbox_dequeued_total queue_kind=user"), 800.0);
        assert_eq!(rig.sum("mailbox_queue_dwell_duration_seconds queue_kind=user"), 800.0);
        assert_eq!(rig.labels("stall_info", "actor_type"), ["_other", "t-0"]);
        assert_eq!(rig.get("actorscope_collector_series_limited_processes"), 1.0);
    }
}

#[test]
fn trouble_in_other_types_cannot_keep_a_stall_from_being_named() {
    let mut rig = Rig::with("series_per_process: 5000", |hub| hub);
    let mut payments = [(); 3].map(|()| rig.queue("payments"));
    let mut others: Vec<_> = (0..400).map(|n| rig.queue(format!("t-{}", n / 20))).collect();
    others.iter_mut().for_each(|queue| queue.send(1));
    rig.pass(6 * S);
    assert!(rig.select("stall_info").len() < 400, "the budget is spent");
    payments[0].send(1);
    assert_eq!(rig.pass(6 * S).select("stall_info actor_type=payments").len(), 1);

    others.iter_mut().for_each(|queue| queue.take(1));
    // Wait one window for the long dwells to age out, and one more with no trouble.
    rig.pass(122 * S);
    payments[1..].iter_mut().for_each(|queue| queue.send(1));
    assert_eq!(rig.pass(6 * S).select("stall_info").len(), 3, "those that recovered have made room");
}

#[test]
fn mailboxes_past_the_limit_work_and_are_counted_as_untracked() {
    let mut rig = Rig::with("", |hub| hub.max_mailboxes(2));
    let mut queues: Vec<_> = (0..5).map(|_| rig.queue("worker")).collect();
    queues.iter_mut().for_each(|queue| queue.relay(1));
    rig.poll();
    assert_eq!(["mailboxes", "untracked_mailboxes", "mailbox_dequeued_total"].map(|m| rig.get(m)), [2.0, 3.0, 2.0]);
    queues.truncate(3);
    assert_eq!(rig.poll().get("untracked_mailboxes"), 1.0);
}

#[test]
fn a_hundred_thousand_quiet_mailboxes_lose_no_samples_and_are_not_all_sampled() {
    const MAILBOXES: usize = 100_000;
    let mut rig = Rig::with("", |hub| hub);
    let probes: Vec<_> = (0..MAILBOXES).map(|_| rig.queue("device").probe).collect();
    let second = |rig: &mut Rig| {
        let mut picked = 0;
        for hundred in probes.chunks(100).cycle().take(10 * MAILBOXES / 100) {
            for probe in hundred {
                let stamp = probe.enqueue(User);
                picked += usize::from(stamp != Default::default());
                probe.dequeue(User, stamp);
            }
            rig.pass(MS / 10);
        }
        picked
    };
    let picked: Vec<_> = (0..6).map(|_| second(&mut rig)).collect();
    // One in 64 of a million messages is 15,625.
    assert!(picked[5] < 30_000, "samples in each second: {picked:?}");
    assert_eq!(rig.get("samples_lost_total"), 0.0);
    assert_eq!(rig.get("mailbox_dequeued_total"), 6e6);
    assert_near(rig.get("mailbox_queue_dwell_duration_seconds"), 6e6, 2.0);
}

#[test]
fn a_collector_started_after_ten_million_messages_counts_them_all() {
    let mut rig = Rig::new();
    let probe = rig.queue("orders").probe;
    (0..10_000_000).for_each(|_| probe.dequeue(User, probe.enqueue(User)));
    rig.clock.advance(MS);
    rig.restart_collector();
    rig.poll();
    assert_eq!(["mailbox_enqueued_total", "mailbox_dequeued_total"].map(|m| rig.get(m)), [1e7; 2]);
    assert_eq!(rig.get("samples_lost_total"), 0.0, "they were gone before it came");
    assert_eq!(rig.get("mailbox_queue_dwell_duration_seconds"), 0.0, "the ring's remains would look like a burst");
    assert!(rig.has("mailbox_queue_dwell_percentile_seconds"));
}

#[test]
fn a_restarted_collector_has_whole_histograms_if_the_ring_has_not_wrapped() {
    let mut rig = Rig::at_interval(1);
    rig.queue("orders").relay(1000);
    rig.pass(S).restart_collector();
    assert_eq!(rig.poll().get("mailbox_queue_dwell_duration_seconds"), 1000.0);
}

#[test]
fn samples_that_the_ring_overwrote_are_counted_as_lost() {
    let mut rig = Rig::with("", |hub| hub.queue_latency_snapshot_interval(1).ring_capacity(256));
    rig.queue("orders").relay(1000);
    rig.poll();
    assert_eq!(["mailbox_queue_dwell_duration_seconds", "samples_lost_total"].map(|m| rig.get(m)), [256.0, 744.0]);
    assert_eq!(rig.get("mailbox_dequeued_total"), 1000.0);
}

#[test]
fn awkward_names_stay_distinct_in_the_text_format() {
    let mut rig = Rig::new();
    let long = "é".repeat(200);
    let names = ["a\\", "a\\\\", "a\\\"", "a\"", "a\n", "a\\n", "注文", "", &format!("{long}1"), &format!("{long}2")];
    let _queues = names.map(|name| rig.queue((name, name)));
    rig.poll();
    assert_eq!(rig.listed().into_iter().collect::<HashSet<_>>().len(), names.len());
    assert!(rig.listed().iter().all(|pid| (1..=256).contains(&pid.len())));
    assert!(stored_series(&rig) > 0);
    assert!(rig.report.to_prometheus().contains(r#"actor_type="a\\\"",pid="a\\\"""#));
}
