//! A process's tasks as plain lines.

use crate::{
    cli::table,
    output::outline::{self, Row},
    report::{ProcessReport, TaskListing, UnixTime},
    text::format::{count, plural, printable},
};

const HOW_TO_WATCH: &str = "No task is watched. To watch some, turn on actorscope's feature `tasks`, call \
    actorscope::init, and spawn with actorscope::task::spawn. They are listed within seconds of the first spawn.";
const NONE_STORED: &str =
    "This report does not list its tasks. A crash report does, as does `actorscope tasks --json`.";

pub(super) fn of_process(process: &ProcessReport, now: UnixTime, has_all_frames: bool) -> String {
    let heading = format!("{}: {}", process.name(), table::process_status(process, now));
    let Some(listing) = process.task_listing(usize::MAX) else {
        let why = if process.watched_tasks.is_some() { NONE_STORED } else { HOW_TO_WATCH };
        return format!("{}\n{why}\n", printable(&heading));
    };
    let mut rows = vec![Row::sentence(0, format!("{heading}; {}", plural(listing.count, "task", "tasks")))];
    rows.extend(listing.lost_wake_ups.iter().map(|lost| Row::sentence(0, format!("WARNING  {}", lost.text))));
    for group in &listing.groups {
        rows.push(Row::sentence(0, String::new()));
        rows.extend(outline::of_group(group, has_all_frames));
    }
    let is_folded = listing.groups.iter().flat_map(|it| it.task.traces()).any(|trace| !trace.libraries.is_empty());
    let mut notes = notes(&listing);
    notes.extend((is_folded && !has_all_frames).then(|| outline::HOW_TO_UNFOLD.into()));
    rows.extend((!notes.is_empty()).then(String::new).into_iter().chain(notes).map(|note| Row::sentence(0, note)));
    outline::to_text(&rows)
}

fn notes(listing: &TaskListing) -> Vec<String> {
    let if_any =
        |tasks: u64, what: &str| (tasks > 0).then(|| format!("{} {what}", plural(tasks, "task is", "tasks are")));
    let not_traced = "not traced yet. An idle task is traced once it has waited for 5 s, a few hundred each second.";
    let left_out = format!("left out: there was room for only {} groups.", count(listing.groups.len() as u64));
    let modules = listing.modules.iter().map(|module| {
        let id =
            if module.build_id.is_empty() { "no build id".into() } else { format!("build id {}", module.build_id) };
        format!("Some frames in {} ({id}) have no names. Give their offsets to addr2line.", module.path)
    });
    let counted = [if_any(listing.not_traced, not_traced), if_any(listing.left_out, &left_out)];
    counted
        .into_iter()
        .flatten()
        .chain(listing.limits.iter().map(|limit| format!("Note: {limit}")))
        .chain(modules)
        .collect()
}
