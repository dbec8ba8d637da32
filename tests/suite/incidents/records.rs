use std::fs;

use actorscope_tests::{OtlpMock, Scene, Source, eventually, get, wait_until, word};
use serde_json::{Value, json};

use super::{id, incidents, listed, recover};
use crate::{
    dump::{HOSTILE, dump, stall},
    scene,
};

/// Each stored incident's title and ending, sorted.
fn stored(scene: &Scene, args: &[&str]) -> Vec<String> {
    let list: Value = serde_json::from_str(&incidents(scene, &[args, &["--json"]].concat()).unwrap()).unwrap();
    let story = |it: &Value| format!("{}: {}", it["title"].as_str().unwrap(), it["ending"].as_str().unwrap_or("open"));
    let mut all = Vec::from_iter(list["incidents"].as_array().unwrap().iter().map(story));
    all.sort();
    all
}

#[track_caller]
fn expect_stored(scene: &Scene, expected: &[&str]) {
    eventually("the incidents' files", || {
        Some(stored(scene, &[])).filter(|it| it == expected).ok_or_else(|| format!("{:?}", stored(scene, &[])))
    });
}

#[test]
fn each_way_to_end_is_recorded_and_is_still_there_when_the_apps_and_the_collector_are_gone() {
    let (scene, peer) = (scene(), OtlpMock::accepting());
    let settings = [
        ("alerts", "{MailboxStalled: 1s}"),
        ("alertmanager.urls", &peer.endpoint),
        ("http.external_url", "https://ops.example.com/shop/"),
    ];
    let mut collector = scene.collector_with(&settings);
    let start = |name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]);
    let [mut recovers, mut exits, mut is_killed, mut is_replaced, mut crashes] = ["a", "b", "c", "d", "e"].map(start);
    for (app, name) in [(&mut recovers, "a"), (&mut exits, "b"), (&mut is_killed, "c"), (&mut is_replaced, "d")] {
        stall(app);
        let paged = listed(&collector, "a page", |it| it["process"] == name && it["severity"] == "critical");
        let link = format!("https://ops.example.com/shop/incidents/{}", id(&paged));
        wait_until("its link to be posted", || {
            peer.alerts().iter().any(|it| it["annotations"]["incident_url"] == link)
        });
    }
    recover(&mut recovers);
    exits.end("return");
    [&mut is_killed, &mut is_replaced, &mut crashes].into_iter().for_each(|app| app.process.kill());
    let _successor = start("d");
    let stalls =
        ["exited", "killed", "recovered", "replaced"].map(|it| format!("payments/p-3 stalled in Charge: {it}"));
    let expected =
        [&stalls.each_ref().map(String::as_str)[..], &["shop on e died without a clean exit: killed"]].concat();
    expect_stored(&scene, &expected);
    collector.process.kill();

    let list = incidents(&scene, &[]).unwrap();
    assert_eq!(list.lines().filter(|line| line.contains("payments/p-3 stalled in Charge (")).count(), 4, "{list}");
    let text = incidents(&scene, &["latest", "--process", "c"]).unwrap();
    for part in [
        "Culprit   payments/p-3",
        "Its process died without a clean exit",
        "MailboxStalled fired",
        "up to 5,120",
        "== When its process died",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(dump(&scene, &[]).unwrap().contains("5 incidents are kept"));
    assert_eq!(dump(&scene, &["--crashes"]).unwrap().matches("actorscope dump ").count(), 3);

    let collector = scene.collector();
    collector.after_more_polls().assert(
        r#"process_crashes_total{process="d"} 1
                                           process_lost_messages_total{process="d"} 5120"#,
    );
    assert_eq!(stored(&scene, &[]), expected);
    let recovered = listed(&collector, "the stall", |it| it["ending"] == "recovered");
    let lasted = recovered["last_seen"].as_f64().unwrap() - recovered["began"].as_f64().unwrap();
    assert!(lasted >= 0.9, "it alerted after a second: {recovered}");
    let page = get(&collector.url(&format!("/incidents/{}", id(&recovered)))).unwrap();
    assert!(page.0 == 200 && page.1.contains("<h1>payments/p-3 stalled in Charge</h1>"));
    for (form, flag) in [("html", "--html"), ("md", "--markdown")] {
        let saved = get(&collector.url(&format!("/incidents/{}.{form}", id(&recovered)))).unwrap().1;
        assert_eq!(
            saved,
            incidents(&scene, &[&collector.url(&format!("/incidents/{}#worst", id(&recovered))), flag]).unwrap()
        );
        assert!(
            !saved.contains("<script") && !saved.contains("href=..") && !saved.contains(" src="),
            "it stands alone"
        );
    }
    assert_eq!(get(&collector.url("/incidents/..%2Falert-counts")).unwrap().0, 404);
    assert!(incidents(&scene, &["nothing"]).unwrap_err().contains("no incident and no file matches \"nothing\""));
    assert!(incidents(&scene, &["T"]).unwrap_err().contains("5 incidents match"));
}

