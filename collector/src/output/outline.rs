//! Chains, traces and tasks as indented rows, which the commands print and an incident's document holds.

use crate::{
    report::{Chain, ListedGroup, ShownFrame, Trace},
    text::{
        columns::shorten,
        format::{plural, printable, seconds},
    },
};

/// The widest that a function or a file is shown. The JSON has all of it.
const MAX_NAME_WIDTH: usize = 160;

#[cfg(feature = "cli")]
pub(crate) const HOW_TO_UNFOLD: &str = "To see the libraries' frames, add --all-frames.";

/// Its text is the app's own, and has yet to be made printable.
pub(crate) struct Row {
    pub(crate) indent: usize,
    /// It stands before the text, as a step's number does.
    pub(crate) marker: String,
    pub(crate) text: String,
    pub(crate) kind: RowKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowKind {
    Sentence,
    OwnFrame,
    Library,
}

impl Row {
    pub(crate) fn sentence(indent: usize, text: String) -> Self {
        Self { indent, marker: String::new(), text, kind: RowKind::Sentence }
    }
}

/// A row for each step, with the frames of its task or thread below it.
pub(crate) fn of_chain(chain: &Chain, indent: usize, has_all_frames: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    for (nth, step) in (1..).zip(&chain.steps) {
        rows.push(Row { marker: format!("{nth}. "), ..Row::sentence(indent, step.text.clone()) });
        for trace in &step.traces {
            // The sentence says what a lone trace is for.
            let is_one_of_several = step.traces.len() > 1;
            rows.extend(is_one_of_several.then(|| Row::sentence(indent + 5, format!("for {}", trace.what))));
            rows.extend(of_trace(trace, indent + if is_one_of_several { 7 } else { 5 }, has_all_frames));
        }
    }
    rows
}

/// The app's frames, and then the libraries' or their count.
pub(crate) fn of_trace(trace: &Trace, indent: usize, has_all_frames: bool) -> Vec<Row> {
    let row = |text, kind| Row { kind, ..Row::sentence(indent, text) };
    let mut rows = Vec::from_iter(trace.own.iter().map(|frame| row(frame_text(frame), RowKind::OwnFrame)));
    if !trace.libraries.is_empty() {
        let number = plural(trace.libraries.len() as u64, "library frame", "library frames");
        rows.push(row(if has_all_frames { number + ":" } else { format!("+ {number}") }, RowKind::Library));
    }
    let unfolded = trace.libraries.iter().filter(|_| has_all_frames);
    rows.extend(unfolded.map(|frame| Row { indent: indent + 2, ..row(frame_text(frame), RowKind::Library) }));
    rows
}

/// A row that names equal tasks, and below it their locks and what they wait for.
pub(crate) fn of_group(group: &ListedGroup, has_all_frames: bool) -> Vec<Row> {
    let (task, mut rows) = (&group.task, vec![Row::sentence(0, title(group))]);
    rows.extend(task.locks.iter().map(|claim| Row::sentence(2, claim.text.clone())));
    if let Some(stack) = &task.stack {
        let thread = task.thread.as_ref().map(|name| format!(" {}", short(name))).unwrap_or_default();
        rows.push(Row::sentence(2, format!("its thread{thread} is {}", stack.what)));
        rows.extend(of_trace(stack, 4, has_all_frames));
    }
    let is_waiting = task.state == "waiting";
    match task.awaits.as_deref() {
        None if is_waiting => rows.push(Row::sentence(2, "not traced yet".into())),
        Some([]) if is_waiting => rows.push(Row::sentence(2, "stored no waker, so nothing can wake it".into())),
        _ => {}
    }
    for trace in task.awaits.iter().flatten() {
        rows.push(Row::sentence(2, format!("{} for {}", if is_waiting { "waits" } else { "last waited" }, trace.what)));
        rows.extend(of_trace(trace, 4, has_all_frames));
    }
    rows
}

/// `3 tasks, waiting 5s to 9s: shop::pay, spawned at src/main.rs:12`.
fn title(ListedGroup { count, shortest_seconds, longest_seconds, task, .. }: &ListedGroup) -> String {
    let (one, many, began) = match &*task.kind {
        "blocking" => ("blocking task", "blocking tasks", "spawned"),
        "main" => ("main future", "main futures", "watched"),
        "request" => ("request", "requests", "watched"),
        "unwatched" => ("task that is not watched", "tasks that are not watched", "spawned"),
        "thread" => ("thread", "threads", "spawned"),
        _ => ("task", "tasks", "spawned"),
    };
    let state = if task.state == "unknown" { String::new() } else { format!(", {}", task.state) };
    let time = match shortest_seconds.zip(*longest_seconds).map(|(least, most)| [least, most].map(seconds)) {
        Some([least, most]) if least != most => format!(" for {least} to {most}"),
        Some([_, most]) if most != "0" => format!(" for {most}"),
        _ => String::new(),
    };
    let name = Some(short(&task.name)).filter(|name| !name.is_empty());
    let spawned = task.spawned.as_ref().map(|place| format!("{began} at {}", short(place)));
    let which = Vec::from_iter(name.into_iter().chain(spawned)).join(", ");
    format!("{}{state}{time}{}{which}", plural(*count, one, many), if which.is_empty() { "" } else { ": " })
}

fn frame_text(ShownFrame { function, place }: &ShownFrame) -> String {
    let known = [function].into_iter().chain(place).filter(|part| !part.is_empty());
    Vec::from_iter(known.map(|part| short(part))).join(" at ")
}

fn short(name: &str) -> String {
    shorten(name, MAX_NAME_WIDTH)
}

pub(crate) fn to_text(rows: &[Row]) -> String {
    rows.iter().map(|Row { indent, marker, text, .. }| format!("{:indent$}{marker}{}\n", "", printable(text))).collect()
}
