//! `init` follows the app's environment, and never fails the app.

use actorscope_tests::{App, Source};

use crate::scene;

/// Checks that the app's channels work and that it exits with success, and returns its warnings.
#[track_caller]
pub(crate) fn runs_on(mut app: App) -> String {
    assert_eq!(app.run("channel orders o-1 8; send o-1 10; recv o-1 10"), "8");
    assert!(app.end("return").success());
    app.process.stderr()
}

#[test]
fn live_processes_of_one_name_get_ordinals_and_a_freed_one_is_reused() {
    let scene = scene();
    let collector = scene.collector();
    let sending = |count: u32| {
        let mut app = scene.app();
        app.run(&format!("unbounded jobs j-1; send j-1 {count}"));
        app
    };
    let counts = |[first, second, third]: [u32; 3]| {
        format!(
            r#"mailbox_queue_length{{process="web"}} {first}
               mailbox_queue_length{{process="web-2"}} {second}
               mailbox_queue_length{{process="web-3"}} {third}
               actorscope_collector_processes 3"#
        )
    };
    let mut apps = [10, 20, 30].map(sending);
    collector.expect(&counts([10, 20, 30]));

    apps[1].process.kill();
    apps[1] = sending(40);
    collector.expect(&counts([10, 40, 30]));
}

#[test]
fn the_process_label_is_the_variable_or_else_the_host_name() {
    let scene = scene();
    let _apps = ["checkout-7", ""].map(|name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let expected = format!("process_up{{process=\"checkout-7\"}} 1 \n process_up{{process={host:?}}} 1");
    scene.collector().metrics().assert(&expected);
}

#[test]
fn the_profile_sets_the_snapshot_interval_unless_that_is_given() {
    for (profile, interval, expected) in [
        ("", "", 64),
        ("production", "", 64),
        ("staging", "", 8),
        ("canary", "", 8),
        ("development", "", 1),
        ("development", "32", 32),
    ] {
        let scene = scene();
        let _app = scene.app_with(&[("ACTORSCOPE_PROFILE", profile), ("ACTORSCOPE_SNAPSHOT_INTERVAL", interval)]);
        scene.collector().metrics().assert(&format!("snapshot_interval {expected}"));
    }
}

#[test]
fn a_disabled_app_makes_no_folder_and_says_nothing() {
    let scene = scene();
    let mut app = scene.app_before_init(&[("ACTORSCOPE_DISABLED", "true")]);
    assert_eq!(app.run("init shop"), "false");
    assert_eq!(runs_on(app), "");
    assert!(!scene.dir().exists());
}

#[test]
fn a_bad_variable_is_named_in_a_warning_and_its_default_is_used() {
    for (variable, value) in [
        ("ACTORSCOPE_PROFILE", "prodution"),
        ("ACTORSCOPE_SNAPSHOT_INTERVAL", "0"),
        ("ACTORSCOPE_DISABLED", "maybe"),
        ("OTEL_RESOURCE_ATTRIBUTES", "no-value"),
    ] {
        let scene = scene();
        let app = scene.app_with(&[("ACTORSCOPE_SNAPSHOT_INTERVAL", ""), (variable, value)]);
        scene.collector().metrics().assert("process_up 1 \n snapshot_interval 64");
        let warnings = runs_on(app);
        assert!(warnings.starts_with(&format!("actorscope: ignoring {variable}: ")), "{warnings}");
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
    }
}

#[test]
fn an_unusable_folder_is_named_in_a_warning_and_the_app_runs_on() {
    let scene = scene();
    let dir = scene.write("a-file", "").join("segments");
    let dir = dir.to_str().unwrap();
    let warnings = runs_on(scene.app_with(&[("ACTORSCOPE_DIR", dir)]));
    assert!(warnings.contains(dir) && warnings.contains("no collector can see it"), "{warnings}");
}

#[test]
fn a_second_init_warns_and_keeps_the_first_hub() {
    let scene = scene();
    let mut app = scene.app();
    app.run("init bank; unbounded jobs j-1; send j-1 2");
    assert_eq!(scene.segments().len(), 1);
    scene.collector().metrics().assert(r#"mailbox_enqueued_total{actor_system="shop"} 2"#);
    let warnings = runs_on(app);
    assert!(warnings.contains("already installed"), "{warnings}");
}

#[test]
fn a_file_size_limit_below_a_segments_size_does_not_kill_the_app() {
    let scene = scene();
    let mut app = scene.app_before_init(&[]);
    app.run("limit file-size 4096; init shop");
    assert!(scene.segments().is_empty(), "no half-made file is left");
    let warnings = runs_on(app);
    assert!(warnings.contains("no collector can see it"), "{warnings}");
}

#[test]
fn a_file_size_limit_that_stops_growth_leaves_mailboxes_untracked_and_counted() {
    let scene = scene();
    let mut app = scene.app();
    let size = scene.segments()[0].metadata().unwrap().len();
    let measured: u32 = app.run(&format!("limit file-size {}; crowd session 5000", size + 256 * 1024)).parse().unwrap();
    assert!((1..5000).contains(&measured), "{measured}");

    scene.collector().metrics().assert(&format!("mailboxes {measured} \n untracked_mailboxes {}", 5000 - measured));
    runs_on(app);
}
