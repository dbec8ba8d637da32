//! `dump --fail-on` and `/healthz/app`. `hangs` holds each hang program to the route too.

use actorscope_tests::{Process, Signal, eventually, get, wait_until};

use super::{incidents, listed};
use crate::{dump::stall, scene};

#[test]
fn dump_exits_with_3_only_if_asked_and_only_for_a_problem_that_bad() {
    let scene = scene();
    let status = |args: &[&str]| {
        let mut dump = Process::spawn(scene.actorscope(&["dump"]).args(args).env("ACTORSCOPE_DIR", scene.dir()));
        (dump.finish().code().unwrap(), !dump.stdout().is_empty())
    };
    let [on_critical, on_warning] = ["critical", "warning"].map(|it| ["--fail-on", it]);
    assert_eq!([status(&on_critical), status(&["--fail-on", "grave"])], [(1, false), (2, false)]);
    let [mut app, _other] = ["web", "other"].map(|name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]));
    assert_eq!(status(&on_warning), (0, true));

    app.run("probe mail m-1; enqueue m-1 user 2000");
    assert_eq!([status(&on_warning), status(&on_critical)], [(3, true), (0, true)]);
    app.process.freeze();
    assert_eq!(
        [status(&[]), status(&on_critical), status(&["--json", "--fail-on=critical"])],
        [(0, true), (3, true), (3, true)]
    );
    assert_eq!(status(&["--process", "other", "--fail-on=critical"]), (0, true));
}

#[test]
fn the_apps_probe_needs_no_token_and_fails_for_a_freeze_once_that_is_saved_but_not_for_a_stall_or_a_crash() {
    let scene = scene();
    let token = scene.write("token", "0123456789abcdef");
    let alerts = ("alerts", "{MailboxStalled: 500ms, ProcessFrozen: {for: 500ms}}");
    let collector = scene.collector_with(&[alerts, ("http.token_file", token.to_str().unwrap())]);
    let probe = |query: &str| get(&collector.url(&format!("/healthz/app{query}"))).unwrap();
    assert_eq!(probe(""), (200, "ok\n".into()), "it knows of no app");
    assert_eq!(get(&collector.url("/api/incidents")).unwrap().0, 401);

    let [mut app, mut other] = ["web", "other"].map(|name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]));
    stall(&mut other);
    wait_until("the page", || incidents(&scene, &[]).unwrap().contains("critical"));
    assert_eq!(probe("").0, 200);

    app.process.freeze();
    let answer = eventually("the probe to fail", || Some(probe("")).filter(|it| it.0 == 503).ok_or_else(String::new)).1;
    let id = answer.strip_prefix("the process is frozen; see the incident ").unwrap().trim();
    assert!(incidents(&scene, &[id]).unwrap().starts_with("shop on web was frozen (open;"));
    let queries = ["?process=web", "?actor_system=shop", "?process=other", "?actor_system=mail"];
    assert_eq!(queries.map(|query| probe(query).0), [503, 503, 200, 200]);

    app.process.signal(Signal::KILL);
    wait_until("its death", || incidents(&scene, &[id]).unwrap().contains("(killed;"));
    wait_until("the probe to pass", || probe("").0 == 200);
}

#[test]
fn a_new_collector_fails_no_probe_on_the_last_ones_word() {
    let scene = scene();
    let (mut collector, mut app) = (scene.collector_with(&[("alerts", "{ProcessFrozen: {for: 0s}}")]), scene.app());
    app.process.freeze();
    wait_until("the probe to fail", || get(&collector.url("/healthz/app")).unwrap().0 == 503);
    collector.stop();

    let collector = scene.collector_with(&[("alerts", "{ProcessFrozen: {for: 1h}}")]);
    listed(&collector, "the open incident", |it| it["failed_liveness"] == true && it["ending"].is_null());
    collector.after_more_polls();
    assert_eq!(get(&collector.url("/healthz/app")).unwrap().0, 200);
}
