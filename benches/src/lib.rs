//! Runs contenders side by side. They take turns in short rounds and are compared within each round, so that a noisy
//! machine slows them alike.

#[cfg(feature = "actors")]
pub mod peers;

use std::{fmt, time::Duration};

/// One way of doing the work. Each call does it once, and returns a time in nanoseconds.
pub struct Contender<'a> {
    /// Its name in the table.
    pub name: &'static str,
    /// One round.
    pub run: Box<dyn FnMut() -> f64 + 'a>,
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

/// Prints each contender's time, and its ratio to the first.
pub fn compare(workload: &str, rounds: usize, contenders: &mut [Contender<'_>]) {
    let count = contenders.len();
    let mut times = vec![Vec::new(); count];
    // The first round warms up, and each round starts with another contender.
    for round in 0..=rounds {
        for index in (0..count).map(|turn| (round + turn) % count) {
            let time = (contenders[index].run)();
            times[index].extend((round > 0).then_some(time));
        }
    }
    println!("{workload}");
    for (contender, own) in contenders.iter().zip(&times) {
        let ratios = own.iter().zip(&times[0]).map(|(own, first)| own / first).collect();
        println!("  {:<28} {:>24.1} ns {:>20.2}x", contender.name, Spread::of(own.clone()), Spread::of(ratios));
    }
}
