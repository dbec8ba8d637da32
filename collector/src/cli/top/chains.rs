//! Every problem with its chain of waits, and the locks that have been waited for.

use ratatui::{
    style::{Style, Stylize},
    text::{Line, Span},
};

use super::theme::Theme;
use crate::{
    cli::table::{self, wrap},
    output::outline::{self, Row, RowKind},
    report::{Tone, View},
};

/// The most problems that are drawn, since all their lines are made again at each key.
const MAX_PROBLEMS: usize = 100;

/// With `has_titles`, each chain comes below its problem's text. Without, that is on screen already.
pub(super) fn lines(
    view: &View,
    has_titles: bool,
    has_all_frames: bool,
    width: usize,
    theme: Theme,
) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for problem in view.problems.iter().take(MAX_PROBLEMS).filter(|problem| has_titles || problem.chain.is_some()) {
        let title = wrap(&table::problem_line(view, problem), width).into_iter().filter(|_| has_titles);
        lines.extend(title.map(|line| Line::styled(line, theme.tone(problem.severity))));
        let rows = problem.chain.iter().flat_map(|chain| outline::of_chain(chain, 1, has_all_frames));
        lines.extend(rows.flat_map(|row| wrapped(&row, width, theme)));
        lines.push(Line::default());
    }
    for process in view.processes.iter().filter(|process| process.is_running() && !process.locks.is_empty()) {
        let name = wrap(&process.name(), width).into_iter().filter(|_| view.processes.len() > 1);
        lines.extend(name.map(|line| Line::from(line).bold()));
        lines.extend(table::locks(process).to_text().lines().map(|line| Line::from(line.to_owned())));
        lines.push(Line::default());
    }
    if view.processes.iter().any(|process| process.watched_tasks.is_some()) {
        lines.push(Line::from("`actorscope tasks` lists every watched task.").dim());
    } else {
        let why = "No task is watched, so there are no chains. They need actorscope's feature `tasks`.";
        lines.extend(wrap(why, width).into_iter().map(|line| Line::from(line).dim()));
    }
    lines
}

fn wrapped(row: &Row, width: usize, theme: Theme) -> Vec<Line<'static>> {
    let style = match row.kind {
        RowKind::Sentence => Style::new(),
        RowKind::OwnFrame => theme.accent(),
        RowKind::Library => theme.tone(Tone::Ended),
    };
    let indent = row.indent + row.marker.len();
    let line = |(nth, text)| {
        let lead = format!("{:>indent$}", if nth == 0 { &row.marker } else { "" });
        Line::from(vec![lead.dim(), Span::styled(text, style)])
    };
    wrap(&row.text, width.saturating_sub(indent)).into_iter().enumerate().map(line).collect()
}
