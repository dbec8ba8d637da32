//! What one queue has seen lately: its dwell percentiles and its peak length over a sliding window.

use std::time::Duration;

use super::Histogram;

const QUANTILES: [f64; 3] = [0.5, 0.95, 0.99];

/// Samples leave the window a slice at a time, so it covers between 11/12 of its length and all of it.
const SLICES: u64 = 12;
/// A bucket holds the durations that share this many leading bits, as in an HDR histogram with two digits. Its middle
/// is within 0.4% of all of them.
const PRECISION_BITS: u32 = 8;

/// The weight of the samples in one bucket and one slice of time: 13 bits of bucket, 4 of slice and 15 of weight.
///
/// Entries sort by bucket. A weight that does not fit is spread over several of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u32);

impl Entry {
    const WEIGHT_BITS: u32 = 15;
    const SLICE_BITS: u32 = 4;
    const MAX_WEIGHT: u32 = (1 << Self::WEIGHT_BITS) - 1;

    fn empty(ns: u64, slice: u64) -> Self {
        let shift = (u64::BITS - ns.leading_zeros()).saturating_sub(PRECISION_BITS);
        let bucket = (shift << (PRECISION_BITS - 1)) + (ns >> shift) as u32;
        Self(((bucket << Self::SLICE_BITS) | (slice as u32 % (1 << Self::SLICE_BITS))) << Self::WEIGHT_BITS)
    }

    /// The lowest duration of its bucket, and the bucket's width.
    fn bucket_ns(self) -> (u64, u64) {
        let bucket = self.0 >> (Self::SLICE_BITS + Self::WEIGHT_BITS);
        let shift = (bucket >> (PRECISION_BITS - 1)).saturating_sub(1);
        (u64::from(bucket - (shift << (PRECISION_BITS - 1))) << shift, 1 << shift)
    }

    /// The number of its slice, given that of the newest.
    fn slice(self, newest: u64) -> u64 {
        newest - newest.wrapping_sub((self.0 >> Self::WEIGHT_BITS).into()) % (1 << Self::SLICE_BITS)
    }

    fn weight(self) -> u64 {
        (self.0 & Self::MAX_WEIGHT).into()
    }
}

/// Only the buckets in use are kept. A dense histogram for each slice would take 600 KiB for each listed actor.
#[derive(Debug, Default)]
pub(super) struct DwellWindow {
    entries: Vec<Entry>,
    /// The numbers of the oldest slice that may have entries, and of the newest.
    oldest: u64,
    newest: u64,
    /// The entries that the percentiles fall in; `None` if the entries have changed since they were found.
    percentiles: Option<[Entry; 3]>,
}

impl DwellWindow {
    pub(super) fn record(&mut self, at: Duration, dwell: Duration, mut weight: u64, window: Duration) {
        // Samples come nearly in order. One that is late joins the newest slice.
        let slice = (at.as_millis() as u64 * SLICES / window.as_millis() as u64).max(self.newest);
        self.drop_before(slice.saturating_sub(SLICES));
        (self.newest, self.percentiles) = (slice, None);

        let empty = Entry::empty(dwell.as_nanos() as u64, slice);
        // Full entries sort last, so only the first of this bucket and slice can have room.
        let place = self.entries.partition_point(|&other| other < empty);
        while weight > 0 {
            if self.entries.get(place).is_none_or(|entry| entry.0 >= empty.0 + Entry::MAX_WEIGHT) {
                if self.entries.len() == self.entries.capacity() {
                    // Doubling would waste too much over 100,000 listed actors.
                    self.entries.reserve_exact(4 + self.entries.len() / 4);
                }
                self.entries.insert(place, empty);
            }
            let added = weight.min(u64::from(Entry::MAX_WEIGHT) - self.entries[place].weight());
            self.entries[place].0 += added as u32;
            weight -= added;
        }
    }

    pub(super) fn histogram(&self) -> Histogram {
        let mut histogram = Histogram::default();
        self.entries.iter().for_each(|entry| histogram.record(entry.bucket_ns().0, entry.weight()));
        histogram
    }

    pub(super) fn percentiles(&mut self, now: Duration, window: Duration) -> Option<[Duration; 3]> {
        if self.entries.is_empty() {
            return None;
        }
        let start_ms = now.saturating_sub(window).as_millis() as u64;
        self.drop_before((start_ms * SLICES).div_ceil(window.as_millis() as u64));
        self.percentiles = self.percentiles.or_else(|| self.find_percentiles());
        let middle = |entry: Entry| Duration::from_nanos(entry.bucket_ns().0 + entry.bucket_ns().1 / 2);
        Some(self.percentiles?.map(middle))
    }

    fn find_percentiles(&self) -> Option<[Entry; 3]> {
        let total: u64 = self.entries.iter().map(|entry| entry.weight()).sum();
        let (mut entries, mut passed, mut last) = (self.entries.iter(), 0, *self.entries.first()?);
        Some(QUANTILES.map(|quantile| {
            let rank = (quantile * total as f64).ceil() as u64;
            while passed < rank
                && let Some(&entry) = entries.next()
            {
                (last, passed) = (entry, passed + entry.weight());
            }
            last
        }))
    }

    fn drop_before(&mut self, slice: u64) {
        if slice > self.oldest {
            self.entries.retain(|entry| entry.slice(self.newest) >= slice);
            (self.oldest, self.newest, self.percentiles) = (slice, self.newest.max(slice), None);
        }
    }
}

/// The lengths that are, or may yet become, the highest in the window, each with its time. An entry goes once another is
/// both as high and as new.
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

    use super::{DwellWindow, QUANTILES};

    #[test]
    fn percentiles_are_those_of_an_hdr_histogram_of_the_samples_in_the_window() {
        let (mut rng, length) = (fastrand::Rng::with_seed(7), Duration::from_secs(60));
        for samples in [1, 2, 19, 20, 100, 5000] {
            let mut hdr = hdrhistogram::Histogram::<u64>::new_with_bounds(1, 1 << 52, 2).unwrap();
            let mut window = DwellWindow::default();
            for second in [0, 70, 100] {
                for _ in 0..samples {
                    let (ns, weight) = (rng.u64(..1 << 51) >> rng.u32(..51), rng.u64(1..=65_535) >> rng.u32(..16) | 1);
                    window.record(Duration::from_secs(second), Duration::from_nanos(ns), weight, length);
                    if second > 0 {
                        hdr.record_n(ns, weight).unwrap();
                    }
                }
            }
            let at = |quantile| Duration::from_nanos(hdr.median_equivalent(hdr.value_at_quantile(quantile)));
            assert_eq!(window.percentiles(Duration::from_secs(101), length), Some(QUANTILES.map(at)));
            assert_eq!(window.percentiles(Duration::from_secs(161), length), None);
        }
    }
}
