//! Under delta temporality, every count reaches the back end once, whatever fails on the way.

use std::{fs, path::Path, time::Duration};

use super::{
    fixtures::{App, Log, Point, SINCE_NS, shop},
    scripted::{
        Behaviour::{Accept, Fail, LoseAnswer, LoseRequest, Slow},
        Scripted,
    },
    store::Store,
};
use crate::{
    output::otlp::{HistogramAggregation, OtlpSettings, Temporality, checkpoint, failure::Remedy},
    report::{
        Histogram,
        catalog::{DWELL, ENQUEUED, QUEUE_LENGTH},
    },
};

fn settings(dir: Option<&Path>) -> OtlpSettings {
    OtlpSettings { temporality: Temporality::Delta, dir: dir.map(Into::into), ..OtlpSettings::default() }
}

fn values(points: &[Point]) -> Vec<f64> {
    points.iter().map(|point| point.value).collect()
}

/// The sum of a metric's deltas. Each has to start where the one before has ended, or later.
fn total(store: &Store, name: &str, count: fn(&Point) -> u64) -> u64 {
    let series = store.series(name);
    for points in &series {
        assert!(points.iter().all(|point| point.start_ns < point.time_ns && !point.ended), "{points:#?}");
        assert!(points.windows(2).all(|pair| pair[0].time_ns <= pair[1].start_ns), "{points:#?}");
    }
    series.iter().flatten().map(count).sum()
}

fn enqueued(store: &Store) -> u64 {
    total(store, ENQUEUED.name, |point| point.value as u64)
}

