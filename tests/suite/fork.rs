//! A segment belongs to one process: a forked child neither writes to it, ends it nor keeps it alive.
//!
//! After `fork` the child takes the script's commands, until one ends it.

use actorscope_tests::Source;

use crate::scene;

const THREE_WAITING: &str = "unbounded jobs j-1; send j-1 3";

#[test]
fn a_childs_messages_change_nothing_in_its_parents_counts() {
    let scene = scene();
    let mut app = scene.app();
    app.run(THREE_WAITING);
    assert_eq!(app.run("fork; send j-1 100; recv j-1 200"), "103", "the channel itself works in the child");
    app.run("unbounded mail m-1; send m-1 5; return");
    app.run("send j-1 1");

    scene.collector().metrics().assert(
        r#"mailbox_enqueued_total 4
           mailbox_dequeued_total 0
           mailbox_queue_length 4
           mailbox_queue_dwell_duration_seconds_count 0
           stopped_total 0
           untracked_mailboxes 0
           spawned_total{actor_type="mail"} absent"#,
    );
}

#[test]
fn a_childs_exit_does_not_mark_its_parent_ended() {
    let scene = scene();
    let mut app = scene.app();
    app.run("fork; exit 0");
    let collector = scene.collector();
    collector.metrics().assert("process_up 1");

    // A mark left by the child would make this look like a clean exit.
    app.process.kill();
    collector.expect("process_up 0 \n process_crashes_total 1");
}

#[test]
fn a_child_that_outlives_its_killed_parent_does_not_keep_it_looking_alive() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    app.run(THREE_WAITING);
    app.run("fork");
    collector.expect("process_up 1");

    app.process.kill();
    collector.expect("process_up 0 \n process_lost_messages_total 3");
    assert_eq!(app.run("send j-1 1"), "1", "the child lives on");
}

#[test]
fn a_child_can_install_a_hub_of_its_own() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    app.run(THREE_WAITING);
    app.run("fork; init shop; unbounded jobs j-2; send j-2 7; send j-1 100");
    collector.expect(
        r#"mailbox_enqueued_total{process="web"} 3
           mailbox_enqueued_total{process="web-2"} 7
           process_up{process="web-2"} 1"#,
    );

    app.run("exit 0");
    collector.expect(
        r#"process_up{process="web"} 1
           process_up{process="web-2"} absent
           process_crashes_total{process="web-2"} 0"#,
    );
    app.end("return");
    assert_eq!(app.process.stderr(), "");
}

#[test]
fn a_child_never_waits_for_a_lock_that_another_thread_held() {
    let scene = scene();
    let mut app = scene.app();
    app.run(THREE_WAITING);
    app.run("forks 300");
    scene.collector().metrics().assert(r#"mailbox_queue_length{pid="j-1"} 3"#);
}
