//! Decides which values go to a feed (the app's meter or recorder), which cannot tell a back end that a series has
//! ended.
//!
//! A back end goes on using a series' last value for minutes, and a recorder for ever. One slow message just before an
//! actor fell idle would then raise a critical alert. So a gauge that can raise an alert reads 0 for a while before it
//! ends.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use crate::{
    engine::service::Service,
    report::{Report, Series, Value, catalog},
};

/// How long a gauge reads 0 before it ends. Prometheus and VictoriaMetrics look back this far for a value, so any
/// reader that comes within this time gets the 0.
const ZERO_BEFORE_END: Duration = Duration::from_secs(300);

/// The reports, as a feed reads them.
#[derive(Clone)]
pub(super) struct FeedSource {
    reports: watch::Receiver<Arc<Report>>,
    stale_after: Duration,
}

impl FeedSource {
    pub(super) fn of(service: &Service) -> Self {
        Self { reports: service.reports.clone(), stale_after: service.stale_after }
    }

    /// Returns the newest report, and a predicate that says which of its series are still valid.
    ///
    /// Once polling has stopped, gauges are left out, because their stale values would look current. Counters stay, and
    /// so does the 0 of `process_watched`, which says that the collector was told to stop.
    pub(super) fn read(&self) -> (Arc<Report>, impl Fn(&Series<'_>) -> bool + use<>) {
        let is_open = self.reports.has_changed().is_ok();
        let report = self.reports.borrow().clone();
        let is_current = is_open && report.is_fresh(self.stale_after);
        let holds = move |series: &Series<'_>| match series.value {
            Value::Gauge(level) => is_current || (series.name() == catalog::PROCESS_WATCHED.name && level == 0.0),
            _ => true,
        };
        (report, holds)
    }
}

pub(super) type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    Count(u64),
    Level(f64),
    /// A gauge has no value any more. This is reported once for each gauge.
    Ended,
}

/// The gauges that a feed has been given.
#[derive(Default)]
pub(super) struct FedGauges(HashMap<(&'static str, Labels), Gauge>);

#[derive(Default)]
struct Gauge {
    is_seen: bool,
    needs_closing: bool,
    missing_since: Option<Instant>,
}

impl FedGauges {
    /// What to write now, by metric name. Histograms are left out: neither library takes one that is already in buckets.
    pub(super) fn update<'a>(
        &mut self,
        series: impl Iterator<Item = Series<'a>>,
        now: Instant,
    ) -> Vec<(&'static str, Labels, Reading)> {
        let mut readings = Vec::new();
        for series in series {
            let labels = || Labels::from_iter(series.labels().map(|(name, value)| (name, value.into())));
            match series.value {
                Value::Counter(count) => readings.push((series.name(), labels(), Reading::Count(count))),
                Value::Gauge(level) => {
                    let gauge = self.0.entry((series.name(), labels())).or_default();
                    (gauge.is_seen, gauge.missing_since) = (true, None);
                    gauge.needs_closing |= level != 0.0 && series.metric.is_calm_at_zero;
                    readings.push((series.name(), labels(), Reading::Level(level)));
                }
                Value::Histogram(_) => {}
            }
        }
        self.0.retain(|(name, labels), gauge| {
            if std::mem::take(&mut gauge.is_seen) {
                return true;
            }
            let is_closing = gauge.needs_closing && now < *gauge.missing_since.get_or_insert(now) + ZERO_BEFORE_END;
            readings.push((name, labels.clone(), if is_closing { Reading::Level(0.0) } else { Reading::Ended }));
            is_closing
        });
        readings
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::{Reading::*, *};
    use crate::report::Metric;

    /// The readings of one gauge that has these values, or none, at these seconds.
    fn readings(metric: &'static Metric, values: &[(u64, Option<f64>)]) -> Vec<Option<Reading>> {
        let (mut gauges, start) = (FedGauges::default(), Instant::now());
        let series = |level| Series { metric, label_values: vec!["a"], value: Value::Gauge(level), since: UNIX_EPOCH };
        let read = |&(second, level): &(u64, Option<f64>)| {
            let readings = gauges.update(level.map(series).into_iter(), start + Duration::from_secs(second));
            readings.first().map(|reading| reading.2)
        };
        values.iter().map(read).collect()
    }

    #[test]
    fn a_sign_of_trouble_reads_zero_for_five_minutes_from_its_last_end() {
        let values = [(0, Some(40.0)), (1, None), (2, Some(9.0)), (10, None), (309, None), (310, None), (311, None)];
        let expected = [Level(40.0), Level(0.0), Level(9.0), Level(0.0), Level(0.0), Ended].map(Some);
        assert_eq!(readings(&catalog::STALLED, &values), [&expected[..], &[None]].concat());
    }

    #[test]
    fn any_other_gauge_ends_at_once() {
        for (metric, level) in [(&catalog::PROCESS_UP, 1.0), (&catalog::CAPACITY, 8.0), (&catalog::STALLED, 0.0)] {
            let found = readings(metric, &[(0, Some(level)), (1, None), (2, None)]);
            assert_eq!(found, [Some(Level(level)), Some(Ended), None], "{}", metric.name);
        }
    }
}
