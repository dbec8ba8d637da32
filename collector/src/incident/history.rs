//! The recent past of each type and listed actor, for charts and crash reports, in at most about 20 MiB.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::report::{
    ActorReport, DwellStep, Filter, Histogram, HistoryView, PointView, ProcessReport, Report, SeriesView,
};

/// How far back a chart goes and in what steps, both in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    resolution: usize,
    step: u32,
    length: u32,
}

const SPANS: [Span; 2] = [Span { resolution: 0, step: 1, length: 60 }, Span { resolution: 1, step: 5, length: 900 }];

/// The most tracks that are kept; a track is the history of one type or one actor. Types and actors with messages
/// waiting may exceed this by a quarter.
const MAX_TRACKS: usize = 2000;
/// Only this many types get a heatmap, which takes more memory than all the rest of a track.
const MAX_HEATMAPS: usize = 200;
/// When there is no room for a new track, it replaces one that has had no point for this long.
const IDLE_SECONDS: u32 = 10;

/// The history behind a lock. One thread writes it once a second, and the views copy out what they need.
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
    actor_system: Arc<str>,
    process: Arc<str>,
    actor_type: Arc<str>,
    pid: Option<Arc<str>>,
}

#[derive(Debug, Default)]
struct Track {
    by_resolution: [VecDeque<Point>; 2],
    heatmap: Option<Box<Heatmap>>,
}

/// A value that is not measured is NaN.
#[derive(Clone, Copy, Debug)]
struct Point {
    time: u32,
    length: Option<u32>,
    p95: f32,
    /// Messages in and messages out, per second.
    rates: [f32; 2],
}

#[derive(Debug)]
struct Heatmap {
    last: Arc<Histogram>,
    by_resolution: [VecDeque<(u32, [u32; Histogram::BUCKETS])>; 2],
}

impl History {
    pub(crate) const LAST_MINUTE: Span = SPANS[0];
    pub(crate) const LAST_QUARTER_HOUR: Span = SPANS[1];

    pub(crate) fn record(&mut self, report: &Report, unix_seconds: u32) {
        self.now = unix_seconds;
        let idle = if self.tracks.len() < MAX_TRACKS { SPANS[1].length } else { IDLE_SECONDS };
        // This also drops the tracks of a clock that was set back, whose points would be out of order.
        self.tracks.retain(|_, track| {
            track.by_resolution[0].back().is_some_and(|last| (last.time..last.time + idle).contains(&unix_seconds))
        });
        self.heatmaps = self.tracks.values().filter(|track| track.heatmap.is_some()).count();

        let tracked: HashSet<_> = self.tracks.keys().map(|key| key.process.clone()).collect();
        for process in report.processes.iter().filter(|process| process.is_running()) {
            // On a crowded host most processes have no track, and looking for each of their actors would be slow.
            if tracked.contains(&process.process) || self.has_room(process.queued()) {
                self.add_process(process);
            }
        }
    }

    fn has_room(&self, length: u64) -> bool {
        self.tracks.len() < if length > 0 { MAX_TRACKS + MAX_TRACKS / 4 } else { MAX_TRACKS }
    }

    fn add_process(&mut self, process: &ProcessReport) {
        let time = self.now;
        let point = |length: Option<u64>, p95, rates: [Option<f64>; 2]| Point {
            time,
            length: length.map(|length| length.try_into().unwrap_or(u32::MAX)),
            p95,
            rates: rates.map(|rate| rate.map_or(f32::NAN, |rate| rate as f32)),
        };
        let p95 = |actor: &ActorReport| actor.dwell().map_or(f32::NAN, |dwell| dwell.p95 as f32);
        for of_type in &process.actor_types {
            let key = |pid: Option<&Arc<str>>| Key {
                actor_system: process.actor_system.clone(),
                process: process.process.clone(),
                actor_type: of_type.actor_type.clone(),
                pid: pid.cloned(),
            };
            let worst = of_type.listed().map(p95).fold(f32::NAN, f32::max);
            let rates = [of_type.enqueued_per_second, of_type.dequeued_per_second];
            let dwell = of_type.mailbox_queue_dwell_duration_seconds.user.as_ref();
            self.add(key(None), point(of_type.mailbox_queued_messages.user, worst, rates), dwell);
            for actor in &of_type.actors {
                let rates = [actor.enqueued_per_second, actor.dequeued_per_second];
                self.add(key(Some(&actor.pid)), point(actor.mailbox_queue_length.user, p95(actor), rates), None);
            }
        }
    }

