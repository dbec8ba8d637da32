//! How much of each total has already gone into a delta, so that every count goes into exactly one.
//!
//! A total is known by its series and by the time when it was zero. So a restarted app's totals are new ones, while a
//! change of the resource, or a process that is out of sight for a while, changes nothing.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{clock::unix_nanos, reading::Reading};
use crate::report::{Scope, Series};

/// How long a total that has vanished is remembered, if it may come back: its segment may only have been unreadable.
const KEEP_NS: u64 = 24 * 3600 * 1_000_000_000;
/// The same for a process that has ended. Its segment is removed well within this time.
const KEEP_ENDED_NS: u64 = 60 * 1_000_000_000;
/// The most vanished totals that are remembered.
const MAX_VANISHED: usize = 10_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct CountedTotals {
    totals: HashMap<String, Total>,
    /// An earlier collector may have exported the totals that began before this time, and has left no record of it.
    #[serde(skip)]
    unknown_before_ns: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Total {
    counted: Reading,
    seen_ns: u64,
    forget_ns: u64,
}

impl CountedTotals {
    /// In the first export, the totals that began before `time_ns` give no rise.
    pub(super) fn unknown_before(time_ns: u64) -> Self {
        Self { totals: HashMap::new(), unknown_before_ns: time_ns }
    }

    /// What the series has counted since it was last given here.
    pub(super) fn rise(&mut self, series: &Series<'_>, has_process_ended: bool, now_ns: u64) -> Reading {
        let (total, since_ns) = (Reading::of(series.value), unix_nanos(series.since));
        let zero = total.zero();
        if total.count() == 0 {
            return zero;
        }
        let key = serde_json::json!([series.metric.name, series.label_values, since_ns]).to_string();
        let known = self.totals.entry(key).or_insert_with(|| {
            let counted = if since_ns < self.unknown_before_ns { total.clone() } else { zero.clone() };
            Total { counted, seen_ns: 0, forget_ns: 0 }
        });
        // A process's crash counts come back with its successor, perhaps much later.
        let is_final = has_process_ended && series.metric.scope != Scope::Process;
        known.seen_ns = now_ns;
        known.forget_ns = now_ns.saturating_add(if is_final { KEEP_ENDED_NS } else { KEEP_NS });
        // A process's last report can arrive ahead of an older one.
        if total.count() <= known.counted.count() {
            return zero;
        }
        let rise = total.since(&known.counted);
        known.counted = total;
        rise.unwrap_or(zero)
    }

    /// Call this once every series of the export stamped `now_ns` has been given.
    pub(super) fn end_export(&mut self, now_ns: u64) {
        self.unknown_before_ns = 0;
        let mut vanished = Vec::from_iter(self.totals.values().map(|it| it.seen_ns).filter(|&seen| seen < now_ns));
        let too_old_ns = vanished.len().checked_sub(MAX_VANISHED + 1).map(|nth| *vanished.select_nth_unstable(nth).1);
        self.totals.retain(|_, total| total.forget_ns > now_ns && Some(total.seen_ns) > too_old_ns);
    }
}
