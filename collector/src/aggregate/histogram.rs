//! The cumulative histogram that every output carries, with its fixed bounds.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::exponential::ExponentialBuckets;

const US: u64 = 1_000;
const MS: u64 = 1_000_000;
const S: u64 = 1_000_000_000;

/// Inclusive upper bounds. 3, 5, 12 and 20 ms are the dwell thresholds of the profiles.
#[rustfmt::skip]
const BOUNDS_NS: [u64; 28] = [
    US, 2_500, 5 * US, 10 * US, 25 * US, 50 * US, 100 * US, 250 * US, 500 * US,
    MS, 2 * MS, 3 * MS, 5 * MS, 8 * MS, 12 * MS, 20 * MS, 35 * MS, 50 * MS, 100 * MS, 250 * MS, 500 * MS,
    S, 2_500 * MS, 5 * S, 10 * S, 30 * S, 60 * S, 300 * S,
];

/// Durations in explicit buckets. A sample counts as many times as its weight.
///
/// [`Report::series`](crate::Report::series) has an example.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BOUNDS_NS.len() + 1],
    sum_ns: u128,
    /// The same samples once more, if an output has asked for this layout.
    exponential: Option<Box<ExponentialBuckets>>,
}

impl Histogram {
    pub(crate) const BUCKETS: usize = BOUNDS_NS.len() + 1;
    /// What one histogram costs in Prometheus: its buckets, `_sum` and `_count`.
    pub(crate) const SERIES: usize = BOUNDS_NS.len() + 3;

    /// The upper bounds of all buckets but the last.
    pub(crate) fn bounds_seconds() -> Vec<f64> {
        BOUNDS_NS.iter().map(|&ns| ns as f64 / 1e9).collect()
    }

    pub(crate) fn record(&mut self, duration_ns: u64, weight: u64) {
        self.counts[BOUNDS_NS.partition_point(|&bound| bound < duration_ns)] += weight;
        self.sum_ns += u128::from(duration_ns) * u128::from(weight);
    }

    pub(crate) fn record_in_both_layouts(&mut self, duration_ns: u64, weight: u64) {
        self.record(duration_ns, weight);
        self.exponential.get_or_insert_default().record(duration_ns, weight);
    }

    /// `None` until a sample has been recorded in both layouts.
    pub(crate) fn exponential(&self) -> Option<&ExponentialBuckets> {
        self.exponential.as_deref()
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.counts.iter_mut().zip(more.counts).for_each(|(count, more)| *count = count.saturating_add(more));
        self.sum_ns = self.sum_ns.saturating_add(more.sum_ns);
        more.exponential.iter().for_each(|more| self.exponential.get_or_insert_default().add(more));
    }

    /// What has been recorded since `earlier`, or `None` if that is not an earlier state of this histogram.
    pub(crate) fn since(&self, earlier: &Self) -> Option<Self> {
        let mut rise = Self { sum_ns: self.sum_ns.checked_sub(earlier.sum_ns)?, ..self.clone() };
        for (count, earlier) in rise.counts.iter_mut().zip(earlier.counts) {
            *count = count.checked_sub(earlier)?;
        }
        if let Some(buckets) = rise.exponential.as_deref_mut().filter(|_| earlier.count() > 0) {
            *buckets = buckets.since(earlier.exponential()?)?;
        }
        Some(rise)
    }

    /// For serde. Its traits would make the form a part of the public API.
    pub(crate) fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.counts, self.sum_ns, &self.exponential).serialize(serializer)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub(crate) fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Self>, D::Error> {
        let (counts, sum_ns, exponential) = Deserialize::deserialize(deserializer)?;
        let loaded = Self { counts, sum_ns, exponential };
        let is_valid = loaded.counts.into_iter().try_fold(0, u64::checked_add).is_some()
            && loaded.exponential().is_none_or(ExponentialBuckets::is_valid);
        is_valid.then(|| Box::new(loaded)).ok_or_else(|| de::Error::custom("a histogram is damaged"))
    }

    /// The total weight recorded.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The weighted sum of the durations.
    pub fn sum_seconds(&self) -> f64 {
        self.sum_ns as f64 / 1e9
    }

    /// Each bucket's inclusive upper bound in seconds, and its own count. The last bound is infinite.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> + '_ {
        let bounds = BOUNDS_NS.iter().map(|&ns| ns as f64 / 1e9).chain([f64::INFINITY]);
        bounds.zip(self.counts.iter().copied())
    }
}
