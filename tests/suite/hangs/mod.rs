//! Real programs that hang, built with optimisation, give an alert with the right lines; and healthy ones give none.
//!
//! The thresholds are shortened. With `ACTORSCOPE_TEST_DEFAULTS=1` they are not, and each test prints how long it waited.
#![cfg(target_os = "linux")]

mod expected;
mod panics;
mod programs;
mod starts;

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::{Duration, Instant},
};

use actorscope::{
    MailboxSyncHandle,
    dump::{TaskDump, TaskState},
    read::DumpReader,
};
use actorscope_tests::{Collector, Scene, Signal, eventually, eventually_within, get};
use expected::{Expected, HANGS, HEALTHY};
use programs::{Build, line_of, start};
use serde_json::Value;

use crate::scene;

/// A lowered MailboxStalled needs no evidence of harm, so the healthy programs' logs would page for resting.
const SHORT: &str = "{MailboxStalled: 5s, ConsumerGone: 5s, LockStuck: {warning: 5s, critical: 5s}, ThreadBlocked: 5s, \
                     WorkersHung: 5s, BroadcastLagging: {for: 3s}, actor_types: {'mpsc<String>@*': {MailboxStalled: 1h}}}";

fn has_defaults() -> bool {
    std::env::var_os("ACTORSCOPE_TEST_DEFAULTS").is_some()
}

fn collector(scene: &Scene) -> Collector {
    let usual =
        [("mailbox_metrics_poll_interval", "250ms"), ("mailbox_metrics_max_poll_interval", "1s"), ("window", "1m")];
    let speed = if has_defaults() {
        [("stalled_after", "5s"), ("alerts", "{}")]
    } else {
        [("stalled_after", "2s"), ("alerts", SHORT)]
    };
    scene.collector_with(&[&usual[..], &speed].concat())
}

fn report(collector: &Collector) -> Value {
    serde_json::from_str(&get(&collector.url("/api/report")).unwrap().1).unwrap()
}

/// Puts the lines in, and leaves out what the build cannot give.
fn filled(program: &str, text: &str, build: Build) -> String {
    let parts = text.split(['[', ']']).enumerate().filter(|(nth, _)| nth % 2 == 0 || build == Build::WithLines);
    let text = String::from_iter(parts.map(|(_, part)| part));
    let parts = text.split(['{', '}']).enumerate();
    parts.map(|(nth, part)| if nth % 2 == 0 { part.into() } else { line_of(program, part) }).collect()
}

fn is_met(&(program, kind, root, parts): &Expected, build: Build, alert: &Value) -> bool {
    let text = |key: &str| alert[key].as_str().unwrap_or_default();
    let mut rest = Some(text("description"));
    for part in parts.iter().map(|part| filled(program, part, build)) {
        // A line's number must not be the start of a longer one.
        let after = |rest: &'_ str| {
            rest.match_indices(&part)
                .map(|(at, _)| at + part.len())
                .find(|&end| !rest[end..].starts_with(char::is_numeric))
        };
        rest = rest.and_then(|rest| Some(&rest[after(rest)?..]));
    }
    // A line that is not the root's own is said to be the nearest.
    let has_root = (build == Build::Plain && text("description").contains("is the nearest"))
        || root.is_empty()
        || text("summary").ends_with(&format!("the root is at {}", line_of(program, root)));
    rest.is_some() && has_root && ["name", "severity", "cause"].map(text).join(" ") == kind
}

fn every_hang_gives_its_alert(build: Build) {
    let (scene, programs) = (scene(), BTreeSet::from_iter(HANGS.iter().map(|&(program, ..)| program)));
    let _apps = Vec::from_iter(programs.iter().map(|program| start(&scene, build, program)));
    let (started, collector) = (Instant::now(), collector(&scene));
    let mut unmet = HANGS.to_vec();
    let report = eventually_within(Duration::from_secs(120), "every hang's alert", || {
        thread::sleep(Duration::from_secs(1));
        let report = report(&collector);
        let alerts_of = |program: &'static str| {
            report["alerts"].as_array().unwrap().iter().filter(move |it| it["labels"]["actor_system"] == program)
        };
        unmet.retain(|expected| !alerts_of(expected.0).any(|alert| is_met(expected, build, alert)));
        let show = |expected: &Expected| {
            format!("{expected:?} is not among\n{:#}\n", Value::from_iter(alerts_of(expected.0).cloned()))
        };
        if unmet.is_empty() { Ok(report.clone()) } else { Err(unmet.iter().map(show).collect()) }
    });
    println!("the last alert was right after {:?}", started.elapsed());

    assert!(!report.to_string().contains("a secret"), "a panic's message has reached the collector");
    // A fault that is both a stuck lock and a stalled mailbox, or a cycle of several locks, is one problem.
    let mut problems = BTreeMap::<_, Vec<_>>::new();
    for problem in report["problems"].as_array().unwrap() {
        problems.entry(problem["actor_system"].as_str().unwrap()).or_default().push(&problem["text"]);
    }
    problems.retain(|_, texts| texts.len() > 1);
    assert!(problems.is_empty(), "{problems:#?}");

    let mut incidents = BTreeMap::<_, Vec<_>>::new();
    for incident in report["incidents"].as_array().unwrap() {
        incidents.entry(incident["actor_system"].as_str().unwrap()).or_default().push(&incident["title"]);
    }
    assert!(incidents.len() == programs.len() && incidents.values().all(|titles| titles.len() == 1), "{incidents:#?}");
    eventually("the app's probe to fail for just the deadlocks and the stopped executors", || {
        let is_wrong = |&&(program, kind, ..): &&Expected| {
            let fails = get(&collector.url(&format!("/healthz/app?actor_system={program}"))).unwrap().0 == 503;
            fails != (kind.ends_with(" deadlock") || kind.ends_with(" executor_stopped"))
        };
        // Whether one blocked worker stops the executor depends on which worker has the timers.
        let sure = HANGS.iter().filter(|(_, kind, ..)| !kind.ends_with("blocked_thread"));
        let wrong = Vec::from_iter(sure.filter(is_wrong).map(|it| it.0));
        if wrong.is_empty() { Ok(()) } else { Err(format!("{wrong:?}")) }
    });
}

