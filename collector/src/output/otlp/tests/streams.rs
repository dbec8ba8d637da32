//! What the points say over time: start times, timestamps, end marks, and how they are cut into requests.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use prost::Message;
use tokio::time::Instant;

use super::{
    fixtures::{App, SINCE_NS, points, shop},
    scripted::{Behaviour, Scripted},
};
use crate::{
    output::otlp::{
        OtlpSettings,
        clock::{Clock, TICK_NS, unix_nanos},
        encode::Encoder,
        failure::Remedy,
        streams::{ExportedStreams, MAX_HELD_LAST_POINTS},
    },
    report::{Histogram, Value, catalog},
};

const NOW_NS: u64 = SINCE_NS + 1_000_000_000_000;

#[tokio::test(start_paused = true)]
async fn a_vanished_series_gets_one_end_mark_and_a_histogram_keeps_its_bounds() {
    let mut histogram = Histogram::default();
    histogram.record(5, 2);
    let run = Scripted::start(Behaviour::Accept, vec![App::new("web").enqueued(1).actors(0..1).dwell(histogram)]);
    let live = run.points_until(1).await;
    run.publish(Vec::new());
    let ended = run.points_until(99).await;
    assert_eq!((live.len(), ended.len()), (3, 3));
    for (live, ended) in live.iter().zip(&ended) {
        assert!(!live.ended && ended.ended && ended.time_ns > live.time_ns);
        assert_eq!((&live.resource, &live.name, &live.labels), (&ended.resource, &ended.name, &ended.labels));
        assert_eq!(live.start_ns, ended.start_ns);
        let shape =
            |p: &super::fixtures::Point| p.histogram.clone().map(|h| (h.explicit_bounds, h.bucket_counts.len()));
        assert_eq!(shape(live), shape(ended));
    }
}

#[tokio::test(start_paused = true)]
async fn a_process_that_is_replaced_or_gone_is_last_reported_as_not_watched() {
    let version =
        |n| App::new("web").attribute("service.version", n).with(&catalog::PROCESS_WATCHED, &[], Value::Gauge(1.0));
    let run = Scripted::start(Behaviour::Accept, vec![version(1)]);
    let first = run.points_until(1).await;
    run.publish(vec![version(2)]);
    let second = run.points_until(11).await;
    run.publish(Vec::new());
    let last = run.points_until(99).await;

    let points = Vec::from_iter(first.iter().chain(&second).chain(&last));
    assert_eq!(
        Vec::from_iter(points.iter().map(|it| (it.value, it.ended))),
        [1.0, 0.0, 1.0, 0.0].map(|it| (it, false))
    );
    assert!(points[0].resource == points[1].resource && points[1].resource != points[2].resource);
    assert!(points.is_sorted_by(|a, b| a.time_ns < b.time_ns));
}

