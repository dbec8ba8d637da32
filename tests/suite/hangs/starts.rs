//! With `actorscope-tokio`, a hub starts by itself, yields to the app's own, and leaves nothing behind.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use actorscope::{
    MailboxSyncHandle,
    read::{ProcessStatus, Role, find_segments},
};
use actorscope_tests::{Collector, Process, Scene, eventually, get, wait_until};
use serde_json::{Value, json};

use super::{
    dump_of,
    programs::{Build, command, line_of, start},
    report,
};
use crate::{doctor::doctor, scene};

fn files(scene: &Scene) -> usize {
    fs::read_dir(scene.dir()).map_or(0, Iterator::count)
}

fn only_segment(scene: &Scene) -> MailboxSyncHandle {
    eventually("one segment", || match &find_segments(scene.dir()).unwrap_or_default()[..] {
        [path] => MailboxSyncHandle::open(path).map_err(|error| error.to_string()),
        other => Err(format!("{other:?}")),
    })
}

fn actor_types(reader: &MailboxSyncHandle) -> Vec<String> {
    reader.actor_types().map(|it| it.name().to_owned()).filter(|name| !name.starts_with('_')).collect()
}

/// Waits until the report has just these, each as its actor system and its status.
fn expect_processes(collector: &Collector, expected: &[&str]) {
    eventually(&expected.join(" and "), || {
        let processes = report(collector)["processes"].as_array().unwrap().clone();
        let text = |process: &Value| ["actor_system", "status"].map(|key| process[key].as_str().unwrap()).join(" ");
        let mut found = Vec::from_iter(processes.iter().map(text));
        found.sort();
        if found == expected { Ok(()) } else { Err(format!("{found:?}")) }
    });
}

#[track_caller]
fn assert_no_complaint(collector: &Collector) {
    assert_eq!(report(collector)["problems"], json!([]));
    assert_eq!(Vec::from_iter(collector.log().into_iter().filter(|line| line["level"] != "INFO")), [] as [Value; 0]);
}

#[test]
fn a_short_command_prints_nothing_and_leaves_nothing() {
    let scene = scene();
    let not_a_folder = scene.write("file", "");
    for (name, value) in
        [("", ""), ("ACTORSCOPE_DIR", not_a_folder.to_str().unwrap()), ("ACTORSCOPE_SNAPSHOT_INTERVAL", "x")]
    {
        let mut command = command(&scene, Build::Plain, "short_command");
        let output = command.envs((!name.is_empty()).then_some((name, value))).output().unwrap();
        assert_eq!(
            (output.status.code(), &*output.stdout, &*output.stderr),
            (Some(0), &b"7\n"[..], &b""[..]),
            "{name}"
        );
        assert_eq!(files(&scene), 0);
    }
}

#[test]
fn a_start_removes_the_drafts_of_dead_processes_and_not_one_that_is_being_made() {
    let scene = scene();
    fs::create_dir(scene.dir()).unwrap();
    let [dead, new] = [0, 1].map(|nth| scene.dir().join(format!("shop-0123456789abcdef-0000000{nth}.draft")));
    fs::write(&dead, "half a header").unwrap();
    fs::File::create(&new).unwrap().set_modified(SystemTime::now() + Duration::from_hours(1)).unwrap();
    assert!(command(&scene, Build::Plain, "short_command").output().unwrap().status.success());
    assert_eq!(scene.segments(), [new]);
}

#[test]
fn a_service_is_told_why_it_cannot_be_seen() {
    let scene = scene();
    let app =
        Process::spawn(command(&scene, Build::Plain, "ends_cleanly").env("ACTORSCOPE_DIR", scene.write("file", "")));
    eventually("a warning", || {
        Some(()).filter(|()| app.stderr().contains("no collector can see it")).ok_or_else(|| app.stderr())
    });
    assert_eq!(app.output(), "started\n");
}

#[test]
fn it_is_named_after_the_binary_and_a_channel_after_its_type_and_file() {
    let scene = scene();
    let _app = Process::spawn(command(&scene, Build::Plain, "ends_cleanly").env_remove("OTEL_SERVICE_NAME"));
    let reader = only_segment(&scene);
    let made = line_of("ends_cleanly", "made");
    let (file, line) = made.split_once(':').unwrap();
    assert_eq!(reader.process().actor_system(), "plain");
    assert_eq!(actor_types(&reader), [format!("mpsc<Order>@{file}")]);
    assert_eq!(reader.pid(&reader.slot(0).unwrap()), Some(format!("line{line}-1")));
}

#[test]
fn a_clean_exit_removes_the_segment_and_is_no_crash() {
    let scene = scene();
    let (app, collector) = (start(&scene, Build::Plain, "ends_cleanly"), scene.collector());
    expect_processes(&collector, &["ends_cleanly running"]);
    app.output();
    assert_eq!(scene.segments(), [] as [PathBuf; 0]);
    expect_processes(&collector, &["ends_cleanly exited"]);
    assert_no_complaint(&collector);
}

