//! The screen from top to bottom: the title, what is wrong, a table or what covers it, and the keys.

use std::sync::Arc;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Paragraph, Wrap},
};
use unicode_width::UnicodeWidthStr;

use super::{
    chains, detail, markdown,
    state::{ACTORS, Page, SORTS, State, TABS},
    theme::Theme,
};
use crate::{
    cli::table::{self, Cell, wrap},
    report::{AlertRecord, Cause, ProcessReport, Sort, Tone, View},
    text::columns,
    text::format::{count, plural, printable},
};

/// The width of `CRITICAL` in its badge, and a space.
const INDENT: usize = 11;

pub(super) fn all(frame: &mut Frame<'_>, state: &mut State, theme: Theme) {
    let (area, data) = (frame.area(), state.data.clone().unwrap_or_default());
    let width = usize::from(area.width);
    let mut head = vec![title(state, &data.view, width, theme)];
    if state.page.is_none() {
        if state.detail.is_none() {
            head.extend(state.narration.iter().flat_map(|text| narration(text, width, theme)));
        }
        let room = usize::from(area.height / if state.detail.is_some() { 8 } else { 4 });
        head.extend(problems(&data.view, width, room.max(2), theme));
        head.push(Line::default());
    }
    let heights = [Constraint::Length(head.len() as u16), Constraint::Fill(1), Constraint::Length(1)];
    let [top, body, foot] = Layout::vertical(heights).areas(area);
    frame.render_widget(Paragraph::new(head), top);

    let note = if let Some((page, line)) = &mut state.page {
        state.height = body.height.into();
        let lines = match page {
            Page::Markdown(text) => markdown::reflow(text, width, theme),
            Page::Chains => chains::lines(&data.view, true, state.has_all_frames, width, theme),
        };
        draw_scrolled(frame, body, lines, line)
    } else if state.detail.is_some() {
        detail::draw(frame, body, state, theme);
        String::new()
    } else if data.view.processes.is_empty() {
        let text = state.data.as_ref().map_or("Reading…".into(), |_| format!("Waiting, with {}", state.if_empty));
        frame.render_widget(Paragraph::new(printable(&text)).wrap(Wrap { trim: true }), body);
        String::new()
    } else if state.tab > 0 && data.view.processes.iter().all(has_only_tasks) {
        let has_titles = data.view.problems.len() > 1;
        frame.render_widget(Paragraph::new(chains::lines(&data.view, has_titles, false, width, theme)), body);
        String::new()
    } else {
        draw_table(frame, body, state, &data.view, theme)
    };
    frame.render_widget(keys(state, &note, width, theme), foot);
}

fn has_only_tasks(process: &Arc<ProcessReport>) -> bool {
    process.watched_tasks.is_some() && process.actor_types.is_empty()
}

/// Draws the lines from the `first`, and returns the scroll position as a percentage.
fn draw_scrolled(frame: &mut Frame<'_>, area: Rect, mut lines: Vec<Line<'_>>, first: &mut usize) -> String {
    let (all, height) = (lines.len(), usize::from(area.height));
    *first = (*first).min(all.saturating_sub(height));
    frame.render_widget(Paragraph::new(lines.split_off(*first)), area);
    format!("{}%", 100 * all.min(*first + height) / all.max(1))
}

fn title(state: &State, view: &View, width: usize, theme: Theme) -> Line<'static> {
    let mut spans = vec![" actorscope ".bold(), " ".into()];
    for (nth, tab) in TABS.into_iter().enumerate() {
        let style = if nth == state.tab { theme.accent().reversed().bold() } else { Style::new().dim() };
        spans.push(Span::styled(format!(" {} {tab} ", nth + 1), style));
    }
    let filter = &state.query.filter;
    let within = Vec::from_iter([&filter.system, &filter.process, &filter.actor_type].into_iter().flatten().cloned());
    let right = match &view.processes[..] {
        _ if state.is_paused => Span::styled(" PAUSED ", theme.tone(Tone::Warning).reversed().bold()),
        _ if !within.is_empty() => format!("in {}", printable(&within.join(" › "))).into(),
        [] => "".into(),
        [only] => printable(&only.name()).into_owned().into(),
        all => plural(all.len() as u64, "process", "processes").into(),
    };
    spread(spans, right, width)
}