#[test]
fn with_line_tables_every_hang_names_its_lines() {
    every_hang_gives_its_alert(Build::WithLines);
}

#[test]
fn with_no_debug_information_every_hang_names_its_call_sites() {
    every_hang_gives_its_alert(Build::Plain);
}

#[test]
fn only_the_new_api_starts_a_thread() {
    assert_eq!(start(&scene(), Build::Plain, "opt_in").output(), "0 1\n");
}

fn dump_of(scene: &Scene, program: &str) -> TaskDump {
    let readers = scene.segments().into_iter().filter_map(|path| MailboxSyncHandle::open(path).ok());
    let mut dumps = DumpReader::default();
    readers.filter(|reader| reader.process().actor_system() == program).for_each(|reader| dumps.update(&reader));
    dumps.dump.as_deref().cloned().unwrap_or_default()
}

#[test]
fn healthy_programs_are_silent_also_after_a_pause() {
    let scene = scene();
    let builds = [Build::WithLines, Build::Plain];
    let mut apps =
        Vec::from_iter(HEALTHY.iter().flat_map(|(program, _)| builds.map(|build| start(&scene, build, program))));
    let (started, mut collector) = (Instant::now(), collector(&scene));
    let threshold = Duration::from_secs(if has_defaults() { 30 } else { 5 });
    for &(program, waiters) in HEALTHY {
        eventually_within(threshold * 20, &format!("{program} to have waited for twice the threshold"), || {
            let dump = dump_of(&scene, program);
            let waiting = dump.lock_times.iter().map(|lock| lock.waiters).sum::<u64>();
            let longest = Duration::from_millis(dump.groups.iter().map(|group| group.longest_ms).max().unwrap_or(0));
            let is_busy = !dump.groups.is_empty() && dump.groups.iter().all(|it| it.state == TaskState::Running);
            let has_waited = if is_busy { started.elapsed() } else { longest } >= threshold * 2;
            if has_waited && waiting == waiters { Ok(()) } else { Err(format!("{dump:#?}")) }
        });
    }

    // A pause of a whole container, or a laptop's sleep, stops the collector too.
    apps.iter_mut().chain([&mut collector.process]).for_each(|process| process.freeze());
    thread::sleep(threshold + Duration::from_secs(1));
    apps.iter_mut().chain([&mut collector.process]).for_each(|process| process.signal(Signal::CONT));
    for _ in 0..3 {
        let taken_ms = dump_of(&scene, "busy_lock").taken_ms;
        eventually("another dump", || {
            Some(()).filter(|()| dump_of(&scene, "busy_lock").taken_ms > taken_ms).ok_or_else(String::new)
        });
    }

    let report = report(&collector);
    assert_eq!(
        report["processes"].as_array().unwrap().iter().filter(|it| it["status"] == "running").count(),
        apps.len()
    );
    assert_eq!(report["problems"], Value::Array(Vec::new()));
    assert_eq!(collector.logged("an alert is firing"), [] as [Value; 0]);
    assert_eq!(get(&collector.url("/healthz/app")).unwrap().0, 200);

    let idle = dump_of(&scene, "idle_connections").groups;
    assert_eq!(
        idle.iter()
            .filter(|it| it.spawned.as_ref().unwrap().to_string() == line_of("idle_connections", "reads"))
            .map(|it| it.count)
            .sum::<u64>(),
        10_000
    );
    assert!(idle.len() <= 4 && idle.iter().any(|group| group.count > 1 && group.awaits.is_some()), "{idle:#?}");
}
