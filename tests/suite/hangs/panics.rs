//! A crash has the line of the panic that ended it, and never that of one which was caught.

use std::os::unix::process::ExitStatusExt;

use actorscope::read::find_segments;
use actorscope_tests::{Collector, Process, Scene, Signal, eventually, wait_until};
use serde_json::Value;

use super::{
    collector,
    programs::{Build, line_of, start},
    report,
};
use crate::{incidents::incidents, scene};

fn start_until_seen(scene: &Scene, build: Build, program: &str) -> Process {
    let app = start(scene, build, program);
    wait_until("its segment to be published", || find_segments(scene.dir()).is_ok_and(|found| !found.is_empty()));
    app
}

fn incident_with(collector: &Collector, key: &str) -> Value {
    eventually(&format!("an incident with {key}"), || {
        let listed = collector.json("/api/incidents")["incidents"].take();
        listed.get(0).filter(|it| !it[key].is_null()).cloned().ok_or_else(|| listed.to_string())
    })
}

/// Checks what a collector that starts after the crash says of it.
#[track_caller]
fn assert_crash(scene: &Scene, line: Option<&str>) {
    let collector = scene.collector();
    let (crash, report) = (incident_with(&collector, "crashed"), report(&collector));
    let places = [&crash["root_place"], &crash["panicked_at"], &report["processes"][0]["panicked_at"]];
    assert_eq!(places.map(Value::as_str), [line; 3], "{crash}");
    let said = line.map_or("panicked".into(), |line| format!("; it panicked at {line}; "));
    assert_eq!(report["problems"][0]["text"].as_str().unwrap().contains(&said), line.is_some(), "{report}");
    assert!(!report.to_string().contains("a secret"), "a panic's message has reached the collector");
}

#[test]
fn a_panic_in_main_is_a_crash_with_its_line() {
    for program in ["panics_in_main", "panics_after_own_init", "panics_among_tasks", "blocks_on_while_it_unwinds"] {
        let scene = scene();
        assert_eq!(start_until_seen(&scene, Build::Plain, program).finish().code(), Some(101));
        assert_crash(&scene, Some(&line_of(program, "panics")));
    }
}

#[test]
fn a_panic_in_a_task_is_a_crash_with_its_line_only_where_panics_abort() {
    let (scene, program) = (scene(), "panics_in_a_task");
    assert!(start_until_seen(&scene, Build::Plain, program).finish().success());
    assert!(scene.segments().is_empty());
    assert_eq!(start_until_seen(&scene, Build::Aborting, program).finish().signal(), Some(Signal::ABORT.as_raw()));
    assert_crash(&scene, Some(&line_of(program, "panics")));
}

#[test]
fn a_caught_panic_gives_no_line_to_a_later_crash() {
    for program in ["resumes_a_panic", "catches_a_panic_while_it_unwinds", "catches_a_panic_and_panics_again"] {
        let scene = scene();
        assert_eq!(start_until_seen(&scene, Build::Plain, program).finish().code(), Some(101));
        assert_crash(&scene, None);
    }
    let scene = scene();
    start_until_seen(&scene, Build::Plain, "panics_in_main").kill();
    assert_crash(&scene, None);
}

#[test]
fn a_panic_that_is_caught_around_block_on_is_no_crash_if_main_goes_on() {
    let scene = scene();
    assert!(start_until_seen(&scene, Build::Plain, "recovers_from_a_panic").finish().success());
    assert!(scene.segments().is_empty());
}

#[test]
fn a_panic_that_leaves_block_on_in_a_task_is_no_crash() {
    let scene = scene();
    assert_eq!(start_until_seen(&scene, Build::Plain, "blocks_on_in_a_task").finish().code(), Some(3));
    assert!(scene.segments().is_empty());
}

#[test]
#[cfg(target_env = "gnu")]
fn the_exit_status_says_whether_a_panic_that_was_caught_around_block_on_is_a_crash() {
    let scene = scene();
    assert!(start_until_seen(&scene, Build::Plain, "catches_a_panic_and_returns").finish().success());
    assert!(scene.segments().is_empty());
    assert_eq!(start_until_seen(&scene, Build::Plain, "catches_a_panic_and_resumes_it").finish().code(), Some(101));
    assert_crash(&scene, None);
}

#[test]
fn an_incident_that_a_panic_ends_has_both_lines() {
    let (scene, program) = (scene(), "panics_during_a_hang");
    let (mut app, collector) = (start_until_seen(&scene, Build::Plain, program), collector(&scene));
    let hang = incident_with(&collector, "root_place")["root_place"].take();
    app.finish();
    let (ended, line) = (incident_with(&collector, "crashed"), line_of(program, "panics"));
    assert!(hang != line && ended["root_place"] == hang && ended["panicked_at"] == line, "{ended}");
    wait_until("the list to tell of it", || {
        incidents(&scene, &[]).is_ok_and(|list| list.contains(&format!("; then a panic at {line}")))
    });
    assert!(incidents(&scene, &["latest"]).unwrap().contains("Panicked at"));
}
