//! What a release has stored opens, whole, in this one. Never change a file in `tests/fixtures/`; add a folder.
//!
//! `v1/shop.seg` is the segment of a process that was killed, on a little-endian machine, with a block of every kind.
//! `dump.json` is what `dump --json --all` made of it, and `crash.json` the report that the sidecar kept.

use std::{fs, path::Path};

use actorscope::ObservabilityHub;
use actorscope_tests::{Process, Source};
use serde_json::Value;

use crate::{
    access::issue,
    dump::{dump, dump_json},
    scene,
};

fn fixture(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1").join(name).display().to_string()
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
        let (mut bytes, copy) = (fs::read(fixture("shop.seg")).unwrap(), scene.write("copy", ""));
        bytes[40..48].copy_from_slice(&shift_ns.to_le_bytes());
        fs::write(copy, bytes).unwrap();
        let found = dump_json(&scene, &["--all", "copy"]);
        assert_holds(&found["processes"], &parsed("dump.json")["processes"], &["last_seen"], "processes");
    }

    fs::create_dir(scene.dir()).unwrap();
    fs::copy(fixture("shop.seg"), scene.dir().join("shop.seg")).unwrap();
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
    for name in ["dump.json", "crash.json"] {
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
    scene.write("config.yml", &fs::read_to_string(fixture("config.yml")).unwrap());
    let in_force = Process::spawn(&mut scene.actorscope(&["check", "--config", "config.yml"])).output();
    // It only chooses the scheme of an endpoint that has none, and so is not shown.
    assert_holds(&serde_yaml::from_str(&in_force).unwrap(), &parsed("config.yml"), &["insecure"], "config");
}
