//! A document as Markdown with GitHub's tables, for a post-mortem.

use super::{
    blocks::{Block, Document, Fact, Table, time_of_day},
    chart::{Chart, moment},
};
use crate::{output::outline, text::format::printable};

pub(crate) fn write(document: &Document) -> String {
    let of_block = |block: &Block| match block {
        Block::Heading(title, _) => format!("## {}\n", escape(title)),
        Block::Subheading(title) => format!("### {}\n", escape(title)),
        Block::Paragraph(text) => format!("{}\n", escape(text)),
        Block::Facts(facts) => facts.iter().map(|(term, fact)| format!("- **{term}:** {}\n", of_fact(fact))).collect(),
        Block::Outline(rows) => fenced(&outline::to_text(rows)),
        Block::Table(table) => of_table(table),
        Block::Charts(charts) => {
            let of_chart = |chart: &Chart| {
                let [from, to] = chart.span.map(|it| time_of_day(moment(it)));
                let lines = chart.to_lines().into_iter().map(|line| format!("{}\n", printable(&line)));
                format!("{}, {from} to {to} UTC:\n\n{}", chart.title, fenced(&String::from_iter(lines)))
            };
            Vec::from_iter(charts.iter().map(of_chart)).join("\n")
        }
    };
    let head = format!("# {}\n\nIncident {}, {}.\n", escape(&document.title), escape(&document.id), document.status.0);
    Vec::from_iter([head].into_iter().chain(document.blocks.iter().map(of_block))).join("\n")
}

fn of_fact(fact: &Fact) -> String {
    let text = fact.to_text();
    let is_plain = !text.contains(['`', '{']) && printable(&text) == text;
    if matches!(fact, Fact::Code(_) | Fact::Runbook(_)) && is_plain { format!("`{text}`") } else { escape(&text) }
}

fn of_table(Table { columns, rows }: &Table) -> String {
    let line = |cells: &mut dyn Iterator<Item = String>| format!("| {} |\n", Vec::from_iter(cells).join(" | "));
    let head = line(&mut columns.iter().map(|(title, _)| escape(title)));
    let rule = line(&mut columns.iter().map(|&(_, is_number)| if is_number { "--:" } else { "---" }.into()));
    head + &rule + &String::from_iter(rows.iter().map(|row| line(&mut row.iter().map(|cell| escape(&cell.text)))))
}

/// The fence is longer than any run of backticks in the text, which therefore cannot close it.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{text}{fence}\n")
}

/// Escapes what would be markup, a link, a template or an escape sequence, and leaves the rest easy to read and edit.
fn escape(text: &str) -> String {
    let chars = Vec::from_iter(printable(text).chars());
    let leading_digits = chars.iter().take_while(|c| c.is_ascii_digit()).count();
    let is_in_word =
        |at: usize| at > 0 && chars[at - 1].is_alphanumeric() && chars.get(at + 1).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '{' | '}' | '$' | '@' => true,
            '_' => !is_in_word(at),
            // These start a list or a rule.
            '-' | '+' | '=' => at == 0,
            ')' => at == leading_digits,
            '.' => at == leading_digits || chars[..at].ends_with(&['w'; 3]),
            ':' => chars.get(at + 1) == Some(&'/'),
            _ => false,
        };
        match c {
            // An indented line would be code.
            ' ' if at == 0 => escaped += "&#32;",
            _ => escaped.extend(is_markup.then_some('\\').into_iter().chain([c])),
        }
    }
    escaped
}
