//! The streams to export: the newest value of each live series, and an end mark for each that was sent and is gone.
//!
//! A new report overwrites the last, so an outage queues nothing but a bounded number of end marks.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::clock::unix_nanos;
use crate::{
    report::Metric,
    report::{HasSeries, Histogram, Report, Series, Value},
};

/// How many end marks outlive a failed export. Without one, a series lingers until the back end's look-back passes.
pub(super) const MAX_HELD_END_MARKS: usize = 50_000;

/// Follows each label value. UTF-8 never holds this byte.
const TERMINATOR: u8 = 0xff;

/// What the exporter reads of a report.
pub(super) trait Snapshot: Send + Sync + 'static {
    fn has_processes(&self) -> bool;

    /// Lazy, so that only one process's series are laid out at a time.
    fn processes(&self) -> impl Iterator<Item = (AppResource, Vec<Series<'_>>)>;
}

impl Snapshot for Report {
    fn has_processes(&self) -> bool {
        !self.processes.is_empty()
    }

    fn processes(&self) -> impl Iterator<Item = (AppResource, Vec<Series<'_>>)> {
        self.processes.iter().map(|process| {
            let (system, name, resource) =
                (process.actor_system.to_string(), process.process.to_string(), process.resource.to_vec());
            (AppResource { system, name, resource }, process.series())
        })
    }
}

/// An app process as one OTLP resource. A successor with other attributes is another origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct AppResource {
    pub(super) system: String,
    pub(super) name: String,
    pub(super) resource: Vec<(String, String)>,
}

pub(super) struct Stream {
    pub(super) origin: Arc<AppResource>,
    /// Origins are numbered as they appear, so that a predecessor's end marks go before its successor's points.
    origin_number: u64,
    pub(super) metric: &'static Metric,
    /// All in one allocation, since a process may have 50,000 streams.
    label_values: Box<[u8]>,
    since_ns: u64,
    /// `since_ns`, unless a step of the wall clock put that out of order.
    pub(super) start_ns: u64,
    /// `None` is an end mark.
    pub(super) reading: Option<Reading>,
    state: State,
}

pub(super) enum Reading {
    Gauge(f64),
    Counter(u64),
    Histogram(Box<Histogram>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The back end does not know it, or knows that it has ended.
    Unknown,
    /// The back end may have it. A request that failed counts, since it may have been stored all the same.
    Sent,
}

impl Stream {
    /// The labels that have a value.
    pub(super) fn labels(&self) -> impl Iterator<Item = (&'static str, String)> {
        let labels = self.metric.label_names().zip(self.label_values.split(|&byte| byte == TERMINATOR));
        labels.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name, String::from_utf8_lossy(value).into()))
    }

    fn key(&self) -> (u64, &'static str, &[u8]) {
        (self.origin_number, self.metric.name, &self.label_values)
    }
}

#[derive(Default)]
pub(super) struct ExportedStreams {
    /// Sorted by key, so that each resource's and each metric's streams lie together.
    streams: Vec<Stream>,
    origins: HashMap<Arc<AppResource>, u64>,
    origins_seen: u64,
}

impl ExportedStreams {
    pub(super) fn all(&self) -> &[Stream] {
        &self.streams
    }

    /// Replaces every value with the snapshot's, for an export stamped `now_ns`.
    pub(super) fn update(&mut self, snapshot: &impl Snapshot, now_ns: u64) {
        let mut held = 0;
        self.streams.retain_mut(|stream| match (stream.reading.take(), stream.state) {
            (Some(_), _) => true,
            (None, State::Unknown) => false,
            (None, State::Sent) => {
                held += 1;
                held <= MAX_HELD_END_MARKS
            }
        });

        let known = self.streams.len();
        for (origin, series) in snapshot.processes() {
            let (origin, number) = self.number(origin);
            for series in series {
                self.record(known, &origin, number, &series, now_ns);
            }
        }

        self.streams.retain(|stream| stream.reading.is_some() || stream.state == State::Sent);
        self.streams.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        self.streams.shrink_to(2 * self.streams.len());
        self.origins.retain(|origin, _| Arc::strong_count(origin) > 1);
    }

    /// Call this before the request leaves, so that it holds even if the export is cancelled.
    pub(super) fn mark_sent(&mut self, range: Range<usize>) {
        self.streams[range].iter_mut().for_each(|stream| stream.state = State::Sent);
    }

    /// The back end has answered for these streams, so their end marks are not sent again.
    pub(super) fn mark_delivered(&mut self, range: Range<usize>) {
        let ended = self.streams[range].iter_mut().filter(|stream| stream.reading.is_none());
        ended.for_each(|stream| stream.state = State::Unknown);
    }

    fn number(&mut self, origin: AppResource) -> (Arc<AppResource>, u64) {
        let entry = self.origins.entry(Arc::new(origin));
        let origin = Arc::clone(entry.key());
        let number = *entry.or_insert_with(|| {
            self.origins_seen += 1;
            self.origins_seen
        });
        (origin, number)
    }

    /// Only the first `known` streams are sorted; new ones are added after them.
    fn record(
        &mut self,
        known: usize,
        origin: &Arc<AppResource>,
        origin_number: u64,
        series: &Series<'_>,
        now_ns: u64,
    ) {
        let mut label_values = Vec::with_capacity(series.label_values.iter().map(|value| value.len() + 1).sum());
        for value in &series.label_values {
            label_values.extend_from_slice(value.as_bytes());
            label_values.push(TERMINATOR);
        }
        let since_ns = unix_nanos(series.since);
        let reading = Some(match series.value {
            Value::Gauge(level) => Reading::Gauge(level),
            Value::Counter(count) => Reading::Counter(count),
            Value::Histogram(histogram) => Reading::Histogram(Box::new(histogram.clone())),
        });
        let key = (origin_number, series.metric.name, label_values.as_slice());
        match self.streams[..known].binary_search_by(|stream| stream.key().cmp(&key)) {
            Ok(index) => {
                let stream = &mut self.streams[index];
                stream.reading = reading;
                if stream.since_ns != since_ns {
                    stream.since_ns = since_ns;
                    stream.start_ns = since_ns.max(stream.start_ns.saturating_add(1)).min(now_ns);
                }
            }
            Err(_) => self.streams.push(Stream {
                origin: Arc::clone(origin),
                origin_number,
                metric: series.metric,
                label_values: label_values.into(),
                since_ns,
                start_ns: since_ns.min(now_ns),
                reading,
                state: State::Unknown,
            }),
        }
    }
}
