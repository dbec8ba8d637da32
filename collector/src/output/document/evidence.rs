//! One snapshot of an incident: its problems, who waited on whom, the actors, and the tasks.

use std::collections::HashSet;

use super::blocks::{Block, Cell, Table};
use crate::{
    output::outline::{self, Row},
    report::{ActorReport, Chain, ProcessReport, TypeReport, View, WaitReport},
    text::format::{count, plural, seconds},
};

const MAX_ACTORS: usize = 25;
const MAX_GROUPS: usize = 12;
/// A longer chain of waits is indented no further.
const MAX_DEPTH: usize = 8;

/// `told` is the chain that the document has already given.
pub(super) fn of(view: &View, told: Option<&Chain>, has_all_frames: bool) -> Vec<Block> {
    let mut blocks = Vec::new();
    let root = |chain: &Chain| (chain.cause, chain.root_place.clone());
    for problem in &view.problems {
        blocks.push(Block::Paragraph(problem.text.clone()));
        let untold = problem.chain.iter().filter(|chain| told.map(root) != Some(root(chain)));
        blocks.extend(untold.map(|chain| Block::Outline(outline::of_chain(chain, 0, has_all_frames))));
    }
    let Some(process) = view.processes.first() else { return blocks };
    if !process.waits.is_empty() {
        blocks.extend([Block::Subheading("Who waited on whom".into()), Block::Outline(waits(&process.waits))]);
    }
    if process.actors().next().is_some() {
        blocks.extend([Block::Subheading("Actors".into()), Block::Table(actors(process))]);
    }
    if let Some(tasks) = process.tasks.as_ref().filter(|tasks| !tasks.groups.is_empty()) {
        let groups = &tasks.groups[..tasks.groups.len().min(MAX_GROUPS)];
        let shown = groups.iter().map(|group| group.count).fold(0, u64::saturating_add);
        let all = plural(tasks.count, "task", "tasks");
        let title = if shown < tasks.count { format!("{} of its {all}", count(shown)) } else { format!("Its {all}") };
        let rows = groups.iter().flat_map(|group| outline::of_group(group, has_all_frames));
        blocks.extend([Block::Subheading(title), Block::Outline(rows.collect())]);
    }
    blocks
}

/// Each root, and below each actor those that wait on it.
fn waits(waits: &[WaitReport]) -> Vec<Row> {
    let (mut rows, mut told, mut roots) = (Vec::new(), HashSet::new(), HashSet::new());
    for root in waits.iter().map(|wait| &wait.root).filter(|root| roots.insert(*root)) {
        let is_cycle = waits.iter().any(|wait| wait.actor == *root);
        let what = if is_cycle { "was in a cycle of waits" } else { "was the root, and waited on no actor" };
        rows.push(Row::sentence(0, format!("{root} {what}")));
        let behind = |actor| waits.iter().rev().filter(move |wait| wait.on == actor);
        let mut next = Vec::from_iter(behind(root.clone()).map(|wait| (wait, 1)));
        while let Some((wait, depth)) = next.pop() {
            if told.insert(&wait.actor) {
                let what = if wait.r#for == "reply" { "a reply from" } else { "room in" };
                let text = format!("{} waited for {what} {}", wait.actor, wait.on);
                rows.push(Row { marker: "↑ ".into(), ..Row::sentence(2 * depth.min(MAX_DEPTH), text) });
                next.extend(behind(wait.actor.clone()).map(|wait| (wait, depth + 1)));
            }
        }
    }
    rows
}

fn actors(process: &ProcessReport) -> Table {
    let mut all = Vec::from_iter(process.actors());
    all.sort_by_key(|(_, it)| std::cmp::Reverse((it.state.as_ref().map_or(0, |state| state.rank), it.length())));
    let or_dash = |value: Option<String>| Cell::from(value.unwrap_or_else(|| "–".into()));
    let row = |(of_type, actor): (&TypeReport, &ActorReport)| {
        let capacity = actor.mailbox_capacity.map(|it| format!(" / {}", count(it))).unwrap_or_default();
        let running =
            actor.handler_running_seconds.filter(|&time| time > 0.0).map(|it| format!(" for {}", seconds(it)));
        vec![
            of_type.name_of(actor).into(),
            actor.state.as_ref().map_or("OK", |state| &state.word).to_owned().into(),
            or_dash(actor.mailbox_queue_length.user.map(|length| count(length) + &capacity)),
            or_dash(actor.mailbox_oldest_message_age_seconds.map(seconds)),
            or_dash(actor.message_type.as_ref().map(|it| format!("{it}{}", running.unwrap_or_default()))),
        ]
    };
    let columns = [("Actor", false), ("State", false), ("Queue", true), ("Oldest", true), ("Handling", false)];
    let columns = columns.map(|(title, is_number)| (title.into(), is_number)).into();
    Table { columns, rows: all.into_iter().take(MAX_ACTORS).map(row).collect() }
}