#[tokio::test(start_paused = true)]
async fn an_end_mark_survives_failed_exports() {
    for remedy in [Remedy::Retry, Remedy::GiveUp] {
        let run = Scripted::start(Behaviour::Accept, shop(1));
        run.until(1).await;
        run.set(Behaviour::Fail(remedy));
        run.publish(Vec::new());
        run.until(59).await;
        run.set(Behaviour::Accept);
        assert_eq!(run.points_until(99).await.iter().map(|point| point.ended).collect::<Vec<_>>(), [true]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_series_that_returns_before_its_end_mark_arrives_is_not_ended() {
    let run = Scripted::start(Behaviour::Fail(Remedy::Retry), shop(1));
    run.until(9).await;
    run.publish(Vec::new());
    assert!(run.points_until(19).await[0].ended);
    run.publish(shop(2));
    run.set(Behaviour::Accept);
    assert_eq!(run.points_until(29).await.iter().map(|p| (p.ended, p.value)).collect::<Vec<_>>(), [(false, 2.0)]);
}

#[test]
fn a_series_that_was_never_sent_gets_no_end_mark() {
    let mut streams = ExportedStreams::new(&OtlpSettings::default());
    streams.update(&shop(1), &[], NOW_NS);
    streams.update(&Vec::<App>::new(), &[], NOW_NS);
    assert!(streams.all().is_empty());
}

#[test]
fn churn_in_an_outage_holds_a_bounded_number_of_end_marks() {
    const LIVE: u32 = 20_000;
    let mut streams = ExportedStreams::new(&OtlpSettings::default());
    for round in 0..5 {
        streams.update(&vec![App::new(&format!("web-{round}")).actors(0..LIVE)], &[], NOW_NS);
        streams.all().iter_mut().for_each(|stream| stream.was_sent = true);
    }
    // The streams are the end marks held from earlier exports, the streams that ended just now, and the live ones.
    assert_eq!(streams.all().len(), MAX_HELD_LAST_POINTS + 2 * LIVE as usize);
}

#[tokio::test(start_paused = true)]
async fn a_successor_with_the_same_labels_gets_a_new_start_time_and_no_end_mark() {
    let run = Scripted::start(Behaviour::Accept, shop(900));
    assert_eq!(run.points_until(11).await.iter().map(|point| point.start_ns).collect::<Vec<_>>(), [SINCE_NS; 2]);
    let mut successor = shop(3);
    successor[0].since += Duration::from_nanos(500);
    run.publish(successor);
    let points = run.points_until(21).await;
    assert_eq!(points.iter().map(|p| (p.start_ns, p.ended)).collect::<Vec<_>>(), [(SINCE_NS + 500, false)]);
}

#[tokio::test(start_paused = true)]
async fn a_successor_with_another_resource_follows_its_predecessors_end_even_after_an_outage() {
    let run = Scripted::start(Behaviour::Fail(Remedy::Retry), shop(900));
    let before = run.points_until(9).await;
    let mut successor = shop(3);
    successor[0].origin.resource.insert(0, ("service.version".into(), "2".into()));
    run.publish(successor);
    run.set(Behaviour::Accept);
    let [old, new] = &run.points_until(19).await[..] else { panic!("expected two points") };
    assert!(old.ended && !new.ended && new.resource.contains("service.version=2"));
    assert!(before[0].time_ns / TICK_NS < old.time_ns / TICK_NS && old.time_ns / TICK_NS < new.time_ns / TICK_NS);
}

#[test]
fn timestamps_keep_rising_when_the_wall_clock_steps_back_and_then_rejoin_it() {
    let (mut clock, mut wall, mut now) = (Clock::default(), SystemTime::now(), Instant::now());
    let mut last = clock.stamp(wall, now);
    assert_eq!(last, unix_nanos(wall));
    wall -= Duration::from_secs(60);
    for _ in 0..13 {
        wall += Duration::from_secs(10);
        now += Duration::from_secs(10);
        let stamp = clock.stamp(wall, now);
        assert!(stamp >= last + 5_000_000_000);
        last = stamp;
    }
    assert_eq!(last, unix_nanos(wall));
}

#[test]
fn a_start_time_is_never_after_its_point_nor_before_its_predecessors() {
    let mut streams = ExportedStreams::new(&OtlpSettings::default());
    let mut apps = shop(1);
    let early_ns = SINCE_NS - 1_000;
    for now_ns in [early_ns, NOW_NS] {
        streams.update(&apps, &[], now_ns);
        assert_eq!(streams.all()[0].start_ns, early_ns);
    }
    apps[0].since -= Duration::from_secs(3600);
    streams.update(&apps, &[], NOW_NS);
    assert!(streams.all()[0].start_ns > early_ns);
}

#[test]
fn requests_keep_to_any_limit_and_hold_each_point_once() {
    let app = |name| App::new(name).enqueued(1).dwell(Histogram::default()).actors(0..30);
    let mut streams = ExportedStreams::new(&OtlpSettings::default());
    streams.update(&vec![app("a"), app("b"), app("c")], &[], NOW_NS);
    for limit in (0..16_000).step_by(251) {
        let (mut rest, mut seen) = (&*streams.all(), HashSet::new());
        while !rest.is_empty() {
            let (request, count) = Encoder::new(&OtlpSettings::default()).request(rest, limit);
            assert!(count == 1 || request.encoded_len() <= limit);
            let points = points([&request]);
            assert_eq!(points.len(), count);
            seen.extend(points.into_iter().map(|point| (point.resource, point.name, point.labels)));
            rest = &rest[count..];
        }
        assert_eq!(seen.len(), 96);
    }
}
