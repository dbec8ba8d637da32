//! When requests go out: the schedule, retries, throttling, shutdown, and what the log says of them.

use std::{collections::HashSet, time::Duration};

use super::{
    fixtures::{App, Counts, Log, shop},
    scripted::{Behaviour, Scripted},
};
use crate::output::otlp::failure::Remedy;

const HANG: Behaviour = Behaviour::Slow(Duration::from_secs(86_400));

fn throttle(seconds: u64) -> Behaviour {
    Behaviour::Fail(Remedy::RetryAfter(Duration::from_secs(seconds)))
}

#[tokio::test(start_paused = true)]
async fn the_first_process_is_exported_at_once_and_then_at_each_interval() {
    let run = Scripted::start(Behaviour::Accept, Vec::new());
    assert!(run.until(33).await.is_empty());
    run.publish(shop(1));
    assert_eq!(run.seconds_until(60).await, [33.0, 43.0, 53.0]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_when_there_is_nothing_to_say() {
    for apps in [Vec::new(), vec![App::new("no-series")]] {
        let mut run = Scripted::start(Behaviour::Accept, apps);
        run.until(60).await;
        run.stop().await;
        assert_eq!(run.counts(), Counts::default());
    }
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_exponentially_with_jitter_and_are_bounded() {
    let run = Scripted::start(Behaviour::Fail(Remedy::Retry), shop(1));
    let seconds = run.seconds_until(99).await;
    assert_eq!(run.counts(), Counts { failure: 10, retries: 40, dropped: 10, ..Counts::default() });
    for export in seconds.chunks(5) {
        for (pair, base) in export.windows(2).zip([0.2, 0.4, 0.8, 1.6]) {
            assert!((base - 0.002..base * 1.5 + 0.002).contains(&(pair[1] - pair[0])), "{export:?}");
        }
    }
    let last_waits: HashSet<_> = seconds.chunks(5).map(|export| ((export[4] - export[3]) * 100.0) as u64).collect();
    assert!(last_waits.len() > 1, "{last_waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_throttling_delay_becomes_the_base_of_the_back_off() {
    let run = Scripted::start(throttle(3), shop(1));
    assert_eq!(run.seconds_until(1).await, [0.0]);
    run.set(Behaviour::Fail(Remedy::Retry));
    let seconds = run.seconds_until(15).await;
    assert!(seconds[0] >= 3.0 && seconds[1] - seconds[0] >= 5.99, "{seconds:?}");
}

#[tokio::test(start_paused = true)]
async fn throttling_holds_across_exports_and_ends_with_the_newest_report() {
    let run = Scripted::start(throttle(100), shop(1));
    assert_eq!(run.seconds_until(99).await, [0.0]);
    run.set(Behaviour::Accept);
    run.publish(shop(2));
    let attempts = run.until(151).await;
    assert!(attempts[0].0 >= 100.0);
    assert_eq!(attempts[0].1[0].value, 2.0);
}

#[tokio::test(start_paused = true)]
async fn an_absurd_throttling_delay_is_capped() {
    let run = Scripted::start(throttle(u64::MAX), shop(1));
    assert_eq!(run.until(299).await.len(), 1);
    assert_eq!(run.until(451).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_export_ends_at_its_timeout() {
    let run = Scripted::start(HANG, shop(1));
    assert_eq!(run.seconds_until(61).await, [0.0, 30.0, 60.0]);
    assert_eq!(run.counts(), Counts { failure: 2, dropped: 2, ..Counts::default() });
}

#[tokio::test(start_paused = true)]
async fn a_back_end_too_slow_for_one_export_still_gets_every_series_in_turn() {
    let run = Scripted::start(Behaviour::Slow(Duration::from_secs(20)), vec![App::new("web").actors(0..20_000)]);
    let attempts = run.until(89).await;
    // Each export has time for one request, and is cut short in its second.
    let delivered: HashSet<_> = attempts.iter().step_by(2).flat_map(|(_, points)| points).map(|p| &p.labels).collect();
    assert_eq!((run.counts().failure, delivered.len()), (2, 20_000));
}

#[tokio::test(start_paused = true)]
async fn a_refused_request_does_not_hold_back_the_others() {
    let run = Scripted::start(Behaviour::Fail(Remedy::GiveUp), vec![App::new("web").actors(0..10_000)]);
    assert_eq!(run.points_until(9).await.len(), 10_000);
    assert_eq!(run.counts(), Counts { failure: 2, dropped: 10_000, ..Counts::default() });
}

#[tokio::test(start_paused = true)]
async fn splitting_stops_at_one_point_and_a_useless_limit_is_not_kept() {
    let run = Scripted::start(Behaviour::Fail(Remedy::Split), vec![App::new("web").actors(0..100)]);
    let attempts = run.until(9).await;
    assert!(attempts.len() <= 8 && attempts.last().unwrap().1.len() == 1);
    run.set(Behaviour::Accept);
    assert_eq!(run.until(19).await.iter().map(|(_, points)| points.len()).collect::<Vec<_>>(), [100]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_logged_once_and_only_the_newest_totals_follow_it() {
    let log = Log::capture();
    let run = Scripted::start(Behaviour::Fail(Remedy::Retry), shop(0));
    for export in 1..=60 {
        run.until(export * 10 - 1).await;
        run.publish(shop(export));
    }
    run.set(Behaviour::Accept);
    assert_eq!(run.points_until(619).await.iter().map(|point| point.value).collect::<Vec<_>>(), [60.0, 60.0]);
    log.assert_one_warning(&["scripted trouble", "next_step"]);
    assert!(
        matches!(&log.at("INFO")[..], [line] if line.contains("works again") && line.contains("failed_exports=60"))
    );

    run.set(Behaviour::Fail(Remedy::Retry));
    run.until(639).await;
    assert_eq!(log.at("WARN").len(), 2, "a new outage is news");
}

#[tokio::test(start_paused = true)]
async fn lasting_rejections_and_warnings_are_logged_once() {
    for (rejected, words) in [(1, "rejects some points"), (0, "with a warning")] {
        let log = Log::capture();
        let run = Scripted::start(Behaviour::Partial(rejected, "label too long"), shop(1));
        assert_eq!(run.until(29).await.len(), 3);
        run.set(Behaviour::Accept);
        run.until(59).await;
        log.assert_one_warning(&[words, "label too long"]);
        assert_eq!(log.at("INFO").len(), rejected as usize);
    }
}

#[tokio::test(start_paused = true)]
async fn impossible_rejection_counts_are_clamped() {
    for (claimed, rejected) in [(i64::MAX, 1), (-5, 0)] {
        let run = Scripted::start(Behaviour::Partial(claimed, ""), shop(1));
        run.until(1).await;
        assert_eq!(run.counts(), Counts { success: 1, accepted: 1 - rejected, rejected, ..Counts::default() });
    }
}

#[tokio::test(start_paused = true)]
async fn shutdown_abandons_any_wait_and_flushes_the_last_report_without_ending_it() {
    for behaviour in [Behaviour::Accept, Behaviour::Fail(Remedy::Retry), throttle(10), throttle(200), HANG] {
        let mut run = Scripted::start(behaviour, shop(1));
        run.until(1).await;
        run.publish(shop(2));
        run.set(Behaviour::Accept);
        let (took, points) = run.stop().await;
        let last = points.last().unwrap();
        assert_eq!((took, last.value, last.ended), (Duration::ZERO, 2.0, false));
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_flush_is_one_attempt_within_five_seconds() {
    for behaviour in [HANG, Behaviour::Fail(Remedy::Retry)] {
        let mut run = Scripted::start(Behaviour::Accept, shop(1));
        run.until(1).await;
        run.set(behaviour);
        let (took, points) = run.stop().await;
        assert!(took <= Duration::from_secs(5));
        assert_eq!(points.len(), 1);
    }
}
