//! A hub takes few addresses, so it suits an app that locks its memory, has 32 bits, or runs under `ulimit -v`.

#![cfg(target_os = "linux")]

use std::fs;

use actorscope_tests::{App, Source};

use crate::{scene, set_up::runs_on};

/// The first mapping's 4 MiB, and some heap.
const HUB_KIB: u64 = 5 * 1024;

/// A figure of `/proc/<pid>/status`.
fn kib(app: &mut App, name: &str) -> u64 {
    app.run("sleep 0");
    let status = fs::read_to_string(format!("/proc/{}/status", app.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn a_hub_takes_4_mib_of_addresses_and_more_only_as_it_grows() {
    for set_up in ["init shop", "private-hub"] {
        let scene = scene();
        let mut app = scene.app_before_init(&[]);
        let before = kib(&mut app, "VmSize");
        app.run(&format!("{set_up}; channel jobs j-1 8"));
        let taken = kib(&mut app, "VmSize") - before;
        assert!(taken < HUB_KIB, "{set_up}: {taken} KiB");

        assert_eq!(app.run("crowd session 20000"), "20000");
        let taken = kib(&mut app, "VmSize") - before;
        assert!(taken < 64 * 1024, "{set_up}: {taken} KiB");
        assert_eq!(runs_on(app), "");
    }
}

#[test]
fn a_mailbox_from_before_the_segment_grew_is_still_counted_and_timed() {
    let scene = scene();
    let mut app = scene.app();
    app.run("channel jobs j-1 8; pass j-1 5; crowd session 20000; pass j-1 7");
    scene.collector().expect(
        r#"mailbox_dequeued_total{actor_type="jobs"} 12
           mailbox_queue_dwell_duration_seconds_count{actor_type="jobs"} 12"#,
    );
}

#[test]
fn an_app_that_locks_its_future_memory_keeps_its_whole_allowance() {
    let scene = scene();
    let mut app = scene.app_before_init(&[]);
    app.run(&format!("limit locked-memory {}; system drop-capabilities", 3 << 20));
    assert_eq!(app.run("system lock-memory future"), "ok");
    // This many outgrow the first mapping.
    assert_eq!(app.run("init shop; crowd session 4000"), "4000");
    scene.collector().metrics().assert("mailboxes 4000");
    assert_eq!(runs_on(app), "");
}

#[test]
#[ignore = "needs root"]
fn mlockall_succeeds_and_makes_little_more_resident_than_without_a_hub() {
    let scene = scene();
    let resident = |script: &str| {
        let mut app = scene.app_before_init(&[]);
        assert_eq!(app.run(script), "ok", "{script}");
        let resident = kib(&mut app, "VmRSS");
        assert_eq!(runs_on(app), "");
        resident
    };
    let without = resident("system lock-memory all");
    for set_up in ["init shop", "private-hub"] {
        for script in
            [format!("{set_up}; system lock-memory all"), format!("system lock-memory all; {set_up}; sleep 0")]
        {
            let with = resident(&script);
            assert!(with < without + HUB_KIB, "{script}: {with} KiB, and {without} KiB without");
        }
    }
}

#[test]
fn too_low_a_limit_on_address_space_gives_one_warning_that_names_it() {
    for leaves_room in [true, false] {
        let scene = scene();
        let mut app = scene.app_before_init(&[]);
        let limit = kib(&mut app, "VmSize") + if leaves_room { 16 * 1024 } else { 1024 };
        app.run(&format!("limit address-space {}; init shop", limit * 1024));
        assert!(scene.segments().is_empty(), "no half-made file is left");

        let warnings = runs_on(app);
        assert!(
            warnings.contains(&format!("address space, {limit} KiB")) && warnings.contains("ulimit -v"),
            "{warnings}"
        );
        assert!(warnings.lines().count() == 1 && !warnings.contains("ACTORSCOPE_DIR"), "{warnings}");
    }
}

#[test]
fn a_private_hubs_error_names_that_limit_too() {
    let scene = scene();
    let mut app = scene.app_before_init(&[("RUST_BACKTRACE", "0")]);
    let limit = kib(&mut app, "VmSize") + 16 * 1024;
    app.run(&format!("limit address-space {}", limit * 1024));
    app.end("private-hub");
    assert!(app.process.stderr().contains(&format!("address space, {limit} KiB")));
}