/// `right` goes at the right edge, and is cut if there is no room.
fn spread(mut spans: Vec<Span<'static>>, right: Span<'_>, width: usize) -> Line<'static> {
    let room = width.saturating_sub(spans.iter().map(Span::width).sum());
    let text = columns::shorten(&right.content, room.saturating_sub(1));
    spans.extend([" ".repeat(room.saturating_sub(text.width())).into(), Span::styled(text, right.style)]);
    Line::from(spans)
}

fn narration([text, links]: &[String; 2], width: usize, theme: Theme) -> Vec<Line<'static>> {
    let room = width.saturating_sub(INDENT);
    let mut lines = labelled("DEMO", theme.accent(), wrap(text, room), theme.accent());
    lines.extend(wrap(links, room).into_iter().map(|line| Line::from(format!("{:INDENT$}{line}", "")).dim()));
    lines
}

fn problems(view: &View, width: usize, room: usize, theme: Theme) -> Vec<Line<'static>> {
    let width = width.saturating_sub(INDENT);
    let mut lines = Vec::new();
    if let Some(worst) = view.alerts.first() {
        let text = wrap(&firing(&view.alerts), width).into_iter().take(1).collect();
        lines.extend(labelled("FIRING", theme.tone(worst.severity), text, Style::new()));
    }
    for (nth, problem) in view.problems.iter().enumerate() {
        let mut text = wrap(&table::problem_line(view, problem), width);
        if let Some(chain) = &problem.chain {
            let root = chain.root_place.as_ref().map(|place| format!("Root: {place}. ")).unwrap_or_default();
            text.extend(wrap(&format!("{root}c shows the chain."), width));
        }
        let left = view.problems.len() - nth;
        if nth > 0 && lines.len() + text.len() + usize::from(left > 1) > room {
            lines.push(Line::from(format!("{:INDENT$}and {left} more; `actorscope dump` lists them all", "")).dim());
            break;
        }
        let text = text.into_iter().take(room).collect();
        lines.extend(labelled(
            &problem.severity.as_str().to_uppercase(),
            theme.tone(problem.severity),
            text,
            Style::new(),
        ));
    }
    if lines.is_empty() && !view.processes.is_empty() {
        lines = labelled("OK", theme.good(), vec!["No problems.".into()], Style::new());
    }
    lines
}

/// `MailboxStalled ×3, cause: handler`, and so on for each alert.
fn firing(alerts: &[AlertRecord]) -> String {
    let mut names = Vec::new();
    alerts.iter().for_each(|alert| names.extend(Some(&*alert.name).filter(|name| !names.contains(name))));
    let one = |name: &str| {
        let alike = || alerts.iter().filter(|alert| alert.name == name);
        // Prefer any other cause to `WaitingOnActor`, because an actor that only waits is not the root cause.
        let cause = alike().filter_map(|it| it.cause).min_by_key(|&it| it == Cause::WaitingOnActor).map(Cause::as_str);
        let times = Some(alike().count()).filter(|&times| times > 1).map(|times| format!(" ×{times}"));
        format!("{name}{}{}", times.unwrap_or_default(), cause.map(|it| format!(", cause: {it}")).unwrap_or_default())
    };
    Vec::from_iter(names.into_iter().map(one)).join(" · ")
}

fn labelled(label: &str, badge: Style, lines: Vec<String>, style: Style) -> Vec<Line<'static>> {
    let line = |(nth, text): (usize, String)| match nth {
        0 => {
            vec![Span::styled(format!(" {label:<8} "), badge.reversed().bold()), " ".into(), Span::styled(text, style)]
        }
        _ => vec![" ".repeat(INDENT).into(), Span::styled(text, style)],
    };
    lines.into_iter().enumerate().map(line).map(Line::from).collect()
}

