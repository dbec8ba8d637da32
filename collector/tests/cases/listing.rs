//! Which actors get series of their own.

use crate::rig::{MS, Queue, Rig, S, assert_near};

fn workers(rig: &Rig, ids: std::ops::Range<usize>) -> Vec<Queue> {
    ids.map(|n| rig.queue(("worker", format!("w-{n}")))).collect()
}

/// For a while, every message of these actors waits 100 ms.
fn be_slow(rig: &mut Rig, queues: &mut [Queue], seconds: u32) {
    for _ in 0..seconds * 10 {
        queues.iter_mut().for_each(|queue| queue.send(1));
        rig.pass(100 * MS);
        queues.iter_mut().for_each(|queue| queue.take(1));
    }
}

fn is_listed(rig: &Rig, pid: &str) -> bool {
    rig.has(&format!("mailbox_queue_length pid={pid}"))
}

#[test]
fn a_healthy_actor_is_listed_after_five_seconds_with_the_samples_from_before() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queues = workers(&rig, 0..3);
    be_slow(&mut rig, &mut queues, 1);
    assert_eq!(rig.pass(3750 * MS).listed(), [""; 0]);
    assert_eq!(rig.pass(250 * MS).listed(), ["w-0", "w-1", "w-2"]);
    assert_near(rig.get("mailbox_queue_dwell_percentile_seconds pid=w-2 percentile=p50"), 0.1, 0.5);
}

#[test]
fn a_young_actor_in_trouble_is_listed_at_once() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queues = workers(&rig, 0..5);
    queues[0].send(256);
    queues[1].send(1);
    queues[2].probe.suspend();
    let _run = queues[3].probe.start_handler(Default::default(), Default::default());
    assert_eq!(rig.poll().listed(), ["w-0"]);
    assert_eq!(rig.pass(S).listed(), ["w-0", "w-1", "w-2", "w-3"]);
}

#[test]
fn a_stalled_actor_displaces_one_of_twenty_slow_ones() {
    let mut rig = Rig::with("", |hub| hub);
    let mut slow = workers(&rig, 0..20);
    be_slow(&mut rig, &mut slow, 10);
    assert_eq!(rig.listed().len(), 20);

    let mut stalled = rig.queue(("worker", "stalled"));
    stalled.send(1);
    be_slow(&mut rig, &mut slow, 1);
    assert_eq!(rig.listed().len(), 20);
    assert_eq!(rig.get("mailbox_stalled_seconds pid=stalled"), 1.0);
}

#[test]
fn stalled_actors_take_every_place_if_they_need_it_and_all_are_counted() {
    let mut rig = Rig::with("", |hub| hub);
    let mut slow = workers(&rig, 0..20);
    be_slow(&mut rig, &mut slow, 10);
    let mut stalled = workers(&rig, 100..150);
    stalled.iter_mut().for_each(|queue| queue.send(1));
    be_slow(&mut rig, &mut slow, 5);
    assert_eq!(rig.select("stall_info").len(), 20);
    assert_eq!(rig.get("mailboxes_stalled"), 50.0);

    let listed = rig.listed();
    be_slow(&mut rig, &mut slow, 90);
    assert_eq!(rig.listed(), listed);
}

#[test]
fn the_one_slow_actor_among_thousands_is_listed_with_its_percentiles() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queues = workers(&rig, 0..2000);
    queues.iter_mut().for_each(|queue| queue.relay(1));
    rig.pass(10 * S);
    assert!(!is_listed(&rig, "w-1234"));
    be_slow(&mut rig, &mut queues[1234..1235], 2);
    assert_near(rig.get("mailbox_queue_dwell_percentile_seconds pid=w-1234 percentile=p95"), 0.1, 0.5);
}

#[test]
fn the_worst_by_each_signal_is_listed_however_many_share_another_trouble() {
    let mut rig = Rig::with("", |hub| hub);
    let mut slow = workers(&rig, 0..200);
    be_slow(&mut rig, &mut slow, 6);
    let [mut long, suspended] = ["long", "suspended"].map(|pid| rig.queue(("worker", pid)));
    long.send(5000);
    suspended.probe.suspend();
    for _ in 0..2 {
        be_slow(&mut rig, &mut slow, 1);
        long.take(1);
    }
    assert!(is_listed(&rig, "long") && is_listed(&rig, "suspended"), "{:?}", rig.listed());
}

#[test]
fn among_many_equally_bad_actors_some_stay_listed_long_enough_to_fire() {
    let (mut rig, mut random) = (Rig::with("", |hub| hub), fastrand::Rng::with_seed(3));
    let mut queues = workers(&rig, 0..100);
    let mut round = |rig: &mut Rig| {
        random.shuffle(&mut queues);
        queues.iter_mut().for_each(|queue| queue.send(1));
        for queue in &mut queues {
            rig.pass(5 * MS);
            queue.take(1);
        }
        rig.listed()
    };
    let mut stayed = (0..20).map(|_| round(&mut rig)).last().unwrap();
    let mut ever = std::collections::BTreeSet::new();
    for _ in 0..660 {
        let listed = round(&mut rig);
        stayed.retain(|pid| listed.contains(pid));
        ever.extend(listed);
    }
    assert!(stayed.len() >= 10, "only {stayed:?} stayed for 5.5 minutes");
    assert!(ever.len() <= 80, "{} actors came and went", ever.len());
}

#[test]
fn a_length_that_swings_keeps_its_series() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queues = workers(&rig, 0..100);
    rig.pass(10 * S);
    queues[99].send(900);
    for _ in 0..50 {
        queues[99].send(200);
        assert_eq!(rig.pass(S).get("mailbox_queue_length pid=w-99"), 1100.0);
        queues[99].take(200);
        assert_eq!(rig.pass(S).get("mailbox_queue_length pid=w-99"), 900.0);
    }
    queues[99].take(900);
    assert_eq!(rig.pass(120 * S).get("mailbox_queue_length pid=w-99"), 0.0);
}

#[test]
fn two_live_actors_with_one_name_get_distinct_pids() {
    let mut rig = Rig::new();
    let mut twins = [1, 2, 3].map(|messages| {
        let mut queue = rig.queue(("worker", "w"));
        queue.send(messages);
        rig.clock.advance(MS);
        queue
    });
    assert_eq!(rig.poll().listed(), ["w", "w#2", "w#3"]);
    twins[1].take(2);
    rig.poll();
    assert_eq!(["w", "w#2", "w#3"].map(|pid| rig.get(&format!("mailbox_queue_length pid={pid}"))), [1.0, 0.0, 3.0]);
}

#[test]
fn the_next_actor_in_a_slot_inherits_nothing() {
    let mut rig = Rig::new();
    let mut first = workers(&rig, 0..1);
    be_slow(&mut rig, &mut first, 1);
    first[0].send(500);
    first[0].probe.suspend();
    rig.pass(10 * S);
    first[0].take(1);
    drop(first);

    let _second = rig.queue(("worker", "second"));
    assert_eq!(rig.poll().listed(), ["second"]);
    for metric in ["mailbox_queue_length", "mailbox_queue_length_peak", "mailbox_oldest_message_age_seconds"] {
        assert_eq!(rig.get(metric), 0.0, "{metric}");
    }
    assert!(!rig.has("mailbox_queue_dwell_percentile_seconds") && !rig.has("mailbox_suspension_state"));
    assert_eq!(rig.get("mailbox_dropped_total reason=abandoned"), 499.0);
}
