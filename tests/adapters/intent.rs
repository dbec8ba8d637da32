//! Intent and evidence on the channels that block a thread.

use std::thread;

use actorscope::{Intent, crossbeam_channel_0_5 as crossbeam, std_mpsc};
use actorscope_tests::wait_until;

use crate::rig::{MS, Rig, S};

fn firing(rig: &Rig) -> Vec<String> {
    rig.report.alerts().iter().map(|alert| alert.summary().into()).collect()
}

#[test]
fn a_blocking_pool_is_silent_at_rest_and_stalled_once_a_thread_finds_it_empty() {
    let mut rig = Rig::new();
    let _entered = rig.hub.enter();
    let (std_tx, std_rx) = std_mpsc::sync_channel(Intent::pool().named("std"), 1);
    let (crossbeam_tx, crossbeam_rx) = crossbeam::bounded(Intent::pool().named("crossbeam"), 1);
    let fill = || (std_tx.send(()).unwrap(), crossbeam_tx.send(()).unwrap());
    fill();
    assert_eq!(firing(rig.pass(40 * S)), [""; 0]);
    thread::scope(|scope| {
        scope.spawn(move || std_rx.iter().take(2).count());
        scope.spawn(move || crossbeam_rx.iter().take(2).count());
        wait_until("both takers to wait", || rig.pass(S).select("stall_info cause=pool_empty").len() == 2);
        let pages = firing(rig.pass(30 * S)).len();
        fill();
        assert_eq!(pages, 2);
    });
}

#[test]
fn a_blocking_channel_pages_if_it_was_keeping_up_and_not_if_it_is_a_batch() {
    let mut rig = Rig::new();
    let _entered = rig.hub.enter();
    let [(steady, steady_rx), (batch, batch_rx)] = ["steady", "batch"].map(std_mpsc::channel);
    for tick in 0..480 {
        [&steady, &batch].iter().for_each(|tx| tx.send(tick).unwrap());
        steady_rx.try_iter().take(usize::from(tick < 400)).count();
        batch_rx.try_iter().take(if tick % 120 == 0 { usize::MAX } else { 0 }).count();
        rig.pass(500 * MS);
    }
    assert_eq!(firing(&rig), ["steady/steady-1 has taken no message for 40s"]);
}
