//! Apps and collectors in namespaces of their own, on small or read-only mounts, and as different users.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, chown},
    time::Instant,
};

use actorscope_tests::{App, Scene, Signal, Source, eventually, wait_until};

use crate::{
    dump::{dump, dump_json, stall},
    scene,
    set_up::runs_on,
};

const CONTAINER: &str = "--pid --fork --kill-child --mount-proc --uts";

fn app_on_tmpfs(scene: &Scene, options: &str) -> App {
    fs::create_dir(scene.dir()).unwrap();
    let script = format!(r#"mount -t tmpfs -o {options} none "$ACTORSCOPE_DIR"; exec "$@""#);
    scene.within("--mount", &script).app()
}

fn as_user(scene: &Scene, uid: u32, gid: u32) -> Scene {
    scene.within("", &format!(r#"umask 077; exec setpriv --reuid {uid} --regid {gid} --clear-groups "$@""#))
}

#[test]
#[ignore = "needs root"]
fn shared_memory_that_is_full_or_read_only_at_the_start_is_a_warning() {
    for (options, cause) in [("size=1m", "No space left"), ("ro", "Read-only file system")] {
        let warnings = runs_on(app_on_tmpfs(&scene(), options));
        assert!(warnings.contains(cause) && warnings.contains("no collector can see it"), "{warnings}");
    }
}

#[test]
#[ignore = "needs root"]
fn shared_memory_that_fills_up_leaves_later_mailboxes_untracked_and_working() {
    let scene = scene();
    let mut app = app_on_tmpfs(&scene, "size=4m");
    app.run("channel jobs early 8");
    let measured: u32 = app.run("crowd session 10000").parse().unwrap();
    assert!((1..10_000).contains(&measured), "{measured}");
    app.run("channel jobs late 8");
    // The first command goes round the whole ring, so every page of the ring is written.
    assert_eq!([app.run("pass early 140000"), app.run("pass late 100")], ["140000", "100"]);

    let dir = format!("/proc/{}/root{}", app.process.id(), scene.dir().display());
    scene.collector_with(&[("dir", &dir)]).metrics().assert(&format!(
        "untracked_mailboxes {} \n mailbox_dequeued_total{{actor_type=\"jobs\"}} 140000",
        10_001 - measured
    ));
    assert_eq!(runs_on(app), "");
}

#[test]
#[ignore = "needs root"]
fn a_restart_with_the_same_host_name_and_process_id_doubles_no_series_and_hides_no_crash() {
    let scene = scene();
    let start = |waiting: u32| {
        let script = r#"echo pod-7 > /proc/sys/kernel/hostname; exec "$@""#;
        let mut app = scene.within(CONTAINER, script).app_with(&[("ACTORSCOPE_PROCESS", "")]);
        app.run(&format!("unbounded jobs j-1; send j-1 {waiting}"));
        app
    };
    let (mut app, mut collector) = (start(1), scene.collector());
    collector.expect("mailbox_queue_length 1");

    // While it is frozen, the collector sees neither the gap between the apps nor the second of the three apps alive.
    collector.process.freeze();
    for waiting in [20, 300] {
        assert!(!app.end("abort").success());
        app = start(waiting);
    }
    collector.process.signal(Signal::CONT);
    // Each selector has to match exactly one series.
    collector.expect(
        r#"process_up{process="pod-7"} 1
           process_crashes_total 2
           process_lost_messages_total 21
           mailbox_enqueued_total 300
           mailbox_queue_length 300"#,
    );
    let processes = dump_json(&scene, &[])["processes"].as_array().unwrap().clone();
    assert!(processes.len() > 1 && processes.iter().all(|process| process["os_pid"] == 1), "{processes:?}");
}

#[test]
#[ignore = "needs root"]
fn ages_and_deaths_are_right_across_pid_and_time_namespaces() {
    for (app_ahead, collector_ahead) in [(86_400, 0), (0, 86_400), (3600, 86_400)] {
        let scene = scene();
        let namespaces = |ahead: u32| format!("{CONTAINER} --time --monotonic {ahead}");
        let mut app = scene.within(&namespaces(app_ahead), r#"exec "$@""#).app();
        let before = Instant::now();
        stall(&mut app);
        app.run("sleep 500");

        let collector = scene.within(&namespaces(collector_ahead), r#"exec "$@""#).collector();
        let metrics = collector.expect("process_up 1 \n stall_info{cause=\"handler\"} 1");
        for age in ["handler_running_seconds", "mailbox_oldest_message_age_seconds", "mailbox_stalled_seconds"] {
            assert!((0.3..before.elapsed().as_secs_f64()).contains(&metrics.value(age)), "{age} in {metrics}");
        }
        app.end("abort");
        collector.expect("process_up 0 \n process_lost_messages_total 5120");
    }
}

#[test]
#[ignore = "needs root"]
fn users_of_one_group_share_a_folder_and_others_cannot_read_a_segment() {
    const GROUP: u32 = 62_000;
    let mut scene = scene();
    scene.open_to_all();
    fs::create_dir(scene.dir()).unwrap();
    chown(scene.dir(), None, Some(GROUP)).unwrap();
    fs::set_permissions(scene.dir(), Permissions::from_mode(0o775)).unwrap();

    let mut app = as_user(&scene, 61_001, GROUP).app();
    let collector = as_user(&scene, 61_002, GROUP).collector();
    stall(&mut app);
    collector.expect("mailbox_queue_length 5120");

    let refusal = dump(&as_user(&scene, 61_003, GROUP + 1), &[]).unwrap_err();
    assert!(refusal.contains("it has owner 61001, group 62000 and mode 640; run as that user or group"), "{refusal}");

    app.process.kill();
    collector.expect("process_crashes_total 1");
    wait_until("the other user's segment to be removed", || scene.segments().is_empty());
    let reports = dump(&as_user(&scene, 61_002, GROUP), &["--crashes"]).unwrap();
    assert!(reports.contains("payments/p-3 was in Charge"), "{reports}");
}

#[test]
#[ignore = "needs root"]
fn a_default_folder_that_another_user_has_planted_is_refused_by_both_sides() {
    for plant in ["mkdir -m 777 $dir; chown 61001 $dir", "mkdir -m 700 $dir.other; ln -s $dir.other $dir"] {
        let scene = scene();
        // The programs get a /dev/shm of their own, which hides the scene's folder, so the collector runs without its
        // settings file.
        let script =
            |run: &str| format!("mount -t tmpfs none /dev/shm; dir=/dev/shm/actorscope-0; {plant}; exec {run}");
        let app = scene.within("--mount", &script(r#""$@""#)).app_with(&[("ACTORSCOPE_DIR", "")]);
        let default = format!("/proc/{}/root/dev/shm", app.process.id());
        let mut folders = fs::read_dir(default).unwrap().map(|entry| entry.unwrap().path());
        assert!(folders.all(|folder| folder.is_symlink() || fs::read_dir(folder).unwrap().count() == 0));
        let warnings = runs_on(app);
        assert!(warnings.contains("it is not this user's private folder"), "{warnings}");

        let run = r#""$1" run --listen 127.0.0.1:0 --log-format json"#;
        let collector = scene.within("--mount", &script(run)).collector();
        let line =
            eventually("the refusal", || collector.logged("cannot look for segments").pop().ok_or_else(String::new));
        assert!(line["error"].as_str().unwrap().contains("it is not this user's private folder"), "{line}");
    }
}
