//! Counts are exact, whatever happens to the messages.

use std::{
    pin::pin,
    task::{Context, Waker},
    thread,
    time::Duration,
};

use actorscope::{
    DeadLetterReason, MailboxProbe, Measures,
    QueueKind::{System, User},
    mpsc,
};

use crate::rig::{MS, Queue, Rig, S};

#[test]
fn a_full_channel_rejects_and_stays_at_its_capacity() {
    let mut rig = Rig::new();
    let (tx, _rx) = mpsc::channel_in(&rig.hub, "orders", 1);
    assert_eq!((0..100).filter(|&n| tx.try_send(n).is_ok()).count(), 1);
    rig.poll();
    assert_eq!(rig.get("mailbox_queue_length"), 1.0);
    assert_eq!(rig.get("mailbox_capacity"), 1.0);
    assert_eq!(rig.get("mailbox_enqueued_total"), 1.0);
    assert_eq!(rig.get("mailbox_rejected_total reason=full"), 99.0);
}

#[test]
fn evicted_messages_are_counted_and_give_no_dwell() {
    let mut rig = Rig::new();
    let mut queue = Queue::new(MailboxProbe::builder("orders").hub(&rig.hub).capacity(1).build());
    for _ in 0..100 {
        if queue.stamps.pop_front().is_some() {
            queue.probe.evict(User);
        }
        queue.send(1);
        rig.pass(S);
    }
    assert_eq!(rig.get("mailbox_oldest_message_age_seconds"), 1.0);
    assert_eq!(rig.get("mailbox_stalled_seconds"), 100.0, "evictions are no progress");
    queue.take(1);
    rig.poll();
    assert_eq!(rig.get("mailbox_dropped_total reason=evicted"), 99.0);
    let dwell = rig.histogram("mailbox_queue_dwell_duration_seconds");
    assert_eq!((dwell.count(), dwell.sum_seconds()), (1, 1.0));
}

#[test]
fn messages_sent_before_the_consumer_starts_are_counted() {
    let mut rig = Rig::new();
    let (tx, mut rx) = mpsc::unbounded_channel_in(&rig.hub, "orders");
    (0..3).for_each(|n| tx.send(n).unwrap());
    assert_eq!(rig.poll().get("mailbox_queue_length"), 3.0);
    while rx.try_recv().is_ok() {}
    rig.poll();
    assert_eq!(
        ["mailbox_enqueued_total", "mailbox_dequeued_total", "mailbox_queue_length"].map(|m| rig.get(m)),
        [3.0, 3.0, 0.0]
    );
}

#[tokio::test]
async fn an_aborted_consumers_messages_are_abandoned_while_its_senders_live_on() {
    let mut rig = Rig::new();
    let [(first_tx, first_rx), (second_tx, _second_rx)] = [(); 2].map(|()| mpsc::channel_in(&rig.hub, "worker", 16));
    (0..10).for_each(|n| first_tx.try_send(n).unwrap());
    (0..5).for_each(|n| second_tx.try_send(n).unwrap());
    let consumer = tokio::spawn(async move {
        let _held = first_rx;
        std::future::pending::<()>().await;
    });
    assert_eq!(rig.poll().get("mailbox_queued_messages"), 15.0);

    consumer.abort();
    assert!(consumer.await.unwrap_err().is_cancelled());
    rig.poll();
    assert_eq!(rig.get("mailbox_queued_messages"), 5.0);
    assert_eq!(rig.get("mailbox_dropped_total reason=abandoned"), 10.0);
    assert_eq!(["mailboxes", "spawned_total", "stopped_total"].map(|m| rig.get(m)), [1.0, 2.0, 1.0]);
    assert_eq!(rig.listed(), ["worker-2"]);
}

#[test]
fn length_stays_within_zero_and_the_capacity_while_senders_race_the_consumer() {
    const EACH: usize = 20_000;
    let mut rig = Rig::new();
    let (tx, mut rx) = mpsc::channel_in(&rig.hub, "orders", 3);
    thread::scope(|scope| {
        for tx in [tx.clone(), tx.clone(), tx] {
            scope.spawn(move || (0..EACH).for_each(|n| tx.blocking_send(n).unwrap()));
        }
        let consumer = scope.spawn(|| while rx.blocking_recv_many(&mut Vec::new(), 2) > 0 {});
        let mut before = [0.0; 2];
        while !consumer.is_finished() {
            rig.poll();
            let [enqueued, dequeued] = ["mailbox_enqueued_total", "mailbox_dequeued_total"].map(|m| rig.get(m));
            for level in ["mailbox_queue_length", "mailbox_queue_length_peak", "mailbox_blocked_senders"] {
                assert!((0.0..=3.0).contains(&rig.get(level)), "{level} is {}", rig.get(level));
            }
            assert!(before[0] <= enqueued && before[1] <= dequeued && dequeued <= enqueued);
            before = [enqueued, dequeued];
            thread::yield_now();
        }
    });
    rig.poll();
    assert_eq!(["mailbox_enqueued_total", "mailbox_dequeued_total"].map(|m| rig.get(m)), [3.0 * EACH as f64; 2]);
    assert_eq!(rig.get("mailbox_blocked_senders"), 0.0);
}

