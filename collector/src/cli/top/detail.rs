//! One actor: its figures, whom it waits on, its last minute, and how long its messages have waited.

use ratatui::{
    Frame,
    layout::Rect,
    style::Stylize,
    text::{Line, Span},
    widgets::Paragraph,
};

use super::{state::State, theme::Theme};
use crate::{
    cli::table::{self, Entry, wrap},
    report::{ActorReport, Histogram, PointView, ProcessReport, SeriesView, Tone, TypeReport},
    text::columns,
    text::format::{count, plural, printable, seconds},
};

const LABEL: usize = 8;
/// Room to the right of a sparkline, for its highest value.
const SCALE_WIDTH: usize = 12;
/// The most links of a chain that are spelt out.
const MAX_LINKS: usize = 6;

pub(super) fn draw(frame: &mut Frame<'_>, area: Rect, state: &State, theme: Theme) {
    let (Some(data), Some(entry @ Entry { actor: Some(actor), .. })) = (&state.data, state.detailed()) else {
        let name = state.detail.as_deref().unwrap_or_default().get(2..).unwrap_or_default().join("/");
        return frame.render_widget(Line::from(format!("{} is no longer there.", printable(&name))), area);
    };
    let (width, process) = (usize::from(area.width).saturating_sub(LABEL), entry.process);
    let place = format!("  {}, {}", process.name(), table::process_status(process, data.view.time));
    let name = Span::styled(printable(&entry.name()).into_owned(), theme.tone(entry.tone).bold());
    let mut lines = vec![Line::from(vec![name, printable(&place).into_owned().dim()])];
    let mut say = |label: &str, text: Option<String>, tone: Tone| {
        lines.extend(text.iter().flat_map(|text| labelled(label, wrap(text, width), theme.tone(tone))));
    };
    say("now", Some(now(actor)), entry.tone);
    let steps = actor.stall_info.iter().flat_map(|stall| &stall.chain).flat_map(|chain| &chain.steps);
    for (nth, step) in steps.enumerate() {
        say(if nth == 0 { "why" } else { "" }, Some(format!("{}. {}", nth + 1, step.text)), Tone::Calm);
    }
    say("waits", chain(process, &entry.name()), Tone::Warning);
    say("holds", waiters(process, &entry.name(), actor), Tone::Calm);
    say("queue", queue(actor), Tone::Calm);
    let dwell = actor.dwell().map(|it| [it.p50, it.p95, it.p99].map(seconds));
    say("dwell", dwell.map(|[p50, p95, p99]| format!("p50 {p50}, p95 {p95}, p99 {p99}")), Tone::Calm);
    say("type", entry.of_type.and_then(whole_distribution), Tone::Calm);

    // The height left after two headings and an axis goes to four sparklines and a histogram that is twice as tall as a
    // sparkline.
    let room = usize::from(area.height).saturating_sub(lines.len() + 3);
    let (height, has_gaps) = ((room / 7).clamp(1, 3), room >= 9);
    let heading = |lines: &mut Vec<Line<'static>>, text: &'static str| {
        lines.extend(has_gaps.then(Line::default).into_iter().chain([Line::from(text).bold()]));
    };
    if let Some(series) =
        data.history.iter().flat_map(|history| &history.series).find(|it| it.pid.as_ref() == Some(&actor.pid))
    {
        heading(&mut lines, "The last minute");
        lines.extend(sparklines(series, width.saturating_sub(SCALE_WIDTH), height, theme));
    }
    if let Some(histogram) = actor.dwell_histogram.as_ref().filter(|histogram| histogram.count() > 0) {
        heading(&mut lines, "How long its messages waited");
        let height = usize::from(area.height).saturating_sub(lines.len() + 1).clamp(1, 8);
        lines.extend(distribution(histogram, width, height, theme));
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn labelled(label: &str, lines: Vec<String>, style: ratatui::style::Style) -> Vec<Line<'static>> {
    let label = |nth: usize| format!("{:LABEL$}", if nth == 0 { label } else { "" }).dim();
    lines.into_iter().enumerate().map(|(nth, text)| Line::from(vec![label(nth), Span::styled(text, style)])).collect()
}

fn now(actor: &ActorReport) -> String {
    let at = match (&actor.message_type, actor.handler_running_seconds) {
        (Some(message), Some(time)) if time > 0.0 => format!("in {message} for {}", seconds(time)),
        (Some(message), _) => format!("in {message}"),
        _ if actor.mailbox_suspension_state == Some(1) => "suspended".into(),
        (_, None) => "its handler is not measured".into(),
        _ => "in no handler".into(),
    };
    actor.stall_info.iter().fold(at, |at, stall| format!("{at}; cause: {}", stall.cause.as_str()))
}

fn whole_distribution(of_type: &TypeReport) -> Option<String> {
    let all = of_type.dwell_distribution.as_ref()?;
    let [p50, p90, p99, p99_9, p99_99, max] = [all.p50, all.p90, all.p99, all.p99_9, all.p99_99, all.max].map(seconds);
    let messages = plural(all.messages, "message", "messages");
    Some(format!(
        "dwell of all {messages}: p50 {p50}, p90 {p90}, p99 {p99}, p99.9 {p99_9}, p99.99 {p99_99}, longest {max}"
    ))
}

fn queue(actor: &ActorReport) -> Option<String> {
    let parts = [
        Some(
            count(actor.mailbox_queue_length.user?)
                + &actor.mailbox_capacity.map_or(", unbounded".into(), |most| format!(" of {}", count(most))),
        ),
        actor.mailbox_queue_length_peak.user.map(|peak| format!("peak {}", count(peak))),
        actor
            .mailbox_oldest_message_age_seconds
            .filter(|&age| age > 0.0)
            .map(|age| format!("oldest {} or more", seconds(age))),
        actor
            .mailbox_queue_length
            .system
            .filter(|&length| length > 0)
            .map(|length| format!("{} in the system queue", count(length))),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

/// `on inventory/i-1 for room → on payments/p-3 for a reply, the root: Charge 4m 12s`.
fn chain(process: &ProcessReport, name: &str) -> Option<String> {
    let (mut wait, mut seen, mut links) = (process.wait_of(name)?, vec![name.to_owned()], Vec::new());
    let end = loop {
        let on = wait.on.to_string();
        links.push(format!("on {on} for {}", if wait.r#for == "reply" { "a reply" } else { "room" }));
        match process.wait_of(&on) {
            _ if seen.contains(&on) => break ", which closes a cycle: deadlock".into(),
            Some(_) if links.len() == MAX_LINKS => break format!(" → … → {}", wait.root),
            Some(next) => wait = next,
            None => {
                let root =
                    process.actors().find(|(of, it)| (&of.actor_type, &it.pid) == (&wait.on.actor_type, &wait.on.pid));
                let activity = root.map(|(_, root)| table::activity(root)).filter(|activity| !activity.is_empty());
                break format!(", the root{}", activity.map(|activity| format!(": {activity}")).unwrap_or_default());
            }
        }
        seen.push(on);
    };
    Some(links.join(" → ") + &end)
}

/// Describes the actors that wait on this actor.
fn waiters(process: &ProcessReport, name: &str, actor: &ActorReport) -> Option<String> {
    let waiting = process.waits.iter().filter(|wait| wait.on.to_string() == name).map(|wait| wait.actor.to_string());
    let (named, direct) = (Vec::from_iter(waiting.clone().take(3)).join(", "), waiting.count());
    let more = actor.actors_waiting.get().unwrap_or(0).max(direct as u64) - direct.min(3) as u64;
    let more = if more > 0 { format!(", and {}", plural(more, "more actor", "more actors")) } else { String::new() };
    (direct > 0).then(|| named + &more)
}

fn sparklines(series: &SeriesView, width: usize, height: usize, theme: Theme) -> Vec<Line<'static>> {
    type Measure = (&'static str, fn(&PointView) -> Option<f64>, fn(f64) -> String);
    let whole = |value: f64| count(value.round() as u64);
    let measures: [Measure; 4] = [
        ("queue", |point| point.length.map(|length| length as f64), whole),
        ("p95", |point| point.p95, seconds),
        ("in/s", |point| point.enqueued_per_second, whole),
        ("out/s", |point| point.dequeued_per_second, whole),
    ];
    let end = series.points.last().map_or(0, |point| point.time);
    let chart = |(nth, (label, value, words)): (usize, Measure)| {
        let values = table::track(series, end, width.min(60) as u32, (width / 60).max(1), value);
        let top = values.iter().flatten().copied().reduce(f64::max);
        let mut lines = labelled(label, columns::bars(&values, height), theme.chart(nth));
        lines[0].push_span(top.map_or(" -".into(), |top| format!(" ≤ {}", words(top))).dim());
        lines
    };
    measures.into_iter().enumerate().flat_map(chart).collect()
}

fn distribution(histogram: &Histogram, width: usize, height: usize, theme: Theme) -> Vec<Line<'static>> {
    let each = (width / Histogram::BUCKETS).clamp(1, 4);
    let counts = histogram.buckets().map(|(_, count)| (count > 0).then_some(count as f64));
    let counts = Vec::from_iter(counts.flat_map(|count| std::iter::repeat_n(count, each)));
    let mut lines = labelled("", columns::bars(&counts, height), theme.chart(1));
    // A label starts under the bucket that it is the upper bound of.
    let step = 6_usize.div_ceil(each).next_multiple_of(3);
    let label = |(bound, _): (f64, u64)| format!("{:1$}", seconds(bound).replace(" 0s", ""), step * each);
    lines.extend(labelled(
        "up to",
        vec![histogram.buckets().step_by(step).map(label).collect()],
        theme.tone(Tone::Ended),
    ));
    lines
}
