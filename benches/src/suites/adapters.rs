//! What each adapter adds to its library's cost for a message.

use std::{hint::black_box, time::Instant};

use actorscope::{crossbeam_channel_0_5 as our_crossbeam, std_mpsc as our_std};

use crate::{
    harness::{Bench, Contender, ns_each},
    peers::{Executor, Workload, actix, kameo, ractor},
    workloads::{Asks, Tells},
};

const ROUNDS: usize = 31;

pub fn run(bench: &mut Bench) {
    actors(bench, "tell", Tells::new(1, 1));
    actors(bench, "ask", Asks(5000));

    macro_rules! channel {
        ($name:literal, $bare:expr, $ours:expr) => {
            bench.compare(concat!("adapters: ", $name), 101, || {
                vec![Contender::new("bare", channel!($bare)), Contender::new("observed", channel!($ours))]
            });
        };
        // One thread sends 100, then receives them.
        ($open:expr) => {
            || {
                let ((tx, rx), start) = ($open, Instant::now());
                for _ in 0..1000 {
                    (0..100_u64).for_each(|n| tx.send(black_box(n)).unwrap());
                    (0..100).for_each(|_| _ = black_box(rx.recv().unwrap()));
                }
                ns_each(start.elapsed(), 100_000)
            }
        };
    }
    channel!("std, unbounded", std::sync::mpsc::channel(), our_std::channel("bench"));
    channel!("std, bounded", std::sync::mpsc::sync_channel(1024), our_std::sync_channel("bench", 1024));
    channel!("crossbeam, unbounded", crossbeam_channel::unbounded(), our_crossbeam::unbounded("bench"));
    channel!("crossbeam, bounded", crossbeam_channel::bounded(1024), our_crossbeam::bounded("bench", 1024));
}

fn actors(bench: &mut Bench, work: &str, workload: impl Workload) {
    for (threads, on) in Executor::KINDS {
        bench.compare(&format!("adapters: kameo, {work}, {on}"), ROUNDS, || {
            let executor = Executor::new(threads);
            vec![
                executor.contender("bare", workload, kameo::Bare),
                executor.contender("hooks", workload, kameo::Hooks),
                executor.contender("hooks and envelope", workload, kameo::Envelope),
                executor.contender("counters", workload, kameo::Counters),
                executor.contender("hooks and counters", workload, kameo::HooksAndCounters),
            ]
        });
        bench.compare(&format!("adapters: ractor, {work}, {on}"), ROUNDS, || {
            let executor = Executor::new(threads);
            vec![
                executor.contender("bare", workload, ractor::Bare),
                executor.contender("wrapper", workload, ractor::Wrapper),
                executor.contender("wrapper and envelope", workload, ractor::Envelope),
            ]
        });
        bench.compare(&format!("adapters: actix, {work}, {on}"), ROUNDS, || {
            vec![
                actix::contender("bare", threads, workload, actix::Bare),
                actix::contender("by type", threads, workload, actix::ByType),
                actix::contender("by instance", threads, workload, actix::ByInstance),
            ]
        });
    }
}
