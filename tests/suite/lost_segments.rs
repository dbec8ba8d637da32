//! The app outlives a segment that is cut short or deleted, and a later collector finds a deleted one.

use std::{
    fs::{self, File},
    os::unix::process::ExitStatusExt,
};

use actorscope_tests::Source;

use crate::{scene, set_up::runs_on};

#[test]
fn the_app_outlives_a_cut_at_any_length_and_the_collector_names_the_cause() {
    for length in [0, 100, 4096, 1 << 20] {
        let scene = scene();
        let (mut app, collector) = (scene.app(), scene.collector());
        app.run("channel jobs j-1 8; send j-1 3; flood busy; crowd session 5000; channel late l-1 8");
        collector.expect("process_up 1");

        File::options().write(true).open(&scene.segments()[0]).unwrap().set_len(length).unwrap();
        assert_eq!(app.run("recv j-1 8"), "3");
        assert_eq!(app.run("pass l-1 1000"), "1000");
        app.run("crowd session 2000; churn visit 10; fork; churn visit 10; exit 0");

        collector.expect("actorscope_collector_segments_refused_total 1 \n process_up absent");
        assert_eq!(runs_on(app), "", "cut to {length} bytes");
        let refusals = collector.logged("cannot read a segment");
        assert!(refusals[0]["reason"].as_str().unwrap().contains("cut short"), "{refusals:?}");
    }
}

#[test]
fn a_bus_error_of_the_apps_own_ends_as_it_would_without_us() {
    let scene = scene();
    assert_eq!(scene.app().end("system bus-error").signal(), Some(libc::SIGBUS));

    let mut app = scene.app_before_init(&[]);
    app.run("system handle-sigbus; init shop");
    assert_eq!(app.end("system bus-error").code(), Some(42));
}

#[test]
#[cfg(target_os = "linux")]
fn a_later_collector_finds_a_deleted_segment_with_every_count_and_sees_its_end() {
    for deletes_folder in [false, true] {
        let (scene, elsewhere) = (scene(), scene());
        let (mut app, _other) = (scene.app(), elsewhere.app_with(&[("ACTORSCOPE_PROCESS", "other")]));
        app.run("unbounded jobs j-1; send j-1 3");
        fs::remove_dir_all(elsewhere.dir()).unwrap();
        if deletes_folder { fs::remove_dir_all(scene.dir()) } else { fs::remove_file(&scene.segments()[0]) }.unwrap();
        app.run("send j-1 4");

        let collector = scene.collector();
        app.run("crowd session 5000");
        collector.expect(
            r#"process_up 1
               mailbox_queue_length{process="web",pid="j-1"} 7
               mailboxes{actor_type="session"} 5000"#,
        );
        assert_eq!(crate::dump::dump_json(&scene, &[])["processes"][0]["status"], "running");
        assert_eq!(collector.logged("a live segment was deleted").len(), 1);

        app.process.kill();
        collector.expect("process_crashes_total 1 \n process_lost_messages_total 7");
    }
}
