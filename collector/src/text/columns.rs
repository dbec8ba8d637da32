//! Names and bars that fit a given number of columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Cuts from the middle, since the names of two actors tend to differ at the end.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let take = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        chars.take_while(|c| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()).collect()
    };
    let Some(room) = width.checked_sub(1) else { return String::new() };
    let (head, tail) = (take(&mut text.chars(), room / 2), take(&mut text.chars().rev(), room - room / 2));
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Draws a bar for each value, `height` lines tall, the top line first. Only a value that is not measured leaves a gap,
/// and the tallest bar does not touch the chart above.
pub(crate) fn bars(values: &[Option<f64>], height: usize) -> Vec<String> {
    let top = values.iter().flatten().fold(f64::MIN_POSITIVE, |top, &value| top.max(value));
    let eighths = |value: f64| ((value / top * (8 * height - 1) as f64).round() as usize).max(1);
    let line = |line: usize| {
        values.iter().map(|value| BLOCKS[value.map_or(0, eighths).saturating_sub(8 * line).min(8)]).collect()
    };
    (0..height).rev().map(line).collect()
}

/// Rows of printable cells as lines, each column as wide as its widest cell. Numbers stand to the right.
#[cfg(feature = "cli")]
pub(crate) fn padded(rows: &[Vec<String>], is_number: &[bool]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| it.width()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..is_number.len()).map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(is_number).map(|((cell, width), &is_number)| {
            let gap = " ".repeat(width - cell.width());
            if is_number { gap + cell } else { cell.clone() + &gap }
        });
        format!("{}\n", Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_cut_in_the_middle_and_never_through_a_wide_character() {
        assert_eq!(shorten("inventory/inventory-12", 11), "inven…ry-12");
        assert_eq!(shorten("注文処理/注文-1", 8), "注…文-1");
        assert_eq!([0, 1, 3].map(|width| shorten("abc", width)), ["", "…", "abc"]);
    }

    #[test]
    fn zero_is_drawn_and_missing_is_not() {
        assert_eq!(bars(&[Some(0.0), None, Some(4.0), Some(16.0)], 2), ["   ▇", "▁ ▄█"]);
        assert_eq!(bars(&[Some(0.0), Some(0.0)], 1), ["▁▁"]);
    }
}