#[test]
fn a_segment_that_its_app_removes_on_the_way_out_is_not_blamed_on_a_cleaner() {
    let scene = scene();
    let (mut app, collector) = (start(&scene, Build::Plain, "ends_slowly"), scene.collector());
    expect_processes(&collector, &["ends_slowly running"]);
    app.write("\n");
    wait_until("no segment", || scene.segments().is_empty());

    let later = scene.collector();
    for collector in [&collector, &later] {
        collector.after_more_polls();
        expect_processes(collector, &["ends_slowly running"]);
    }
    let (Ok(findings) | Err(findings)) = doctor(&scene, &[&app.id().to_string()]);
    assert!(findings.contains("ends_slowly on") && !findings.contains("was deleted"), "{findings}");

    app.output();
    for collector in [&collector, &later] {
        expect_processes(collector, &["ends_slowly exited"]);
        assert_no_complaint(collector);
    }
}

#[test]
fn an_idle_app_that_is_killed_was_alive_until_its_last_heartbeat() {
    let scene = scene();
    let mut app = start(&scene, Build::Plain, "waits_for_shutdown");
    let first_ms = only_segment(&scene).now().as_millis() as u64;
    let last_ms = eventually("a later heartbeat", || {
        Some(dump_of(&scene, "waits_for_shutdown").taken_ms).filter(|&ms| ms > first_ms + 2000).ok_or_else(String::new)
    });
    app.kill();
    // A heartbeat's time is rounded up, and a reader gives no time that has yet to come.
    eventually("a crash that is no older than the heartbeat", || {
        let reader = only_segment(&scene);
        let (status, alive_ms) = (reader.status(), reader.now().as_millis() as u64);
        let is_right = status == ProcessStatus::Crashed && alive_ms >= last_ms;
        if is_right { Ok(()) } else { Err(format!("{status:?} at {alive_ms} ms, with a heartbeat at {last_ms} ms")) }
    });
}

#[test]
fn the_apps_own_init_decides() {
    let scene = scene();
    let _app = start(&scene, Build::Plain, "own_init");
    wait_until("the tasks", || !dump_of(&scene, "shop").groups.is_empty());
    assert_eq!(actor_types(&only_segment(&scene)), ["mpsc<Order>@tests/hangs/src/starts.rs"]);
    assert_eq!(files(&scene), 1);
}

#[test]
fn a_hub_that_a_collector_has_seen_ends_when_the_apps_own_takes_its_place() {
    let scene = scene();
    let (mut app, collector) = (start(&scene, Build::Plain, "late_init"), scene.collector());
    expect_processes(&collector, &["late_init running"]);
    app.write("\n");
    expect_processes(&collector, &["late_init exited", "shop running"]);

    let later = scene.collector();
    for collector in [&collector, &later] {
        collector.after_more_polls();
        assert_no_complaint(collector);
    }
    expect_processes(&later, &["shop running"]);
}

#[test]
fn disabled_it_has_no_file_and_no_thread() {
    let scene = scene();
    let threads = |is_disabled: &str| {
        let app = Process::spawn(command(&scene, Build::Plain, "ends_cleanly").env("ACTORSCOPE_DISABLED", is_disabled));
        wait_until("its start", || !app.stdout().is_empty());
        (fs::read_dir(format!("/proc/{}/task", app.id())).unwrap().count(), files(&scene))
    };
    let (disabled, enabled) = (threads("true"), threads("false"));
    assert_eq!((disabled.1, enabled), (0, (disabled.0 + 1, 1)));
}

#[test]
fn a_lock_alone_starts_it() {
    let scene = scene();
    let _app = start(&scene, Build::Plain, "only_a_lock");
    let lock = eventually("the lock", || dump_of(&scene, "only_a_lock").locks.pop().ok_or_else(String::new));
    assert_eq!((&*lock.name, lock.waiters), ("Mutex<u8>@tests/hangs/src/starts.rs", 1));
}

#[test]
fn names_can_be_given() {
    let scene = scene();
    let _app = start(&scene, Build::Plain, "given_names");
    let dump = eventually("the lock", || {
        Some(dump_of(&scene, "given_names")).filter(|it| !it.locks.is_empty()).ok_or_else(String::new)
    });
    let reader = only_segment(&scene);
    assert_eq!((&*dump.locks[0].name, actor_types(&reader)), ("stock", vec!["connections".into()]));
    assert!(dump.groups.iter().any(|group| group.name == "restock"), "{dump:#?}");
    assert_eq!(reader.evidence(&reader.slot(0).unwrap()).intent().role(), Role::Pool);
}

#[test]
fn series_stay_bounded() {
    let scene = scene();
    let (_app, collector) = (start(&scene, Build::Plain, "many_of_each"), scene.collector());
    let tasks = || dump_of(&scene, "many_of_each").groups.iter().map(|group| group.count).sum::<u64>();
    eventually("every task", || Some(tasks()).filter(|&tasks| tasks > 20_000).ok_or_else(String::new));
    let series = eventually("listed channels", || {
        Some(get(&collector.url("/metrics")).unwrap().1)
            .filter(|text| text.contains(",pid=\"line"))
            .ok_or_else(String::new)
    });
    let pids = BTreeSet::from_iter(series.split(",pid=\"").skip(1).map(|rest| rest.split('"').next()));
    assert!(pids.len() <= 1000, "{} channels have series", pids.len());
    assert_eq!(actor_types(&only_segment(&scene)).len(), 1);
}
