//! A collector finds apps whenever they start, keeps them apart, and can be restarted beside them.

use actorscope_tests::{Metrics, Source, get};

use crate::scene;

#[test]
fn an_app_that_started_first_is_whole_in_the_first_scrape() {
    let scene = scene();
    let mut app = scene.app();
    app.run("channel orders o-1 8; send o-1 10; recv o-1 3");

    scene.collector().metrics().assert(
        r#"process_up{actor_system="shop",process="web"} 1
           mailbox_enqueued_total{actor_type="orders",queue_kind="user"} 8
           mailbox_dequeued_total 3
           mailbox_rejected_total{reason="full"} 2
           mailbox_queue_length{pid="o-1"} 5
           mailbox_queue_dwell_duration_seconds_count 3"#,
    );
}

#[test]
fn an_app_that_starts_later_is_found_and_followed() {
    let scene = scene();
    let collector = scene.collector();
    collector.metrics().assert("actorscope_collector_processes 0 \n process_up absent");

    let mut app = scene.app();
    app.run("unbounded jobs j-1; send j-1 7");
    collector.expect("actorscope_collector_processes 1 \n mailbox_queue_length 7 \n mailbox_capacity absent");

    // Enough to grow the segment past what the collector has mapped.
    app.run("recv j-1 7; crowd session 5000");
    collector.expect(
        r#"mailbox_queue_length{pid="j-1"} 0
           mailbox_oldest_message_age_seconds{pid="j-1"} 0
           mailboxes{actor_type="session"} 5000"#,
    );
}

#[test]
fn a_collector_with_no_app_is_healthy() {
    let scene = scene();
    let collector = scene.collector();
    assert_eq!(get(&collector.url("/healthz")), Ok((200, "ok\n".into())));
    assert_eq!(get(&collector.url("/no-such-page")).unwrap().0, 404);
}

#[test]
fn twelve_processes_keep_their_own_counts() {
    let scene = scene();
    let collector = scene.collector();
    let mut expected = String::from("actorscope_collector_processes 12\n");
    let mut apps = Vec::new();
    for (system, first_count) in [("shop", 100), ("bank", 200)] {
        for n in 0..6 {
            let (process, count) = (format!("host-{n}"), first_count + n);
            let mut app = scene.app_before_init(&[("ACTORSCOPE_PROCESS", &process)]);
            app.run(&format!("init {system}; unbounded jobs j-1; send j-1 {count}"));
            expected += &format!("mailbox_queue_length{{actor_system={system:?},process={process:?}}} {count}\n");
            apps.push(app);
        }
    }
    collector.expect(&expected);
}

#[test]
fn restarting_the_collector_resets_no_count_and_renames_no_process() {
    let scene = scene();
    let (mut first, mut second) = (scene.app(), scene.app());
    second.run("unbounded jobs j-1; send j-1 10; recv j-1 4");
    let mut collector = scene.collector();
    let before = collector.expect(r#"mailbox_enqueued_total{process="web-2"} 10"#);

    // A collector that gave out the ordinals itself would now call the second app `web`.
    first.end("return");
    collector.expect(r#"process_up{process="web"} absent"#);
    collector.stop();
    assert_eq!(second.run("send j-1 5"), "5");
    scene.collector().process.kill();
    assert_eq!(second.run("recv j-1 2"), "2");

    let after = scene.collector().metrics();
    after.assert(
        r#"mailbox_enqueued_total{process="web-2"} 15
           mailbox_dequeued_total{process="web-2"} 6
           mailbox_queue_length{process="web-2"} 9
           process_up{process="web-2"} 1
           process_crashes_total{process="web-2"} 0"#,
    );
    let started = |metrics: &Metrics| metrics.value(r#"process_start_time_seconds{process="web-2"}"#);
    assert_eq!(started(&before), started(&after));
    assert!(second.end("return").success());
    assert_eq!(second.process.stderr(), "");
}
