//! The part of the history that lies around an incident. It is added to at each write, so it outlasts the history's own span.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    followed::SETTLING,
    history::{History, Span},
};
use crate::report::{Filter, HistoryView, IncidentSummary, PointView, SeriesView};

const BEFORE: Duration = Duration::from_mins(1);
const MAX_SERIES: usize = 5;
/// A longer incident has longer steps.
const MAX_POINTS: u32 = 150;

/// `stored` is what the record had when it was last written.
pub(super) fn around(
    incident: &IncidentSummary,
    history: &History,
    stored: Option<HistoryView>,
) -> Option<HistoryView> {
    let worst = incident.worst_occurrence;
    let seconds = |millis: u64| u32::try_from(millis / 1000).unwrap_or(u32::MAX);
    let from = seconds(worst.began.millis()).saturating_sub(BEFORE.as_secs() as u32);
    let to = seconds(worst.last_seen.millis()).saturating_add(SETTLING.as_secs() as u32);
    let step_seconds = to.saturating_sub(from).div_ceil(MAX_POINTS).max(1).next_power_of_two();

    let [fine, coarse] =
        [History::LAST_MINUTE, History::LAST_QUARTER_HOUR].map(|span| series_of(incident, history, span));
    let stored = stored.map(|stored| stored.series).unwrap_or_default();
    let mut all = Vec::<SeriesView>::new();
    // Each source gives what lies before those ahead of it.
    for mut series in fine.into_iter().chain(stored).chain(coarse) {
        series.points.retain(|point| (from..=to).contains(&point.time));
        let has_room = all.len() < MAX_SERIES;
        match all.iter_mut().find(|known| (&known.actor_type, &known.pid) == (&series.actor_type, &series.pid)) {
            Some(known) => {
                let first = known.points.first().map_or(u32::MAX, |point| point.time);
                series.points.retain(|point| point.time < first);
                known.points.splice(..0, series.points);
            }
            None if has_room && !series.points.is_empty() => all.push(series),
            None => {}
        }
    }
    all.iter_mut().for_each(|series| series.points = in_steps(&series.points, step_seconds));
    (!all.is_empty()).then(|| HistoryView { step_seconds, series: all, ..HistoryView::default() })
}

/// The culprit's, and then those of the victims' types. With neither, those of the types with the longest queues.
fn series_of(incident: &IncidentSummary, history: &History, span: Span) -> Vec<SeriesView> {
    let name = |part: &Option<Arc<str>>| part.as_deref().map(String::from);
    let subject = &incident.subject;
    let of_process =
        Filter { system: name(&subject.actor_system), process: name(&subject.process), ..Filter::default() };
    let of_type = |actor_type: &str| {
        let pid = name(&subject.pid).filter(|_| subject.actor_type.as_deref() == Some(actor_type));
        let (types, actors) = if pid.is_some() { (0, 1) } else { (1, 0) };
        history.series(&Filter { actor_type: Some(actor_type.into()), pid, ..of_process.clone() }, span, types, actors)
    };
    let types = incident.culprit_types.iter().chain(&incident.victim_types);
    let involved = Vec::from_iter(types.flat_map(|actor_type| of_type(actor_type)).take(MAX_SERIES));
    if involved.is_empty() { history.series(&of_process, span, MAX_SERIES, 0) } else { involved }
}

/// A step has the highest length and p95 of its points, and the last one's rates.
fn in_steps(points: &[PointView], step: u32) -> Vec<PointView> {
    let mut steps = BTreeMap::<u32, PointView>::new();
    for point in points {
        let time = point.time - point.time % step;
        let known = steps.entry(time).or_default();
        let p95 = known.p95.into_iter().chain(point.p95).reduce(f64::max);
        *known = PointView { time, length: known.length.max(point.length), p95, ..point.clone() };
    }
    steps.into_values().collect()
}