/// A reader caps a channel's length at its capacity. This queue declares no capacity, so only the order of the reader's
/// loads keeps the length right.
#[test]
fn a_reader_that_races_the_counters_never_sees_more_than_was_waiting() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    thread::scope(|scope| {
        let writer = scope.spawn(|| queue.relay(3_000_000));
        let reader = rig.hub.sync_handle().unwrap();
        while !writer.is_finished() {
            assert!(reader.slots().all(|slot| slot.queue(User).length() <= 1));
        }
    });
    assert_eq!(rig.poll().get("mailbox_dequeued_total"), 3e6);
}

#[test]
fn a_soft_capacity_hides_no_message() {
    let mut rig = Rig::new();
    let mut queue = Queue::new(MailboxProbe::builder("orders").hub(&rig.hub).soft_capacity(10).build());
    queue.send(20);
    rig.pass(3 * MS).poll();
    assert_eq!(["mailbox_capacity", "mailbox_queue_length"].map(|m| rig.get(m)), [10.0, 20.0]);
    assert_eq!(queue.probe.waited(queue.stamps[0]), Some(3 * MS));
    assert_eq!(queue.probe.waited(Default::default()), None);
}

#[test]
fn a_clock_that_steps_back_gives_a_dwell_of_zero() {
    let mut rig = Rig::new();
    let (tx, mut rx) = mpsc::unbounded_channel_in(&rig.hub, "orders");
    rig.pass(S);
    tx.send("order").unwrap();
    rig.poll().clock.set(1001 * S - 5 * MS);
    assert_eq!(rig.poll().get("mailbox_oldest_message_age_seconds"), 0.0);
    assert_eq!(rx.try_recv(), Ok("order"));
    let dwell = rig.poll().histogram("mailbox_queue_dwell_duration_seconds");
    assert_eq!((dwell.count(), dwell.sum_seconds()), (1, 0.0));
}

#[test]
fn time_in_the_stash_is_no_dwell() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.send(1);
    rig.pass(10 * MS);
    queue.take(1);
    queue.probe.stash();
    rig.pass(5 * S);
    assert_eq!(rig.get("mailbox_stashed_messages"), 1.0);
    assert_eq!(["mailbox_queue_length", "mailbox_stalled_seconds"].map(|m| rig.get(m)), [0.0; 2]);

    queue.probe.unstash(1);
    queue.send(1);
    rig.pass(2 * MS);
    queue.take(1);
    assert_eq!(rig.poll().get("mailbox_stashed_messages"), 0.0);
    let dwell = rig.histogram("mailbox_queue_dwell_duration_seconds");
    assert_eq!((dwell.count(), dwell.sum_seconds()), (2, 0.012));
}

#[test]
fn a_restart_resets_no_counter_and_abandons_nothing() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.send(5);
    queue.take(1);
    queue.probe.failure();
    rig.poll();
    queue.probe.restart();
    for _ in 0..4 {
        let stamp = queue.take_one();
        queue.probe.end_handler(queue.probe.start_handler(queue.probe.message_type("Order"), stamp));
    }
    rig.poll();
    assert_eq!(["failures_total", "restarts_total", "spawned_total"].map(|m| rig.get(m)), [1.0; 3]);
    assert_eq!(["mailbox_enqueued_total", "mailbox_dequeued_total"].map(|m| rig.get(m)), [5.0; 2]);
    assert_eq!(rig.get("handler_duration_seconds message_type=Order"), 4.0);
    assert_eq!(rig.get("mailbox_dropped_total reason=abandoned"), 0.0);
}

#[test]
fn the_wait_for_room_is_blocked_time_and_not_dwell() {
    let mut rig = Rig::new();
    let (tx, mut rx) = mpsc::channel_in(&rig.hub, "orders", 1);
    let mut cx = Context::from_waker(Waker::noop());
    // A permit fills the channel without a dwell of its own.
    let permit = tx.try_reserve().unwrap();
    let mut send = pin!(tx.send("order"));
    assert!(send.as_mut().poll(&mut cx).is_pending());
    rig.pass(200 * MS).poll();
    assert_eq!(["mailbox_blocked_senders", "mailbox_queue_length"].map(|m| rig.get(m)), [1.0, 0.0]);

    drop(permit);
    assert!(send.as_mut().poll(&mut cx).is_ready());
    rig.pass(50 * MS);
    assert_eq!(rx.try_recv(), Ok("order"));
    assert_eq!(rig.poll().get("mailbox_blocked_senders"), 0.0);
    let [blocked, dwell] =
        ["mailbox_send_blocked_seconds", "mailbox_queue_dwell_duration_seconds"].map(|m| rig.histogram(m));
    assert_eq!((blocked.count(), blocked.sum_seconds()), (1, 0.2));
    assert_eq!((dwell.count(), dwell.sum_seconds()), (1, 0.05));
}

