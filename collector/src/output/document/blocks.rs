//! The parts that a document is made of.

use super::chart::Chart;
use crate::{
    output::outline::Row,
    report::{Tone, UnixTime},
};

pub(crate) struct Document {
    pub(super) id: String,
    pub(super) title: String,
    /// How it ended or, while it is open, its severity.
    pub(super) status: (&'static str, Tone),
    pub(super) blocks: Vec<Block>,
}

pub(super) enum Block {
    /// Its text, and an anchor for links.
    Heading(String, &'static str),
    Subheading(String),
    Paragraph(String),
    Facts(Vec<(&'static str, Fact)>),
    Outline(Vec<Row>),
    Table(Table),
    Charts(Vec<Chart>),
}

pub(super) enum Fact {
    Text(String),
    /// A place in code.
    Code(String),
    Time(UnixTime),
    /// The name of an alert.
    Runbook(String),
    /// Another incident's id.
    Incident(String),
}

pub(super) struct Table {
    /// Each column's title, and whether it holds numbers.
    pub(super) columns: Vec<(String, bool)>,
    pub(super) rows: Vec<Vec<Cell>>,
}

pub(super) struct Cell {
    pub(super) text: String,
    /// From 0 to 1, for a form that can draw a bar.
    pub(super) share: Option<f64>,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, share: None }
    }
}

impl Fact {
    /// For a form that has no links.
    pub(super) fn to_text(&self) -> String {
        match self {
            Self::Text(text) | Self::Code(text) | Self::Incident(text) => text.clone(),
            Self::Time(time) => date_and_time(*time),
            Self::Runbook(name) => format!("actorscope runbook {name}"),
        }
    }
}

/// `2026-12-31 03:12:07 UTC`. A document is read in other places than it was made in.
pub(super) fn date_and_time(time: UnixTime) -> String {
    time.rfc3339().replace('T', " ").replace('Z', " UTC")
}

/// `03:12:07`, in UTC.
pub(super) fn time_of_day(time: UnixTime) -> String {
    time.rfc3339()[11..19].into()
}
