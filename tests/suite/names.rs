//! Any name stays valid, and distinct from every other, on every output.

use std::collections::BTreeSet;

use actorscope_tests::{Age, App, Backend, Collector, Metrics, OtlpMock, Scene, Source, eventually, get, word};
use serde_json::Value;

use crate::{
    dump::{dump, dump_json},
    scene,
};

const SHORT: [&str; 12] =
    ["a\"", "a\\\"", "a\\", "a\\\\", "a\n", "a\\n", "a\r\n", "a,b=\"c\"} 1", "注文", "طلب", "é", "e\u{301}"];
const COUNT: usize = SHORT.len() + 2;

/// Each name is a stuck actor's type, pid and message type, in a system and a process with such names too.
fn start(scene: &Scene, endpoint: &str, settings: &[(&str, &str)]) -> (App, Collector) {
    let mut app = scene.app_before_init(&[("ACTORSCOPE_PROCESS", "w\"e\\b\n1")]);
    app.run(&format!("init {}", word("sh\"o\\p\n店")));
    for name in SHORT.map(String::from).into_iter().chain([1, 2].map(|nth| format!("{}{nth}", "語".repeat(100)))) {
        let name = word(&name);
        app.run(&format!(
            "probe {name} {name}; enqueue {name} user 2; dequeue {name} user 1; start-handler {name} {name}"
        ));
    }
    let exports = [("otlp.endpoint", endpoint), ("otlp.export_interval", "200ms")];
    (app, scene.collector_with(&[&exports, settings].concat()))
}

/// Waits until `found` returns all the names, and checks that the short ones are not truncated.
#[track_caller]
fn expect_all_names(output: &str, found: impl Fn() -> BTreeSet<String>) {
    let names = eventually(output, || {
        Some(found()).filter(|names| names.len() >= COUNT).ok_or_else(|| format!("{:?}", found()))
    });
    assert!(names.len() == COUNT && SHORT.iter().all(|name| names.contains(*name)), "{output}: {names:?}");
    assert!(names.iter().all(|name| name.len() <= 256), "{output}: {names:?}");
}

fn stalled(metrics: &Metrics) -> BTreeSet<String> {
    let stalls = metrics.iter().filter(|(name, ..)| name.ends_with("stall_info"));
    let name = |(_, labels, _): (_, &actorscope_tests::Labels, _)| {
        assert_eq!([&labels["actor_system"], &labels["process"]], ["sh\"o\\p\n店", "w\"e\\b\n1"]);
        assert!(labels["pid"] == labels["actor_type"] && labels["pid"] == labels["message_type"], "{labels:?}");
        labels["pid"].clone()
    };
    stalls.map(name).collect()
}

fn pids(report: &Value) -> BTreeSet<String> {
    let types = report["processes"][0]["actor_types"].as_array().into_iter().flatten();
    types.filter_map(|of_type| Some(of_type["actors"][0]["pid"].as_str()?.into())).collect()
}

#[test]
fn on_metrics_otlp_alerts_json_the_log_and_the_terminal() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let peers = format!("[{}]", backend.endpoint);
    let alerts = [("alertmanager.urls", &*peers), ("alerts", "{MailboxStalled: {threshold: 200ms, for: 0s}}")];
    let (_app, collector) = start(&scene, &backend.endpoint, &alerts);

    expect_all_names("/metrics", || stalled(&collector.metrics()));
    expect_all_names("OTLP", || stalled(&backend.metrics()));
    expect_all_names("alerts", || {
        backend.alerts().iter().filter_map(|it| Some(it["labels"]["pid"].as_str()?.into())).collect()
    });
    expect_all_names("/api/report", || {
        pids(&serde_json::from_str(&get(&collector.url("/api/report")).unwrap().1).unwrap())
    });
    expect_all_names("dump --json", || pids(&dump_json(&scene, &[])));
    assert!(collector.logged("an alert is firing").len() >= COUNT);

    let text = dump(&scene, &[]).unwrap();
    let rows = text.lines().skip_while(|line| !line.starts_with("ACTOR")).skip(1).take_while(|line| !line.is_empty());
    let shown: BTreeSet<_> = rows.map(|row| row.split("  ").next().unwrap()).collect();
    assert_eq!(shown.len(), COUNT, "{text}");
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn in_a_real_prometheus_and_a_real_otlp_back_end() {
    let scene = scene();
    let by_otlp = Backend::victoria_metrics(&scene, "OTLP");
    let (_app, collector) = start(&scene, &by_otlp.otlp_endpoint(), &[]);
    for backend in [Backend::prometheus(&scene, Age::Oldest, &collector.address), by_otlp] {
        expect_all_names(&backend.name(), || stalled(&backend.metrics()));
    }
}
