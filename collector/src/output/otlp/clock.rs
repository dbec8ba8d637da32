//! Timestamps that follow the wall clock and never go backwards.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// The resolution of Prometheus, which refuses two values for one series and timestamp.
pub(super) const TICK_NS: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Clock {
    last: Option<(u64, Instant)>,
}

impl Clock {
    /// A clock whose stamps follow one that an earlier collector gave.
    pub(super) fn after(stamp_ns: u64) -> Self {
        Self { last: Some((stamp_ns, Instant::now())) }
    }

    /// Unix nanoseconds, at least two ticks after the last stamp, which leaves one for a replaced process's end.
    ///
    /// After the wall clock steps back, stamps advance at half speed until it catches up. Standing still would make
    /// rates explode, and at full speed they would stay in the future for ever.
    pub(super) fn stamp(&mut self, wall: SystemTime, now: Instant) -> u64 {
        let floor =
            self.last.map_or(2 * TICK_NS, |(stamp, at)| stamp.saturating_add((nanos(now - at) / 2).max(2 * TICK_NS)));
        let stamp = unix_nanos(wall).max(floor);
        self.last = Some((stamp, now));
        stamp
    }
}

pub(super) fn unix_nanos(time: SystemTime) -> u64 {
    nanos(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
