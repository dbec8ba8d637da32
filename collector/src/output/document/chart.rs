//! The charts around an incident, before they are drawn.

use std::time::{Duration, UNIX_EPOCH};

use crate::{
    incident::Incident,
    report::{PointView, SeriesView, UnixTime},
    text::{
        columns::bars,
        format::{count, seconds},
    },
};

/// The most bars in a line of text.
const MAX_BARS: u32 = 48;
/// The report of a crash has many more series than can be told apart.
const MAX_LINES: usize = 6;
/// The history has a point at least this often, so a line is broken only at a longer gap.
const COARSEST_STEP: u32 = 5;

pub(super) struct Chart {
    pub(super) title: &'static str,
    /// The first and the last moment, and the length of a step, in seconds of Unix time.
    pub(super) span: [u32; 2],
    step: u32,
    /// When the fault lasted.
    pub(super) fault: [u32; 2],
    pub(super) lines: Vec<Line>,
    pub(super) format: fn(f64) -> String,
    /// Its values may be microseconds and minutes at once.
    pub(super) is_logarithmic: bool,
}

pub(super) struct Line {
    /// With its part in the incident.
    pub(super) name: String,
    /// Its place among the incident's series, which gives it one colour in every chart.
    pub(super) nth: usize,
    pub(super) is_culprit: bool,
    pub(super) points: Vec<(u32, f64)>,
}

pub(super) fn moment(seconds: u32) -> UnixTime {
    UnixTime(UNIX_EPOCH + Duration::from_secs(seconds.into()))
}

/// Those that have something to draw.
pub(super) fn of(incident: &Incident) -> Vec<Chart> {
    let (Some(history), summary) = (&incident.history, &incident.summary) else { return Vec::new() };
    let times = history.series.iter().flat_map(|series| &series.points).map(|point| point.time);
    let Some((from, to)) = times.clone().min().zip(times.max()) else { return Vec::new() };
    let worst = summary.worst_occurrence;
    let fault = [worst.began, worst.last_seen].map(|it| u32::try_from(it.millis() / 1000).unwrap_or(u32::MAX));
    let chart = |title, value: fn(&PointView) -> Option<f64>, format, is_logarithmic| {
        let line = |(nth, series): (usize, &SeriesView)| {
            let is_culprit =
                summary.culprit_types.contains(&series.actor_type) && !incident.is_crash() && summary.locks.is_empty();
            let part = match is_culprit {
                true => " (culprit)",
                false if summary.victim_types.contains(&series.actor_type) => " (victim)",
                false => "",
            };
            let pid = series.pid.as_ref().map(|pid| format!("/{pid}")).unwrap_or_default();
            let points = Vec::from_iter(series.points.iter().filter_map(|it| Some((it.time, value(it)?.max(0.0)))));
            (!points.is_empty()).then(|| Line {
                name: format!("{}{pid}{part}", series.actor_type),
                nth,
                is_culprit,
                points,
            })
        };
        let lines = history.series.iter().enumerate().take(MAX_LINES).filter_map(line).collect();
        let span = [from, to.max(from.saturating_add(1))];
        Chart { title, span, step: history.step_seconds.max(COARSEST_STEP), fault, lines, format, is_logarithmic }
    };
    let whole: fn(f64) -> String = |value| count(value.round() as u64);
    let all = [
        chart("Messages taken each second", |point| point.dequeued_per_second, whole, false),
        chart("Messages waiting", |point| point.length.map(|length| length as f64), whole, false),
        chart("Wait of the messages taken, p95", |point| point.p95, seconds, true),
    ];
    all.into_iter().filter(|chart| !chart.lines.is_empty()).collect()
}

impl Chart {
    /// The parts of a line that have no gap.
    pub(super) fn runs<'a>(&self, line: &'a Line) -> impl Iterator<Item = &'a [(u32, f64)]> {
        let step = self.step;
        line.points.chunk_by(move |one, next| next.0.saturating_sub(one.0) <= step)
    }

    /// Each line as bars of its own scale, then its highest value and its name.
    pub(super) fn to_lines(&self) -> Vec<String> {
        let [from, to] = self.span;
        let width = (to - from).div_ceil(MAX_BARS).max(1);
        let of_line = |line: &Line| {
            let mut values = vec![None::<f64>; ((to - from) / width + 1) as usize];
            for run in self.runs(line) {
                // A point stands for the time until the next.
                for (&(time, value), next) in
                    run.iter().zip(run.iter().skip(1).map(|it| it.0.saturating_sub(1)).chain([0]))
                {
                    let [first, last] = [time, next.max(time)].map(|it| ((it - from) / width) as usize);
                    values[first..=last].iter_mut().for_each(|bar| *bar = Some(bar.unwrap_or(0.0).max(value)));
                }
            }
            let peak = line.points.iter().map(|point| point.1).fold(0.0, f64::max);
            format!("{}  {}, up to {}", bars(&values, 1)[0], line.name, (self.format)(peak))
        };
        self.lines.iter().map(of_line).collect()
    }
}
