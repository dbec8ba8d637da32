//! Runs contenders side by side. They take turns in short rounds and are compared within each round, so that a noisy
//! machine slows them alike.

use std::{fmt, time::Duration};

use actorscope::{HubBuilder, HubGuard, ObservabilityHub};

use crate::Args;

/// One way of doing the work.
pub struct Contender<'a> {
    name: &'static str,
    round: Box<dyn FnMut() -> f64 + 'a>,
}

impl<'a> Contender<'a> {
    /// Each call of `round` does the work once, and returns a time in nanoseconds.
    pub fn new(name: &'static str, round: impl FnMut() -> f64 + 'a) -> Self {
        Self { name, round: Box::new(round) }
    }

    pub fn once(mut self) -> (&'static str, f64) {
        (self.name, (self.round)())
    }
}

/// One run of the benchmarks. The installed hub is a shared segment at interval 64, which a real sidecar reads.
pub struct Bench {
    args: Args,
    /// For `--save`: workload, contender, unit, median, and the two quartiles.
    results: String,
    #[cfg(feature = "collector")]
    _sidecar: Option<crate::sidecar::Child>,
    _hub: HubGuard,
    dir: tempfile::TempDir,
}

/// A folder for segments, on tmpfs where there is one.
pub fn segment_dir() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// Nanoseconds for each of `messages`.
pub fn ns_each(elapsed: Duration, messages: u64) -> f64 {
    elapsed.as_nanos() as f64 / messages as f64
}

/// The median of some figures, and the quartiles on either side.
#[derive(Clone, Copy, Debug)]
pub struct Spread([f64; 3]);

impl Spread {
    fn of(mut figures: Vec<f64>) -> Self {
        figures.sort_by(f64::total_cmp);
        Self([1, 2, 3].map(|quarter| figures[(figures.len() - 1) * quarter / 4]))
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([low, median, high], digits) = (self.0, f.precision().unwrap_or(1));
        f.pad_integral(true, "", &format!("{median:.digits$} ({low:.digits$}–{high:.digits$})"))
    }
}

fn hub_in(dir: &tempfile::TempDir, interval: u16) -> HubBuilder {
    ObservabilityHub::builder("bench").dir(dir.path()).queue_latency_snapshot_interval(interval)
}

impl Bench {
    pub fn new(args: Args) -> Self {
        let dir = segment_dir();
        Self {
            #[cfg(feature = "collector")]
            _sidecar: (!args.alone).then(|| crate::sidecar::Child::start(dir.path(), true)),
            args,
            results: String::new(),
            _hub: hub_in(&dir, 64).install().unwrap(),
            dir,
        }
    }

    /// Whether the command line asks for this workload.
    pub fn wants(&self, workload: &str) -> bool {
        workload.contains(&self.args.workload)
    }

    /// The number of rounds that the command line asks for.
    #[cfg(feature = "collector")]
    pub fn rounds(&self) -> Option<usize> {
        self.args.rounds
    }

    /// Prints a figure that is not a time.
    pub fn report(&mut self, workload: &str, contender: &str, value: f64, unit: &str) {
        println!("  {contender:<28} {value:>28.2} {unit}");
        self.keep(workload, contender, unit, Spread([value; 3]));
    }

    fn keep(&mut self, workload: &str, contender: &str, unit: &str, Spread([low, median, high]): Spread) {
        self.results += &format!("{workload}\t{contender}\t{unit}\t{median:.4}\t{low:.4}\t{high:.4}\n");
        if let Some(path) = &self.args.save {
            std::fs::write(path, &self.results).unwrap_or_else(|error| panic!("cannot write {path:?}: {error}"));
        }
    }

    /// Another hub beside the installed one.
    pub fn hub(&self, interval: u16) -> ObservabilityHub {
        hub_in(&self.dir, interval).build().unwrap()
    }

    /// Prints each contender's time, and its ratio to the first.
    pub fn compare<'a>(&mut self, workload: &str, rounds: usize, contenders: impl FnOnce() -> Vec<Contender<'a>>) {
        if !self.wants(workload) {
            return;
        }
        let mut contenders = contenders();
        contenders.retain(|contender| contender.name.contains(&self.args.contender));
        let rounds = self.args.rounds.unwrap_or(rounds);
        let count = contenders.len();
        let mut times = vec![Vec::new(); count];
        // The first round warms up, and each round starts with another contender.
        for round in 0..=rounds {
            for index in (0..count).map(|turn| (round + turn) % count) {
                let time = (contenders[index].round)();
                times[index].extend((round > 0).then_some(time));
            }
        }
        println!("{workload}");
        for (contender, own) in contenders.iter().zip(&times) {
            let ratios = Spread::of(own.iter().zip(&times[0]).map(|(own, first)| own / first).collect());
            println!("  {:<28} {:>28.1} ns {ratios:>20.2}x", contender.name, Spread::of(own.clone()));
            // A ratio holds from one run to the next, when the machine's speed does not.
            self.keep(workload, contender.name, "ratio", ratios);
        }
    }
}
