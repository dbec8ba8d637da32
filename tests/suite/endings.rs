//! However a process ends, its last counts are served, and a crash is told from a clean exit.

use std::{fs, os::unix::process::ExitStatusExt};

use actorscope_tests::{App, OtlpMock, Signal, Source, wait_until};

use crate::scene;

const FIVE_WAITING: &str = "channel orders o-1 64; send o-1 8; recv o-1 3";
const CLEAN: &str = "process_up absent \n process_crashes_total 0 \n process_lost_messages_total 0";
const CRASH: &str = "process_up 0 \n process_crashes_total 1";

/// Ends an app that a collector is already reading.
#[track_caller]
fn ending_shows(expected: &str, end: impl FnOnce(&mut App)) {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    app.run(FIVE_WAITING);
    collector.expect("process_up 1 \n mailbox_queue_length 5");

    app.run("send o-1 2; recv o-1 2");
    end(&mut app);
    collector.expect("actorscope_collector_processes 0").assert(&format!(
        "{expected}
         mailbox_enqueued_total 10
         mailbox_dequeued_total 5
         mailbox_queue_dwell_duration_seconds_count 5
         mailbox_queue_length absent
         mailbox_oldest_message_age_seconds absent
         mailbox_stalled_seconds absent
         mailbox_queue_dwell_percentile_seconds absent
         mailboxes absent"
    ));
    wait_until("the segment to be removed", || scene.segments().is_empty());
}

#[test]
fn returning_from_main_is_no_crash() {
    let expected = format!("{CLEAN} \n mailbox_dropped_total{{reason=\"abandoned\"}} 5");
    ending_shows(&expected, |app| assert!(app.end("return").success()));
}

#[test]
fn process_exit_is_no_crash_whatever_its_code() {
    for code in [0, 3] {
        ending_shows(CLEAN, |app| assert_eq!(app.end(&format!("exit {code}")).code(), Some(code)));
    }
}

#[test]
fn a_panic_in_main_is_a_crash() {
    // Unwinding drops the receiver, so its messages are abandoned before the process ends.
    let expected = format!("{CRASH} \n mailbox_dropped_total{{reason=\"abandoned\"}} 5");
    ending_shows(&expected, |app| assert_eq!(app.end("panic").code(), Some(101)));
}

#[test]
fn an_abort_is_a_crash() {
    ending_shows(&format!("{CRASH} \n process_lost_messages_total 5"), |app| {
        assert_eq!(app.end("abort").signal(), Some(Signal::ABORT.as_raw()));
    });
}

#[test]
fn an_unhandled_sigterm_is_a_crash() {
    ending_shows(&format!("{CRASH} \n process_lost_messages_total 5"), |app| {
        app.process.signal(Signal::TERM);
        assert_eq!(app.process.finish().signal(), Some(Signal::TERM.as_raw()));
    });
}

#[test]
fn sigkill_is_a_crash() {
    ending_shows(&format!("{CRASH} \n process_lost_messages_total 5"), |app| app.process.kill());
}

#[test]
fn a_successor_takes_over_the_label_and_the_crash_counters() {
    let scene = scene();
    let collector = scene.collector();
    for crashes in 0..3 {
        let mut app = scene.app();
        app.run(FIVE_WAITING);
        // These selectors name no process, so a second set of series would fail them.
        let metrics = collector.expect(&format!(
            "process_up 1
             process_crashes_total {crashes}
             process_lost_messages_total {}
             mailbox_enqueued_total 8
             mailbox_queue_length 5",
            5 * crashes
        ));
        metrics.assert(r#"process_up{process="web"} 1"#);
        app.process.kill();
        // The first successor comes after the collector has seen the death, and the second at once.
        if crashes == 0 {
            collector.expect(CRASH);
        }
    }
}

#[test]
fn a_crashed_process_is_forgotten_after_keep_crashed_for() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector_with(&[("keep_crashed_for", "100ms")]));
    collector.expect("process_up 1");
    app.process.kill();
    collector.expect("process_up absent \n process_crashes_total absent");
}

