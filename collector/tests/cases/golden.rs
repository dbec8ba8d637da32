//! Pins the percentiles of four simulated queues at intervals 1, 8 and 64, beside their true values.
//!
//! After a deliberate change to the sampler or the window, regenerate `golden.txt` and read the difference:
//! `ACTORSCOPE_BLESS=1 cargo test -p actorscope-collector golden`.

use std::{collections::VecDeque, fmt::Write, fs, path::Path, time::Duration};

use crate::rig::{Rig, assert_near};

const MESSAGES: usize = 600_000;

/// SplitMix64, written out so that no dependency's update can change the traces.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % bound
    }
}

/// For message `n`: the nanoseconds since the one before it, and in its handler. Each trace fits in one window.
type Trace = fn(n: usize, &mut Random) -> (u64, u64);

const TRACES: [(&str, Trace); 4] = [
    ("steady", |_, random| (random.below(100_000), 30_000 + random.below(25_000))),
    ("bursty", |_, random| (if random.below(100) == 0 { 8_000_000 } else { 0 }, 20_000)),
    ("periodic", |n, _| (if n % 64 == 0 { 5_000_000 } else { 0 }, 50_000)),
    ("heavy-tailed", |_, random| (random.below(120_000), 10_000_000 / (1 + random.below(1_000)) * 6 / 10)),
];

/// Runs a trace through one consumer. Returns the true p50, p95 and p99, and the reported ones, in seconds.
fn run(trace: Trace, interval: u16) -> [[f64; 3]; 2] {
    let (mut rig, mut random) = (Rig::at_interval(interval), Random(1));
    let mut queue = rig.queue("orders");
    let (mut now, mut arrival, mut free_at) = (0, 0, 0);
    let (mut takes, mut dwells) = (VecDeque::new(), Vec::new());
    let mut go_to = |time: u64| _ = rig.pass(Duration::from_nanos(time - std::mem::replace(&mut now, time)));
    for n in 0..=MESSAGES {
        let (gap, work) = trace(n, &mut random);
        arrival += gap;
        while let Some(take) = takes.pop_front_if(|take| *take <= arrival || n == MESSAGES) {
            go_to(take);
            queue.take(1);
        }
        if n < MESSAGES {
            go_to(arrival);
            queue.send(1);
            let take = arrival.max(free_at);
            free_at = take + work;
            takes.push_back(take);
            dwells.push(take - arrival);
        }
    }
    // A large window's percentiles are renewed once a second.
    rig.pass(Duration::from_secs(2));
    assert_eq!(rig.get("samples_lost_total"), 0.0);
    dwells.sort_unstable();
    [
        [50, 95, 99].map(|p| dwells[MESSAGES * p / 100 - 1] as f64 / 1e9),
        [50, 95, 99].map(|p| rig.get(&format!("mailbox_queue_dwell_percentile_seconds percentile=p{p}"))),
    ]
}

#[test]
fn golden_traces_keep_their_percentiles_and_stay_near_the_truth() {
    let mut table = format!("{:<14}{:<10}{:>10}{:>10}{:>10}\n", "trace", "interval", "p50 µs", "p95 µs", "p99 µs");
    let mut row = |name: &str, interval: &str, seconds: [f64; 3]| {
        let [p50, p95, p99] = seconds.map(|seconds| seconds * 1e6);
        writeln!(table, "{name:<14}{interval:<10}{p50:>10.1}{p95:>10.1}{p99:>10.1}").unwrap();
    };
    for (name, trace) in TRACES {
        for (interval, percent) in [(1, 0.5), (8, 5.0), (64, 5.0)] {
            let [truth, reported] = run(trace, interval);
            if interval == 1 {
                row(name, "truth", truth);
            }
            row(name, &interval.to_string(), reported);
            reported.into_iter().zip(truth).for_each(|(reported, truth)| assert_near(reported, truth, percent));
        }
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/golden.txt");
    if std::env::var_os("ACTORSCOPE_BLESS").is_some() {
        fs::write(&path, &table).unwrap();
    }
    assert_eq!(table, fs::read_to_string(path).unwrap());
}
