//! The recent past of each type and listed actor, for charts and crash reports, in at most about 20 MiB.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use actorscope::read::ProcessStatus;
use serde::{Deserialize, Serialize};

use super::{build::rates, records};
use crate::report::{ActorReport, Filter, Histogram, Rates, Report};

/// How far back a [`Span`] goes, in seconds, and in what steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    tier: usize,
    step: u32,
    length: u32,
}

const SPANS: [Span; 2] = [Span { tier: 0, step: 1, length: 60 }, Span { tier: 1, step: 5, length: 900 }];

/// Types and healthy actors may take this many tracks, and actors with messages waiting a quarter more.
const TRACKS: usize = 2000;
/// Each step of a type's heatmap takes more than all the rest of its track.
const HEATMAPS: usize = 200;
/// A track that has had no point for this long gives way to a new one, if there is no room.
const IDLE_SECONDS: u32 = 10;

records! {
    HistoryView {
        step_seconds: u32,
        series: Vec<SeriesView>,
        dwell_bounds_seconds: Vec<f64>,
        dwell: Vec<DwellStep>,
    }
    SeriesView {
        actor_system: String,
        process: String,
        actor_type: String,
        pid: Option<String>,
        points: Vec<PointView>,
    }
    PointView {
        time: u32,
        length: Option<u64>,
        p95: Option<f64>,
        enqueued_per_second: Option<f64>,
        dequeued_per_second: Option<f64>,
    }
    DwellStep {
        time: u32,
        counts: Vec<u64>,
    }
}

#[cfg(feature = "cli")]
impl SeriesView {
    /// A value for each of the `seconds` up to `end`, each `repeats` times over.
    pub(crate) fn track(
        &self,
        end: u32,
        seconds: u32,
        repeats: usize,
        value: fn(&PointView) -> Option<f64>,
    ) -> Vec<Option<f64>> {
        let at = |ago: u32| self.points.iter().find(|point| end.checked_sub(ago) == Some(point.time)).and_then(value);
        (0..seconds).rev().flat_map(|ago| std::iter::repeat_n(at(ago), repeats)).collect()
    }
}

/// The poll thread writes it once a second, and the views copy what they need out of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedHistory(Arc<Mutex<History>>);

