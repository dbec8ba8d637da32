//! The exporter's own health.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::SystemTime,
};

use super::clock::unix_nanos;
use crate::report::Health;

/// Written by the exporter, and read by any thread without waiting.
#[derive(Debug, Default)]
pub(crate) struct ExportStats {
    successes: AtomicU64,
    failures: AtomicU64,
    retries: AtomicU64,
    accepted_points: AtomicU64,
    rejected_points: AtomicU64,
    dropped_points: AtomicU64,
    last_success_unix_ns: AtomicU64,
}

impl ExportStats {
    /// Zeros are included, so that `increase` sees the first failure.
    pub(crate) fn add_to(&self, health: &mut Health) {
        let load = |(result, count): (&'static str, &AtomicU64)| (result, count.load(Relaxed));
        let points = [
            ("accepted", &self.accepted_points),
            ("rejected", &self.rejected_points),
            ("dropped", &self.dropped_points),
        ];
        health.exports_total =
            [("success", &self.successes), ("failure", &self.failures)].into_iter().map(load).collect();
        health.export_retries_total = Some(self.retries.load(Relaxed));
        health.export_points_total = points.into_iter().map(load).collect();
        health.export_last_success_timestamp_seconds = Some(self.last_success_unix_ns.load(Relaxed) as f64 / 1e9);
    }

    pub(super) fn succeeded(&self, accepted_points: u64, rejected_points: u64) {
        self.accepted_points.fetch_add(accepted_points, Relaxed);
        self.rejected_points.fetch_add(rejected_points, Relaxed);
        self.last_success_unix_ns.store(unix_nanos(SystemTime::now()), Relaxed);
        self.successes.fetch_add(1, Relaxed);
    }

    pub(super) fn failed(&self) {
        self.failures.fetch_add(1, Relaxed);
    }

    pub(super) fn retried(&self) {
        self.retries.fetch_add(1, Relaxed);
    }

    pub(super) fn dropped(&self, points: u64) {
        self.dropped_points.fetch_add(points, Relaxed);
    }
}
