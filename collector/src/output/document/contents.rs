//! What an incident's document says, in the order of a post-mortem: what, when, who and where, and then the evidence.

use std::time::Duration;

use super::{
    blocks::{Block, Cell, Document, Fact, Table, date_and_time, time_of_day},
    chart, evidence,
};
use crate::{
    incident::{Incident, Latency},
    output::outline,
    report::{Ending, IncidentSummary, Occurrence, Tone},
    text::format::{count, exact_time, plural, time},
};

/// With `has_all_frames`, the libraries' frames are listed, and not only counted.
pub(crate) fn of(incident: &Incident, has_all_frames: bool) -> Document {
    let summary = &incident.summary;
    let mut blocks = vec![Block::Facts(facts(incident))];
    let chain = incident.at_worst().and_then(|view| view.problems.first()?.chain.as_ref());
    if let Some(chain) = chain {
        let title = if incident.is_crash() { "What had hung" } else { "The way to the line" };
        blocks.extend([
            Block::Heading(title.into(), "line"),
            Block::Outline(outline::of_chain(chain, 0, has_all_frames)),
        ]);
    }
    let charts = chart::of(incident);
    if !charts.is_empty() {
        blocks.extend([Block::Heading("Around it".into(), "charts"), Block::Charts(charts)]);
    }
    blocks.extend([Block::Heading("Timeline".into(), "timeline"), Block::Table(timeline(incident))]);
    if incident.has_more_alerts == Some(true) {
        blocks.push(Block::Paragraph("It raised more alerts than these.".into()));
    }
    blocks.extend(latencies(incident));

    let titles = match (incident.is_crash(), incident.worst.is_some()) {
        (true, true) => ["At the latest death", "At the first death"],
        (true, false) => ["", "When it died"],
        (false, _) => ["At its worst", "When it was noticed"],
    };
    let snapshots = [(&incident.worst, titles[0], "worst"), (&incident.first, titles[1], "first")];
    for (view, title, anchor) in snapshots.into_iter().chain([(&incident.last, "When its process died", "last")]) {
        let Some(view) = view else { continue };
        blocks.push(Block::Heading(format!("{title}, {} UTC", time_of_day(view.time)), anchor));
        blocks.extend(evidence::of(view, chain.map(|chain| &**chain), has_all_frames));
    }
    let status = match summary.ending {
        None => ("open", summary.severity),
        Some(ending) => (ending.as_str(), Tone::Ended),
    };
    Document { id: summary.id.to_string(), title: summary.title.clone(), status, blocks }
}

fn facts(incident: &Incident) -> Vec<(&'static str, Fact)> {
    let summary = &incident.summary;
    let text = |term, text: String| (!text.is_empty()).then_some((term, Fact::Text(text)));
    let is_repeated = summary.count > 1;
    let began = match (incident.is_crash(), is_repeated) {
        (true, false) => "Last seen alive",
        (true, true) => "First death",
        (false, true) => "First began",
        (false, false) => "Began",
    };
    let others = summary.victim_count.saturating_sub(summary.victims.len() as u64);
    let others = match (others, summary.victims.is_empty()) {
        (0, _) => None,
        (_, true) => Some(plural(others, "task or actor", "tasks or actors")),
        (_, false) => Some(format!("and {} more", count(others))),
    };
    let alerts = if summary.alert_names.is_empty() { "None".into() } else { summary.alert_names.join(", ") };
    let locks = match &summary.locks[..] {
        [] => String::new(),
        [only] => format!("Whatever had the lock {only}"),
        all => format!("Whatever had the locks {}", all.join(", ")),
    };
    let actors =
        summary.culprits.iter().map(String::as_str).filter(|&name| !summary.locks.iter().any(|it| **it == *name));
    let of_actors = match (incident.is_crash(), locks.is_empty()) {
        (true, _) => "In a handler",
        (false, true) => "Culprit",
        (false, false) => "Stopped by it",
    };
    let all = [
        text("Process", summary.process_name()),
        Some((began, Fact::Time(summary.began))),
        text(if is_repeated { "Happened" } else { "Lasted" }, how_long(summary)),
        text("Ending", outcome(summary)),
        summary.panic_beside_root().map(|place| ("Panicked at", Fact::Code(place.into()))),
        text("Culprit", locks),
        text(of_actors, Vec::from_iter(actors).join(", ")),
        summary.why.as_ref().and_then(|why| text("Cause", why.to_string())),
        summary.root_place.clone().map(|place| ("Line", Fact::Code(place))),
        text("Victims", Vec::from_iter(summary.victims.iter().cloned().chain(others)).join(", ")),
        text("Severity", summary.severity.as_str().into()),
        text("Alerts", alerts),
        Some(("Runbook", Fact::Runbook(summary.runbook.to_string()))),
        summary.follows.as_ref().map(|id| ("Short stalls before it", Fact::Incident(id.to_string()))),
        summary.followed_by.as_ref().map(|id| ("The one that alerted", Fact::Incident(id.to_string()))),
    ];
    all.into_iter().flatten().collect()
}

/// Rounded down, so that it is never overstated.
fn whole(lasted: Duration) -> String {
    if lasted.as_secs() == 0 { "under 1s".into() } else { time(Duration::from_secs(lasted.as_secs())) }
}

/// `4m 12s`, or `12 times, the worst for 9s`. It is empty for a single crash.
pub(crate) fn how_long(summary: &IncidentSummary) -> String {
    let lasted = summary.worst_occurrence.lasted();
    match (summary.count, summary.is_crash()) {
        (..=1, true) => String::new(),
        (..=1, false) => whole(lasted),
        (times, true) => format!("{} times", count(times)),
        (times, false) => format!("{} times, the worst for {}", count(times), whole(lasted)),
    }
}

