//! A view as plain lines: the problems in words, then a table for each process.

use std::{
    fmt::Write,
    time::{Duration, SystemTime},
};

use crate::{
    cli::sheet,
    report::Lens,
    view::{self, HistoryView, ProcessView, View},
    words::{count, plural, printable, seconds},
};

/// A stored report that is older than this says when it is from.
const FRESH_SECONDS: f64 = 5.0;
/// So many queues are drawn.
const DRAWN: usize = 8;

pub(super) fn report(view: &View) -> String {
    let mut text = String::new();
    let age = view::unix_seconds(SystemTime::now()) - view.time;
    // A stored time may be any number.
    if let Some(time) = Duration::try_from_secs_f64(view.time).ok().filter(|_| age > FRESH_SECONDS) {
        let time = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + time);
        let _ = writeln!(text, "As of {time}, {} ago.", seconds(age.floor()));
    }
    text += &body(view);
    text.extend(view.history.as_ref().map(last_minute));
    if let Some(first) = view.problems.first() {
        let _ = writeln!(text, "\nWhat to do: actorscope runbook {}", printable(&first.runbook));
    }
    text
}

pub(in crate::cli) fn body(view: &View) -> String {
    let mut text = String::new();
    for problem in &view.problems {
        let line =
            format!("{:<8} {}; runbook: {}", problem.severity.to_uppercase(), view.tell(problem), problem.runbook);
        let _ = writeln!(text, "{}", printable(&line));
    }
    if view.problems.is_empty() {
        text += "No problems.\n";
    }
    let entries = sheet::entries(view, 2, &Lens::default());
    for process in &view.processes {
        let _ = writeln!(text, "\n{}", printable(&heading(process, view.time)));
        let own = Vec::from_iter(entries.iter().copied().filter(|entry| std::ptr::eq(entry.process, process)));
        if !own.is_empty() {
            text += &sheet::actors(&own, false).to_text();
        }
        if let Some(all) = process.matching.filter(|&all| all > own.len() as u64) {
            let (shown, all) = (count(own.len() as u64), count(all));
            let _ = writeln!(
                text,
                "These are the worst {shown} of {all}. For others, use --type, --pid, --limit or --all."
            );
        }
    }
    text
}

fn heading(process: &ProcessView, now: f64) -> String {
    let actors = process.actor_types.iter().map(|of_type| of_type.mailboxes).fold(0, u64::saturating_add);
    let (actors, queued) = (plural(actors, "actor", "actors"), plural(process.queued(), "message", "messages"));
    format!("{}: {}; {actors}, {queued} queued", process.name(), sheet::life(process, now))
}

fn last_minute(history: &HistoryView) -> String {
    let times = history.series.iter().flat_map(|series| &series.points).map(|point| point.time);
    let Some((end, span)) = times.clone().max().zip(times.min()).map(|(end, start)| (end, (end - start).min(59)))
    else {
        return String::new();
    };
    let mut drawn = Vec::from_iter(history.series.iter().filter_map(|series| {
        let peak = series.points.iter().filter_map(|point| point.length).max().filter(|&peak| peak > 0)?;
        let lengths = series.track(end, span + 1, 1, |point| point.length.map(|length| length as f64));
        let name = format!("{}/{}", series.actor_type, series.pid.as_ref()?);
        Some((peak, format!("{}  {}, up to {}\n", sheet::bars(&lengths, 1)[0], printable(&name), count(peak))))
    }));
    drawn.sort_by_key(|(peak, _)| std::cmp::Reverse(*peak));
    let lines: String = drawn.into_iter().take(DRAWN).map(|(_, line)| line).collect();
    match lines.is_empty() {
        true => format!("\nNothing was seen queued in its last {} s.\n", span + 1),
        false => format!("\nQueues in its last {} s:\n{lines}", span + 1),
    }
}
