//! Durations in OpenTelemetry's base-2 exponential buckets.
//!
//! At scale `s`, bucket `i` holds the durations in (2^(i/2^s), 2^((i+1)/2^s)] seconds. Each sample is placed by its own
//! value in seconds. Buckets that were cut in nanoseconds, or linearly as an HDR histogram's are, have other edges, and
//! cannot be converted.

use serde::{Deserialize, Serialize};

/// The defaults of OpenTelemetry's SDKs.
const MAX_BUCKETS: usize = 160;
const MAX_SCALE: i32 = 20;

/// The buckets have the finest scale at which [`MAX_BUCKETS`] of them span every sample.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ExponentialBuckets {
    pub(crate) scale: i32,
    /// The weight of the durations that are exactly zero.
    pub(crate) zero_count: u64,
    /// The index of the first of `counts`.
    pub(crate) offset: i32,
    /// Neither the first nor the last is zero.
    pub(crate) counts: Vec<u64>,
}

impl Default for ExponentialBuckets {
    fn default() -> Self {
        Self { scale: MAX_SCALE, zero_count: 0, offset: 0, counts: Vec::new() }
    }
}

impl ExponentialBuckets {
    pub(super) fn record(&mut self, duration_ns: u64, weight: u64) {
        if duration_ns == 0 {
            self.zero_count += weight;
        } else {
            let log = (duration_ns as f64 / 1e9).log2();
            self.add_to_bucket(MAX_SCALE, (log * f64::from(1 << MAX_SCALE)).ceil() as i32 - 1, weight);
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.zero_count = self.zero_count.saturating_add(other.zero_count);
        other.indexed().for_each(|(index, count)| self.add_to_bucket(other.scale, index, count));
    }

    /// What has been added since `earlier`, or `None` if that is not an earlier state of these buckets.
    pub(super) fn since(&self, earlier: &Self) -> Option<Self> {
        let shift = u32::try_from(earlier.scale - self.scale).ok()?;
        let mut left = self.clone();
        for (index, count) in earlier.indexed() {
            let bucket = left.counts.get_mut(usize::try_from((index >> shift) - self.offset).ok()?)?;
            *bucket = bucket.checked_sub(count)?;
        }
        let mut rise = Self { zero_count: self.zero_count.checked_sub(earlier.zero_count)?, ..Self::default() };
        left.indexed().for_each(|(index, count)| rise.add_to_bucket(self.scale, index, count));
        Some(rise)
    }

    /// Whether samples could have made it. That is in doubt only when it was read from a file.
    pub(super) fn is_valid(&self) -> bool {
        // A duration lies between 2^-30 and 2^35 seconds, so scale 0 always has room.
        (0..=MAX_SCALE).contains(&self.scale)
            && self.counts.len() <= MAX_BUCKETS
            && (-31 << self.scale..=(36 << self.scale) - self.counts.len() as i32).contains(&self.offset)
    }

    /// The index and the count of each bucket that is not empty.
    fn indexed(&self) -> impl Iterator<Item = (i32, u64)> {
        (self.offset..).zip(self.counts.iter().copied()).filter(|&(_, count)| count > 0)
    }

    /// Adds to the bucket that has `index` at `scale`. One step down in scale halves every index, rounding down.
    fn add_to_bucket(&mut self, scale: i32, index: i32, count: u64) {
        if count == 0 {
            return;
        }
        self.lower_scale_to(scale);
        loop {
            let index = index >> (scale - self.scale);
            if self.counts.is_empty() {
                self.offset = index;
            }
            let (first, end) = (self.offset.min(index), (self.offset + self.counts.len() as i32).max(index + 1));
            let (length, missing_in_front) = ((end - first) as usize, (self.offset - first) as usize);
            if length > MAX_BUCKETS {
                self.lower_scale_to(self.scale - 1);
                continue;
            }
            if length > self.counts.len() {
                self.counts.resize(length, 0);
                self.counts.rotate_right(missing_in_front);
                self.offset = first;
            }
            let bucket = &mut self.counts[(index - first) as usize];
            *bucket = bucket.saturating_add(count);
            return;
        }
    }

    fn lower_scale_to(&mut self, scale: i32) {
        if scale < self.scale {
            let finer = std::mem::replace(self, Self { scale, ..Self::default() });
            self.add(&finer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(samples_ns: &[u64]) -> ExponentialBuckets {
        let mut buckets = ExponentialBuckets::default();
        samples_ns.iter().for_each(|&ns| buckets.record(ns, 1));
        buckets
    }

    #[test]
    fn a_power_of_two_seconds_is_the_top_of_its_bucket_and_a_nanosecond_more_is_in_the_next() {
        // The two extremes bring the scale down to 1, where a bucket ends at each half of an octave.
        let buckets = of(&[1, 500_000_000, 500_000_001, 1_000_000_000, 1_000_000_001, u64::MAX]);
        assert_eq!(buckets.scale, 1);
        assert_eq!(Vec::from_iter(buckets.indexed().map(|(index, _)| index)), [-60, -3, -2, -1, 0, 68]);
        assert!(buckets.is_valid());
    }

    #[test]
    fn the_rises_between_any_states_add_up_to_the_last_one() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..50 {
            let (mut total, mut sum) = (of(&[]), of(&[]));
            for octaves in 0..30 {
                let earlier = total.clone();
                for _ in 0..random.u32(0..4) {
                    total.record((1e5 * (f64::from(octaves) * (random.f64() * 2.0 - 1.0)).exp2()) as u64, 3);
                }
                sum.add(&total.since(&earlier).unwrap());
                assert_eq!(sum, total);
                assert_eq!(earlier.since(&total).is_some(), earlier == total);
            }
        }
    }
}