/// How it ended, in a sentence.
fn outcome(summary: &IncidentSummary) -> String {
    match (summary.ending, summary.crashed == Some(true)) {
        (None, _) => return format!("Still open when this was written, at {}", date_and_time(summary.last_seen)),
        (Some(Ending::Recovered), _) => "It recovered",
        (Some(Ending::Exited), _) => "Its process exited",
        (Some(Ending::Killed), _) => "Its process died without a clean exit",
        (Some(Ending::Replaced), true) => "Its process died without a clean exit, and was replaced",
        (Some(Ending::Replaced), false) => "Its process was replaced",
        (Some(Ending::Escalated), _) => "Each recovered, until one lasted and raised an alert",
        (Some(Ending::Unknown), _) => "Its process vanished while no collector could read it",
    }
    .into()
}

fn timeline(incident: &Incident) -> Table {
    let (summary, mut events) = (&incident.summary, Vec::new());
    let left_out = summary.count.saturating_sub(summary.occurrences.len() as u64);
    if left_out > 0 {
        events.push((summary.began, format!("The first of {} that are not listed", plural(left_out, "time", "times"))));
    }
    for (nth, &occurrence @ Occurrence { began, .. }) in summary.occurrences.iter().enumerate() {
        let is_last = nth + 1 == summary.occurrences.len();
        let what = match (incident.is_crash(), is_last) {
            (true, _) => "It died without a clean exit".into(),
            (false, true) => "It began".into(),
            (false, false) => format!("It began, and recovered after {}", whole(occurrence.lasted())),
        };
        events.push((began, what));
    }
    for alert in &incident.alerts {
        events.push((alert.since, format!("{} fired, as {}: {}", alert.name, alert.severity.as_str(), alert.summary)));
    }
    if let Some(latest) = summary.occurrences.last().filter(|_| summary.ending.is_some() && !incident.is_crash()) {
        events.push((summary.last_seen, format!("{}, after {}", outcome(summary), whole(latest.lasted()))));
    }
    events.sort_by_key(|(time, _)| *time);
    let day = |time| date_and_time(time)[..10].to_owned();
    let is_one_day = events.iter().all(|&(time, _)| day(time) == day(summary.began));
    let at = |time| if is_one_day { time_of_day(time) } else { format!("{} {}", day(time), time_of_day(time)) };
    let rows = events.into_iter().map(|(time, what)| vec![at(time).into(), what.into()]).collect();
    Table { columns: vec![("UTC".into(), true), ("What happened".into(), false)], rows }
}

fn latencies(incident: &Incident) -> Vec<Block> {
    let has_samples = |it: &&Latency| it.during.iter().any(|&count| count > 0);
    let tables = incident.latencies.iter().filter(has_samples).flat_map(|latency| {
        let what = if latency.is_of_lock { "Waits for the lock" } else { "Messages of" };
        [Block::Subheading(format!("{what} {}", latency.name)), Block::Table(distribution(latency, incident))]
    });
    let mut blocks = Vec::from_iter(tables);
    if !blocks.is_empty() {
        let note = "Counted from weighted samples, each when its wait ended. \"During\" runs from when the fault was \
                    noticed until 30 s after its end, and \"before\" from when the collector found the process.";
        blocks.splice(..0, [Block::Heading("How long they waited".into(), "latency"), Block::Paragraph(note.into())]);
    }
    blocks
}

/// A row for each power of ten or so, since the buckets are too many to read.
fn distribution(latency: &Latency, incident: &Incident) -> Table {
    const ROW_BOUNDS: [f64; 8] = [1e-4, 1e-3, 0.012, 0.1, 1.0, 10.0, 60.0, f64::INFINITY];
    let bounds = || incident.latency_bounds_seconds.iter().copied().chain([f64::INFINITY]);
    let by_row = |counts: &[u64]| {
        let mut rows = [0_u64; ROW_BOUNDS.len()];
        for (bound, &count) in bounds().zip(counts) {
            let row = ROW_BOUNDS.partition_point(|&it| it < bound * (1.0 - 1e-9)).min(ROW_BOUNDS.len() - 1);
            rows[row] = rows[row].saturating_add(count);
        }
        rows
    };
    let columns = [&latency.before, &latency.during].map(|counts| by_row(counts));
    let is_used = |row: &usize| columns.iter().any(|counts| counts[*row] > 0);
    let (first, last) = ((0..ROW_BOUNDS.len()).find(is_used), (0..ROW_BOUNDS.len()).rfind(is_used));
    let bound =
        |row: usize| exact_time(Duration::from_micros((ROW_BOUNDS[row] * 1e6).round() as u64)).replace('u', "µ");
    let row = |row: usize| {
        let range = match row {
            0 => format!("up to {}", bound(0)),
            _ if ROW_BOUNDS[row].is_infinite() => format!("over {}", bound(row - 1)),
            _ => format!("{} to {}", bound(row - 1), bound(row)),
        };
        let cell = |counts: &[u64; ROW_BOUNDS.len()]| {
            let all: f64 = counts.iter().map(|&count| count as f64).sum();
            Cell { text: count(counts[row]), share: Some(counts[row] as f64 / all.max(1.0)) }
        };
        vec![range.into(), cell(&columns[0]), cell(&columns[1])]
    };
    let columns =
        [("Waited", false), ("Before", true), ("During", true)].map(|(title, is_number)| (title.into(), is_number));
    Table { columns: columns.into(), rows: (first.unwrap_or(1)..=last.unwrap_or(0)).map(row).collect() }
}
