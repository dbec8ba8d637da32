//! A view as plain lines: the problems in words, then a table for each process.

use std::{fmt::Write, slice, sync::Arc};

use crate::{
    cli::table,
    output::outline,
    report::{ActorQuery, ActorReport, Chain, HistoryView, ProcessReport, Role, Tone, UnixTime, View},
    text::columns,
    text::format::{count, plural, printable, time},
};

/// A stored report that is older than this says when it is from.
const FRESH_SECONDS: u64 = 5;
/// The most queues that are drawn.
const MAX_DRAWN_QUEUES: usize = 8;

pub(super) fn report(view: &View, has_all_frames: bool) -> String {
    let mut text = as_of(view) + &problems(view, has_all_frames) + &processes(view, has_all_frames);
    let has_mailboxes = view.processes.iter().any(|it| it.watched_tasks.is_none() || !it.actor_types.is_empty());
    text.extend(view.history.as_ref().filter(|_| has_mailboxes).map(last_minute));
    if let Some(first) = view.problems.first() {
        let _ = writeln!(text, "\nWhat to do: actorscope runbook {}", printable(&first.runbook));
    }
    let mut steps = view.problems.iter().flat_map(|problem| &problem.chain).flat_map(|chain| &chain.steps);
    if !has_all_frames && steps.any(|step| step.traces.iter().any(|trace| !trace.libraries.is_empty())) {
        let _ = writeln!(text, "{} For every task, run `actorscope tasks`.", outline::HOW_TO_UNFOLD);
    }
    text
}

/// A line that says when a stored report is from, or nothing for a fresh one.
pub(in crate::cli) fn as_of(view: &View) -> String {
    let age = UnixTime::now().since(view.time);
    match age.as_secs() {
        ..FRESH_SECONDS => String::new(),
        _ => format!("As of {}, {} ago.\n", humantime::format_rfc3339_seconds(view.time.0), time(age)),
    }
}

pub(in crate::cli) fn body(view: &View) -> String {
    problems(view, false) + &processes(view, false)
}

fn problems(view: &View, has_all_frames: bool) -> String {
    let mut text = String::new();
    for problem in &view.problems {
        let line = format!("{:<8} {}", problem.severity.as_str().to_uppercase(), table::problem_line(view, problem));
        let _ = writeln!(text, "{}", printable(&line));
        text.extend(problem.chain.iter().map(|chain| outline::to_text(&outline::of_chain(chain, 2, has_all_frames))));
    }
    if view.problems.is_empty() {
        text += "No problems.\n";
    }
    text
}

fn processes(view: &View, has_all_frames: bool) -> String {
    let mut text = String::new();
    for process in &view.processes {
        let _ = writeln!(text, "\n{}", printable(&heading(process, view.time)));
        let own = table::entries_of(slice::from_ref(process), 2, &ActorQuery::default());
        if !own.is_empty() {
            text += &table::actors(&own, false).to_text();
        }
        text.extend(at_rest(process));
        if let Some(all) = process.matching.filter(|&all| all > own.len() as u64) {
            let (shown, all) = (count(own.len() as u64), count(all));
            let _ = writeln!(
                text,
                "These are the worst {shown} of {all}. For others, use --type, --pid, --limit or --all."
            );
        }
        if !process.locks.is_empty() {
            text += &table::locks(process).to_text();
        }
        if !process.is_running() {
            text += &last_hangs(process, view, has_all_frames);
        }
    }
    text
}

/// The chains of an ended process that no problem has told.
fn last_hangs(process: &ProcessReport, view: &View, has_all_frames: bool) -> String {
    let untold =
        process.last_hangs().filter(|(_, chain)| view.problems.iter().all(|it| it.chain.as_ref() != Some(chain)));
    let tell = |(what, chain): (String, &Arc<Chain>)| {
        format!("{}:\n{}", printable(&what), outline::to_text(&outline::of_chain(chain, 2, has_all_frames)))
    };
    untold.map(tell).collect()
}

/// Says why a plain channel that takes nothing is no problem, since its reader may well have expected one.
fn at_rest(process: &ProcessReport) -> Option<String> {
    let rests = |actor: &ActorReport| {
        actor.mailbox_info.is_some_and(|info| info.role == Role::Channel)
            && actor.mailbox_overdue_seconds == Some(0.0)
            && actor.state.as_ref().is_some_and(|state| state.tone == Tone::Calm)
    };
    let mut resting = process.actors().filter(|(_, actor)| rests(actor));
    let first = resting.next().map(|(of_type, actor)| of_type.name_of(actor))?;
    let who = match resting.count() as u64 {
        0 => format!("{first} is"),
        others => format!("{first} and {} are", plural(others, "other", "others")),
    };
    let why = "nothing is taken, but nobody is known to be kept waiting, as with a pool or a batch";
    Some(format!("{} at rest: {why}.\n", printable(&who)))
}

fn heading(process: &ProcessReport, now: UnixTime) -> String {
    let actors = process.actor_types.iter().map(|of_type| of_type.mailboxes).fold(0, u64::saturating_add);
    let (actors, queued) = (plural(actors, "actor", "actors"), plural(process.queued(), "message", "messages"));
    let has = match process.watched_tasks.map(|tasks| plural(tasks, "task", "tasks")) {
        Some(tasks) if process.actor_types.is_empty() => tasks,
        Some(tasks) => format!("{actors}, {queued} queued, {tasks}"),
        None => format!("{actors}, {queued} queued"),
    };
    format!("{}: {}; {has}", process.name(), table::process_status(process, now))
}

fn last_minute(history: &HistoryView) -> String {
    let times = history.series.iter().flat_map(|series| &series.points).map(|point| point.time);
    let Some((end, span)) = times.clone().max().zip(times.min()).map(|(end, start)| (end, (end - start).min(59)))
    else {
        return String::new();
    };
    let mut drawn = Vec::from_iter(history.series.iter().filter_map(|series| {
        let peak = series.points.iter().filter_map(|point| point.length).max().filter(|&peak| peak > 0)?;
        let lengths = table::track(series, end, span + 1, 1, |point| point.length.map(|length| length as f64));
        let name = format!("{}/{}", series.actor_type, series.pid.as_ref()?);
        Some((peak, format!("{}  {}, up to {}\n", columns::bars(&lengths, 1)[0], printable(&name), count(peak))))
    }));
    drawn.sort_by_key(|(peak, _)| std::cmp::Reverse(*peak));
    let lines: String = drawn.into_iter().take(MAX_DRAWN_QUEUES).map(|(_, line)| line).collect();
    match lines.is_empty() {
        true => format!("\nNothing was seen queued in its last {} s.\n", span + 1),
        false => format!("\nQueues in its last {} s:\n{lines}", span + 1),
    }
}