impl SharedHistory {
    pub(crate) fn lock(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub(crate) struct History {
    tracks: HashMap<Key, Track>,
    heatmaps: usize,
    /// Unix time, in seconds.
    now: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    /// The system's name, and the process's.
    process: Arc<(String, String)>,
    actor_type: Arc<str>,
    pid: Option<Arc<str>>,
}

#[derive(Debug, Default)]
struct Track {
    tiers: [VecDeque<Point>; 2],
    heatmap: Option<Box<Heatmap>>,
}

/// Not a number stands for not measured.
#[derive(Clone, Copy, Debug)]
struct Point {
    time: u32,
    length: Option<u32>,
    p95: f32,
    rates: Rates,
}

#[derive(Debug)]
struct Heatmap {
    last: Arc<Histogram>,
    tiers: [VecDeque<(u32, [u32; Histogram::BUCKETS])>; 2],
}

impl History {
    pub(crate) const LAST_MINUTE: Span = SPANS[0];
    pub(crate) const LAST_QUARTER_HOUR: Span = SPANS[1];

    /// Whether it has a report of this second already.
    pub(crate) fn has(&self, unix_seconds: u32) -> bool {
        self.now == unix_seconds
    }

    pub(crate) fn record(&mut self, report: &Report, unix_seconds: u32) {
        self.now = unix_seconds;
        let idle = if self.tracks.len() < TRACKS { SPANS[1].length } else { IDLE_SECONDS };
        // After the clock is set back, the points would be out of order.
        self.tracks.retain(|_, track| {
            track.tiers[0].back().is_some_and(|last| (last.time..last.time + idle).contains(&unix_seconds))
        });
        self.heatmaps = self.tracks.values().filter(|track| track.heatmap.is_some()).count();

        for process in report.processes.iter().filter(|process| process.status == ProcessStatus::Running) {
            let name = Arc::new((process.system.clone(), process.name.clone()));
            for of_type in &process.types {
                let key = |pid: Option<&Arc<str>>| Key {
                    process: name.clone(),
                    actor_type: of_type.name.clone(),
                    pid: pid.cloned(),
                };
                let p95 = |actor: &ActorReport| {
                    actor.queues[0].and_then(|it| it.dwell).map_or(f32::NAN, |it| it[1].as_secs_f32())
                };
                let point = |length: Option<u64>, p95, rates: Option<Rates>| Point {
                    time: unix_seconds,
                    length: length.map(|length| length.try_into().unwrap_or(u32::MAX)),
                    p95,
                    rates: rates.unwrap_or([f32::NAN; 2]),
                };
                let dwell = of_type.histograms.dwell[0].as_ref();
                let worst = of_type.actors.iter().map(p95).fold(f32::NAN, f32::max);
                self.add(key(None), point(dwell.map(|_| of_type.levels.queued[0]), worst, of_type.rates), dwell);
                for actor in of_type.actors.iter().chain(&of_type.unlisted) {
                    let length = actor.queues[0].map(|queue| queue.length);
                    self.add(key(Some(&actor.pid)), point(length, p95(actor), actor.rates), None);
                }
            }
        }
    }

    fn add(&mut self, key: Key, point: Point, dwell: Option<&Arc<Histogram>>) {
        let room = if point.length.unwrap_or(0) > 0 { TRACKS + TRACKS / 4 } else { TRACKS };
        if self.tracks.len() >= room && !self.tracks.contains_key(&key) {
            return;
        }
        let track = self.tracks.entry(key).or_default();
        for (points, span) in track.tiers.iter_mut().zip(SPANS) {
            let step = span.slot(points, point.time, |point| point.time, |time| Point { time, ..point });
            (step.length, step.p95, step.rates) = (step.length.max(point.length), step.p95.max(point.p95), point.rates);
        }

        let Some(dwell) = dwell else { return };
        if track.heatmap.is_none() && self.heatmaps < HEATMAPS {
            self.heatmaps += 1;
            // What came before the first look belongs to no step.
            track.heatmap = Some(Box::new(Heatmap { last: dwell.clone(), tiers: Default::default() }));
        }
        let Some(heatmap) = &mut track.heatmap else { return };
        let last = std::mem::replace(&mut heatmap.last, dwell.clone());
        for (steps, span) in heatmap.tiers.iter_mut().zip(SPANS) {
            let (_, counts) = span.slot(steps, point.time, |step| step.0, |time| (time, [0; _]));
            for (count, ((_, now), (_, before))) in counts.iter_mut().zip(dwell.buckets().zip(last.buckets())) {
                *count = count.saturating_add(now.saturating_sub(before).try_into().unwrap_or(u32::MAX));
            }
        }
    }

    /// The series with the longest queues: up to `types` of the matching types', and `actors` of their actors'.
    pub(crate) fn view(&self, filter: &Filter, span: Span, types: usize, actors: usize) -> HistoryView {
        let is_recent = |time: u32| time + span.length > self.now;
        let matching = || {
            let admits = |key: &Key| {
                filter.admits_process(&key.process.0, &key.process.1) && filter.admits_type(&key.actor_type)
            };
            self.tracks.iter().filter(move |(key, _)| admits(key))
        };
        let longest = |is_actor: bool, most: usize| {
            let is_wanted = |key: &Key| {
                key.pid.is_some() == is_actor
                    && (!is_actor || filter.pid.is_none() || filter.pid.as_deref() == key.pid.as_deref())
            };
            let mut tracks: Vec<_> = matching().filter(|(key, _)| is_wanted(key)).collect();
            let peak =
                |track: &Track| track.tiers[span.tier].iter().filter(|it| is_recent(it.time)).map(|it| it.length).max();
            tracks.sort_by_cached_key(|&(key, track)| (std::cmp::Reverse(peak(track)), key));
            tracks.truncate(most);
            tracks.sort_by_key(|&(key, _)| key);
            tracks
        };
        let point = |point: &Point| {
            let [enqueued_per_second, dequeued_per_second] =
                rates(Some(point.rates).filter(|rates| !rates[0].is_nan()));
            let p95 = Some((f64::from(point.p95) * 1e9).round() / 1e9).filter(|p95| !p95.is_nan());
            PointView {
                time: point.time,
                length: point.length.map(u64::from),
                p95,
                enqueued_per_second,
                dequeued_per_second,
            }
        };
        let series = longest(false, types).into_iter().chain(longest(true, actors)).map(|(key, track)| SeriesView {
            actor_system: key.process.0.clone(),
            process: key.process.1.clone(),
            actor_type: key.actor_type.to_string(),
            pid: key.pid.as_deref().map(String::from),
            points: track.tiers[span.tier].iter().filter(|point| is_recent(point.time)).map(point).collect(),
        });

        let mut dwell = BTreeMap::<u32, Vec<u64>>::new();
        let steps =
            matching().filter_map(|(_, track)| track.heatmap.as_ref()).flat_map(|heatmap| &heatmap.tiers[span.tier]);
        for (time, counts) in steps.filter(|(time, _)| is_recent(*time)) {
            let sums = dwell.entry(*time).or_insert_with(|| vec![0; counts.len()]);
            sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += u64::from(count));
        }
        HistoryView {
            step_seconds: span.step,
            series: series.filter(|series| !series.points.is_empty()).collect(),
            dwell_bounds_seconds: Histogram::default()
                .buckets()
                .map(|(bound, _)| bound)
                .filter(|it| it.is_finite())
                .collect(),
            dwell: dwell.into_iter().map(|(time, counts)| DwellStep { time, counts }).collect(),
        }
    }
}

impl Span {
    /// The entry for the step that `time` is in, which is added if it is new.
    fn slot<T>(
        self,
        entries: &mut VecDeque<T>,
        time: u32,
        time_of: fn(&T) -> u32,
        new: impl FnOnce(u32) -> T,
    ) -> &mut T {
        let (start, most) = (time - time % self.step, (self.length / self.step) as usize);
        if entries.back().is_none_or(|last| time_of(last) != start) {
            if entries.len() == most {
                entries.pop_front();
            } else if entries.len() == entries.capacity() {
                entries.reserve_exact(entries.len().max(4).min(most - entries.len()));
            }
            entries.push_back(new(start));
        }
        entries.back_mut().expect("one was just added")
    }
}

#[cfg(test)]
mod tests {
    use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};

