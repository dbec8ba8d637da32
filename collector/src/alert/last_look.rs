//! The counts that the alerts watch, as they were at the last evaluation: this collector's, or its predecessor's.
//!
//! They tell how much of a count is recent when it is seen for the first time.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Definition, Rule, alerts,
    definition::{Level, Measure, Signal},
    rise::{Baseline, LONGEST_OUTAGE},
};
use crate::report::{ProcessReport, Report, TypeReport};

/// A count of an actor type's, and its name.
type NamedCount = (Arc<str>, fn(&TypeReport) -> u64);

/// Those of the alerts that are off are among them, so that switching one on does not make its old counts look new.
static WATCHED_COUNTS: LazyLock<Vec<NamedCount>> = LazyLock::new(|| {
    let mut counts = Vec::new();
    let levels = alerts::ALL.iter().flat_map(|alert| alert.levels.iter().map(move |level| (alert, level)));
    for (alert, level, signal) in levels.flat_map(|(alert, level)| level.signals().map(move |it| (alert, level, it))) {
        let measures = match &signal.measure {
            Measure::ByReason(measures) => Vec::from_iter(measures.iter().map(|(reason, it)| (Some(*reason), it))),
            measure => vec![(None, measure)],
        };
        for (reason, measure) in measures {
            if let Measure::TypeCount(count) = measure {
                counts.push((count_name(alert, level, signal, reason).into(), *count));
            }
        }
    }
    counts
});

fn count_name(alert: &Definition, level: &Level, signal: &Signal, reason: Option<&str>) -> String {
    let nth = level.signals().position(|other| std::ptr::eq(other, signal)).unwrap_or_default().to_string();
    Vec::from_iter([alert.name, level.severity.as_str(), &nth].into_iter().chain(reason)).join(" ")
}

/// Every watched count of one report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WatchedCounts {
    /// What each number of a type's is. Another version of the collector may have other alerts.
    names: Vec<Arc<str>>,
    /// Sorted by actor system and process, as a report's are.
    processes: Vec<ProcessCounts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ProcessCounts {
    actor_system: Arc<str>,
    process: Arc<str>,
    started_ns: u64,
    /// A type is left out if its counts are all zero.
    actor_types: BTreeMap<Arc<str>, Vec<u64>>,
}

impl WatchedCounts {
    pub(crate) fn of(report: &Report) -> Self {
        let of_type = |of_type: &TypeReport| {
            let counts = || WATCHED_COUNTS.iter().map(|(_, count)| count(of_type));
            counts().any(|count| count > 0).then(|| (of_type.actor_type.clone(), counts().collect()))
        };
        // Two collectors may fold different types into `_other`, so such counts cannot be compared.
        let processes = report.processes.iter().filter(|it| !it.is_series_limited).map(|process| ProcessCounts {
            actor_system: process.actor_system.clone(),
            process: process.process.clone(),
            started_ns: process.process_start_time_seconds.nanos(),
            actor_types: process.actor_types.iter().filter_map(of_type).collect(),
        });
        Self { names: WATCHED_COUNTS.iter().map(|(name, _)| name.clone()).collect(), processes: processes.collect() }
    }

    /// `None` if the process, or the count, is not among them.
    fn get(&self, name: &str, process: &ProcessReport, actor_type: &str) -> Option<u64> {
        let column = self.names.iter().position(|known| **known == *name)?;
        let wanted = (&process.actor_system, &process.process);
        let place = self.processes.binary_search_by(|it| (&it.actor_system, &it.process).cmp(&wanted)).ok()?;
        let known = &self.processes[place];
        if known.started_ns != process.process_start_time_seconds.nanos() || process.is_series_limited {
            return None;
        }
        known.actor_types.get(actor_type).map_or(Some(0), |counts| counts.get(column).copied())
    }
}

#[derive(Debug)]
pub(super) struct LastLook {
    pub(super) counts: WatchedCounts,
    /// The counts were this old at the time `at` of the evaluation's clock.
    pub(super) age: Duration,
    pub(super) at: Duration,
}

/// Where a count that is seen for the first time has risen from. `None` if all of it may be old.
pub(super) fn baseline(
    last_look: Option<&LastLook>,
    (rule, reason): (&Rule, Option<&str>),
    (process, of_type): (&ProcessReport, &TypeReport),
    now: Duration,
) -> Option<Baseline> {
    let last_look = last_look.map(|look| (&look.counts, look.age + now.saturating_sub(look.at)));
    let from_start = |counts_for| Some(Baseline { count: 0, age: process.age, counts_for });
    match last_look.filter(|&(_, age)| age <= LONGEST_OUTAGE) {
        Some((_, age)) if process.age < age => from_start(rule.window),
        _ if process.age < rule.window => from_start(rule.window - process.age),
        Some((counts, age)) => {
            let count =
                counts.get(&count_name(rule.alert, rule.level, rule.signal(), reason), process, &of_type.actor_type)?;
            Some(Baseline { count, age, counts_for: rule.window })
        }
        None => None,
    }
}
