//! What one queue has seen lately: its dwell percentiles and its peak length over a sliding window.

use std::{collections::VecDeque, time::Duration};

use crate::report::{Histogram, PERCENTILES};

/// Samples leave the window a slice at a time, so it covers between 11/12 of its length and all of it.
const SLICES: u32 = 12;
/// So many leading bits tell a bucket, whose middle is then within 0.4% of all its values.
const BUCKET_BITS: u32 = 8;

/// The buckets of an HDR histogram with two digits, but only those in use: each one's lowest value and its weight, in
/// order. A dense one takes 47 KiB, which is too much to keep thirteen of for each actor, or to scan at each poll.
#[derive(Debug, Default)]
struct Buckets(Vec<(u64, u64)>);

impl Buckets {
    fn width(ns: u64) -> u64 {
        1 << (u64::BITS - ns.leading_zeros()).saturating_sub(BUCKET_BITS)
    }

    fn weight_of(&mut self, ns: u64) -> &mut u64 {
        let lowest = ns & !(Self::width(ns) - 1);
        let place = self.0.partition_point(|&(other, _)| other < lowest);
        if self.0.get(place).is_none_or(|&(other, _)| other != lowest) {
            self.0.insert(place, (lowest, 0));
        }
        &mut self.0[place].1
    }

    fn subtract(&mut self, part: &Self) {
        part.0.iter().for_each(|&(ns, weight)| *self.weight_of(ns) -= weight);
        self.0.retain(|&(_, weight)| weight > 0);
    }

    fn percentiles(&self) -> Option<[Duration; 3]> {
        let total: u64 = self.0.iter().map(|&(_, weight)| weight).sum();
        let (mut buckets, mut passed, mut lowest) = (self.0.iter(), 0, 0);
        let at = |(_, quantile): (_, f64)| {
            let rank = (quantile * total as f64).ceil() as u64;
            while passed < rank
                && let Some(&(ns, weight)) = buckets.next()
            {
                (lowest, passed) = (ns, passed + weight);
            }
            Duration::from_nanos(lowest + Self::width(lowest) / 2)
        };
        (total > 0).then(|| PERCENTILES.map(at))
    }
}

#[derive(Debug, Default)]
pub(super) struct DwellWindow {
    /// Each with its start.
    slices: VecDeque<(Duration, Buckets)>,
    /// Their sum.
    all: Buckets,
    /// `None` if `all` has changed since.
    result: Option<[Duration; 3]>,
}

impl DwellWindow {
    pub(super) fn record(&mut self, at: Duration, dwell: Duration, weight: u64, window: Duration) {
        // Samples come nearly in order. One that is late joins the newest slice.
        if self.slices.back().is_none_or(|&(start, _)| at >= start + window / SLICES) {
            if self.slices.len() > SLICES as usize {
                self.drop_oldest();
            }
            self.slices.push_back((at, Buckets::default()));
        }
        for buckets in self.slices.back_mut().map(|(_, newest)| newest).into_iter().chain([&mut self.all]) {
            *buckets.weight_of(dwell.as_nanos() as u64) += weight;
        }
        self.result = None;
    }

    pub(super) fn histogram(&self) -> Histogram {
        let mut histogram = Histogram::default();
        self.all.0.iter().for_each(|&(ns, weight)| histogram.record(ns, weight));
        histogram
    }

    pub(super) fn percentiles(&mut self, now: Duration, window: Duration) -> Option<[Duration; 3]> {
        while self.slices.front().is_some_and(|&(start, _)| start + window < now) {
            self.drop_oldest();
        }
        self.result = self.result.or_else(|| self.all.percentiles());
        self.result
    }

    fn drop_oldest(&mut self) {
        self.slices.pop_front().into_iter().for_each(|(_, oldest)| self.all.subtract(&oldest));
        self.result = None;
    }
}

/// The lengths that are, or may yet become, the highest in the window: each with its time, none both lower and older
/// than another.
#[derive(Debug, Default)]
pub(super) struct PeakWindow(Vec<(u64, Duration)>);

impl PeakWindow {
    pub(super) fn record(&mut self, length: u64, at: Duration, window: Duration) {
        if length == 0 {
            return;
        }
        // Times are rounded down to bound the entries of a queue that shrinks at every poll.
        let step_ms = (window.as_millis() as u64 / 60).max(1);
        let at = Duration::from_millis(at.as_millis() as u64 / step_ms * step_ms);
        if !self.0.iter().rev().any(|&(other, then)| other >= length && then >= at) {
            self.0.retain(|&(other, then)| (other > length || then > at) && then + window >= at);
            self.0.push((length, at));
        }
    }

    pub(super) fn peak(&self, now: Duration, window: Duration) -> u64 {
        self.0.iter().filter(|&&(_, then)| then + window >= now).map(|&(length, _)| length).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{DwellWindow, PERCENTILES};

    #[test]
    fn percentiles_are_those_of_an_hdr_histogram_of_the_samples_in_the_window() {
        let (mut rng, length) = (fastrand::Rng::with_seed(7), Duration::from_secs(60));
        for samples in [1, 2, 19, 20, 100, 5000] {
            let mut hdr = hdrhistogram::Histogram::<u64>::new_with_bounds(1, 1 << 52, 2).unwrap();
            let mut window = DwellWindow::default();
            for second in [0, 70, 100] {
                for _ in 0..samples {
                    let (ns, weight) = (rng.u64(..1 << 51) >> rng.u32(..51), rng.u64(1..=64));
                    window.record(Duration::from_secs(second), Duration::from_nanos(ns), weight, length);
                    if second > 0 {
                        hdr.record_n(ns, weight).unwrap();
                    }
                }
            }
            let at = |(_, quantile)| Duration::from_nanos(hdr.median_equivalent(hdr.value_at_quantile(quantile)));
            assert_eq!(window.percentiles(Duration::from_secs(101), length), Some(PERCENTILES.map(at)));
            assert_eq!(window.percentiles(Duration::from_secs(161), length), None);
        }
    }
}
