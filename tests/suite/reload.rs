//! SIGHUP: the real binary reads its settings and files again, and loses nothing.

use std::fs;

use actorscope_tests::{Collector, OtlpMock, Process, Signal, Source, eventually, get, wait_until};
use serde_json::Value;

use crate::{access::issue, dump::stall, scene};

const RELOADED: &str = "reloaded";
const REFUSED: &str = "cannot reload; the old settings stay in force";

/// Sets these keys in the collector's file, sends SIGHUP, and waits for a new line of the log with this message.
#[track_caller]
pub(crate) fn reload(collector: &mut Collector, settings: &[(&str, &str)], message: &str) -> Value {
    let old = fs::read_to_string(&collector.settings).unwrap();
    let kept = old.lines().filter(|line| settings.iter().all(|(key, _)| !line.starts_with(&format!("{key}:"))));
    let lines = kept.map(String::from).chain(settings.iter().map(|(key, value)| format!("{key}: {value}")));
    fs::write(&collector.settings, Vec::from_iter(lines).join("\n")).unwrap();
    let before = collector.logged(message).len();
    collector.process.signal(Signal::HUP);
    eventually(message, || collector.logged(message).get(before).cloned().ok_or_else(String::new))
}

/// When each stall began that the collector has firing.
fn stalls(collector: &Collector) -> Vec<Value> {
    let report: Value = serde_json::from_str(&get(&collector.url("/api/report")).unwrap().1).unwrap();
    let alerts = report["alerts"].as_array().into_iter().flatten();
    alerts.filter(|alert| alert["name"] == "MailboxStalled").map(|alert| alert["since"].clone()).collect()
}

#[test]
fn a_page_and_the_counts_outlast_a_reload_and_turning_the_alert_off_resolves_it() {
    let (scene, first, second) = (scene(), OtlpMock::accepting(), OtlpMock::accepting());
    let posted = |peer: &OtlpMock| {
        Vec::from_iter(peer.alerts().into_iter().filter(|it| it["labels"]["alertname"] == "MailboxStalled"))
    };
    let mut collector = scene.collector_with(&[("alerts.MailboxStalled", "200ms")]);
    let mut crashing = scene.app_with(&[("ACTORSCOPE_PROCESS", "batch")]);
    let mut app = scene.app();
    stall(&mut app);
    crashing.process.kill();
    let counts = "process_crashes_total{process=\"batch\"} 1 \n mailbox_enqueued_total{queue_kind=\"user\"} 5121";
    collector.expect(counts).assert("actorscope_collector_alert_posts_total absent");
    wait_until("the page", || !stalls(&collector).is_empty());
    let since = stalls(&collector);

    // The type gets a rule of its own, and there is now somewhere to post to.
    reload(
        &mut collector,
        &[("alerts.actor_types", "{pay*: {MailboxStalled: 300ms}}"), ("alertmanager.urls", &first.endpoint)],
        RELOADED,
    );
    wait_until("the first peer to hear of it", || !posted(&first).is_empty());
    reload(&mut collector, &[("alertmanager.urls", &format!("[{}, {}]", first.endpoint, second.endpoint))], RELOADED);
    wait_until("the second peer to hear of it", || !posted(&second).is_empty());
    collector.expect("actorscope_collector_alert_posts_total{result=\"success\"} >= 3");
    collector.after_more_polls().assert(counts);
    assert_eq!(stalls(&collector), since);

    reload(&mut collector, &[("alerts.actor_types", "{payments: off}")], RELOADED);
    for peer in [&first, &second] {
        // A firing alert is posted with an end in the future, and a resolved one with an earlier end.
        let end = |alert: &Value| alert["endsAt"].as_str().unwrap().to_owned();
        wait_until("the resolve", || posted(peer).last().map(end) < posted(peer).first().map(end));
    }
    assert!(stalls(&collector).is_empty());
    collector.stop();
    let fired = collector.logged("an alert is firing");
    assert_eq!(fired.iter().filter(|line| line["alert"] == "MailboxStalled").count(), 1);
}

