//! A document as one HTML file that needs no other file, no script and no server.

use std::fmt::Write;

use super::{
    blocks::{Block, Cell, Document, Fact, Table, date_and_time, time_of_day},
    chart::{Chart, moment},
};
use crate::{
    output::outline::{Row, RowKind},
    text::format::printable,
};

/// Nothing loads from elsewhere, and no script runs but the collector's own.
pub(crate) const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self'; base-uri 'none'; form-action 'none'";

/// For a page that the collector serves one level down. It applies the theme that was chosen on the main page.
pub(crate) const THEME_SCRIPT: &str =
    if cfg!(feature = "cli") { "<script type=module src=../page/document.js blocking=render></script>" } else { "" };

/// The size of a chart's drawing, which is stretched to fit.
const CHART_SIZE: [f64; 2] = [600.0, 100.0];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// At `/incidents/<id>`, with links to the collector's other pages.
    Served,
    Saved,
}

pub(crate) fn write(document: &Document, place: Place) -> String {
    let (id, title, (status, tone)) = (escape(&document.id), escape(&document.title), document.status);
    let (script, nav) = match place {
        Place::Saved => ("", format!("actorscope · incident {id}")),
        Place::Served => (
            THEME_SCRIPT,
            format!(
                "<span><a href=../>actorscope</a> / <a href=../#/incidents>incidents</a></span><span>Save as \
                 <a href=\"{id}.html\" download>HTML</a>, <a href=\"{id}.md\" download>Markdown</a> or \
                 <a href=\"../api/incidents/{id}\" download=\"{id}.json\">JSON</a></span>"
            ),
        ),
    };
    let mut page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta http-equiv=content-security-policy content=\"{POLICY}\">\
         <meta name=viewport content=\"width=device-width, initial-scale=1\"><title>{title} · actorscope</title>\
         <link rel=icon href=\"data:,\"><style>{}{}</style>{script}\n<nav>{nav}</nav>\n\
         <main><header class={}><span class=badge>{status}</span><h1>{title}</h1></header>\n",
        include_str!("../page/colours.css"),
        include_str!("document.css"),
        tone.as_str(),
    );
    for block in &document.blocks {
        page += &match block {
            Block::Heading(title, anchor) => format!("<h2 id={anchor}>{}</h2>", escape(title)),
            Block::Subheading(title) => format!("<h3>{}</h3>", escape(title)),
            Block::Paragraph(text) => format!("<p>{}</p>", escape(text)),
            Block::Facts(facts) => {
                let of =
                    |(term, fact): &(_, Fact)| format!("<div><dt>{term}</dt><dd>{}</dd></div>", of_fact(fact, place));
                format!("<dl class=panel>{}</dl>", String::from_iter(facts.iter().map(of)))
            }
            Block::Outline(rows) => of_outline(rows),
            Block::Table(table) => of_table(table),
            Block::Charts(charts) => {
                format!("<div class=charts>{}</div>", String::from_iter(charts.iter().map(of_chart)))
            }
        };
        page.push('\n');
    }
    page + "</main></html>\n"
}

/// Safe in text and in a quoted attribute. Braces are escaped too, for whoever puts the file through a template engine.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '<' | '>' | '&' | '"' | '\'' | '{' | '}' => _ = write!(escaped, "&#{};", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn of_fact(fact: &Fact, place: Place) -> String {
    let link = |folder: &str, name: &str| {
        let path = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string();
        format!("<a href=\"{folder}{}\">{}</a>", path.replace("%2D", "-"), escape(name))
    };
    match (fact, place) {
        (Fact::Time(time), _) => format!("<time datetime={}>{}</time>", time.rfc3339(), date_and_time(*time)),
        (Fact::Runbook(name), Place::Served) => link("../runbooks/", name),
        (Fact::Incident(id), Place::Served) => link("./", id),
        (Fact::Code(_) | Fact::Runbook(_), _) => format!("<code>{}</code>", escape(&fact.to_text())),
        (Fact::Text(_) | Fact::Incident(_), _) => escape(&fact.to_text()),
    }
}