#[test]
fn each_new_collector_goes_on_reporting_an_app_that_stays_dead() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let mut app = scene.app_with(&[("OTEL_SERVICE_NAME", "checkout")]);
    let mut first = scene.collector_with(&[("alerts", "{ActorRestartLoop: off}")]);
    app.run(&format!("{FIVE_WAITING}; probe worker w-1; restart w-1 9"));
    let started = first.expect("process_up 1").value("process_start_time_seconds");
    app.process.kill();
    first.expect(CRASH);
    first.stop();
    assert!(scene.segments().is_empty());

    for _ in 0..2 {
        let alerts = "{ActorProcessLost: {warning: {for: 0s}}}";
        let mut next = scene.collector_with(&[("otlp.endpoint", &backend.endpoint), ("alerts", alerts)]);
        let metrics =
            next.expect(&format!("{CRASH} \n process_lost_messages_total 5 \n mailbox_enqueued_total absent"));
        assert_eq!(metrics.value("process_start_time_seconds"), started);
        let report = next.json("/api/report");
        // Its types have no series, and so no alert for their restarts.
        let alerts = Vec::from_iter(report["alerts"].as_array().unwrap().iter().map(|alert| &alert["summary"]));
        assert_eq!(alerts, ["shop on web is gone"]);
        assert!(report["problems"].to_string().contains("5 messages were queued, 5 for orders/o-1"), "{report}");
        assert_eq!(next.json("/api/incidents")["incidents"].as_array().unwrap().len(), 1);
        assert!(next.logged("a process died without a clean exit").is_empty());
        wait_until("an export", || !backend.requests().is_empty());
        next.stop();
    }
    assert_eq!(backend.requests()[0][0].attributes["service.name"], "checkout");

    let (mut successor, mut last) = (scene.app(), scene.collector());
    last.expect("process_up 1 \n process_crashes_total 1");
    assert!(last.json("/api/report")["problems"].to_string().contains("and was replaced"));
    successor.end("return");
    last.expect("process_up absent");
    last.stop();
    scene.collector().expect("process_up absent \n process_crashes_total absent");
}

#[test]
fn of_many_recalled_crashes_the_latest_is_kept_beside_its_successor() {
    let scene = scene();
    let mut first = scene.collector();
    let named = |number: u32| scene.app_with(&[("ACTORSCOPE_PROCESS", &format!("web-{number}"))]);
    // That is one more than a report keeps.
    for number in 1..=9 {
        let mut app = named(number);
        first.expect(&format!("process_up{{process=\"web-{number}\"}} 1"));
        app.process.kill();
        first.expect(&format!("process_up{{process=\"web-{number}\"}} 0"));
    }
    first.stop();

    let (_successor, next) = (named(9), scene.collector());
    next.expect(r#"process_up{process="web-9"} 1"#);
    let problems = next.json("/api/report")["problems"].to_string();
    assert!(problems.contains("and was replaced"), "{problems}");
}

#[test]
fn a_new_collector_leaves_out_a_death_that_is_too_old_or_whose_report_is_damaged() {
    for keep_crashed_for in ["0s", "1h"] {
        let scene = scene();
        let (mut app, mut first) = (scene.app(), scene.collector());
        first.expect("process_up 1");
        app.process.kill();
        first.expect(CRASH);
        first.stop();
        if keep_crashed_for == "1h" {
            let report = fs::read_dir(scene.dir().join("crashes")).unwrap().next().unwrap().unwrap();
            fs::write(report.path(), "{").unwrap();
        }
        scene.collector_with(&[("keep_crashed_for", keep_crashed_for)]).expect("process_up absent");
    }
}

#[test]
fn a_death_while_no_collector_ran_is_counted_by_the_next_one() {
    let scene = scene();
    let mut app = scene.app();
    app.run(FIVE_WAITING);
    app.process.kill();

    scene
        .collector()
        .metrics()
        .assert(&format!("{CRASH} \n process_lost_messages_total 5 \n mailbox_enqueued_total 8"));
    assert!(scene.segments().is_empty());
}

#[test]
fn such_a_death_is_counted_for_a_successor_that_is_already_running() {
    let scene = scene();
    let mut app = scene.app();
    app.run(FIVE_WAITING);
    app.process.kill();
    let mut successor = scene.app();
    successor.run("channel orders o-1 64; send o-1 1");

    scene.collector().metrics().assert(
        r#"process_up{process="web"} 1
           process_crashes_total 1
           process_lost_messages_total 5
           mailbox_enqueued_total 1"#,
    );
}

#[test]
fn an_app_that_lived_between_two_polls_is_counted() {
    let scene = scene();
    let mut collector = scene.collector();
    collector.metrics().assert("spawned_total absent");
    collector.process.freeze();
    let mut app = scene.app();
    app.run("unbounded jobs j-1; send j-1 4; recv j-1 4");
    app.end("return");
    collector.process.signal(Signal::CONT);

    collector.expect(&format!(
        "{CLEAN}
         spawned_total 1
         stopped_total 1
         mailbox_dequeued_total 4
         mailbox_queue_dwell_duration_seconds_count 4"
    ));
}
