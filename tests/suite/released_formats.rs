//! What a release has stored opens, whole, in this one. Never change a file in `tests/fixtures/`; add a folder.
//!
//! `v1/shop.seg` is the segment of a process that was killed, on a little-endian machine, with a block of every kind.
//! `dump.json` is what `dump --json --all` made of it, and `crash.json` the report that the sidecar kept.
//!
//! `v2/shop.seg.gz` is that of a killed process with one hang of each kind, so it has the mailboxes' evidence, a dump of tasks
//! and its symbols. `dump.json`, `tasks.json`, `crash.json` and `alert-counts.json` were made of it; `dead` in the last was written in
//! afterwards. `deadlock.incident.json` is the record of a deadlock of the demo's shop, which was then killed and replaced.
//! `panic.seg.gz` is the segment of a process that a task's panic aborted.

use std::{fs, io, path::Path, time::UNIX_EPOCH};

use actorscope::ObservabilityHub;
use actorscope_tests::{Process, Source};
use serde_json::Value;

use crate::{
    access::issue,
    dump::{dump, dump_json},
    incidents::incidents,
    scene,
};

fn fixture(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name).display().to_string()
}

fn unpack(name: &str, to: &Path) {
    let packed = fs::File::open(fixture(name)).unwrap();
    io::copy(&mut flate2::read::GzDecoder::new(packed), &mut fs::File::create(to).unwrap()).unwrap();
}

fn parsed(name: &str) -> Value {
    serde_yaml::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

/// A later release may add keys, but has to give every stored one its value.
#[track_caller]
fn assert_holds(found: &Value, stored: &Value, ignored: &[&str], path: &str) {
    match stored {
        Value::Object(keys) => (keys.iter().filter(|(key, _)| !ignored.contains(&key.as_str())))
            .for_each(|(key, stored)| assert_holds(&found[key], stored, ignored, &format!("{path}.{key}"))),
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{path}");
            (0..items.len()).for_each(|nth| assert_holds(&found[nth], &items[nth], ignored, &format!("{path}[{nth}]")));
        }
        Value::Number(number) => {
            let (found, stored) = (found.as_f64().unwrap_or(f64::NAN), number.as_f64().unwrap());
            assert!((found - stored).abs() <= stored.abs() * 1e-12, "{path} is {found}, not {stored}");
        }
        _ => assert_eq!(found, stored, "{path}"),
    }
}

#[test]
#[cfg(target_endian = "little")]
fn a_segment_of_version_1_gives_the_same_counts_ages_and_causes() {
    let scene = scene();
    // The header's sixth word shifts the reader's clock: here also to one just after a boot, and to one months later.
    let uptime = ObservabilityHub::builder("clock").private().build().unwrap().sync_handle().unwrap().now();
    for shift_ns in [0, -(uptime.as_nanos() as i64), 60 * 86_400 * 1_000_000_000] {
        let (mut bytes, copy) = (fs::read(fixture("v1/shop.seg")).unwrap(), scene.write("copy", ""));
        bytes[40..48].copy_from_slice(&shift_ns.to_le_bytes());
        fs::write(copy, bytes).unwrap();
        let found = dump_json(&scene, &["--all", "copy"]);
        assert_holds(&found["processes"], &parsed("v1/dump.json")["processes"], &["last_seen"], "processes");
    }

    fs::create_dir(scene.dir()).unwrap();
    fs::copy(fixture("v1/shop.seg"), scene.dir().join("shop.seg")).unwrap();
    scene.collector().metrics().assert(
        r#"process_crashes_total{actor_system="shop",process="web-1"} 1
           process_lost_messages_total 8
           mailbox_enqueued_total{actor_type="payments",queue_kind="user"} 9
           mailbox_enqueued_total{actor_type="payments",queue_kind="system"} 2
           mailbox_dropped_total{actor_type="payments",reason="evicted"} 1
           mailbox_rejected_total{actor_type="payments",reason="full"} 1
           dead_letters_total{actor_type="payments",reason="overflow"} 1
           mailbox_queue_dwell_duration_seconds_count{actor_type="payments",queue_kind="user"} 3
           handler_duration_seconds_count{message_type="Charge"} 2
           mailbox_send_blocked_seconds_count{actor_type="payments"} 1
           mailbox_suspension_duration_seconds_count{actor_type="audit"} 1
           mailbox_dropped_total{actor_type="audit",reason="abandoned"} 1
           spawned_total{actor_type="audit"} 2
           failures_total{actor_type="audit"} 1
           restarts_total{actor_type="audit"} 1
           samples_lost_total 0"#,
    );
}

#[test]
fn a_dump_and_a_crash_report_of_version_1_lose_nothing_and_tell_the_same_story() {
    for name in ["v1/dump.json", "v1/crash.json"] {
        let scene = scene();
        assert_holds(&dump_json(&scene, &["--all", &fixture(name)]), &parsed(name), &[], name);
        let text = dump(&scene, &[&fixture(name)]).unwrap();
        assert!(text.contains("payments/p-3 was in Charge"), "{text}");
        // The actor that was in its handler goes before an idle one whose name comes earlier.
        let worst = dump(&scene, &["--limit", "3", &fixture(name)]).unwrap();
        assert!(worst.contains("\npayments/p-3 ") && !worst.contains("\nclock/"), "{worst}");
    }
}

