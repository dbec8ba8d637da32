//! An app may do after `init` what daemons do: close every descriptor, and go on in a child.

#![cfg(target_os = "linux")]

use std::fs;

use actorscope_tests::{App, Scene, Source, has_ended, wait_until};

use crate::{scene, set_up::runs_on};

const WAYS: [&str; 2] = ["daemon", "double-fork"];
const REUSE_DESCRIPTORS: &str = "system close-descriptors; system open-files 3";

/// Returns the daemon's id, once the process that started it has gone.
fn daemonize(app: &mut App, way: &str) -> i32 {
    let id = app.run(&format!("system {way}")).parse().unwrap();
    wait_until("the parent to end", || !app.process.is_running());
    id
}

fn crash_reports(scene: &Scene) -> usize {
    fs::read_dir(scene.dir().join("crashes")).map_or(0, Iterator::count)
}

#[test]
fn files_that_take_the_segments_descriptor_are_unhurt_and_the_segment_still_grows() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    app.run(REUSE_DESCRIPTORS);
    collector.after_more_polls().assert("process_up 1");

    // The second crowd outgrows the first mapping.
    assert_eq!(app.run("crowd session 2000; system check-files"), "3");
    assert_eq!(app.run("crowd session 8000; system check-files"), "3");
    collector.expect("process_up 1 \n mailboxes 10000 \n untracked_mailboxes 0");
    assert_eq!(runs_on(app), "");
    collector.expect("actorscope_collector_processes 0 \n process_crashes_total 0");
}

#[test]
fn a_forked_child_keeps_the_file_that_took_the_segments_descriptor() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    app.run(REUSE_DESCRIPTORS);
    assert_eq!(app.run("fork; system check-files"), "3");
    collector.after_more_polls().assert("process_up 1");

    app.process.kill();
    collector.expect("process_up 0 \n process_crashes_total 1");
}

#[test]
fn with_its_descriptor_closed_a_file_in_the_segments_place_is_not_written_to() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    collector.expect("process_up 1");
    let (another, link) = (scene.write("another", "not the app's"), scene.subfolder().join("link"));
    fs::hard_link(&another, &link).unwrap();
    fs::rename(link, &scene.segments()[0]).unwrap();

    let measured: u32 = app.run(&format!("{REUSE_DESCRIPTORS}; crowd session 2000")).parse().unwrap();
    assert!(measured < 2000);
    collector.expect(&format!("process_up 1 \n untracked_mailboxes {}", 2000 - measured));
    assert_eq!(app.run("system check-files"), "3");
    assert_eq!(fs::read_to_string(another).unwrap(), "not the app's");
    assert_eq!(runs_on(app), "");
}

#[test]
fn a_daemon_is_no_crash_and_is_measured_under_the_same_name_until_it_does_crash() {
    for way in WAYS {
        let scene = scene();
        // The daemon leaves its working directory, so a relative folder has to be remembered as it was.
        let (mut app, collector) = (scene.app_with(&[("ACTORSCOPE_DIR", "segments")]), scene.collector());
        app.run("channel early e-1 8");
        collector.expect("process_up 1");
        daemonize(&mut app, way);
        collector.expect("actorscope_collector_processes 0 \n process_crashes_total 0");

        assert_eq!(app.run("pass e-1 5"), "5", "a channel from before still works");
        app.run("system close-descriptors; unbounded jobs j-1; send j-1 3");
        collector.expect(
            r#"process_up{process="web"} 1
               mailbox_queue_length{process="web",pid="j-1"} 3
               process_crashes_total 0"#,
        );
        assert_eq!(crash_reports(&scene), 0, "{way}");

        app.end("abort");
        collector.expect("process_up 0 \n process_crashes_total 1 \n process_lost_messages_total 3");
        assert_eq!(app.process.stderr(), "");
    }
}

#[test]
fn a_collector_that_starts_after_a_daemon_has_come_and_gone_sees_no_crash() {
    for (way, work) in WAYS.into_iter().zip(["", "unbounded jobs j-1"]) {
        let scene = scene();
        let mut app = scene.app();
        let daemon = daemonize(&mut app, way);
        app.run(work);
        app.end("return");
        wait_until("the daemon to end", || has_ended(daemon));

        scene.collector().expect("actorscope_collector_processes 0 \n process_crashes_total 0");
        assert_eq!(crash_reports(&scene), 0, "{way}");
    }
}

#[test]
fn a_daemon_can_still_install_a_hub_of_its_own() {
    for work in ["", "unbounded early e-1"] {
        let scene = scene();
        let mut app = scene.app();
        daemonize(&mut app, "daemon");
        app.run(&format!("{work}; init bank; unbounded jobs j-1; send j-1 3"));
        scene.collector().expect(r#"mailbox_queue_length{actor_system="bank",pid="j-1"} 3"#);
        assert_eq!(runs_on(app), "");
    }
}

#[test]
fn a_worker_with_a_session_of_its_own_is_no_daemon_and_hides_no_later_crash() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    assert_eq!(app.run("fork; system start-session; crowd session 1"), "0");
    // A parent that ends within 2 s of such a fork is taken to have left a daemon.
    app.run("sleep 2100");
    collector.after_more_polls().assert("actorscope_collector_processes 1");
    app.process.kill();
    collector.expect("process_up 0 \n process_crashes_total 1");
}

#[test]
#[ignore = "needs root"]
fn a_collector_from_which_proc_hides_the_daemon_sees_no_crash_either() {
    for way in WAYS {
        let mut scene = scene();
        scene.open_to_all();
        let mut app = scene.app();
        // This is what systemd's `ProtectProc=invisible` does.
        let script = r#"chown -R :4242 . ; chmod g+rwx segments; mount -t proc -o hidepid=invisible proc /proc
                        exec setpriv --reuid 4242 --regid 4242 --clear-groups "$@""#;
        let collector = scene.within("--mount", script).collector();
        collector.expect("process_up 1");
        daemonize(&mut app, way);
        collector.expect("actorscope_collector_processes 0 \n process_crashes_total 0");
    }
}
