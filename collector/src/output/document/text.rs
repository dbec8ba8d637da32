//! A document as plain lines, for a terminal.

use unicode_width::UnicodeWidthStr;

use super::{
    blocks::{Block, Document, Table, time_of_day},
    chart::{Chart, moment},
};
use crate::{
    output::outline,
    text::{columns::padded, format::printable},
};

pub(crate) fn write(document: &Document) -> String {
    let line = |text: &str| format!("{}\n", printable(text));
    let of_block = |block: &Block| match block {
        Block::Heading(title, _) => format!("\n{}", line(&format!("== {title}"))),
        Block::Subheading(title) => format!("\n{}", line(&format!("{title}:"))),
        Block::Paragraph(text) => line(text),
        Block::Facts(facts) => {
            let width = facts.iter().map(|(term, _)| term.width()).max().unwrap_or(0);
            facts.iter().map(|(term, fact)| line(&format!("  {term:width$}  {}", fact.to_text()))).collect()
        }
        Block::Outline(rows) => outline::to_text(rows),
        Block::Table(table) => of_table(table),
        Block::Charts(charts) => {
            let of_chart = |chart: &Chart| {
                let [from, to] = chart.span.map(|it| time_of_day(moment(it)));
                let lines = chart.to_lines().into_iter().map(|it| line(&format!("  {it}")));
                format!("{}, {from} to {to} UTC:\n{}", chart.title, String::from_iter(lines))
            };
            charts.iter().map(of_chart).collect()
        }
    };
    let head = line(&format!("{} ({}; incident {})", document.title, document.status.0, document.id));
    head + &String::from_iter(document.blocks.iter().map(of_block))
}

fn of_table(Table { columns, rows }: &Table) -> String {
    let head = Vec::from_iter(columns.iter().map(|(title, _)| title.to_uppercase()));
    let rows = rows.iter().map(|row| row.iter().map(|cell| printable(&cell.text).into_owned()).collect());
    padded(&Vec::from_iter([head].into_iter().chain(rows)), &Vec::from_iter(columns.iter().map(|column| column.1)))
}