#[test]
fn a_bad_file_changes_nothing_and_a_setting_that_needs_a_restart_is_named() {
    let scene = scene();
    let (_app, mut collector) = (scene.app(), scene.collector());
    let status = |collector: &Collector| get(&collector.url("/metrics")).unwrap().0;
    scene.write("token", "s3cret-0123456789abcdef");
    scene.write("ca.pem", "half a certificate");

    let line = reload(&mut collector, &[("http.token_file", "token"), ("stalled_after", "5")], REFUSED);
    assert!(line["reason"].as_str().unwrap().ends_with(r#"stalled_after: "5" has no unit; write 5ms or 5s"#), "{line}");
    let peer =
        [("stalled_after", "5s"), ("alertmanager.urls", "https://127.0.0.1:1"), ("alertmanager.ca_file", "ca.pem")];
    let line = reload(&mut collector, &peer, REFUSED);
    assert!(line["reason"].as_str().unwrap().contains("ca.pem holds no valid PEM certificate"), "{line}");
    assert_eq!(status(&collector), 200, "the token of a refused file is not in force");

    let kept = "some settings cannot change while it runs, and keep their values";
    let line = reload(&mut collector, &[("alertmanager.urls", ""), ("listen", "127.0.0.1:1"), ("window", "2h")], kept);
    assert_eq!((line["settings"].as_str(), status(&collector)), (Some("listen, window"), 401));
    let line = reload(&mut collector, &[("http.token_file", ""), ("log.level", "warn")], kept);
    assert_eq!((line["settings"].as_str(), status(&collector)), (Some("listen, http.token_file, window"), 401));
    collector.stop();
    assert!(collector.logged("stopping").is_empty(), "the new level is in force");
}

#[test]
fn the_export_moves_to_a_new_endpoint_and_its_counts_carry_on() {
    let (scene, first, second) = (scene(), OtlpMock::accepting(), OtlpMock::accepting());
    let mut app = scene.app();
    app.run("unbounded jobs j-1; send j-1 3");
    let mut collector = scene.collector_with(&[("otlp.endpoint", &first.endpoint), ("otlp.export_interval", "20ms")]);
    first.expect("mailbox_enqueued_total 3");
    reload(&mut collector, &[("otlp.endpoint", &second.endpoint)], RELOADED);
    second.expect("mailbox_enqueued_total 3");
    let sent_to_first = first.requests().len();
    app.run("send j-1 4");
    second.expect("mailbox_enqueued_total 7");
    assert_eq!(first.requests().len(), sent_to_first);
    collector.expect(&format!("actorscope_collector_exports_total{{result=\"success\"}} >= {}", sent_to_first + 2));
}

#[test]
fn a_renewed_ca_file_is_trusted_after_a_reload() {
    // Another sidecar is the TLS server. It has no such routes, so its 404 shows that the handshake has succeeded.
    let (scene, elsewhere) = (scene(), scene());
    scene.write("ca.pem", &issue(&elsewhere));
    let renewed = issue(&elsewhere);
    let server = elsewhere.collector_with(&[("http.tls.cert_file", "server.pem"), ("http.tls.key_file", "server.key")]);
    let url = format!("https://{}", server.address);
    let _app = scene.app();
    let mut collector = scene.collector_with(&[
        ("otlp", &format!("{{endpoint: '{url}', export_interval: 20ms, export_timeout: 2s, tls.ca_file: ca.pem}}")),
        ("alertmanager", &format!("{{urls: '{url}', ca_file: ca.pem}}")),
    ]);
    let failures = |collector: &Collector, cause: &str| {
        let has_cause = |line: &Value| line["cause"].as_str().unwrap().contains(cause);
        ["OTLP export failed", "cannot post to Alertmanager"].map(|it| collector.logged(it).iter().any(has_cause))
    };
    wait_until("both handshakes to fail", || failures(&collector, "certificate") == [true; 2]);
    scene.write("ca.pem", &renewed);
    assert_eq!(failures(&collector, "404"), [false; 2]);
    reload(&mut collector, &[], RELOADED);
    wait_until("both handshakes to succeed", || failures(&collector, "404") == [true; 2]);
}

#[test]
fn settings_from_a_pipe_are_not_replaced_by_nothing() {
    let scene = scene();
    let piped = scene.within("", r#"exec bash -c 'exec "$@" --config <(echo profile: staging)' bash "$@""#);
    let mut run = Process::spawn(piped.actorscope(&["run", "--listen", "127.0.0.1:0", "--dir"]).arg(scene.dir()));
    wait_until("the start", || run.stderr().contains("started"));
    run.signal(Signal::HUP);
    wait_until("the refusal", || run.stderr().contains("is not a regular file"));
    assert!(run.is_running());
}