#[tokio::test(start_paused = true)]
async fn a_delta_that_did_not_arrive_joins_the_next_and_gauges_stay_levels() {
    for remedy in [Remedy::Retry, Remedy::GiveUp, Remedy::RetryAfter(Duration::from_secs(1))] {
        let app = |count| vec![App::new("web").enqueued(count).actors(7..8)];
        let run = Scripted::start_with(&settings(None), None, app(3));
        let first = run.points_until(9).await;
        assert_eq!((values(&first), first[0].start_ns), (vec![3.0, 7.0], SINCE_NS));
        run.set(Fail(remedy));
        run.publish(app(10));
        run.until(599).await;
        run.publish(app(50));
        run.set(Accept);
        let next = run.points_until(630).await;
        assert_eq!(next[0].start_ns, first[0].time_ns);
        assert_eq!(next.iter().filter(|point| point.name == ENQUEUED.name).map(|point| point.value).sum::<f64>(), 47.0);
        assert_eq!(next[1].value, 7.0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delta_that_may_have_arrived_is_repeated_unchanged_ahead_of_the_next() {
    for trouble in [LoseAnswer, LoseRequest] {
        let store = Store::otlp(1_000_000);
        let run = Scripted::start_with(&settings(None), Some(&store), shop(3));
        run.set(trouble);
        let first = run.points_until(9).await.remove(0);
        run.publish(shop(10));
        run.until(59).await;
        run.set(Accept);
        let next = run.points_until(69).await;
        assert_eq!(values(&next), [3.0, 7.0]);
        assert_eq!(
            [next[0].start_ns, next[0].time_ns, next[1].start_ns],
            [first.start_ns, first.time_ns, first.time_ns]
        );
        assert_eq!(enqueued(&store), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_that_is_always_refused_holds_up_two_exports_and_no_more() {
    let store = Store::otlp(1_000_000);
    let run = Scripted::start_with(&settings(None), Some(&store), shop(3));
    run.script([[LoseAnswer; 5].as_slice(), &[Fail(Remedy::GiveUp); 3]].concat());
    run.until(9).await;
    run.publish(vec![App::new("web").enqueued(10).actors(7..8)]);
    assert_eq!(values(&run.points_until(49).await), [3.0, 3.0, 3.0, 7.0, 7.0, 0.0, 7.0]);
    assert_eq!((enqueued(&store), store.current(QUEUE_LENGTH.name)), (10, vec![7]));
}

#[tokio::test(start_paused = true)]
async fn shutdown_flushes_the_rest_within_five_seconds_even_behind_a_request_that_hangs() {
    let mut run = Scripted::start_with(&settings(None), None, shop(3));
    run.script([Slow(Duration::from_secs(60))]);
    run.until(1).await;
    run.publish(shop(10));
    let (took, points) = run.stop().await;
    assert!(took <= Duration::from_secs(5));
    assert_eq!(values(&points), [3.0, 7.0]);
}

#[tokio::test(start_paused = true)]
async fn without_a_usable_record_a_restarted_collector_leaves_earlier_counts_out_and_says_so() {
    for damage in ["", "{\"stamp_ns\":", "[1]"] {
        let (log, dir) = (Log::capture(), tempfile::tempdir().unwrap());
        fs::write(dir.path().join(checkpoint::FILE), damage).unwrap();
        let mut run = Scripted::start_with(&settings(Some(dir.path())), None, shop(900));
        assert_eq!(values(&run.points_until(9).await), [0.0]);
        run.publish(shop(905));
        assert_eq!(values(&run.points_until(19).await), [5.0]);
        log.assert_one_warning(&["counts from before now are left out", checkpoint::FILE]);
        run.stop().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_collector_of_the_folder_leaves_the_firsts_record_alone() {
    let (log, dir, store) = (Log::capture(), tempfile::tempdir().unwrap(), Store::otlp(1_000_000));
    let settings = settings(Some(dir.path()));
    let mut first = Scripted::start_with(&settings, Some(&store), shop(3));
    first.until(1).await;
    Scripted::start_with(&settings, None, shop(8)).stop().await;
    log.assert_one_warning(&["another collector"]);
    first.kill().await;
    Scripted::start_with(&settings, Some(&store), shop(10)).stop().await;
    assert_eq!(enqueued(&store), 10);
}

/// One run of an app, with all that it has counted.
#[derive(Default)]
struct Process {
    run: u64,
    version: u8,
    enqueued: u64,
    dwell: Histogram,
}

impl Process {
    fn report(&self, name: &str) -> App {
        let mut app = App::new(name).attribute("service.version", self.version);
        app.since += Duration::from_secs(self.run);
        app.enqueued(self.enqueued).dwell(self.dwell.clone()).actors(0..8)
    }
}

#[tokio::test(start_paused = true)]
async fn no_count_is_lost_or_doubled_by_failures_deploys_or_restarts_of_the_collector() {
    const NAMES: [&str; 2] = ["web", "batch"];
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (dir, store) = (tempfile::tempdir().unwrap(), Store::otlp(2_500));
        let histogram_aggregation =
            [HistogramAggregation::Explicit, HistogramAggregation::Exponential][seed as usize % 2];
        let settings = OtlpSettings { histogram_aggregation, ..settings(Some(dir.path())) };
        let mut processes = [Process::default(), Process::default()];
        let report =
            |processes: &[Process]| Vec::from_iter(processes.iter().zip(NAMES).map(|(it, name)| it.report(name)));
        let mut run = Scripted::start_with(&settings, Some(&store), report(&processes));
        let mut counted = 0;
        for _ in 0..25 {
            // The next events, and any kill, come in the middle of an export that has trouble.
            tokio::time::sleep(Duration::from_millis(1)).await;
            for (process, name) in processes.iter_mut().zip(NAMES) {
                for _ in 0..3 {
                    let count = random.u64(0..100);
                    (process.enqueued, counted) = (process.enqueued + count, counted + count);
                    process.dwell.record_in_both_layouts(random.u64(..) >> random.u32(30..64), count);
                    if random.u8(0..10) == 0 {
                        run.end(process.report(name));
                        *process = Process { run: process.run + 1, version: random.u8(0..2), ..Process::default() };
                    }
                }
            }
            run.publish(report(&processes));
            let trouble = random.choice([Accept, LoseAnswer, LoseRequest, Fail(Remedy::Retry)]).unwrap();
            let script = [vec![Accept; random.usize(0..4)], vec![trouble; random.usize(1..12)]].concat();
            let is_shut_out = random.u8(0..8) == 0;
            run.set(if is_shut_out { Fail(Remedy::GiveUp) } else { Accept });
            run.script(script.into_iter().filter(|_| !is_shut_out));
            tokio::time::sleep(Duration::from_secs(10)).await;
            match random.u8(0..8) {
                0 => run.kill().await,
                1 => drop(run.stop().await),
                _ => continue,
            }
            run = Scripted::start_with(&settings, Some(&store), report(&processes));
        }
        run.set(Accept);
        run.script([]);
        tokio::time::sleep(Duration::from_secs(50)).await;
        let in_buckets = |point: &Point| match (&point.histogram, &point.exponential) {
            (Some(it), _) => it.bucket_counts.iter().sum(),
            (_, Some(it)) => it.zero_count + it.positive.iter().flat_map(|it| &it.bucket_counts).sum::<u64>(),
            _ => panic!("not a histogram"),
        };
        let samples = total(&store, DWELL.name, |point| point.value as u64);
        assert_eq!([enqueued(&store), samples, total(&store, DWELL.name, in_buckets)], [counted; 3], "seed {seed}");
    }
}
