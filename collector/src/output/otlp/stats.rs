//! The exporter's own health, as the catalog's series.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::SystemTime,
};

use super::clock::unix_nanos;
use crate::{
    catalog::{EXPORT_LAST_SUCCESS, EXPORT_POINTS, EXPORT_RETRIES, EXPORTS},
    report::{Series, Value},
};

/// Written by the exporter, and read by any thread without waiting.
#[derive(Debug)]
pub(crate) struct ExportStats {
    since: SystemTime,
    successes: AtomicU64,
    failures: AtomicU64,
    retries: AtomicU64,
    accepted_points: AtomicU64,
    rejected_points: AtomicU64,
    dropped_points: AtomicU64,
    last_success_unix_ns: AtomicU64,
}

impl ExportStats {
    pub(super) fn new() -> Self {
        Self {
            since: SystemTime::now(),
            successes: AtomicU64::new(0),
            failures: AtomicU64::new(0),
            retries: AtomicU64::new(0),
            accepted_points: AtomicU64::new(0),
            rejected_points: AtomicU64::new(0),
            dropped_points: AtomicU64::new(0),
            last_success_unix_ns: AtomicU64::new(0),
        }
    }

    /// Zeros included, so that `increase` sees the first failure.
    pub(crate) fn series(&self) -> Vec<Series<'static>> {
        let series = |metric, labels: &[&'static str], value| Series {
            metric,
            label_values: labels.to_vec(),
            value,
            since: self.since,
        };
        let count = |counter: &AtomicU64| Value::Counter(counter.load(Relaxed));
        vec![
            series(&EXPORTS, &["success"], count(&self.successes)),
            series(&EXPORTS, &["failure"], count(&self.failures)),
            series(&EXPORT_RETRIES, &[], count(&self.retries)),
            series(&EXPORT_POINTS, &["accepted"], count(&self.accepted_points)),
            series(&EXPORT_POINTS, &["rejected"], count(&self.rejected_points)),
            series(&EXPORT_POINTS, &["dropped"], count(&self.dropped_points)),
            series(&EXPORT_LAST_SUCCESS, &[], Value::Gauge(self.last_success_unix_ns.load(Relaxed) as f64 / 1e9)),
        ]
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
