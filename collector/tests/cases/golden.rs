//! Pins the percentiles of four simulated queues at intervals 1, 8 and 64, beside their true values.
//!
//! After a deliberate change to the sampler or the window, regenerate `golden.txt` and read the difference:
//! `ACTORSCOPE_BLESS=1 cargo test -p actorscope-collector golden`.

use std::{fmt::Write, fs, path::Path, time::Duration};

use crate::rig::Rig;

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

const PERCENTILES: [usize; 3] = [50, 95, 99];
/// How far the middle of a window's bucket can be from a duration in it.
const BUCKET_ERROR: f64 = 0.004;

/// A trace's run through one consumer.
struct Run {
    /// When each message is sent, and when it is taken.
    times_ns: Vec<(u64, u64)>,
    /// The true dwell of every message, the shortest first.
    dwells_ns: Vec<u64>,
}

impl Run {
    fn new(trace: Trace, seed: u64) -> Self {
        let (mut random, mut sent, mut free_at) = (Random(seed), 0, 0);
        let times_ns = Vec::from_iter((0..MESSAGES).map(|n| {
            let (gap, work) = trace(n, &mut random);
            sent += gap;
            let taken = sent.max(free_at);
            free_at = taken + work;
            (sent, taken)
        }));
        let mut dwells_ns = Vec::from_iter(times_ns.iter().map(|(sent, taken)| taken - sent));
        dwells_ns.sort_unstable();
        Self { times_ns, dwells_ns }
    }

    /// The dwell, in seconds, that this share of the messages stays within.
    fn true_dwell(&self, share: f64) -> f64 {
        self.dwells_ns[((MESSAGES as f64 * share).round() as usize).clamp(1, MESSAGES) - 1] as f64 / 1e9
    }

    fn true_percentiles(&self) -> [f64; 3] {
        PERCENTILES.map(|p| self.true_dwell(p as f64 / 100.0))
    }

    /// What a collector reports, in seconds. The seed decides which messages are timed.
    fn reported_percentiles(&self, interval: u16, seed: u64) -> [f64; 3] {
        let mut rig =
            Rig::with("listing: {min_age: 0s}", |hub| hub.queue_latency_snapshot_interval(interval).seed(seed));
        let (mut queue, mut now, mut sent) = (rig.queue("orders"), 0, 0);
        let mut go_to = |time: u64| _ = rig.pass(Duration::from_nanos(time - std::mem::replace(&mut now, time)));
        for (n, &(_, taken)) in self.times_ns.iter().enumerate() {
            while sent <= n || (sent < MESSAGES && self.times_ns[sent].0 < taken) {
                go_to(self.times_ns[sent].0);
                queue.send(1);
                sent += 1;
            }
            go_to(taken);
            queue.take_one();
        }
        // A large window's percentiles are renewed once a second.
        rig.pass(Duration::from_secs(2));
        assert_eq!(rig.get("samples_lost_total"), 0.0);
        PERCENTILES.map(|p| rig.get(&format!("mailbox_queue_dwell_percentile_seconds percentile=p{p}")))
    }

    /// Fails unless a percentile is one that an unbiased sample could give: within 4.5 standard errors in rank.
    #[track_caller]
    fn assert_plausible(&self, percentile: usize, reported: f64, interval: u16) {
        let share = percentile as f64 / 100.0;
        let margin = 4.5 * (share * (1.0 - share) * f64::from(interval - 1) / MESSAGES as f64).sqrt();
        let (lowest, highest) = (self.true_dwell(share - margin), self.true_dwell(share + margin));
        let plausible = lowest * (1.0 - BUCKET_ERROR)..=highest * (1.0 + BUCKET_ERROR);
        assert!(
            plausible.contains(&reported),
            "p{percentile} at interval {interval}: {reported} is not in {plausible:?}"
        );
    }
}

#[test]
fn golden_traces_keep_their_percentiles_and_stay_near_the_truth() {
    let mut table = format!("{:<14}{:<10}{:>10}{:>10}{:>10}\n", "trace", "interval", "p50 µs", "p95 µs", "p99 µs");
    let mut row = |name: &str, interval: &str, seconds: [f64; 3]| {
        let [p50, p95, p99] = seconds.map(|seconds| seconds * 1e6);
        writeln!(table, "{name:<14}{interval:<10}{p50:>10.1}{p95:>10.1}{p99:>10.1}").unwrap();
    };
    for (name, trace) in TRACES {
        let run = Run::new(trace, 1);
        row(name, "truth", run.true_percentiles());
        for interval in [1, 8, 64] {
            let reported = run.reported_percentiles(interval, 7);
            row(name, &interval.to_string(), reported);
            PERCENTILES.into_iter().zip(reported).for_each(|(p, reported)| run.assert_plausible(p, reported, interval));
        }
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/golden.txt");
    if std::env::var_os("ACTORSCOPE_BLESS").is_some() {
        fs::write(&path, &table).unwrap();
    }
    assert_eq!(table, fs::read_to_string(path).unwrap());
}

/// Prints the spread that `docs/performance.md` states. `ACTORSCOPE_SEEDS` says how many seeds to try.
#[test]
fn over_other_seeds_the_percentiles_stray_no_further_than_sampling_explains() {
    let seeds: u64 = std::env::var("ACTORSCOPE_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    println!("Error in percent over {seeds} seeds, as mean / 95 runs in 100 / worst, for p50, p95 and p99");
    for (name, trace) in TRACES {
        let mut errors = [8, 64].map(|interval| (interval, [const { Vec::new() }; 3]));
        for seed in 0..seeds {
            // Near seeds of the sampler would pick the same pattern of messages, only shifted.
            let mut random = Random(seed);
            let run = Run::new(trace, random.below(u64::MAX));
            for (interval, errors) in &mut errors {
                let reported = run.reported_percentiles(*interval, random.below(u64::MAX));
                for (nth, truth) in run.true_percentiles().into_iter().enumerate() {
                    run.assert_plausible(PERCENTILES[nth], reported[nth], *interval);
                    errors[nth].push(100.0 * (reported[nth] / truth - 1.0));
                }
            }
        }
        for (interval, errors) in errors {
            println!("{name:<14}{interval:<4}{}", errors.map(spread).join("    "));
        }
    }
}

fn spread(mut errors: Vec<f64>) -> String {
    errors.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let [usual, worst] = [95, 100].map(|share| errors[(errors.len() * share).div_ceil(100) - 1].abs());
    format!("{mean:+.2} / {usual:.1} / {worst:.1}")
}
