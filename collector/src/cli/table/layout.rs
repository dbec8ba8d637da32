//! Fits cells and text to a terminal's width. Control characters in users' text are escaped as it enters a cell.

use unicode_width::UnicodeWidthStr;

use crate::{
    report::{PointView, SeriesView, Sort, Tone},
    text::{columns::shorten, format::printable},
};

/// A name that is wider than this does not widen its column.
pub(super) const MAX_NAME_WIDTH: usize = 48;
/// On a screen at least this wide, columns of numbers get an extra space.
const WIDE_SCREEN: usize = 110;

#[derive(Clone, Copy, Debug)]
pub(in crate::cli) struct Column {
    pub(in crate::cli) title: &'static str,
    /// The column's minimum width. Numbers rarely need more, so the columns do not move as the numbers change.
    pub(super) width: usize,
    pub(super) is_number: bool,
    /// On a narrow screen, the columns with the highest value are hidden first. A column with 0 is never hidden.
    pub(super) drop_order: u8,
    pub(in crate::cli) sort: Option<Sort>,
}

#[derive(Clone, Debug)]
pub(in crate::cli) struct Cell {
    text: String,
    pub(in crate::cli) tone: Tone,
}

#[derive(Debug)]
pub(in crate::cli) struct Table {
    pub(in crate::cli) columns: Vec<Column>,
    pub(in crate::cli) rows: Vec<Vec<Cell>>,
}

impl Cell {
    pub(in crate::cli) fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: printable(text.as_ref()).into(), tone }
    }

    /// The cell's text, shortened or padded to exactly `width`.
    pub(in crate::cli) fn fitted(&self, column: &Column, width: usize) -> String {
        let text = without_repeated_type(&self.text).filter(|_| self.text.width() > width);
        pad(&shorten(text.as_ref().unwrap_or(&self.text), width), column, width)
    }
}

impl Column {
    /// The number of spaces before the column: two for text, and one for a number.
    pub(in crate::cli) fn gap(&self) -> usize {
        if self.is_number { 1 } else { 2 }
    }
}

impl Table {
    /// The table as plain text, with no cell shortened.
    pub(in crate::cli) fn to_text(&self) -> String {
        let titles = Vec::from_iter(self.columns.iter().map(|column| Cell::new(column.title, Tone::Calm)));
        let widths = Vec::from_iter((0..self.columns.len()).map(|nth| self.natural_width(nth)));
        let line = |row: &Vec<Cell>| {
            let cells = row.iter().zip(&self.columns).zip(&widths).filter(|((_, column), _)| !column.title.is_empty());
            let cells = Vec::from_iter(cells.map(|((cell, column), &width)| pad(&cell.text, column, width)));
            cells.join("  ").trim_end().to_owned() + "\n"
        };
        std::iter::once(&titles).chain(&self.rows).map(line).collect()
    }

    /// The columns that fit in `room`, each by its index and with its width. The last takes what is left.
    pub(in crate::cli) fn fit(&self, room: usize) -> Vec<(usize, usize)> {
        let least = |(nth, column): (usize, &Column)| {
            (
                nth,
                if column.is_number {
                    self.natural_width(nth) + usize::from(room >= WIDE_SCREEN)
                } else {
                    column.width
                },
            )
        };
        let mut shown = Vec::from_iter(self.columns.iter().enumerate().map(least));
        let used = |shown: &[(usize, usize)]| {
            shown.iter().map(|&(nth, width)| width + if nth == 0 { 0 } else { self.columns[nth].gap() }).sum::<usize>()
        };
        while used(&shown) > room
            && let Some(at) = (0..shown.len()).max_by_key(|&at| self.columns[shown[at].0].drop_order)
            && self.columns[shown[at].0].drop_order > 0
        {
            shown.remove(at);
        }
        for at in 0..shown.len() {
            let (left, (nth, width)) = (room.saturating_sub(used(&shown)), shown[at]);
            let is_last = at + 1 == shown.len() && !self.columns[nth].is_number;
            shown[at].1 += if is_last { left } else { left.min(self.natural_width(nth).saturating_sub(width)) };
        }
        shown
    }

    fn natural_width(&self, nth: usize) -> usize {
        let widest = self.rows.iter().map(|row| row[nth].text.width()).max().unwrap_or(0);
        widest.min(MAX_NAME_WIDTH).max(self.columns[nth].width)
    }
}

fn pad(text: &str, column: &Column, width: usize) -> String {
    let space = " ".repeat(width.saturating_sub(text.width()));
    if column.is_number { space + text } else { text.to_owned() + &space }
}

/// Shortens `orders/orders-1` to `orders-1`, since a generated pid already names its type.
fn without_repeated_type(text: &str) -> Option<String> {
    let (before, pid) = text.split_once('/')?;
    let (actor_type, _) = pid.rsplit_once('-')?;
    Some(before.strip_suffix(actor_type).filter(|lead| lead.is_empty() || lead.ends_with("→ "))?.to_owned() + pid)
}

/// Breaks at spaces, and makes the text printable.
pub(in crate::cli) fn wrap(text: &str, width: usize) -> Vec<String> {
    let text = printable(text);
    let mut words = text.split(' ').map(|word| shorten(word, width));
    let mut lines = Vec::from_iter(words.next());
    for word in words {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", &word]),
            _ => lines.push(word),
        }
    }
    lines
}

/// A series' value for each of the `seconds` up to `end`, each `repeats` times over.
pub(in crate::cli) fn track(
    series: &SeriesView,
    end: u32,
    seconds: u32,
    repeats: usize,
    value: fn(&PointView) -> Option<f64>,
) -> Vec<Option<f64>> {
    let at = |ago: u32| series.points.iter().find(|point| end.checked_sub(ago) == Some(point.time)).and_then(value);
    (0..seconds).rev().flat_map(|ago| std::iter::repeat_n(at(ago), repeats)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_left_out_only_where_the_pid_repeats_it() {
        assert_eq!(without_repeated_type("→ orders/orders-1").as_deref(), Some("→ orders-1"));
        assert_eq!(["backorders/orders-1", "payments/p-3"].map(without_repeated_type), [None, None]);
    }
}
