//! Sampled times give the percentiles and counts that timing every message would.

use crate::rig::{MS, Rig, S, US, assert_near};

const P95: &str = "mailbox_queue_dwell_percentile_seconds percentile=p95";
const DWELL: &str = "mailbox_queue_dwell_duration_seconds";

fn share_within(rig: &Rig, seconds: f64) -> f64 {
    let dwell = rig.histogram(DWELL);
    dwell.buckets().filter(|&(bound, _)| bound <= seconds).map(|(_, count)| count).sum::<u64>() as f64
        / dwell.count() as f64
}

#[test]
fn a_steady_11_ms_reads_as_11_ms() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    for _ in 0..500 {
        queue.send(100);
        rig.pass(11 * MS);
        queue.take(100);
    }
    assert_near(rig.poll().get(P95), 0.011, 0.5);
    assert_eq!([0.008, 0.012].map(|bound| share_within(&rig, bound)), [0.0, 1.0]);
}

#[test]
fn a_steady_30_s_reads_as_30_s() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.send(1000);
    rig.pass(30 * S);
    queue.take(1000);
    assert_near(rig.poll().get(P95), 30.0, 0.5);
}

#[test]
fn bursts_as_long_as_the_interval_do_not_fool_the_sampler() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    for _ in 0..5000 {
        queue.send(64);
        for _ in 0..64 {
            queue.take(1);
            rig.pass(100 * US);
        }
    }
    assert_near(rig.poll().get(P95), 0.006, 5.0);
    assert_near(rig.get(DWELL), 320_000.0, 5.0);
}

#[test]
fn one_message_a_second_has_percentiles_within_seconds() {
    let mut rig = Rig::with("", |hub| hub);
    let mut queue = rig.queue("orders");
    for _ in 0..6 {
        queue.send(1);
        rig.pass(40 * MS);
        queue.take(1);
        rig.pass(960 * MS);
    }
    assert_near(rig.get(P95), 0.04, 0.5);
    assert_eq!(rig.get(DWELL), 6.0);
}

#[test]
fn a_mailbox_that_falls_quiet_is_sampled_densely_again() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.relay(100_000);
    let mut trickle = |messages| {
        for _ in 0..messages {
            queue.relay(1);
            rig.pass(S);
        }
        rig.get(DWELL)
    };
    let before = trickle(32);
    assert!((1..=10).all(|n| trickle(1) == before + f64::from(n)));
}

#[test]
fn a_flood_outweighs_a_quiet_actor_in_the_type_but_not_in_its_own_percentiles() {
    let mut rig = Rig::new();
    let (mut flood, mut quiet) = (rig.queue(("worker", "flood")), rig.queue(("worker", "quiet")));
    for _ in 0..20 {
        quiet.send(1);
        for _ in 0..50_000 {
            flood.send(1);
            rig.pass(US);
            flood.take(1);
        }
        quiet.take(1);
    }
    rig.poll();
    assert_near(rig.get(&format!("{P95} pid=quiet")), 0.05, 0.5);
    assert_near(rig.get(&format!("{P95} pid=flood")), 1e-6, 0.5);
    assert_near(rig.get(DWELL), 1_000_020.0, 3.0);
    assert_near(1.0 - share_within(&rig, 1e-6), 20.0 / 1_000_020.0, 3.0);
}

#[test]
fn short_lived_actors_weigh_as_much_as_their_messages() {
    for seed in 0..3 {
        let mut rig = Rig::with("", |hub| hub.seed(seed));
        for _ in 0..30_000 {
            rig.queue("request").relay(5);
            rig.pass(20 * US);
        }
        assert_eq!(rig.poll().get("mailbox_dequeued_total"), 150_000.0);
        assert_near(rig.get(DWELL), 150_000.0, 5.0);
    }
}

#[test]
fn percentiles_forget_a_slow_spell_within_the_window_and_then_go_absent() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    let mut spell = |rig: &mut Rig, dwell, seconds| {
        for _ in 0..seconds * 5 {
            queue.send(1);
            rig.pass(dwell);
            queue.take(1);
            rig.pass(200 * MS - dwell);
        }
    };
    spell(&mut rig, 100 * MS, 90);
    spell(&mut rig, MS, 50);
    assert_near(rig.get(P95), 0.1, 0.5);
    spell(&mut rig, MS, 10);
    assert_near(rig.get("mailbox_queue_dwell_percentile_seconds percentile=p99"), 0.001, 0.5);
    assert!(!rig.pass(61 * S).has(P95));
}

#[test]
fn handler_times_are_weighted_by_message_type() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("payments");
    for n in 0..400_000 {
        let (name, time) = if n % 4 == 0 { ("Refund", 30 * US) } else { ("Charge", 10 * US) };
        queue.send(1);
        let stamp = queue.take_one();
        let run = queue.probe.start_handler(queue.probe.message_type(name), stamp);
        rig.pass(time);
        queue.probe.end_handler(run);
    }
    rig.poll();
    for (name, count, seconds) in [("Refund", 100_000.0, 3.0), ("Charge", 300_000.0, 3.0)] {
        let handler = rig.histogram(&format!("handler_duration_seconds message_type={name}"));
        assert_near(handler.count() as f64, count, 8.0);
        assert_near(handler.sum_seconds(), seconds, 8.0);
    }
}