    use super::*;
    use crate::{Config, MailboxMetricsCollector};

    fn watch(settings: &str) -> (ObservabilityHub, MailboxMetricsCollector) {
        let hub = ObservabilityHub::builder("shop").private().queue_latency_snapshot_interval(1).build().unwrap();
        let collector =
            MailboxMetricsCollector::for_handle(Config::from_yaml(settings).unwrap(), hub.sync_handle().unwrap());
        (hub, collector)
    }

    #[test]
    fn an_hour_leaves_fifteen_minutes_in_steps_of_five_and_one_in_steps_of_one() {
        let (hub, mut collector) = watch("listing: {min_age: 0s}");
        let (probe, mut history) = (MailboxProbe::builder("orders").hub(&hub).build(), History::default());
        for second in 0..3600 {
            let stamps = [probe.enqueue(User), probe.enqueue(User)];
            probe.dequeue(User, stamps[0]);
            history.record(&collector.poll(), 1_000_000 + second);
        }
        let [minute, quarter] = SPANS.map(|span| history.view(&Filter::default(), span, 1, 1));
        let lengths = |view: &HistoryView| Vec::from_iter(view.series[1].points.iter().map(|it| it.length.unwrap()));
        assert_eq!(lengths(&minute), Vec::from_iter(3541..=3600));
        assert_eq!(lengths(&quarter), Vec::from_iter((2705..=3600).step_by(5)), "each step's highest");
        assert_eq!(Vec::from_iter(quarter.dwell.iter().map(|step| step.counts.iter().sum::<u64>())), [5; 180]);
    }

    #[test]
    fn however_many_actors_come_and_go_it_stays_bounded_and_finds_room_for_a_backlog() {
        let (hub, mut collector) = watch("listing: {min_age: 0s, actors_per_type: 1000}");
        let mut history = History::default();
        for second in 0..30 {
            let probes = Vec::from_iter((0..500).map(|_| MailboxProbe::builder("session").hub(&hub).build()));
            let _ = probes[499].enqueue(User);
            history.record(&collector.poll(), 1_000_000 + second);
            assert!(history.tracks.len() <= TRACKS + TRACKS / 4);
            let filter = Filter { pid: Some(format!("session-{}", 500 * (second + 1))), ..Filter::default() };
            assert_eq!(history.view(&filter, History::LAST_MINUTE, 0, 1).series[0].points[0].length, Some(1));
        }
    }
}
