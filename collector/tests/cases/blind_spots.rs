//! Trouble that dwell times cannot show, since they are known only once a message is taken.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use actorscope::{
    Clock, ManualClock, ObservabilityHub,
    QueueKind::{System, User},
    mpsc,
};

use crate::rig::{MS, POLL, Rig, S, assert_near};

const AGE: &str = "mailbox_oldest_message_age_seconds";
const STALLED: &str = "mailbox_stalled_seconds";

#[test]
fn a_message_that_is_never_taken_has_an_age_and_no_dwell() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.send(1);
    rig.pass(60 * S);
    assert_eq!([AGE, STALLED].map(|m| rig.get(m)), [60.0; 2]);
    assert_eq!(rig.get("mailbox_queue_dwell_duration_seconds"), 0.0);
    assert!(!rig.has("mailbox_queue_dwell_percentile_seconds"));
    assert_eq!(["mailboxes_stalled", "stall_info cause=unknown"].map(|m| rig.get(m)), [1.0; 2]);

    queue.take(1);
    rig.poll();
    assert_eq!([AGE, STALLED, "mailboxes_stalled"].map(|m| rig.get(m)), [0.0; 3]);
    assert!(!rig.has("stall_info"));
}

#[test]
fn a_long_queue_that_moves_is_old_but_not_stalled() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    // 1,000 a second in and out, behind 100,000: each message waits 100 s.
    for step in 0..1200 {
        queue.send(250);
        rig.clock.advance(POLL);
        queue.take(if step < 400 { 0 } else { 250 });
        rig.poll();
        if step >= 400 {
            assert_eq!(["mailbox_queue_length", STALLED].map(|m| rig.get(m)), [100_000.0, 0.0]);
            assert!((95.0..=100.0).contains(&rig.get(AGE)), "{} at step {step}", rig.get(AGE));
        }
    }
}

#[test]
fn an_idle_hour_is_no_part_of_the_next_messages_age() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.relay(10_001);
    rig.poll().clock.advance(3600 * S);
    queue.send(1);
    rig.poll().pass(2 * S);
    assert_eq!([AGE, STALLED].map(|m| rig.get(m)), [2.0; 2]);
}

#[test]
fn a_hung_handler_shows_with_an_empty_queue() {
    let mut rig = Rig::new();
    let (tx, mut rx) = mpsc::channel_in(&rig.hub, "payments", 8);
    tx.try_send(()).unwrap();
    rx.try_recv().unwrap();
    let handling = rx.handling_as("Charge");
    rig.pass(120 * S);
    assert_eq!(rig.get("handler_running_seconds"), 120.0);
    assert_eq!(["mailbox_queue_length", STALLED].map(|m| rig.get(m)), [0.0; 2]);
    assert_eq!(rig.get("stall_info cause=handler message_type=Charge"), 1.0);

    drop(handling);
    assert_eq!(rig.poll().get("handler_running_seconds"), 0.0);
    assert_eq!(rig.histogram("handler_duration_seconds message_type=Charge").sum_seconds(), 120.0);
}

#[tokio::test(start_paused = true)]
async fn a_timer_message_is_nothing_until_it_is_delivered() {
    let mut rig = Rig::new();
    let (tx, _rx) = mpsc::channel_in(&rig.hub, "orders", 8);
    let permit = tx.reserve_owned().await.unwrap();
    let timer = tokio::spawn(async move {
        tokio::time::sleep(3600 * S).await;
        permit.send(());
    });
    rig.poll().clock.advance(3600 * S);
    rig.poll();
    assert_eq!(["mailbox_queue_length", AGE].map(|m| rig.get(m)), [0.0; 2]);

    timer.await.unwrap();
    rig.pass(S);
    assert_eq!(["mailbox_queue_length", AGE].map(|m| rig.get(m)), [1.0; 2]);
}

#[test]
fn a_blocked_executor_hides_no_message() {
    let mut rig = Rig::new();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let (tx, mut rx) = mpsc::unbounded_channel_in(&rig.hub, "orders");
    let [(blocked, has_blocked), (release, released)] = [(); 2].map(|()| std::sync::mpsc::channel());
    runtime.spawn(async move {
        blocked.send(()).unwrap();
        released.recv().unwrap();
    });
    has_blocked.recv().unwrap();
    runtime.spawn(async move { while rx.recv().await.is_some() {} });

    (0..1000).for_each(|n| tx.send(n).unwrap());
    assert_eq!(rig.poll().get("mailbox_queue_length"), 1000.0);
    release.send(()).unwrap();
}

#[test]
fn a_burst_between_two_polls_leaves_its_peak_for_every_reader_for_one_window() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    rig.pass(S);
    queue.send(5000);
    queue.take(5000);
    queue.relay(100);
    rig.pass(POLL);
    assert_eq!(rig.get("mailbox_queue_length"), 0.0);
    let peak = rig.get("mailbox_queue_length_peak");
    assert!((4985.0..=5000.0).contains(&peak), "{peak}");
    assert_eq!(rig.poll().get("mailbox_queue_length_peak"), peak, "reading does not reset it");
    rig.restart_collector();
    assert_eq!(rig.poll().get("mailbox_queue_length_peak"), peak);

    rig.pass(30 * S);
    queue.send(800);
    queue.take(800);
    assert_eq!(rig.pass(28 * S).get("mailbox_queue_length_peak"), peak);
    assert_near(rig.pass(3 * S).get("mailbox_queue_length_peak"), 800.0, 2.0);
    assert_eq!(rig.pass(30 * S).get("mailbox_queue_length_peak"), 0.0);
}

