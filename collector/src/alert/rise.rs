//! How far a counter has risen in a window.

use std::{collections::VecDeque, time::Duration};

/// A counter's history has at most about this many points in its window.
const RISE_POINTS: u32 = 60;

#[derive(Clone, Debug, Default)]
pub(super) struct Rise {
    /// A counter's values within a window, each with when it was last seen.
    values: VecDeque<(u64, Duration)>,
    pub(super) kept_until: Duration,
}

impl Rise {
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
        self.values.front().map_or(0, |(lowest, _)| count - lowest)
    }
}

#[test]
fn a_rise_between_two_looks_counts_however_short_the_window() {
    let mut rise = Rise::default();
    let mut at = |ms, count| rise.observe(count, Duration::from_millis(ms), Duration::from_secs(1));
    assert_eq!([at(0, 5), at(1001, 5), at(2002, 8), at(3003, 8)], [0, 0, 3, 0]);
}