    fn add(&mut self, key: Key, point: Point, dwell: Option<&Arc<Histogram>>) {
        if !self.has_room(point.length.unwrap_or(0).into()) && !self.tracks.contains_key(&key) {
            return;
        }
        let track = self.tracks.entry(key).or_default();
        for (points, span) in track.by_resolution.iter_mut().zip(SPANS) {
            let step = span.entry(points, point.time, |point| point.time, |time| Point { time, ..point });
            (step.length, step.p95, step.rates) = (step.length.max(point.length), step.p95.max(point.p95), point.rates);
        }

        let Some(dwell) = dwell else { return };
        if track.heatmap.is_none() && self.heatmaps < MAX_HEATMAPS {
            self.heatmaps += 1;
            // The samples from before the first update belong to no step, so counting starts here.
            track.heatmap = Some(Box::new(Heatmap { last: dwell.clone(), by_resolution: Default::default() }));
        }
        let Some(heatmap) = &mut track.heatmap else { return };
        let last = std::mem::replace(&mut heatmap.last, dwell.clone());
        for (steps, span) in heatmap.by_resolution.iter_mut().zip(SPANS) {
            let (_, counts) = span.entry(steps, point.time, |step| step.0, |time| (time, [0; _]));
            for (count, ((_, now), (_, before))) in counts.iter_mut().zip(dwell.buckets().zip(last.buckets())) {
                *count = count.saturating_add(now.saturating_sub(before).try_into().unwrap_or(u32::MAX));
            }
        }
    }

    fn matching<'a>(&'a self, filter: &'a Filter) -> impl Iterator<Item = (&'a Key, &'a Track)> {
        let admits =
            |key: &Key| filter.admits_process(&key.actor_system, &key.process) && filter.admits_type(&key.actor_type);
        self.tracks.iter().filter(move |(key, _)| admits(key))
    }

    /// The series with the longest queues: up to `types` of the matching types', and `actors` of their actors'.
    pub(super) fn series(&self, filter: &Filter, span: Span, types: usize, actors: usize) -> Vec<SeriesView> {
        let is_recent = |time: u32| time + span.length > self.now;
        let longest = |is_actor: bool, most: usize| {
            let is_wanted = |key: &Key| {
                key.pid.is_some() == is_actor
                    && (!is_actor || filter.pid.is_none() || filter.pid.as_deref() == key.pid.as_deref())
            };
            let mut tracks: Vec<_> = self.matching(filter).filter(|(key, _)| is_wanted(key)).collect();
            let peak = |track: &Track| {
                track.by_resolution[span.resolution].iter().filter(|it| is_recent(it.time)).map(|it| it.length).max()
            };
            tracks.sort_by_cached_key(|&(key, track)| (std::cmp::Reverse(peak(track)), key));
            tracks.truncate(most);
            tracks.sort_by_key(|&(key, _)| key);
            tracks
        };
        let point = |point: &Point| {
            let rounded =
                |value: f32, scale: f64| Some((f64::from(value) * scale).round() / scale).filter(|it| !it.is_nan());
            let [enqueued_per_second, dequeued_per_second] = point.rates.map(|rate| rounded(rate, 10.0));
            let p95 = rounded(point.p95, 1e9);
            PointView {
                time: point.time,
                length: point.length.map(u64::from),
                p95,
                enqueued_per_second,
                dequeued_per_second,
            }
        };
        let series = longest(false, types).into_iter().chain(longest(true, actors)).map(|(key, track)| SeriesView {
            actor_system: key.actor_system.clone(),
            process: key.process.clone(),
            actor_type: key.actor_type.clone(),
            pid: key.pid.clone(),
            points: track.by_resolution[span.resolution]
                .iter()
                .filter(|point| is_recent(point.time))
                .map(point)
                .collect(),
        });
        series.filter(|series| !series.points.is_empty()).collect()
    }

    /// Those [series](Self::series), and the dwell of the matching types.
    pub(crate) fn view(&self, filter: &Filter, span: Span, types: usize, actors: usize) -> HistoryView {
        let is_recent = |time: u32| time + span.length > self.now;
        let mut dwell = BTreeMap::<u32, Vec<u64>>::new();
        let steps = self
            .matching(filter)
            .filter_map(|(_, track)| track.heatmap.as_ref())
            .flat_map(|heatmap| &heatmap.by_resolution[span.resolution]);
        for (time, counts) in steps.filter(|(time, _)| is_recent(*time)) {
            let sums = dwell.entry(*time).or_insert_with(|| vec![0; counts.len()]);
            sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += u64::from(count));
        }
        HistoryView {
            step_seconds: span.step,
            series: self.series(filter, span, types, actors),
            dwell_bounds_seconds: Histogram::bounds_seconds(),
            dwell: dwell.into_iter().map(|(time, counts)| DwellStep { time, counts }).collect(),
        }
    }
}

impl Span {
    /// The entry for the step that `time` is in, which is added if it is new.
    fn entry<T>(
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
            assert!(history.tracks.len() <= MAX_TRACKS + MAX_TRACKS / 4);
            let filter = Filter { pid: Some(format!("session-{}", 500 * (second + 1))), ..Filter::default() };
            assert_eq!(history.view(&filter, History::LAST_MINUTE, 0, 1).series[0].points[0].length, Some(1));
        }
    }
}
