//! The points of the next export: the newest value of each live series, and what earlier exports have left to say.
//!
//! A new report overwrites the last, and deltas that were not delivered add up in place. So an outage queues nothing but
//! one export's deltas that are in doubt, and a bounded number of last points.

use std::{collections::HashMap, sync::Arc};

use super::{
    checkpoint::{SavedDelta, SavedState},
    clock::{TICK_NS, unix_nanos},
    reading::Reading,
    resource::{AppResource, Resources},
    settings::{OtlpSettings, Temporality},
    stream::{Fate, Stream, Turn},
    totals::CountedTotals,
};
use crate::report::{HasSeries, Kind, Metric, Report, Series, catalog};

/// How many end marks outlive a failed export, and how many last deltas. Without its end mark, a series lingers until
/// the back end's look-back passes.
pub(super) const MAX_HELD_LAST_POINTS: usize = 50_000;
/// A last point is given up once a back end that takes other points has refused it this often.
const MAX_REFUSALS: u8 = 3;

/// What the exporter reads of a report.
pub(super) trait Snapshot: Send + Sync + 'static {
    fn has_processes(&self) -> bool;

    /// Lazy, so that only one process's series are laid out at a time.
    fn processes(&self) -> impl Iterator<Item = ProcessSeries<'_>>;
}

pub(super) struct ProcessSeries<'a> {
    /// It has only the app's own attributes.
    pub(super) origin: AppResource,
    pub(super) has_ended: bool,
    pub(super) series: Vec<Series<'a>>,
}

impl Snapshot for Report {
    fn has_processes(&self) -> bool {
        !self.processes.is_empty()
    }

    fn processes(&self) -> impl Iterator<Item = ProcessSeries<'_>> {
        self.processes.iter().map(|process| {
            let (system, name, resource) =
                (process.actor_system.to_string(), process.process.to_string(), process.resource.to_vec());
            let origin = AppResource { system, name, resource };
            ProcessSeries { origin, has_ended: !process.is_running(), series: process.series() }
        })
    }
}

pub(super) struct ExportedStreams {
    /// In the order of sending. Within a turn, each resource's and each metric's streams lie together.
    streams: Vec<Stream>,
    origins: HashMap<Arc<AppResource>, u64>,
    origins_seen: u64,
    resources: Resources,
    temporality: Temporality,
    totals: CountedTotals,
    /// The stamp of the newest export.
    stamp_ns: u64,
}

impl ExportedStreams {
    pub(super) fn new(settings: &OtlpSettings) -> Self {
        Self {
            streams: Vec::new(),
            origins: HashMap::new(),
            origins_seen: 0,
            resources: Resources::new(settings),
            temporality: settings.temporality,
            totals: CountedTotals::default(),
            stamp_ns: 0,
        }
    }

    pub(super) fn all(&mut self) -> &mut [Stream] {
        &mut self.streams
    }

    /// Makes the points of an export stamped `now_ns`. `ended` are the last reports of the processes that have ended
    /// since the export before, which `snapshot` may no longer have.
    pub(super) fn update<S: Snapshot>(&mut self, snapshot: &S, ended: &[S], now_ns: u64) {
        self.settle();
        let mut repeats = Vec::from_iter(self.streams.extract_if(.., |stream| stream.turn == Turn::Repeat));
        let (temporality, mut held) = (self.temporality, [0; 2]);
        self.streams.retain_mut(|stream| {
            let is_delta = is_delta(temporality, stream.metric);
            stream.reading.take_if(|_| !is_delta);
            let was_live = std::mem::replace(&mut stream.turn, Turn::Ended) == Turn::Live;
            held[usize::from(is_delta)] += usize::from(!was_live);
            was_live || held[usize::from(is_delta)] <= MAX_HELD_LAST_POINTS
        });

        self.record(ended.iter().flat_map(Snapshot::processes), Turn::Ended, now_ns);
        let live_origins = self.record(snapshot.processes(), Turn::Live, now_ns);
        self.totals.end_export(now_ns);
        self.stamp_ns = now_ns;

        self.streams.retain(|stream| {
            stream.turn == Turn::Live || stream.has_counts() || (stream.reading.is_none() && stream.was_sent)
        });
        let by_name: HashMap<_, _> = live_origins.iter().map(|it| ((&*it.system, &*it.name), it)).collect();
        for stream in &mut self.streams {
            let holder = || by_name.get(&(&*stream.origin.system, &*stream.origin.name));
            if stream.turn == Turn::Ended && holder().is_some_and(|holder| !Arc::ptr_eq(holder, &stream.origin)) {
                stream.turn = Turn::Replaced;
            }
            stream.time_ns = if stream.turn == Turn::Replaced { now_ns - TICK_NS } else { now_ns };
        }
        self.streams.append(&mut repeats);
        self.streams.sort_by(|a, b| (a.turn, a.time_ns, a.key()).cmp(&(b.turn, b.time_ns, b.key())));
        self.streams.shrink_to(2 * self.streams.len());
        self.origins.retain(|origin, _| Arc::strong_count(origin) > 1);
    }