#[test]
fn a_collector_that_starts_in_the_middle_of_a_stall_sees_how_old_it_is() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("payments");
    queue.relay(10_001);
    queue.send(1);
    let stamp = queue.take_one();
    let _run = queue.probe.start_handler(queue.probe.message_type("Charge"), stamp);
    for _ in 0..2520 {
        queue.send(1);
        rig.clock.advance(100 * MS);
    }
    rig.restart_collector();
    rig.poll();
    assert_eq!(rig.get("handler_running_seconds"), 252.0);
    for metric in [AGE, STALLED] {
        assert!((250.4..=252.0).contains(&rig.get(metric)), "{metric} is {}", rig.get(metric));
    }
}

#[test]
fn a_late_collector_dates_a_burst_that_got_stuck_part_of_the_way_through() {
    for stuck_at in [1, 20, 980] {
        let mut rig = Rig::new();
        let mut queue = rig.queue("payments");
        queue.relay(10_001);
        queue.send(1000);
        rig.clock.advance(10 * S);
        queue.take(stuck_at);
        let _run = queue.probe.start_handler(Default::default(), Default::default());
        rig.clock.advance(50 * S);
        rig.restart_collector();
        rig.poll();
        assert_eq!([AGE, STALLED].map(|m| rig.get(m)), [60.0, 50.0], "stuck at {stuck_at}");
    }
}

#[test]
fn a_consumer_that_goes_on_taking_during_a_handler_is_not_stalled() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("batches");
    queue.send(1000);
    let _run = queue.probe.start_handler(Default::default(), Default::default());
    for step in 0..100 {
        rig.clock.advance(S);
        queue.take(1);
        if step % 10 == 5 {
            rig.restart_collector();
        }
        assert_eq!(rig.poll().get(STALLED), 0.0);
    }
}

#[test]
fn a_send_that_lost_its_race_with_the_close_leaves_no_age_to_the_slots_next_actor() {
    // The sampler reads the clock between counting a message and pushing it, which is where the race is lost.
    struct ClosingClock(ManualClock, Arc<Mutex<Option<mpsc::UnboundedReceiver<()>>>>);

    impl Clock for ClosingClock {
        fn now_ns(&self) -> u64 {
            self.1.lock().unwrap().iter_mut().for_each(mpsc::UnboundedReceiver::close);
            self.0.now_ns()
        }
    }

    let (clock, receiver) = (ManualClock::new(), Arc::new(Mutex::new(None)));
    let hub = ObservabilityHub::builder("shop").clock(ClosingClock(clock.clone(), receiver.clone())).build().unwrap();
    let (tx, rx) = mpsc::unbounded_channel_in(&hub, "connection");
    *receiver.lock().unwrap() = Some(rx);
    assert!(tx.send(()).is_err());
    drop((tx, receiver.lock().unwrap().take()));

    clock.advance(3600 * S);
    let (tx, _rx) = mpsc::unbounded_channel_in(&hub, "connection");
    tx.send(()).unwrap();
    let slot = hub.sync_handle().unwrap().slots().next().unwrap();
    let queue = slot.queue(User);
    assert_eq!(
        (slot.generation(), queue.enqueued(), queue.oldest_age(), queue.stalled()),
        (2, 1, Duration::ZERO, Duration::ZERO)
    );
}

#[test]
fn system_messages_that_flow_do_not_hide_a_suspended_mailbox() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.probe.suspend();
    queue.send(1);
    for _ in 0..10 {
        queue.probe.dequeue(System, queue.probe.enqueue(System));
        rig.pass(S);
    }
    assert_eq!(rig.get(STALLED), 10.0);
    assert_eq!(rig.get("stall_info cause=suspended"), 1.0);
}

#[test]
fn ages_are_never_overstated_whatever_the_traffic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    let (mut now, mut sent, mut moved_at) = (0.0, std::collections::VecDeque::new(), 0.0_f64);
    for _ in 0..20_000 {
        match random.u8(..100) {
            0..30 => {
                let messages = 1 << random.usize(..7);
                moved_at = if sent.is_empty() { now } else { moved_at };
                queue.send(messages);
                sent.extend(std::iter::repeat_n(now, messages));
            }
            30..55 if !sent.is_empty() => {
                let messages = (1 << random.usize(..8)).min(sent.len());
                queue.take(messages);
                sent.drain(..messages);
                moved_at = now;
            }
            55 => rig.restart_collector(),
            80..84 => _ = queue.probe.start_handler(Default::default(), Default::default()),
            84..88 => queue.probe.end_handler(queue.probe.start_handler(Default::default(), Default::default())),
            88..90 if sent.len() > 1 => {
                queue.stamps.pop_front();
                sent.pop_front();
                queue.probe.evict(User);
            }
            56 => {
                drop(queue);
                (queue, sent) = (rig.queue("orders"), Default::default());
            }
            57..80 => {
                let pause = random.u32(..3_000_000) * crate::rig::US;
                rig.clock.advance(pause);
                now += pause.as_secs_f64();
            }
            _ => {
                let age = sent.front().map_or(0.0, |first| now - first);
                rig.poll();
                assert!(rig.get(AGE) <= age + 1e-6, "age {} for {age}", rig.get(AGE));
                assert!(rig.get(STALLED) <= now - moved_at + 1e-6, "stalled {}", rig.get(STALLED));
            }
        }
    }
}
