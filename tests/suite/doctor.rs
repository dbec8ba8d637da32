//! `actorscope doctor`: what it says of real processes that are seen, that are partly seen, and that are not.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{FileExt, PermissionsExt},
    process::Command,
};

use actorscope_tests::{Process, Scene, eventually, word};

use crate::{
    builds::{build_hangs, succeed},
    dump::{HOSTILE, dump},
    scene,
};

const TOKIO_LINE: &str = r#"tokio = { package = "actorscope-tokio""#;

/// What it printed. It is an error if the exit status says that something is not seen.
pub(crate) fn doctor(scene: &Scene, args: &[&str]) -> Result<String, String> {
    let mut process = Process::spawn(scene.actorscope(&["doctor"]).args(args).env("ACTORSCOPE_DIR", scene.dir()));
    let (status, text) = (process.finish().code(), process.stdout());
    assert_eq!(status, Some(text.contains("\n  NOT SEEN  ").into()), "{text}{}", process.stderr());
    assert!(!text.contains('\x1b'), "{text}");
    if status == Some(0) { Ok(text) } else { Err(text) }
}

#[track_caller]
fn why_not(scene: &Scene, process: &Process) -> String {
    doctor(scene, &[&process.id().to_string()]).unwrap_err()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in\n{text}");
}

/// Runs it until it says all of these.
#[track_caller]
fn until_it_says(scene: &Scene, parts: &[&str]) -> Result<String, String> {
    eventually(&format!("{parts:?}"), || {
        let outcome = doctor(scene, &[]);
        let (Ok(text) | Err(text)) = outcome.clone();
        if parts.iter().all(|part| text.contains(part)) { Ok(outcome) } else { Err(text) }
    })
}

