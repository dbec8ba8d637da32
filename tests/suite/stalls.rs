//! An app that cannot run is still seen from outside, with ages that are never overstated.

use std::time::Instant;

use actorscope_tests::{Signal, Source};

use crate::scene;

/// The app's stamps come from a clock that ticks every few milliseconds.
const TICK_SECONDS: f64 = 0.05;

#[test]
fn a_frozen_app_shows_its_backlog_and_a_rising_age() {
    let scene = scene();
    let mut app = scene.app();
    let before_sending = Instant::now();
    app.run("channel orders o-1 64; send o-1 40; recv o-1 3");
    app.process.freeze();

    let collector = scene.collector();
    let mut least = 0.2;
    for _ in 0..3 {
        let metrics = collector.expect(&format!(
            "mailbox_oldest_message_age_seconds >= {least}
             mailbox_stalled_seconds >= {least}"
        ));
        let most = before_sending.elapsed().as_secs_f64() + TICK_SECONDS;
        metrics.assert(&format!(
            r#"mailbox_oldest_message_age_seconds <= {most}
               mailbox_stalled_seconds <= {most}
               mailbox_queue_length 37
               mailboxes_stalled 1
               stall_info{{pid="o-1"}} 1
               process_up 1
               process_crashes_total 0"#
        ));
        least = metrics.value("mailbox_oldest_message_age_seconds") + 0.1;
    }

    app.process.signal(Signal::CONT);
    assert_eq!(app.run("recv o-1 64"), "37");
    collector.expect(
        "mailbox_queue_length 0
         mailbox_oldest_message_age_seconds 0
         mailbox_stalled_seconds 0
         mailboxes_stalled 0
         stall_info absent",
    );
}

/// Runs a script that leaves `p-1` stuck in `Charge`, and starts a collector 1.2 s later. `ages` must show that.
#[track_caller]
fn late_collector_knows(script: &str, ages: &[&str]) {
    let scene = scene();
    let mut app = scene.app();
    let before_sending = Instant::now();
    app.run(&format!("probe payments p-1; {script}; sleep 1200"));

    // It polls once, so it has no history to go by, however late the scrape comes.
    let never = [("mailbox_metrics_poll_interval", "1h"), ("mailbox_metrics_max_poll_interval", "1h")];
    let metrics = scene.collector_with(&never).metrics();
    let (least, most) = (1.2 - TICK_SECONDS, before_sending.elapsed().as_secs_f64() + TICK_SECONDS);
    for age in ages {
        metrics.assert(&format!("{age} >= {least} \n {age} <= {most}"));
    }
    metrics.assert(r#"stall_info{pid="p-1",cause="handler",message_type="Charge"} 1"#);
}

#[test]
fn a_collector_started_in_the_middle_of_a_stall_reports_the_real_age_at_once() {
    late_collector_knows(
        "enqueue p-1 user 1; dequeue p-1 user 1; start-handler p-1 Charge; enqueue p-1 user 39",
        &["handler_running_seconds", "mailbox_oldest_message_age_seconds", "mailbox_stalled_seconds"],
    );
}

#[test]
fn a_late_collector_knows_the_age_of_a_burst_whose_first_message_got_stuck() {
    late_collector_knows(
        "enqueue p-1 user 40; dequeue p-1 user 1; start-handler p-1 Charge",
        &["handler_running_seconds", "mailbox_oldest_message_age_seconds"],
    );
}
