//! A file that is not a valid segment is logged once and counted, and does not affect the healthy processes.

use std::{
    fs::{self, File},
    io::Write,
    iter,
    os::unix::fs::symlink,
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

use actorscope::MailboxSyncHandle;
use actorscope_tests::{Collector, Port, Process, Scene, Signal, Source, get, wait_until};

use crate::scene;

/// The layout version is the header's second word.
const VERSION_BYTES: std::ops::Range<usize> = 8..16;

/// The bytes of a real segment: process `copy`, with 6 messages waiting.
fn real_segment() -> Vec<u8> {
    let scene = scene();
    let mut app = scene.app_with(&[("ACTORSCOPE_PROCESS", "copy")]);
    app.run("unbounded jobs j-1; send j-1 6");
    fs::read(&scene.segments()[0]).unwrap()
}

/// Adds a whole file at once, as an app does. It looks alive until it is dropped.
fn publish(scene: &Scene, name: &str, bytes: &[u8]) -> File {
    let draft = scene.write("draft", "");
    let mut file = File::options().write(true).open(&draft).unwrap();
    file.write_all(bytes).unwrap();
    file.lock().unwrap();
    fs::rename(draft, scene.dir().join(name)).unwrap();
    file
}

/// Stops the collector, and returns the name and the reason of each file that it refused, sorted.
fn refusals(mut collector: Collector) -> Vec<(String, String)> {
    collector.stop();
    let refusal = |line: &serde_json::Value| {
        let path = Path::new(line["file"].as_str().unwrap());
        (path.file_name().unwrap().to_string_lossy().into_owned(), line["reason"].as_str().unwrap().to_owned())
    };
    let mut refusals: Vec<_> = collector.logged("cannot read a segment").iter().map(refusal).collect();
    refusals.sort();
    refusals
}

#[test]
fn files_that_are_not_segments_are_each_named_once_and_left_alone() {
    let scene = scene();
    let mut app = scene.app();
    let healthy = scene.segments().remove(0);
    let (mut random, mut newer) = (fastrand::Rng::with_seed(7), real_segment());
    publish(&scene, "short.seg", &newer[..4096]);
    newer[VERSION_BYTES].copy_from_slice(&99_u64.to_ne_bytes());
    publish(&scene, "newer.seg", &newer);
    publish(&scene, "empty.seg", &[]);
    publish(&scene, "random.seg", &iter::repeat_with(|| random.u8(..)).take(65_536).collect::<Vec<_>>());
    publish(&scene, "notes.txt", b"not named as a segment, so not looked at");
    symlink(healthy, scene.dir().join("link.seg")).unwrap();
    assert!(Command::new("mkfifo").arg(scene.dir().join("fifo.seg")).status().unwrap().success());
    let files = scene.segments();

    let collector = scene.collector();
    app.run("unbounded jobs j-1; send j-1 3");
    collector.expect("process_up 1 \n mailbox_queue_length 3");
    collector.after_more_polls().assert("actorscope_collector_segments_refused_total 6");

    let expected = [
        ("empty.seg", "not an actorscope segment"),
        ("fifo.seg", "a link or a special file"),
        ("link.seg", "a link or a special file"),
        ("newer.seg", "layout version 99"),
        ("random.seg", "not an actorscope segment"),
        ("short.seg", "cut short"),
    ];
    let refusals = refusals(collector);
    assert_eq!(refusals.len(), expected.len(), "{refusals:#?}");
    for ((file, reason), (expected_file, expected_reason)) in iter::zip(&refusals, expected) {
        assert!(file == expected_file && reason.contains(expected_reason), "{refusals:#?}");
    }
    assert_eq!(scene.segments(), files);
}

#[test]
fn a_segment_cut_short_while_it_is_read_ends_only_its_own_series() {
    let bytes = real_segment();
    for length in [0, 100, bytes.len() / 2] {
        let scene = scene();
        let (mut app, collector) = (scene.app(), scene.collector());
        let copy = publish(&scene, "copy.seg", &bytes);
        collector.expect("process_up{process=\"copy\"} 1 \n mailbox_queue_length{process=\"copy\"} 6");

        copy.set_len(length as u64).unwrap();
        collector.expect("actorscope_collector_segments_refused_total 1");
        app.run("unbounded jobs j-1; send j-1 3");
        collector.expect(r#"mailbox_queue_length{process="web"} 3"#);
        collector.after_more_polls().assert(
            r#"actorscope_collector_segments_refused_total 1
               process_up{process="copy"} absent
               mailbox_enqueued_total{process="copy"} absent"#,
        );
        let refusals = refusals(collector);
        assert!(
            matches!(&refusals[..], [(file, reason)] if file == "copy.seg" && reason.contains("cut short")),
            "cut to {length} bytes: {refusals:#?}"
        );
    }
}

#[test]
fn a_live_segment_that_is_deleted_is_still_read_and_is_warned_of_once() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    collector.expect("process_up 1");
    fs::remove_file(&scene.segments()[0]).unwrap();
    app.run("unbounded jobs j-1; send j-1 3");
    collector.expect("mailbox_queue_length 3");
    collector.after_more_polls();
    assert_eq!(collector.logged("a live segment was deleted").len(), 1);
}

#[test]
fn a_live_segment_that_is_moved_linked_or_copied_stays_one_process_with_one_crash() {
    let scene = scene();
    let (mut app, collector) = (scene.app(), scene.collector());
    collector.expect("process_up 1");
    let (segment, away) = (scene.segments().remove(0), scene.subfolder().join("away"));
    fs::rename(&segment, &away).unwrap();
    collector.after_more_polls();
    fs::rename(&away, &segment).unwrap();
    collector.after_more_polls();
    fs::copy(&segment, &away).unwrap();
    let others = ["copy.seg", "link.seg"].map(|name| scene.dir().join(name));
    fs::rename(away, &others[0]).unwrap();
    fs::hard_link(segment, &others[1]).unwrap();

    wait_until("two warnings", || collector.logged("a copy of a segment is left unread").len() == 2);
    collector.after_more_polls().assert("process_up 1 \n process_crashes_total 0");
    app.process.kill();
    collector.expect("process_up 0 \n process_crashes_total 1");
    wait_until("only the segment itself to go", || scene.segments() == others);
}

#[test]
fn segments_leave_the_collector_enough_descriptors_to_serve() {
    let scene = scene();
    let _apps = Vec::from_iter((0..70).map(|nth| scene.app_with(&[("ACTORSCOPE_PROCESS", &nth.to_string())])));
    // A limit of 64 is too low for 70 segments, so the collector serves them all only if it can raise its soft limit.
    for (limits, served) in [("ulimit -Sn 64", 70), ("ulimit -n 64", 32)] {
        let collector = scene.within("", &format!(r#"{limits}; exec "$@""#)).collector();
        assert_eq!(collector.metrics().values("process_up").len(), served);
        let refusals = refusals(collector);
        assert_eq!(refusals.len(), 70 - served);
        assert!(refusals.iter().all(|(_, reason)| reason.contains("limit of open files")), "{refusals:?}");
    }
}

/// A collector with more warnings to give than its log can hold: one for each of 6,000 empty segments.
/// Its standard error is the FIFO `log`, which it holds open itself, and never reads.
fn collector_with_an_unread_log(scene: &Scene) -> Collector {
    fs::create_dir_all(scene.dir()).unwrap();
    (0..6000).for_each(|nth| fs::write(scene.dir().join(format!("{nth}.seg")), "").unwrap());
    let (deaf, port) = (scene.within("", r#"mkfifo log; exec "$@" 2<>log"#), Port::reserve());
    let mut command = deaf.actorscope(&["run", "--log-format", "json", "--log-level", "warn"]);
    let process = Process::spawn(command.args(["--listen", &port.address, "--dir"]).arg(scene.dir()));
    wait_until("the collector to listen", || get(&port.url("/healthz")).is_ok());

    let collector = Collector { process, address: port.address.clone(), settings: Default::default() };
    collector.expect("actorscope_collector_segments_refused_total 6000");
    collector
}

#[test]
fn a_log_that_nobody_reads_stops_neither_the_polls_nor_the_end() {
    let scene = scene();
    let (mut app, mut collector) = (scene.app(), collector_with_an_unread_log(&scene));
    app.run("unbounded jobs j-1; send j-1 3");
    collector.expect("mailbox_enqueued_total 3");
    collector.stop();
}

#[test]
fn a_log_that_is_read_late_says_how_many_lines_it_dropped() {
    let scene = scene();
    let mut collector = collector_with_an_unread_log(&scene);
    let reader = Process::spawn(Command::new("cat").arg(scene.dir().with_file_name("log")));
    wait_until("the log to catch up", || reader.stdout().contains("log lines were dropped"));
    collector.stop();

    let log: Vec<serde_json::Value> = reader.output().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let logged = |message| log.iter().filter(move |line| line["message"] == message);
    let dropped: u64 = logged("log lines were dropped").map(|line| line["lines"].as_u64().unwrap()).sum();
    assert_eq!(logged("cannot read a segment").count() as u64 + dropped, 6000);
}

#[test]
fn a_writer_that_is_killed_in_the_middle_of_a_sample_loses_only_that_one() {
    let scene = scene();
    let mut victim = scene.app_before_init(&[("ACTORSCOPE_PROCESS", "victim")]);
    victim.run("hub shop 8 64; flood jobs");
    let segment = scene.segments().remove(0);
    // A copy is not locked, so a reader takes it for what a death at that moment would leave.
    wait_until("the app to be frozen with a sample half written", || {
        (0..200).any(|_| {
            victim.process.signal(Signal::CONT);
            thread::sleep(Duration::from_micros(200));
            victim.process.freeze();
            let copy = scene.write("copy", "");
            fs::copy(&segment, &copy).unwrap();
            let mut reader = MailboxSyncHandle::open(copy).unwrap();
            reader.read_samples(&mut Vec::new(), 64).unwrap();
            reader.samples_lost() > 0
        })
    });
    let (mut app, mut collector) = (scene.app(), scene.collector());
    let frozen = collector.expect(r#"samples_lost_total{process="victim"} 0"#);
    victim.process.kill();

    app.run("unbounded jobs j-1; send j-1 3");
    collector.expect(&format!(
        r#"samples_lost_total{{process="victim"}} 1
           process_crashes_total{{process="victim"}} 1
           mailbox_dequeued_total{{process="victim"}} {}
           mailbox_queue_length{{process="web"}} 3"#,
        frozen.value(r#"mailbox_enqueued_total{process="victim"}"#)
    ));
    collector.stop();
    let deaths = collector.logged("a process died without a clean exit");
    assert!(matches!(&deaths[..], [line] if line["file"] == segment.to_str().unwrap()), "{deaths:?}");
}