fn as_user(scene: &Scene, uid: u32, gid: u32) -> Scene {
    scene.within("", &format!(r#"exec setpriv --reuid {uid} --regid {gid} --clear-groups "$@""#))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_healthy_app_says_what_its_frames_will_have_even_if_its_binary_is_deleted() {
    // The scripted app may have no line tables.
    let (original, copies) = (build_hangs("with-lines"), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let fix = r#"debug = "line-tables-only" under [profile.release]"#;
    let builds: [(&str, &[&str]); 4] = [
        ("--preserve-dates", &["the line of every frame", "All is seen."]),
        ("--strip-debug", &["other frames have names", "NOT SEEN  the executable has no line tables", fix]),
        ("--strip-all", &["other frames are addresses", "NOT SEEN  the executable is stripped", fix]),
        ("--compress-debug-sections", &["other frames have names", "NOT SEEN  the executable has compressed debug"]),
    ];
    let started = builds.map(|(flag, parts)| {
        let (scene, copy) = (scene(), copies.path().join("program"));
        succeed(Command::new("objcopy").arg(flag).args([&original, &copy]));
        let app = Process::spawn(scene.command(&copy).arg("unwanted_lock").env("ACTORSCOPE_DIR", scene.dir()));
        fs::remove_file(copy).unwrap();
        (scene, app, parts)
    });
    for (scene, app, parts) in started {
        // It says so in its first dump, seconds before an idle task is traced.
        let outcome = until_it_says(&scene, &["that have had a waiter"]);
        assert_eq!(outcome.is_ok(), parts.contains(&"All is seen."));
        assert_eq!(doctor(&scene, &[&app.id().to_string()]).is_ok(), outcome.is_ok());
        assert_has(&outcome.unwrap_or_else(|text| text), parts);
    }
}

#[test]
fn it_counts_what_is_seen_and_follows_an_app_from_no_folder_to_a_crash() {
    let scene = scene();
    assert_has(&doctor(&scene, &[]).unwrap_err(), &["segments: does not exist\n", "no app is running", TOKIO_LINE]);
    assert_has(&dump(&scene, &[]).unwrap_err(), &["`actorscope doctor`"]);
    assert!(!scene.dir().exists());

    let mut app = scene.app_with(&[("ACTORSCOPE_PROCESS", HOSTILE)]);
    app.run("channel orders o-1 8; channel orders o-2 8");
    let heading = format!(r"shop on <b>注文\u{{1b}}[2J, OS pid {}: ", app.process.id());
    let channels_only = [": 1 segment\n", &heading, ": up ", "seen      2 channels\n", "watches no task", TOKIO_LINE];
    assert_has(&doctor(&scene, &[]).unwrap_err(), &channels_only);
    assert_has(&why_not(&scene, &app.process), &channels_only);

    app.run(&format!("stuck-lock {} 3", word(HOSTILE)));
    _ = until_it_says(&scene, &["2 channels, 5 tasks, 1 lock that has had a waiter"]);

    app.process.kill();
    assert_has(&doctor(&scene, &[]).unwrap_err(), &[&format!("{heading}crashed"), "no app is running"]);
    assert_has(&why_not(&scene, &app.process), &[&format!("{heading}crashed")]);
    assert_eq!(scene.segments().len(), 1);
}

#[test]
fn files_and_folders_that_cannot_be_read_and_channels_with_no_room_are_named() {
    let scene = scene();
    let mut app = scene.app();
    // The second word of a segment is its version.
    fs::File::options().write(true).open(&scene.segments()[0]).unwrap().write_at(&99_u64.to_ne_bytes(), 8).unwrap();
    fs::write(scene.dir().join(format!("{HOSTILE}.seg")), "").unwrap();
    let text = doctor(&scene, &[]).unwrap_err();
    assert_has(&text, &["2 files that cannot be read", "layout version 99", "not an actorscope segment"]);
    assert_eq!(text.matches("NOT SEEN").count(), 2, "{text}");
    if cfg!(target_os = "linux") {
        assert_has(&why_not(&scene, &app.process), &["NOT SEEN  cannot read ", "upgrade the collector"]);
    }

    app.run("hub small 2 64; crowd session 5");
    assert_has(&doctor(&scene, &[]).unwrap_err(), &["no room for 3 channels", "raise the hub's max_mailboxes"]);

    let file = scene.write("file", "");
    let text = doctor(&scene, &["--dir", file.to_str().unwrap()]).unwrap_err();
    assert_has(&text, &["file: cannot be read\n", "Not a directory"]);
    let on_disk = env!("CARGO_TARGET_TMPDIR");
    let text = doctor(&scene, &["--dir", on_disk]).unwrap_err();
    assert_eq!(text.contains("not on tmpfs"), actorscope::read::is_on_disk(on_disk.as_ref()), "{text}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_process_that_is_not_seen_has_its_cause_and_shows_nothing_else_of_its_environment() {
    let scene = scene();
    let file = scene.write("file", "");
    let (other, blocked) = (scene.subfolder().join("it's\n\x1b"), file.join("segments"));
    let quoted = format!(r#"`--dir '{}/it'"'"'s\n\u{{1b}}'`"#, other.parent().unwrap().display());
    let cases = [
        (("ACTORSCOPE_DISABLED", "Yes"), "started with ACTORSCOPE_DISABLED=Yes\n      next  restart it"),
        (("ACTORSCOPE_DIR", other.to_str().unwrap()), &quoted),
        (("ACTORSCOPE_DIR", blocked.to_str().unwrap()), "/file is not a folder\n      next  set its ACTORSCOPE_DIR"),
    ];
    for (variable, cause) in cases {
        let app = scene.app_with(&[variable, ("PASSWORD", "s3cret")]);
        let text = why_not(&scene, &app.process);
        assert_has(&text, &[&format!("scripted-app, OS pid {}\n", app.process.id()), cause]);
        assert!(!text.contains("s3cret"), "{text}");
    }

    let mut app = scene.app_before_init(&[("ACTORSCOPE_DISABLED", "false")]);
    app.run("channel orders o-1 8");
    assert_has(&why_not(&scene, &app.process), &["built with actorscope, but has no hub"]);
    app.run("private-hub");
    assert_has(&why_not(&scene, &app.process), &["private memory: its code asks for that"]);
    assert_has(&doctor(&scene, &[]).unwrap_err(), &["NOT SEEN  it writes to private memory"]);

    let mut plain = Process::spawn(&mut scene.command("cat"));
    assert_has(&why_not(&scene, &plain), &["not built with actorscope", TOKIO_LINE]);
    plain.kill();
    assert_has(&why_not(&scene, &plain), &["no such process"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn an_app_of_another_folder_is_found_and_counts_only_if_no_folder_was_named() {
    let (scene, other) = (scene(), scene());
    let (app, _sidecar) = (other.app(), other.collector());
    let cause =
        format!("it writes to {0}, which was not searched\n      next  pass `--dir {0}`", other.dir().display());
    _ = until_it_says(&scene, &[&format!("  note      {cause}")]);

    let mut process = Process::spawn(&mut scene.actorscope(&["doctor"]));
    assert_eq!(process.finish().code(), Some(1));
    assert_has(&process.stdout(), &[&format!("\n\nscripted-app, OS pid {}\n  NOT SEEN  {cause}", app.process.id())]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_hub_that_starts_by_itself_is_waited_for_and_one_that_is_stopped_or_deleted_is_still_seen() {
    let scene = scene();
    let mut app = scene.app_before_init(&[]);
    app.run("start-by-itself; channel orders o-1 8");
    let text = doctor(&scene, &[]).unwrap_or_else(|text| text);
    // Only on a very slow machine does the wait end first.
    assert!(text.contains("scripted-app on web, OS pid ") || text.contains("is a draft"), "{text}");
    _ = until_it_says(&scene, &["1 channel, 0 tasks"]);

    app.process.freeze();
    fs::remove_file(&scene.segments()[0]).unwrap();
    _ = until_it_says(&scene, &[": frozen\n", "1 channel, 0 tasks", "its segment was deleted"]);
}

#[test]
#[ignore = "needs root"]
fn an_app_in_a_container_is_told_to_share_a_volume_and_can_be_read_through_proc() {
    let scene = scene();
    fs::create_dir(scene.dir()).unwrap();
    let mounted = |options: &str| {
        scene.within("--mount", &format!(r#"mount -t tmpfs -o {options} none "$ACTORSCOPE_DIR"; exec "$@""#)).app()
    };
    for (options, cause) in [("size=1m", "segments has only 1024 KiB free"), ("ro", "segments is read-only")] {
        assert_has(&why_not(&scene, &mounted(options).process), &["private memory", cause]);
    }

    let app = mounted("size=8m");
    let dir = format!("/proc/{}/root{}", app.process.id(), scene.dir().display());
    assert_has(&doctor(&scene, &[]).unwrap_err(), &["NOT SEEN  it writes to ", "another mount namespace", &dir]);
    assert_has(&doctor(&scene, &["--dir", &dir]).unwrap_err(), &["shop on web, OS pid "]);
}

#[test]
#[ignore = "needs root"]
fn another_users_folder_segment_and_process_each_name_that_user() {
    let mut scene = scene();
    scene.open_to_all();
    fs::create_dir(scene.dir()).unwrap();
    let set_mode = |mode| fs::set_permissions(scene.dir(), Permissions::from_mode(mode)).unwrap();
    let (owner, of_group, stranger) =
        (as_user(&scene, 61_001, 61_001), as_user(&scene, 61_002, 61_001), as_user(&scene, 61_003, 61_003));
    set_mode(0o755);
    assert_has(&why_not(&scene, &owner.app().process), &["as user 61001 it may not write to ", "mode 755"]);

    set_mode(0o777);
    let mut app = owner.app();
    app.run("stuck-lock db 1");
    let text = until_it_says(&of_group, &["3 tasks", "may not look into"]).unwrap_or_else(|text| text);
    assert!(!text.contains(&format!("scripted-app, OS pid {}", app.process.id())), "{text}");
    assert_has(&why_not(&stranger, &app.process), &["NOT SEEN  cannot read ", "owner 61001, group 61001 and mode 640"]);

    set_mode(0o700);
    assert_has(&doctor(&stranger, &[]).unwrap_err(), &["segments: cannot be read", "owner 0, group 0 and mode 700"]);
    assert_has(&why_not(&stranger, &app.process), &["it uses actorscope, but runs as user 61001", "sudo -u '#61001'"]);
}

#[test]
#[ignore = "needs root"]
fn an_app_says_that_it_cannot_read_its_binary_or_its_threads_before_it_has_to() {
    let (without_proc, mut scene) = (scene(), scene());
    let mut app = without_proc.within("--mount", r#"mount -t tmpfs none /proc; exec "$@""#).app();
    app.run("stuck-lock db 0");
    let parts = ["other frames are addresses", "mount /proc where the app runs", "Threads have no stacks"];
    until_it_says(&without_proc, &parts).unwrap_err();

    // A program that may be run and not read is not dumpable either.
    scene.open_to_all();
    fs::create_dir(scene.dir()).unwrap();
    fs::set_permissions(scene.dir(), Permissions::from_mode(0o777)).unwrap();
    let script = r#"chmod 711 "$1"; exec setpriv --reuid 61001 --regid 61001 --clear-groups env "$@""#;
    let mut app = scene.within("", script).app();
    app.run("stuck-lock db 0");
    until_it_says(&scene, &["let the app's user read it", "Sleeping threads have no stacks"]).unwrap_err();
}