/// The libraries' frames are folded under the row that counts them.
fn of_outline(rows: &[Row]) -> String {
    let of_row = |tag: &str, Row { indent, marker, text, kind }: &Row| {
        let class = if *kind == RowKind::Sentence { "" } else { " class=frame" };
        format!("<{tag}{class} style=--indent:{indent}>{}{}</{tag}>", escape(marker), escape(text))
    };
    let is_fold = |one: &Row, next: &Row| (one.kind, next.kind) == (RowKind::Library, RowKind::Library);
    let of_part = |part: &[Row]| match part {
        [only] => of_row("p", only),
        [count, frames @ ..] => {
            format!(
                "<details>{}{}</details>",
                of_row("summary", count),
                String::from_iter(frames.iter().map(|it| of_row("p", it)))
            )
        }
        [] => String::new(),
    };
    format!("<div class=\"panel outline\">{}</div>", String::from_iter(rows.chunk_by(is_fold).map(of_part)))
}

fn of_table(Table { columns, rows }: &Table) -> String {
    let class = |is_number: bool| if is_number { " class=number" } else { "" };
    let head = columns.iter().map(|(title, is_number)| format!("<th{}>{}", class(*is_number), escape(title)));
    let of_cell = |(Cell { text, share }, column): (&Cell, &(String, bool))| {
        let bar = share.map(|share| format!("<span class=bar style=--share:{:.0}%></span>", (share * 100.0).ceil()));
        format!("<td{}>{}{}", class(column.1), escape(text), bar.unwrap_or_default())
    };
    let body = rows.iter().map(|row| format!("<tr>{}", String::from_iter(row.iter().zip(columns).map(of_cell))));
    format!(
        "<div class=\"panel scrolls\"><table><thead><tr>{}<tbody>{}</table></div>",
        String::from_iter(head),
        String::from_iter(body)
    )
}

/// Only the lines are drawn. The labels are HTML around them, so that they keep their size at any width.
fn of_chart(chart: &Chart) -> String {
    let ([from, to], [width, height]) = (chart.span, CHART_SIZE);
    let scale = |value: f64| if chart.is_logarithmic { value.max(1e-6).log10() } else { value };
    let values = || chart.lines.iter().flat_map(|line| &line.points).map(|point| scale(point.1));
    let highest = values().fold(f64::MIN, f64::max).ceil();
    let (low, high) = match chart.is_logarithmic {
        true => (values().fold(highest - 1.0, f64::min).floor(), highest),
        false => (0.0, highest.max(1.0)),
    };
    let x = |time: u32| f64::from(time.clamp(from, to) - from) / f64::from((to - from).max(1)) * width;
    let [began, ended] = chart.fault.map(x);
    let mut marks = format!("<rect x={began:.1} width={:.1} height={height} />", (ended - began).max(2.0));
    // The culprit's line is drawn last, on top.
    for line in chart.lines.iter().rev() {
        let of_run = |run: &[(u32, f64)]| {
            let y = |value| height - (scale(value) - low) / (high - low) * height;
            format!(
                "M{}h0",
                Vec::from_iter(run.iter().map(|&(time, value)| format!("{:.1},{:.1}", x(time), y(value)))).join(" ")
            )
        };
        let weight = if line.is_culprit { " culprit" } else { "" };
        let _ = write!(
            marks,
            "<path class=\"colour-{}{weight}\" d=\"{}\" />",
            line.nth + 1,
            String::from_iter(chart.runs(line).map(of_run))
        );
    }
    let [top, bottom] =
        [high, low].map(|it| (chart.format)(if chart.is_logarithmic { 10_f64.powf(it) * (1.0 + 1e-9) } else { it }));
    let [start, end] = chart.span.map(|it| time_of_day(moment(it)));
    let legend = chart.lines.iter().map(|line| format!("<li class=colour-{}>{}", line.nth + 1, escape(&line.name)));
    format!(
        "<figure class=panel><figcaption>{title}</figcaption><div class=scale><span>{top}</span><span>{bottom}</span></div>\
         <svg viewBox=\"0 0 {width} {height}\" preserveAspectRatio=none role=img aria-label=\"{title}, with the fault shaded\">{marks}</svg>\
         <div class=span><span>{start}</span><span>{end} UTC</span></div><ul>{}</ul></figure>",
        String::from_iter(legend),
        title = chart.title,
    )
}
