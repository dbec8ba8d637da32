//! The cost of a send and a receive on `actorscope::mpsc`, beside tokio's own channel.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use actorscope::{ObservabilityHub, mpsc as ours};
use tokio::{runtime, sync::mpsc as bare};

use crate::harness::{Bench, Contender, ns_each};

const ROUNDS: usize = 101;
pub const MESSAGES: u64 = 200_000;
const BURST: u64 = 100;
const CAPACITY: usize = 1024;

/// Every contender runs the same code, which a macro stamps out since their types have no trait in common.
macro_rules! workload {
    // One task sends a burst, then receives it.
    (one_thread, $runtime:expr, $channel:expr $(, $wait:tt)?) => {
        || {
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
        }
    };
    // The same, a message at a time with a pause between. Each is timed by itself, which adds a reading of the clock.
    (quiet, $runtime:expr, $channel:expr) => {{
        let (tx, mut rx) = $channel;
        move || {
            let one = |n| {
                std::thread::sleep(Duration::from_millis(1));
                let start = Instant::now();
                tx.send(black_box(n)).unwrap();
                black_box(rx.try_recv().unwrap());
                start.elapsed()
            };
            ns_each((0..20).map(one).sum(), 20)
        }
    }};
    // Tasks on the runtime's workers send flat out, and the main thread receives.
    ($senders:literal, $runtime:expr, $channel:expr $(, $wait:tt)?) => {
        || {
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
        }
    };
}

pub fn run(bench: &mut Bench) {
    let (none, at_64, at_8, at_1) = (ObservabilityHub::disabled(), bench.hub(64), bench.hub(8), bench.hub(1));
    let one = runtime::Builder::new_current_thread().build().unwrap();
    let two = runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let five = runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();

    macro_rules! row {
        ($name:literal, $shape:tt, $runtime:ident, $bare:expr, $ours:expr $(, $wait:tt)?) => {
            bench.compare(concat!("channel: ", $name), ROUNDS, || {
                vec![
                    Contender::new("tokio", workload!($shape, $runtime, $bare $(, $wait)?)),
                    Contender::new("no hub", workload!($shape, $runtime, $ours(&none) $(, $wait)?)),
                    Contender::new("interval 64", workload!($shape, $runtime, $ours(&at_64) $(, $wait)?)),
                    Contender::new("interval 8", workload!($shape, $runtime, $ours(&at_8) $(, $wait)?)),
                    Contender::new("interval 1", workload!($shape, $runtime, $ours(&at_1) $(, $wait)?)),
                ]
            });
        };
    }
    let unbounded = |hub| ours::unbounded_channel_in::<u64>(hub, "bench");
    let bounded = |hub| ours::channel_in::<u64>(hub, "bench", CAPACITY);

    row!("unbounded, one thread", one_thread, one, bare::unbounded_channel::<u64>(), unbounded);
    row!("bounded, one thread", one_thread, one, bare::channel::<u64>(CAPACITY), bounded, await);
    row!("unbounded, across threads", 1, two, bare::unbounded_channel::<u64>(), unbounded);
    row!("bounded, across threads", 1, two, bare::channel::<u64>(CAPACITY), bounded, await);
    row!("unbounded, four senders", 4, five, bare::unbounded_channel::<u64>(), unbounded);
    row!("bounded, four senders", 4, five, bare::channel::<u64>(CAPACITY), bounded, await);
    row!("unbounded, 1,000 messages a second", quiet, one, bare::unbounded_channel::<u64>(), unbounded);
}