#[test]
fn ten_suspensions_are_counted_and_timed() {
    let mut rig = Rig::new();
    let queue = rig.queue("orders");
    for _ in 0..10 {
        queue.probe.suspend();
        assert_eq!(rig.pass(S).get("mailbox_suspension_state"), 1.0);
        queue.probe.suspend();
        rig.pass(S);
        queue.probe.resume();
        queue.probe.resume();
        assert_eq!(rig.pass(S).get("mailbox_suspension_state"), 0.0);
    }
    assert_eq!(rig.get("mailbox_resumes_total"), 10.0);
    let suspended = rig.histogram("mailbox_suspension_duration_seconds");
    assert_eq!((suspended.count(), suspended.sum_seconds()), (10, 20.0));
}

#[test]
fn the_two_queues_are_counted_apart() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.send(3);
    let stamps = [(); 2].map(|()| queue.probe.enqueue(System));
    rig.pass(7 * MS);
    queue.probe.dequeue(System, stamps[0]);
    rig.poll();
    assert_eq!(rig.get("mailbox_queue_length queue_kind=user"), 3.0);
    assert_eq!(rig.get("mailbox_queue_length queue_kind=system"), 1.0);
    assert_eq!(rig.histogram("mailbox_queue_dwell_duration_seconds queue_kind=system").sum_seconds(), 0.007);
    assert_eq!(rig.get("mailbox_queue_dwell_duration_seconds queue_kind=user"), 0.0);
}

#[test]
fn an_offer_counts_only_once_it_is_accepted_even_if_the_consumer_is_quicker() {
    let mut rig = Rig::new();
    let probe = rig.queue("orders").probe;
    let _refused = probe.offer(User);
    assert_eq!(rig.poll().get("mailbox_enqueued_total"), 0.0);

    let stamp = probe.offer(User);
    rig.pass(Duration::from_millis(3));
    probe.dequeue(User, stamp);
    assert_eq!(rig.poll().get("mailbox_queue_length"), 0.0);
    probe.accept(User, stamp);
    rig.poll();
    assert_eq!(["mailbox_enqueued_total", "mailbox_dequeued_total"].map(|m| rig.get(m)), [1.0; 2]);
    assert_eq!(rig.histogram("mailbox_queue_dwell_duration_seconds").sum_seconds(), 0.003);
}

#[test]
fn what_is_not_measured_is_absent_and_what_is_declared_starts_at_zero() {
    const OPTIONAL: [&str; 12] = [
        "mailbox_enqueued_total queue_kind=system",
        "mailbox_queue_length queue_kind=system",
        "mailbox_rejected_total reason=full",
        "mailbox_blocked_senders",
        "mailbox_send_blocked_seconds",
        "handler_running_seconds",
        "mailbox_suspension_state",
        "mailbox_resumes_total",
        "mailbox_stashed_messages",
        "failures_total",
        "restarts_total",
        "dead_letters_total reason=closed",
    ];
    let mut rig = Rig::new();
    let all = Measures::USER_QUEUE
        | Measures::SYSTEM_QUEUE
        | Measures::REJECTIONS
        | Measures::BLOCKED_SENDS
        | Measures::HANDLERS
        | Measures::SUSPENSION
        | Measures::STASH
        | Measures::FAILURES
        | Measures::RESTARTS
        | Measures::DEAD_LETTERS;
    let declare = |name, measures| MailboxProbe::builder(name).hub(&rig.hub).measures(measures).build();
    let probes = [declare("plain", Measures::USER_QUEUE), declare("rich", all), declare("blind", Measures::HANDLERS)];
    rig.poll();
    for selector in OPTIONAL {
        assert!(!rig.has(&format!("{selector} actor_type=plain")), "{selector}");
        assert_eq!(rig.get(&format!("{selector} actor_type=rich")), 0.0, "{selector}");
    }
    for metric in ["mailbox_queue_length", "mailbox_enqueued_total", "mailbox_stalled_seconds", "mailboxes_stalled"] {
        assert!(!rig.has(&format!("{metric} actor_type=blind")), "{metric}");
    }
    assert!(!rig.has("mailbox_capacity") && !rig.has("mailbox_queue_dwell_percentile_seconds"));

    probes[0].dead_letter(DeadLetterReason::Overflow);
    assert_eq!(rig.poll().get("dead_letters_total actor_type=plain reason=overflow"), 1.0);

    assert!(!rig.has("dead_letters_total reason=in_flight"), "only a type that sends to other processes has these");
    probes[0].dead_letter(DeadLetterReason::Unroutable);
    assert_eq!(rig.poll().get("dead_letters_total actor_type=plain reason=in_flight"), 0.0);
    assert!(!rig.has("dead_letters_total actor_type=rich reason=in_flight"));
}