#[test]
fn a_new_collector_ends_what_the_last_one_left_open_by_what_became_of_it() {
    let scene = scene();
    let mut collector = scene.collector();
    let start = |name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]);
    let mut apps = ["goes-on", "is-killed"].map(start);
    apps.iter_mut().for_each(stall);
    expect_stored(&scene, &["payments/p-3 stalled in Charge: open"; 2]);
    collector.process.kill();
    apps[1].process.kill();

    let collector = scene.collector();
    expect_stored(&scene, &["payments/p-3 stalled in Charge: killed", "payments/p-3 stalled in Charge: open"]);
    wait_until("the stall to be found again", || {
        collector.json("/api/report")["problems"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["pid"] == "p-3" && it["incident"].is_string())
    });
    collector.after_more_polls();
    recover(&mut apps[0]);
    expect_stored(&scene, &["payments/p-3 stalled in Charge: killed", "payments/p-3 stalled in Charge: recovered"]);
    assert!(collector.logged("an incident has begun").is_empty());
}

#[test]
fn time_that_no_collector_watched_is_not_added_to_a_stall_that_ended_meanwhile() {
    let scene = scene();
    let mut collector = scene.collector();
    let start = |name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]);
    let [mut exits, mut stalls_again, mut dies] = ["exits", "stalls-again", "dies"].map(start);
    [&mut exits, &mut stalls_again, &mut dies].into_iter().for_each(stall);
    expect_stored(&scene, &["payments/p-3 stalled in Charge: open"; 3]);
    collector.stop();
    let last_seen = |process| {
        let record: Value =
            serde_json::from_str(&incidents(&scene, &["--json", "--process", process]).unwrap()).unwrap();
        record["incidents"][0]["last_seen"].clone()
    };
    let before = last_seen("exits");
    [&mut exits, &mut stalls_again, &mut dies].into_iter().for_each(recover);
    std::thread::sleep(std::time::Duration::from_secs(6));
    exits.end("return");
    dies.run("enqueue p-3 user 64; dequeue p-3 user 64");
    dies.process.kill();
    stalls_again.run("enqueue p-3 user 64; dequeue p-3 user 1; start-handler p-3 Charge");
    std::thread::sleep(std::time::Duration::from_secs(6));

    let collector = scene.collector();
    listed(&collector, "the second stall", |it| it["process"] == "stalls-again" && it["count"] == 2);
    let stall = |ending| format!("payments/p-3 stalled in Charge: {ending}");
    let crash = "shop on dies died without a clean exit: killed";
    expect_stored(&scene, &[&stall("exited"), &stall("open"), &stall("recovered"), crash]);
    assert_eq!(last_seen("exits"), before);
}

#[test]
fn a_crash_that_was_replaced_does_not_come_back_when_its_successor_exits() {
    let scene = scene();
    let (collector, mut app) = (scene.collector(), scene.app());
    collector.expect("process_up 1");
    app.process.kill();
    collector.expect("process_crashes_total 1");
    // A collector with no app to watch does not poll.
    let _other = scene.app_with(&[("ACTORSCOPE_PROCESS", "other")]);
    let mut successor = scene.app();
    listed(&collector, "the replacement", |it| it["ending"] == "replaced");
    successor.end("return");
    wait_until("the exit", || !collector.logged("a process exited").is_empty());
    collector.after_more_polls();
    assert_eq!(collector.json("/api/report")["problems"], json!([]));
}

#[test]
fn a_crash_loop_is_one_incident_and_is_counted_across_collectors() {
    let scene = scene();
    for death in 1..=4 {
        let (mut collector, mut app) = (scene.collector(), scene.app());
        collector.expect("process_up 1");
        app.process.kill();
        collector.expect(&format!("process_crashes_total {death}"));
        let crash = listed(&collector, "the death", |it| {
            it["count"] == death && (death < 3 || it["alert_names"] == json!(["ActorProcessLost"]))
        });
        assert_eq!(crash["occurrences"].as_array().unwrap().len(), death);
        collector.stop();
    }
    assert_eq!(stored(&scene, &[]), ["shop on web died without a clean exit: killed"]);
}