/// Returns which rows are on screen.
fn draw_table(frame: &mut Frame<'_>, area: Rect, state: &mut State, view: &View, theme: Theme) -> String {
    let entries = table::entries(view, state.tab, &state.query);
    let (cursor, height) = (state.cursor(&entries), usize::from(area.height.saturating_sub(1)).max(1));
    let first =
        state.first_row.min(entries.len().saturating_sub(height)).clamp((cursor + 1).saturating_sub(height), cursor);
    (state.first_row, state.height) = (first, height);
    let (shown, has_process) = (&entries[first..entries.len().min(first + height)], view.processes.len() > 1);
    let shown_table = match state.tab {
        0 => table::processes(shown, view.time),
        ACTORS => table::actors(shown, has_process),
        _ => table::types(shown, has_process),
    };

    let widths = shown_table.fit(area.width.into());
    let mut put = |row: usize, cells: &[Cell], style: &dyn Fn(usize, &Cell) -> Style| {
        let line = Rect { y: area.y + row as u16, height: 1, ..area }.intersection(area);
        // Each cell is positioned separately, so a cell whose width the terminal measures differently cannot misalign
        // the rest.
        let mut x = 0;
        for &(nth, width) in &widths {
            let (column, cell) = (&shown_table.columns[nth], &cells[nth]);
            let gap = if nth == 0 { 0 } else { column.gap() };
            let place = Rect { x: line.x + x, width: (gap + width) as u16, ..line }.intersection(line);
            frame.render_widget(Block::new().style(style(nth, cell)), place);
            frame.render_widget(Span::from(" ".repeat(gap) + &cell.fitted(column, width)), place);
            x += (gap + width) as u16;
        }
    };
    let titles = Vec::from_iter(shown_table.columns.iter().map(|column| Cell::new(column.title, Tone::Calm)));
    let is_sorted_by =
        |nth: usize| shown_table.columns[nth].sort == Some(state.query.sort) && state.query.sort != Sort::Trouble;
    put(0, &titles, &|nth, _| if is_sorted_by(nth) { theme.accent().bold() } else { Style::new().bold() });
    for (row, cells) in shown_table.rows.iter().enumerate() {
        let of_cursor = theme.tone(shown[row].tone.max(Tone::Calm)).reversed();
        put(row + 1, cells, &|_, cell| if first + row == cursor { of_cursor } else { theme.tone(cell.tone) });
    }

    let admitted = view.processes.iter().filter(|it| state.query.filter.admits_process(&it.actor_system, &it.process));
    let all = admitted.filter(|_| state.tab == ACTORS).filter_map(|process| process.matching).sum::<u64>();
    match entries.len() as u64 {
        0 => "nothing matches".into(),
        rows => format!("{} of {}", cursor + 1, count(all.max(rows))),
    }
}

fn keys(state: &State, note: &str, width: usize, theme: Theme) -> Line<'static> {
    let (text, sort) = (printable(&state.query.filter.text), SORTS.iter().find(|(sort, _)| *sort == state.query.sort));
    let sort = format!("by {}{}", sort.map_or("", |(_, name)| name), if state.query.is_reversed { " ↑" } else { "" });
    let filter = if text.is_empty() && !state.is_typing { "filter".into() } else { format!("\"{text}\"") };
    let keys: &[(&str, &str)] = match () {
        () if state.is_typing => &[("/", &filter), ("Enter", "keep"), ("Esc", "clear")],
        () if matches!(state.page, Some((Page::Chains, _))) => {
            &[("↑↓", "scroll"), ("↵", "library frames"), ("Esc", "back"), ("r", "runbook"), ("q", "quit")]
        }
        () if state.page.is_some() => &[("↑↓", "scroll"), ("Esc", "back"), ("q", "quit")],
        () if state.detail.is_some() => {
            &[("Esc", "back"), ("↑↓", "other actors"), ("w", "follow the wait"), ("r", "runbook"), ("q", "quit")]
        }
        () => &[
            ("q", "quit"),
            ("?", "help"),
            ("↵", "open"),
            ("s", &sort),
            ("/", &filter),
            ("r", "runbook"),
            ("p", "pause"),
            ("c", "chains"),
        ],
    };
    let mut spans = Vec::new();
    for (key, does) in keys {
        let next = [Span::styled(key.to_string(), theme.accent().bold()), format!(" {does}  ").into()];
        if spans.iter().chain(&next).map(Span::width).sum::<usize>() + note.width() < width {
            spans.extend(next);
        }
    }
    spread(spans, note.to_owned().dim(), width)
}
