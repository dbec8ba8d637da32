//! How far a counter has risen in a window. The answer may be too low, and is never too high.

use std::{collections::VecDeque, time::Duration};

use crate::report::UnixTime;

/// A counter's history has at most about this many points in its window.
const RISE_POINTS: u32 = 60;

/// The longest break in the watch after which what happened during it still alerts.
pub(super) const LONGEST_OUTAGE: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, Default)]
pub(super) struct Rise {
    /// A counter's values within a window, each with when it was last seen.
    values: VecDeque<(u64, Duration)>,
    /// The start of the process that the counter belongs to.
    process_started: Option<UnixTime>,
    /// What it was before the first look, and when that look was.
    baseline: Option<(Baseline, Duration)>,
    pub(super) kept_until: Duration,
}

/// A value that a counter is known to have had before the first look at it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Baseline {
    pub(super) count: u64,
    /// How long before the first look that was.
    pub(super) age: Duration,
    /// For how long after the first look the rise from it counts.
    pub(super) counts_for: Duration,
}

impl Rise {
    /// Starts again, from the baseline if there is one, unless the counter is of the same process as at the last call.
    pub(super) fn follow(&mut self, started: UnixTime, now: Duration, baseline: impl FnOnce() -> Option<Baseline>) {
        if self.process_started.replace(started) != Some(started) {
            self.values.clear();
            self.baseline = baseline().map(|baseline| (baseline, now));
        }
    }

    /// Returns how far the count is above its lowest in the window.
    pub(super) fn observe(&mut self, count: u64, now: Duration, window: Duration) -> u64 {
        // A quiet process is looked at only once a second, and a window may be no longer than that.
        let last_look = self.values.back().map_or(now, |&(_, seen)| seen);
        match self.values.back_mut() {
            Some((last, seen)) if *last == count => *seen = now,
            Some((last, _)) if *last > count => self.values = [(count, now)].into(),
            Some((_, seen)) if now < *seen + window / RISE_POINTS => {}
            _ => self.values.push_back((count, now)),
        }
        while self.values.pop_front_if(|(_, seen)| *seen + window < now && *seen < last_look).is_some() {}
        let watched = self.values.front().map_or(0, |(lowest, _)| count - lowest);
        watched.max(self.above_baseline(count, now, window))
    }

    /// A rise over several windows is divided among them, since at least one of them had that much of it.
    fn above_baseline(&mut self, count: u64, now: Duration, window: Duration) -> u64 {
        self.baseline.take_if(|(baseline, first_look)| now > *first_look + baseline.counts_for);
        self.baseline.map_or(0, |(baseline, first_look)| {
            let windows = (baseline.age + now.saturating_sub(first_look)).div_duration_f64(window).ceil() as u64;
            count.saturating_sub(baseline.count).div_ceil(windows.max(1))
        })
    }
}

#[test]
fn a_rise_between_two_looks_counts_however_short_the_window() {
    let mut rise = Rise::default();
    let mut at = |ms, count| rise.observe(count, Duration::from_millis(ms), Duration::from_secs(1));
    assert_eq!([at(0, 5), at(1001, 5), at(2002, 8), at(3003, 8)], [0, 0, 3, 0]);
}