    /// Acts on each point's fate, after an export that has ended or was cancelled. Calling it again changes nothing.
    pub(super) fn settle(&mut self) {
        let may_be_stored = |fate| matches!(fate, Fate::InDoubt | Fate::Delivered);
        let took_others = self.streams.iter().any(|stream| stream.turn != Turn::Repeat && may_be_stored(stream.fate));
        let (temporality, mut repeats) = (self.temporality, Vec::new());
        self.streams.retain_mut(|stream| {
            let fate = std::mem::replace(&mut stream.fate, Fate::Undelivered);
            stream.refusals += u8::from(fate == Fate::Refused && took_others);
            if stream.turn == Turn::Repeat {
                // Behind newer points, it would be out of order.
                return fate != Fate::Delivered && !took_others;
            }
            let is_delta = is_delta(temporality, stream.metric);
            if is_delta && may_be_stored(fate) {
                if fate == Fate::InDoubt && stream.has_counts() {
                    repeats.push(Stream { turn: Turn::Repeat, ..stream.clone() });
                }
                (stream.reading, stream.start_ns) = (stream.reading.as_ref().map(Reading::zero), stream.time_ns);
            }
            let is_unfinished = if is_delta { stream.has_counts() } else { fate != Fate::Delivered };
            stream.turn == Turn::Live || (is_unfinished && stream.refusals < MAX_REFUSALS)
        });
        self.streams.append(&mut repeats);
    }

    /// What a later collector needs to go on with the deltas. If they are `about_to_leave`, it has to doubt them all.
    pub(super) fn save(&self, about_to_leave: bool) -> SavedState {
        let deltas = self.streams.iter().filter(|it| is_delta(self.temporality, it.metric) && it.has_counts());
        let saved = |stream: &&Stream| {
            Some(SavedDelta {
                metric: stream.metric.name.into(),
                label_values: stream.labels().map(|(_, value)| value).collect(),
                start_ns: stream.start_ns,
                sent_ns: (about_to_leave || stream.turn == Turn::Repeat).then_some(stream.time_ns),
                reading: stream.reading.clone()?,
            })
        };
        let deltas = Vec::from_iter(deltas);
        let by_origin = deltas.chunk_by(|a, b| a.origin_number == b.origin_number);
        let deltas = by_origin.map(|of_one| ((*of_one[0].origin).clone(), of_one.iter().filter_map(saved).collect()));
        SavedState { stamp_ns: self.stamp_ns, totals: self.totals.clone(), deltas: deltas.collect() }
    }

    /// Goes on from where an earlier collector stopped. Call it before the first update.
    pub(super) fn restore(&mut self, saved: SavedState) {
        (self.stamp_ns, self.totals) = (saved.stamp_ns, saved.totals);
        for (origin, deltas) in saved.deltas {
            let origin = self.number(origin);
            for SavedDelta { metric, label_values, start_ns, sent_ns, reading } in deltas {
                let Some(&metric) = catalog::ALL.iter().find(|known| known.name == metric) else { continue };
                self.streams.push(Stream {
                    reading: Some(reading),
                    turn: if sent_ns.is_some() { Turn::Repeat } else { Turn::Ended },
                    time_ns: sent_ns.unwrap_or(start_ns),
                    ..Stream::new(origin.clone(), metric, Stream::pack(&label_values), start_ns)
                });
            }
        }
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

    /// Takes in the processes' series, and returns their origins. Of those that have ended, it takes only the deltas.
    fn record<'a>(
        &mut self,
        processes: impl Iterator<Item = ProcessSeries<'a>>,
        turn: Turn,
        now_ns: u64,
    ) -> Vec<Arc<AppResource>> {
        let (mut origins, mut sorted) = (Vec::new(), 0);
        for ProcessSeries { origin, has_ended, series } in processes {
            // New streams are added behind the sorted ones. Only processes that have ended can share streams.
            if origins.is_empty() || (turn == Turn::Ended && sorted < self.streams.len()) {
                self.streams.sort_by(|a, b| a.key().cmp(&b.key()));
                sorted = self.streams.len();
            }
            let origin = self.resources.complete(origin);
            let origin = self.number(origin);
            for series in &series {
                if is_delta(self.temporality, series.metric) {
                    // A new stream starts no earlier than the last export, so that it overlaps no predecessor.
                    let start_ns = unix_nanos(series.since).min(now_ns - 2 * TICK_NS).max(self.stamp_ns);
                    let rise = self.totals.rise(series, has_ended, now_ns);
                    let stream = self.stream(sorted, &origin, series, start_ns, turn);
                    stream.reading.get_or_insert_with(|| rise.zero()).add(&rise);
                } else if turn == Turn::Live {
                    let since_ns = unix_nanos(series.since);
                    let stream = self.stream(sorted, &origin, series, since_ns.min(now_ns), turn);
                    stream.reading = Some(Reading::of(series.value));
                    if std::mem::replace(&mut stream.since_ns, since_ns) != since_ns {
                        stream.start_ns = since_ns.max(stream.start_ns.saturating_add(1)).min(now_ns);
                    }
                }
            }
            origins.push(origin.0);
        }
        origins
    }

    /// Finds the series' stream among the first `sorted`, or adds one that starts at `start_ns`.
    fn stream(
        &mut self,
        sorted: usize,
        origin: &(Arc<AppResource>, u64),
        series: &Series<'_>,
        start_ns: u64,
        turn: Turn,
    ) -> &mut Stream {
        let label_values = Stream::pack(&series.label_values);
        let key = (origin.1, series.metric.name, &*label_values);
        let index = self.streams[..sorted].binary_search_by(|stream| stream.key().cmp(&key)).unwrap_or_else(|_| {
            self.streams.push(Stream::new(origin.clone(), series.metric, label_values, start_ns));
            self.streams.len() - 1
        });
        let stream = &mut self.streams[index];
        (stream.turn, stream.refusals) = (turn, 0);
        stream
    }
}

fn is_delta(temporality: Temporality, metric: &Metric) -> bool {
    temporality == Temporality::Delta && metric.kind != Kind::Gauge
}
