//! How long all of an actor type's messages have waited, since the collector began to read their process.

use std::time::Duration;

/// One digit puts each figure within about 3% of the truth, for 3 KiB a type. Two would take 20 KiB, and a host can have
/// thousands of types.
const DIGITS: u8 = 1;
const QUANTILES: [f64; 6] = [0.5, 0.9, 0.99, 0.999, 0.9999, 1.0];
/// Finding the quantiles for every type at every poll would cost more than recording the samples does.
const SUMMARIZE_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Distribution {
    nanoseconds: hdrhistogram::Histogram<u64>,
    /// How many messages the summary covers.
    pub(crate) messages: u64,
    /// p50, p90, p99, p99.9, p99.99 and the longest.
    pub(crate) summary: [Duration; QUANTILES.len()],
    summarized_at: Duration,
}

impl Default for Distribution {
    fn default() -> Self {
        let nanoseconds = hdrhistogram::Histogram::new(DIGITS).expect("up to five digits are allowed");
        Self { nanoseconds, messages: 0, summary: Default::default(), summarized_at: Duration::ZERO }
    }
}

impl Distribution {
    pub(super) fn record(&mut self, dwell: Duration, weight: u64) {
        // It grows to fit any duration that a sample can hold.
        let _ = self.nanoseconds.record_n(dwell.as_nanos() as u64, weight);
    }

    /// Brings the summary up to date, unless it is recent and still covers most of the messages.
    pub(super) fn summarize(&mut self, now: Duration, is_last_poll: bool) {
        let (all, messages) = (&self.nanoseconds, self.nanoseconds.len());
        let is_due = is_last_poll || now.abs_diff(self.summarized_at) >= SUMMARIZE_EVERY;
        if messages > self.messages && (is_due || messages / 2 >= self.messages) {
            let at = |quantile| Duration::from_nanos(all.median_equivalent(all.value_at_quantile(quantile)));
            (self.summary, self.messages, self.summarized_at) = (QUANTILES.map(at), messages, now);
        }
    }
}

#[test]
fn it_weighs_samples_keeps_the_rarest_and_is_renewed_every_few_seconds() {
    let (mut all, ms) = (Distribution::default(), Duration::from_millis);
    let assert_near = |all: &Distribution, expected: [u64; 6]| {
        let is_near = |(found, expected): (&Duration, u64)| found.abs_diff(ms(expected)) <= ms(expected) / 30;
        assert!(all.summary.iter().zip(expected).all(is_near), "{:?}", all.summary);
    };
    for (millis, weight) in [(1, 80_000), (7, 18_000), (30, 1800), (200, 180), (3000, 20)] {
        all.record(ms(millis), weight);
    }
    all.summarize(ms(1000), false);
    assert_near(&all, [1, 7, 30, 200, 3000, 3000]);

    all.record(ms(3_600_000), 1);
    all.summarize(ms(2000), false);
    assert_eq!(all.messages, 100_000);
    all.summarize(ms(6000), false);
    assert_near(&all, [1, 7, 30, 200, 3000, 3_600_000]);
}
