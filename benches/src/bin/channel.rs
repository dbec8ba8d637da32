//! The cost of a send and a receive on `actorscope::mpsc`, beside tokio's own channel.
//!
//! An argument runs only the workloads whose names contain it.

use std::{hint::black_box, time::Instant};

use actorscope::{ObservabilityHub, mpsc as ours};
use actorscope_benches::{Contender, compare, ns_each, segment_dir};
use tokio::{runtime, sync::mpsc as bare};

const ROUNDS: usize = 101;
const MESSAGES: u64 = 200_000;
const BURST: u64 = 100;
const CAPACITY: usize = 1024;

/// Every contender runs the same code, which a macro stamps out since their types have no trait in common.
macro_rules! workload {
    // One task sends a burst, then receives it.
    (one_thread, $runtime:expr, $channel:expr $(, $wait:tt)?) => {
        Box::new(|| {
            $runtime.block_on(async {
                let (tx, mut rx) = $channel;
                let start = Instant::now();
                for _ in 0..MESSAGES / BURST {
                    for n in 0..BURST {
                        tx.send(black_box(n))$(.$wait)?.unwrap();
                    }
                    for _ in 0..BURST {
                        black_box(rx.recv().await.unwrap());
                    }
                }
                ns_each(start.elapsed(), MESSAGES)
            })
        })
    };
    // Tasks on the runtime's worker send flat out, and the main thread receives.
    ($senders:literal, $runtime:expr, $channel:expr $(, $wait:tt)?) => {
        Box::new(|| {
            $runtime.block_on(async {
                let (tx, mut rx) = $channel;
                let start = Instant::now();
                for _ in 0..$senders {
                    let tx = tx.clone();
                    tokio::spawn(async move {
                        for n in 0..MESSAGES / $senders {
                            tx.send(black_box(n))$(.$wait)?.unwrap();
                        }
                    });
                }
                for _ in 0..MESSAGES {
                    black_box(rx.recv().await.unwrap());
                }
                ns_each(start.elapsed(), MESSAGES)
            })
        })
    };
}

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let dir = segment_dir();
    let hub = |interval| {
        ObservabilityHub::builder("bench").dir(dir.path()).queue_latency_snapshot_interval(interval).build().unwrap()
    };
    let (none, at_64, at_8, at_1) = (ObservabilityHub::disabled(), hub(64), hub(8), hub(1));
    let one = runtime::Builder::new_current_thread().build().unwrap();
    let two = runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();

    macro_rules! row {
        ($name:literal, $shape:tt, $runtime:ident, $bare:expr, $ours:expr $(, $wait:tt)?) => {
            if $name.contains(&filter) {
                compare($name, ROUNDS, &mut [
                    Contender { name: "tokio", run: workload!($shape, $runtime, $bare $(, $wait)?) },
                    Contender { name: "no hub", run: workload!($shape, $runtime, $ours(&none) $(, $wait)?) },
                    Contender { name: "interval 64", run: workload!($shape, $runtime, $ours(&at_64) $(, $wait)?) },
                    Contender { name: "interval 8", run: workload!($shape, $runtime, $ours(&at_8) $(, $wait)?) },
                    Contender { name: "interval 1", run: workload!($shape, $runtime, $ours(&at_1) $(, $wait)?) },
                ]);
            }
        };
    }
    let unbounded = |hub| ours::unbounded_channel_in::<u64>(hub, "bench");
    let bounded = |hub| ours::channel_in::<u64>(hub, "bench", CAPACITY);

    println!("A send and a receive of a u64: median (quartiles) of {ROUNDS} rounds of {MESSAGES} messages");
    row!("unbounded, one thread", one_thread, one, bare::unbounded_channel::<u64>(), unbounded);
    row!("bounded, one thread", one_thread, one, bare::channel::<u64>(CAPACITY), bounded, await);
    row!("unbounded, across threads", 1, two, bare::unbounded_channel::<u64>(), unbounded);
    row!("bounded, across threads", 1, two, bare::channel::<u64>(CAPACITY), bounded, await);
}
