//! What one queue has seen lately: its dwell percentiles and its peak length over a sliding window.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use crate::report::{Histogram, PERCENTILES};

/// Samples leave the window a slice at a time, so it covers between 11/12 of its length and all of it.
const SLICES: u32 = 12;
/// A window with more buckets than this has its percentiles worked out only once in [`LARGE_REFRESH`].
const LARGE_BUCKETS: usize = 512;
const LARGE_REFRESH: Duration = Duration::from_secs(1);

/// The one HDR histogram of a process. At 47 KiB it is too large to give each actor twelve, so windows keep only the
/// buckets that they use, and are poured into this one to be read.
#[derive(Debug)]
pub(super) struct Percentiles(hdrhistogram::Histogram<u64>);

impl Percentiles {
    pub(super) fn new() -> Self {
        // Two digits: a bucket's middle is within 0.4% of all its values. 2^52 ns is more than a sample can hold.
        Self(hdrhistogram::Histogram::new_with_bounds(1, 1 << 52, 2).expect("these bounds are valid"))
    }

    fn of(&mut self, buckets: impl Iterator<Item = (u64, u64)>) -> Option<[Duration; 3]> {
        let hdr = &mut self.0;
        hdr.reset();
        buckets.for_each(|(value_ns, weight)| hdr.saturating_record_n(value_ns, weight));
        let at = |(_, quantile)| Duration::from_nanos(hdr.median_equivalent(hdr.value_at_quantile(quantile)));
        (!hdr.is_empty()).then(|| PERCENTILES.map(at))
    }
}

#[derive(Debug)]
struct Slice {
    start: Duration,
    /// The weight in each HDR bucket, by the bucket's lowest value.
    buckets: BTreeMap<u64, u64>,
}

#[derive(Debug, Default)]
pub(super) struct DwellWindow {
    slices: VecDeque<Slice>,
    result: Option<[Duration; 3]>,
    result_at: Duration,
    is_stale: bool,
}

impl DwellWindow {
    pub(super) fn record(&mut self, at: Duration, dwell: Duration, weight: u64, window: Duration, hdr: &Percentiles) {
        // Samples come nearly in order. One that is late joins the newest slice.
        if self.slices.back().is_none_or(|slice| at >= slice.start + window / SLICES) {
            if self.slices.len() > SLICES as usize {
                self.slices.pop_front();
            }
            self.slices.push_back(Slice { start: at, buckets: BTreeMap::new() });
        }
        if let Some(slice) = self.slices.back_mut() {
            *slice.buckets.entry(hdr.0.lowest_equivalent(dwell.as_nanos() as u64)).or_default() += weight;
            self.is_stale = true;
        }
    }

    pub(super) fn histogram(&self) -> Histogram {
        let mut histogram = Histogram::default();
        self.slices.iter().flat_map(|slice| &slice.buckets).for_each(|(&ns, &weight)| histogram.record(ns, weight));
        histogram
    }

    pub(super) fn percentiles(
        &mut self,
        now: Duration,
        window: Duration,
        hdr: &mut Percentiles,
    ) -> Option<[Duration; 3]> {
        let mut has_shrunk = false;
        while self.slices.pop_front_if(|slice| slice.start + window < now).is_some() {
            has_shrunk = true;
        }
        let is_small = self.slices.iter().map(|slice| slice.buckets.len()).sum::<usize>() <= LARGE_BUCKETS;
        let is_due = is_small || self.result.is_none() || now.abs_diff(self.result_at) >= LARGE_REFRESH;
        if has_shrunk || (self.is_stale && is_due) {
            let buckets = self.slices.iter().flat_map(|slice| &slice.buckets);
            self.result = hdr.of(buckets.map(|(&value_ns, &weight)| (value_ns, weight)));
            (self.result_at, self.is_stale) = (now, false);
        }
        self.result
    }
}

/// The lengths that are, or may yet become, the highest in the window: each with its time, none both lower and older
/// than another.
#[derive(Debug, Default)]
pub(super) struct PeakWindow(Vec<(u64, Duration)>);

impl PeakWindow {
    pub(super) fn record(&mut self, length: u64, at: Duration, window: Duration) {
        // Times are rounded down to bound the entries of a queue that shrinks at every poll.
        let step_ms = (window.as_millis() as u64 / 60).max(1);
        let at = Duration::from_millis(at.as_millis() as u64 / step_ms * step_ms);
        if length > 0 && !self.0.iter().any(|&(other, then)| other >= length && then >= at) {
            self.0.retain(|&(other, then)| (other > length || then > at) && then + window >= at);
            self.0.push((length, at));
        }
    }

    pub(super) fn peak(&self, now: Duration, window: Duration) -> u64 {
        self.0.iter().filter(|&&(_, then)| then + window >= now).map(|&(length, _)| length).max().unwrap_or(0)
    }
}
