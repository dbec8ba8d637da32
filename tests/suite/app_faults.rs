//! Whatever happens to its segment or its collector, the app neither crashes, hangs nor loses a message.

use std::fs;

use actorscope_tests::{App, Signal, Source};

use crate::{scene, set_up::runs_on};

#[test]
fn with_its_folder_deleted_it_goes_on_and_its_segment_still_grows() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    app.run("channel jobs j-1 8");
    collector.expect("process_up 1");
    // The collector may be saving its counts there at this moment.
    actorscope_tests::wait_until("the folder to be deleted", || fs::remove_dir_all(scene.dir()).is_ok());

    assert_eq!(app.run("crowd session 5000"), "5000");
    assert_eq!(app.run("pass j-1 1000"), "1000");
    collector.expect("mailboxes{actor_type=\"session\"} 5000 \n mailbox_dequeued_total{actor_type=\"jobs\"} 1000");
    assert_eq!(runs_on(app), "");
}

#[test]
fn past_the_limits_on_mailboxes_and_types_channels_work_and_the_shortfall_shows() {
    let scene = scene();
    let mut app = scene.app_before_init(&[]);
    app.run("hub shop 600 1024");
    (0..610).for_each(|nth| _ = app.run(&format!("channel type-{nth} c-{nth} 8")));
    for channel in ["c-0", "c-550", "c-609"] {
        assert_eq!(app.run(&format!("pass {channel} 100")), "100");
    }
    scene.collector().metrics().assert(
        r#"untracked_mailboxes 10
           mailboxes{actor_type="_other"} 100
           mailbox_dequeued_total{actor_type="_other"} 100"#,
    );
    assert_eq!(runs_on(app), "");
}

#[test]
fn with_no_descriptor_left_it_warns_and_with_little_address_space_it_takes_little() {
    let scene = scene();
    let mut app = scene.app_before_init(&[]);
    app.run("limit open-files 3; init shop");
    let warnings = runs_on(app);
    assert!(warnings.contains("Too many open files") && warnings.contains("no collector can see it"), "{warnings}");

    let mut app = scene.app_before_init(&[]);
    app.run(&format!("limit address-space {}; init shop", 256 << 20));
    let measured: u32 = app.run("crowd session 50000").parse().unwrap();
    assert!((1000..50_000).contains(&measured), "{measured}");
    scene.collector().metrics().assert(&format!("untracked_mailboxes {}", 50_000 - measured));
    assert_eq!(runs_on(app), "");
}

#[test]
fn two_hubs_of_one_process_and_one_name_keep_their_own_counts() {
    let scene = scene();
    let mut app = scene.app();
    app.run("channel jobs first 8; hub shop 8 64; channel jobs second 8; pass first 5; pass second 7");
    let collector = scene.collector();
    collector.expect("mailbox_dequeued_total{process=\"web\"} 5 \n mailbox_dequeued_total{process=\"web-2\"} 7");
    assert_eq!(runs_on(app), "");
    let ended = collector.expect("actorscope_collector_processes 0");
    assert_eq!(ended.values("process_crashes_total"), [0.0, 0.0]);
}

#[test]
fn a_stopped_or_killed_collector_costs_samples_but_no_message_and_no_count() {
    // This is many times as many messages as the ring holds.
    let flood = |app: &mut App| assert_eq!(app.run("pass j-1 20000"), "20000");
    let scene = scene();
    let (mut app, mut collector) = (scene.app_before_init(&[]), scene.collector());
    app.run("hub shop 8 1024; channel jobs j-1 8");
    collector.expect("process_up 1");

    collector.process.freeze();
    flood(&mut app);
    collector.process.signal(Signal::CONT);
    collector.expect(&format!("mailbox_dequeued_total 20000 \n samples_lost_total {}", 20_000 - 1024));

    collector.process.kill();
    flood(&mut app);
    scene.collector().metrics().assert("mailbox_dequeued_total 40000 \n process_crashes_total 0");
    assert_eq!(runs_on(app), "");
}
