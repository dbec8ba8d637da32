//! `dump` beside a sidecar goes by that sidecar's settings.

use std::{fs, path::PathBuf};

use actorscope_tests::{Collector, Process, Scene, Source, eventually, get, wait_until};
use serde_json::Value;

use crate::{
    dump::{dump, dump_json, stall},
    reload::reload,
    scene,
};

const PAGES_AT_ONCE: (&str, &str) = ("alerts.MailboxStalled", "200ms");

/// Each problem's severity and actor type.
fn problems(view: &Value) -> Vec<String> {
    let problems = view["problems"].as_array().into_iter().flatten();
    problems.map(|it| ["severity", "actor_type"].map(|key| it[key].as_str().unwrap()).join(" ")).collect()
}

#[track_caller]
fn assert_both_see(scene: &Scene, collector: &Collector, expected: &[&str]) {
    eventually("the sidecar's problems", || {
        let found = problems(&serde_json::from_str(&get(&collector.url("/api/report")).unwrap().1).unwrap());
        if found == expected { Ok(()) } else { Err(format!("{found:?}")) }
    });
    assert_eq!(problems(&dump_json(scene, &[])), expected);
}

fn files(scene: &Scene) -> Vec<PathBuf> {
    let paths = fs::read_dir(scene.dir()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(".sidecar.json")).collect()
}

#[test]
fn dump_agrees_with_the_sidecar_before_and_after_a_reload_unless_it_has_a_file_of_its_own() {
    let scene = scene();
    // The folder does not exist yet.
    let mut collector = scene.collector_with(&[PAGES_AT_ONCE, ("alerts.actor_types", "{pay*: off}")]);
    let mut app = scene.app();
    stall(&mut app);
    collector.expect("mailbox_stalled_seconds >= 0.5");
    wait_until("the sidecar's file", || files(&scene).len() == 1);
    assert_both_see(&scene, &collector, &[]);
    assert_eq!(problems(&dump_json(&scene, &[scene.segments()[0].to_str().unwrap()])), [""; 0]);
    scene.write("own.yml", "alerts.MailboxStalled: 200ms");
    assert_eq!(problems(&dump_json(&scene, &["--config", "own.yml"])), ["critical payments"]);

    reload(&mut collector, &[("alerts.actor_types", "")], "reloaded");
    assert_both_see(&scene, &collector, &["critical payments"]);
    collector.stop();
    assert_eq!(files(&scene), [] as [PathBuf; 0]);
}

#[test]
fn only_a_running_sidecars_settings_count_and_bad_ones_are_passed_over_with_a_warning() {
    let scene = scene();
    let mut app = scene.app();
    stall(&mut app);
    let mut silent = scene.collector_with(&[("alerts.actor_types", "{payments: off}")]);
    let _later = scene.collector_with(&[PAGES_AT_ONCE]);
    assert_both_see(&scene, &silent, &[]);
    silent.process.kill();
    assert_eq!(problems(&dump_json(&scene, &[])), ["critical payments"]);
    let _next = scene.collector_with(&[PAGES_AT_ONCE]);
    assert_eq!(files(&scene).len(), 2, "the file of the one that was killed has been removed");

    for text in ["{", r#"{"settings": [[["alerts", "OfALaterRelease"], "off"]]}"#] {
        files(&scene).iter().for_each(|file| fs::write(file, text).unwrap());
        let mut dump = Process::spawn(scene.actorscope(&["dump", "--dir"]).arg(scene.dir()));
        assert!(dump.finish().success() && dump.stdout().contains("payments/p-3"));
        assert!(dump.stderr().contains("the sidecar's settings cannot be used"), "{}", dump.stderr());
    }
}

#[test]
fn dump_finds_crash_reports_where_the_sidecar_keeps_them() {
    let scene = scene();
    let mut app = scene.app();
    stall(&mut app);
    let collector = scene.collector_with(&[("crashes.dir", "kept")]);
    app.process.kill();
    wait_until("the report", || !collector.logged("a process died without a clean exit").is_empty());
    assert!(dump(&scene, &["--crashes"]).unwrap().contains("/kept/shop-web-"));
}