#[test]
fn a_configuration_of_version_1_gives_the_same_settings() {
    let scene = scene();
    issue(&scene);
    scene.write("token", &"x".repeat(16));
    scene.write("config.yml", &fs::read_to_string(fixture("v1/config.yml")).unwrap());
    let in_force = Process::spawn(&mut scene.actorscope(&["check", "--config", "config.yml"])).output();
    // It only chooses the scheme of an endpoint that has none, and so is not shown.
    assert_holds(&serde_yaml::from_str(&in_force).unwrap(), &parsed("v1/config.yml"), &["insecure"], "config");
}

/// Sentences may be reworded, and ranks renumbered.
const WORDS: &[&str] = &["last_seen", "text", "what", "state"];

#[test]
#[cfg(target_endian = "little")]
fn a_segment_with_tasks_gives_the_same_hangs_lines_and_tasks() {
    let scene = scene();
    unpack("v2/shop.seg.gz", &scene.write("copy", ""));
    assert_holds(
        &dump_json(&scene, &["--all", "copy"])["processes"],
        &parsed("v2/dump.json")["processes"],
        WORDS,
        "dump",
    );
    for file in ["copy".into(), fixture("v2/tasks.json"), fixture("v2/crash.json")] {
        let tasks = Process::spawn(&mut scene.actorscope(&["tasks", "--json", &file])).output();
        let tasks = serde_json::from_str::<Value>(&tasks).unwrap()["processes"].take();
        assert_holds(&tasks, &parsed("v2/tasks.json")["processes"], WORDS, &file);
    }
    let crash = "v2/crash.json";
    assert_holds(&dump_json(&scene, &["--all", &fixture(crash)]), &parsed(crash), &[], crash);
}

#[test]
#[cfg(target_endian = "little")]
fn a_segment_with_a_fatal_panic_gives_its_line_and_so_does_a_dump_of_it() {
    let scene = scene();
    unpack("v2/panic.seg.gz", &scene.write("copy", ""));
    let saved = dump_json(&scene, &["copy"]);
    assert_eq!(saved["processes"][0]["panicked_at"], "src/main.rs:9");
    scene.write("saved.json", &saved.to_string());
    assert_eq!(dump_json(&scene, &["saved.json"])["processes"][0]["panicked_at"], "src/main.rs:9");
}

#[test]
fn an_incident_loses_nothing_and_a_collector_serves_it_beside_an_old_crash_report_and_goes_on_from_the_counts() {
    let (scene, name) = (scene(), "v2/deadlock.incident.json");
    let read = incidents(&scene, &[&fixture(name), "--json"]).unwrap();
    assert_holds(&serde_json::from_str(&read).unwrap(), &parsed(name), &[], name);

    let id = parsed(name)["summary"]["id"].as_str().unwrap().to_owned();
    let copies = [(name, format!("incidents/{id}.incident.json")), ("v1/crash.json", "crashes/shop.crash.json".into())];
    for (from, to) in copies.map(|(from, to)| (from, scene.dir().join(to))) {
        fs::create_dir_all(to.parent().unwrap()).and_then(|()| fs::copy(fixture(from), &to)).unwrap();
    }
    // The counts of a time that has not come yet are not used, and this machine's clock may be behind the fixture's.
    let mut counts = parsed("v2/alert-counts.json");
    counts["time"] = 0.into();
    fs::write(scene.dir().join("alert-counts.json"), counts.to_string()).unwrap();

    let (_app, collector) = (scene.app_with(&[("ACTORSCOPE_PROCESS", "web-1")]), scene.collector());
    collector.expect("process_crashes_total 1");
    assert_holds(&collector.json(&format!("/api/incidents/{id}")), &parsed(name), &[], name);
    let listed = collector.json("/api/incidents")["incidents"].take();
    let crash = listed.as_array().unwrap().iter().find(|it| it["id"] != id).unwrap();
    assert_eq!([&crash["title"], &crash["ending"]], ["shop on web-1 died without a clean exit", "killed"]);
    let text = incidents(&scene, &[crash["id"].as_str().unwrap()]).unwrap();
    assert!(text.contains("payments/p-3 in Charge") && text.contains("Messages waiting"), "{text}");
    let text = incidents(&scene, &[&id]).unwrap();
    assert!(
        text.contains("deadlocked") && text.contains("was in a cycle of waits") && text.contains("shop.rs:"),
        "{text}"
    );
}

#[test]
fn a_collector_goes_on_reporting_the_dead_process_of_the_counts_and_the_crash_report() {
    let (scene, mut counts) = (scene(), parsed("v2/alert-counts.json"));
    counts["time"] = 0.into();
    let crashes = scene.dir().join("crashes");
    fs::create_dir_all(&crashes).unwrap();
    fs::copy(fixture("v2/crash.json"), crashes.join("shop-web_1-20261231T093040.536069Z.crash.json")).unwrap();
    counts["lineages"][0]["dead"]["found"] = UNIX_EPOCH.elapsed().unwrap().as_secs().into();
    fs::write(scene.dir().join("alert-counts.json"), counts.to_string()).unwrap();
    scene.collector().expect("process_up 0 \n process_crashes_total 1 \n process_lost_messages_total 4");
}
