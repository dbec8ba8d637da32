//! When the collector reads: the back-off, and the drains in between.

use std::time::Duration;

use crate::rig::{MS, Queue, Rig, S, US};

/// Sleeps as the collector asks for this long, and returns the poll interval after each of its polls, in milliseconds.
fn follow(rig: &mut Rig, time: Duration, mut meanwhile: impl FnMut(&mut Rig, Duration)) -> Vec<u32> {
    let (mut intervals, mut passed) = (Vec::new(), Duration::ZERO);
    while passed < time {
        let polls = rig.get("actorscope_collector_polls_total");
        let sleep = rig.collector.tick();
        rig.report = rig.collector.report();
        if rig.get("actorscope_collector_polls_total") > polls {
            intervals.push((rig.get("actorscope_collector_poll_interval_seconds") * 1000.0) as u32);
        }
        meanwhile(rig, sleep);
        passed += sleep;
    }
    intervals
}

fn idle(rig: &mut Rig, sleep: Duration) {
    rig.clock.advance(sleep);
}

#[test]
fn polling_backs_off_while_a_process_is_quiet() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    let intervals = follow(&mut rig, 4 * S, |rig, sleep| {
        queue.relay(1);
        idle(rig, sleep);
    });
    assert_eq!(intervals, [250, 500, 1000, 1000, 1000, 1000]);
}

#[test]
fn anything_but_quiet_brings_polling_straight_back() {
    let troubles: [fn(&mut Queue); 4] = [
        |queue| queue.relay(1000),
        |queue| queue.send(1),
        |queue| queue.probe.suspend(),
        |queue| _ = queue.probe.start_handler(Default::default(), Default::default()),
    ];
    for (nth, trouble) in troubles.iter().enumerate() {
        let mut rig = Rig::new();
        let mut queue = rig.queue("orders");
        assert_eq!(follow(&mut rig, 3 * S, idle).last(), Some(&1000));
        trouble(&mut queue);
        assert_eq!(follow(&mut rig, S, idle)[0], 250, "trouble {nth}");
    }
}

#[test]
fn a_ring_that_fills_fast_is_drained_between_polls() {
    // The ring holds 40 ms of this traffic.
    let mut rig = Rig::with("", |hub| hub.queue_latency_snapshot_interval(1).ring_capacity(4096));
    let (mut queue, mut sent) = (rig.queue("orders"), 0);
    let intervals = follow(&mut rig, 2 * S - MS, |rig, sleep| {
        let messages = (sleep.as_nanos() / (10 * US).as_nanos()) as usize;
        queue.relay(messages);
        sent += messages;
        idle(rig, sleep);
    });
    assert_eq!(intervals, [250; 8]);
    assert_eq!(rig.poll().get("samples_lost_total"), 0.0);
    assert_eq!(rig.get("mailbox_queue_dwell_duration_seconds"), sent as f64);
}

/// This test checks memory; the `collector` benchmark shows the same for time.
#[test]
fn a_poll_of_a_long_queue_takes_no_more_memory_than_one_of_a_short_queue() {
    let allocated = |length: usize| {
        let mut rig = Rig::new();
        let mut queue = rig.queue("orders");
        queue.send(length);
        let polls = allocation_counter::measure(|| _ = rig.pass(10 * S));
        assert_eq!(rig.get("mailbox_queue_length"), length as f64);
        polls.bytes_total
    };
    let [short, long, longer] = [10, 10_000, 1_000_000].map(allocated);
    // A long queue is listed as notable and has alerts pending, which takes a few short lists more at each poll.
    // The record of its stall spells the length out, a few times over.
    assert!(long <= short + 64 * 1024 && longer <= long + 4096, "{short}, {long} and {longer} bytes");
}