#[test]
fn a_name_stays_text_in_the_list_each_form_and_the_log() {
    let (scene, name) = (scene(), format!("{HOSTILE}{{{{ x }}}}"));
    let (collector, mut app) = (scene.collector(), scene.app_with(&[("ACTORSCOPE_PROCESS", "<i>web</i>")]));
    let pid = word(&name);
    app.run(&format!("probe {pid} {pid}; enqueue {pid} user 2; dequeue {pid} user 1; start-handler {pid} {pid}"));
    expect_stored(&scene, &[&format!("{name}/{name} stalled in {name}: open")]);
    let began = eventually("its line", || collector.logged("an incident has begun").pop().ok_or_else(String::new));
    assert_eq!((&began["pid"], &began["process"]), (&json!(name), &json!("<i>web</i>")));

    for args in
        [&[][..], &["--json"], &["latest"], &["latest", "--json"], &["latest", "--markdown"], &["latest", "--html"]]
    {
        let text = incidents(&scene, args).unwrap();
        assert!(text.contains("注文") && !text.contains('\x1b'), "{text}");
        assert!(!args.contains(&"--html") || !["<b>", "<i>", "{{"].iter().any(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_collector_that_is_killed_as_it_writes_leaves_every_record_whole() {
    let scene = scene();
    let mut apps = Vec::from_iter((0..6).map(|nth| scene.app_with(&[("ACTORSCOPE_PROCESS", &format!("web-{nth}"))])));
    let mut most = 0;
    for app in &mut apps {
        stall(app);
        let mut collector = scene.collector();
        // The line comes as the record is handed to the thread that writes it.
        wait_until("a write to begin", || collector.process.stderr().contains("an incident has begun"));
        collector.process.kill();
        let files =
            fs::read_dir(scene.dir().join("incidents")).into_iter().flatten().map(|entry| entry.unwrap().path());
        let records = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "json")));
        records.iter().for_each(|path| _ = incidents(&scene, &[path.to_str().unwrap()]).unwrap());
        assert!(records.len() >= most, "one was lost");
        most = records.len();
    }
    let _collector = scene.collector();
    expect_stored(&scene, &["payments/p-3 stalled in Charge: open"; 6]);
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_loses_no_earlier_incident_stops_no_poll_and_fails_no_probe() {
    let scene = scene();
    let disk = scene.subfolder();
    let confined =
        scene.within("--mount", &format!(r#"mount -t tmpfs -o size=256k none {}; exec "$@""#, disk.display()));
    let settings =
        [("incidents.dir", disk.to_str().unwrap()), ("incidents.keep", "1"), ("alerts", "{ProcessFrozen: {for: 0s}}")];
    let collector = confined.collector_with(&settings);
    let disk = std::path::PathBuf::from(format!("/proc/{}/root{}", collector.process.id(), disk.display()));
    let [mut first, mut second] = ["a", "b"].map(|name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]));
    collector.expect("actorscope_collector_processes 2");
    first.process.kill();
    let earlier = disk.join(format!("{}.incident.json", id(&listed(&collector, "the crash", |_| true))));
    wait_until("its file", || earlier.exists());

    assert!(fs::write(disk.join("filler"), vec![0; 1 << 20]).is_err());
    second.process.freeze();
    let frozen = listed(&collector, "the freeze", |it| it["failed_liveness"] == true);
    wait_until("the warning", || !collector.logged("cannot write an incident").is_empty());
    collector.after_more_polls();
    assert_eq!(get(&collector.url("/healthz/app")).unwrap().0, 200);
    assert_eq!(get(&collector.url(&format!("/incidents/{}", id(&frozen)))).unwrap().0, 200);
    assert!(serde_json::from_slice::<Value>(&fs::read(&earlier).unwrap()).is_ok());

    fs::remove_file(disk.join("filler")).unwrap();
    wait_until("the probe to fail", || get(&collector.url("/healthz/app")).unwrap().0 == 503);
    assert!(disk.join(format!("{}.incident.json", id(&frozen))).exists());
    assert_eq!(collector.logged("cannot write an incident").len(), 1);
}
