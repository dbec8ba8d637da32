//! Real back ends agree, on every route, with `/metrics` and with the known right values.

use std::collections::BTreeMap;

use actorscope_tests::{Age, Backend, Metrics, OtlpMock, Rotel, Source, eventually, get, promtool};

use crate::{
    every_metric::{FullApp, of_apps},
    scene,
};

/// These rise from one reading to the next, or depend on when a collector happened to poll.
const AGES: [&str; 12] = [
    "_oldest_message_age_seconds",
    "_stalled_seconds",
    "_overdue_seconds",
    "_standing_state",
    "_running_seconds",
    "_stuck_seconds",
    "_slow_seconds",
    "_thread_blocked_seconds",
    "_hung_seconds",
    "_broadcast_lost_messages",
    "_last_seen_time_seconds",
    "_crash_time_seconds",
];

/// Each series that only one side has, or that the two give different values.
fn differences(served: &Metrics, stored: &Metrics) -> String {
    let mut both = BTreeMap::<_, [Option<f64>; 2]>::new();
    for (side, metrics) in [served, stored].into_iter().enumerate() {
        for (name, labels, value) in metrics.iter() {
            both.entry((name, labels)).or_default()[side] = Some(value);
        }
    }
    let agree = |name: &str, values: [Option<f64>; 2]| match values {
        // VictoriaMetrics keeps about twelve digits.
        [Some(a), Some(b)] => AGES.iter().any(|age| name.ends_with(age)) || (a - b).abs() <= 1e-10 * a,
        _ => false,
    };
    let differing = both.into_iter().filter(|&((name, _), values)| !agree(name, values));
    differing.map(|((name, labels), [a, b])| format!("{name}{labels:?}: served {a:?}, stored {b:?}\n")).collect()
}

#[track_caller]
fn all_show(expected: &str, collector: &impl Source, backends: &[Backend]) {
    let served = of_apps(&collector.expect(expected));
    for backend in backends {
        backend.expect(expected);
        eventually(&format!("{} to hold the series of /metrics and no others", backend.name()), || {
            let differences = differences(&served, &backend.metrics());
            if differences.is_empty() { Ok(()) } else { Err(differences) }
        });
    }
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn every_route_gives_the_same_series_and_the_right_values_before_and_after_a_kill() {
    let scene = scene();
    let [by_http, by_grpc] = ["OTLP/HTTP", "gRPC through rotel"].map(|route| Backend::victoria_metrics(&scene, route));
    let rotel = Rotel::forwarding_to(&scene, &by_grpc.otlp_endpoint());
    let mut full = FullApp::start(&scene);

    // A collector exports to one place, so two read the one app.
    let exporting = |endpoint: &str, protocol, compression| {
        scene.collector_with(&[
            ("otlp.endpoint", endpoint),
            ("otlp.protocol", protocol),
            ("otlp.compression", compression),
            ("otlp.export_interval", "500ms"),
        ])
    };
    let collector = exporting(&by_http.otlp_endpoint(), "http/protobuf", "gzip");
    let grpc_collector = exporting(&rotel.endpoint, "grpc", "none");
    let [oldest, newest] = [Age::Oldest, Age::Newest].map(|age| Backend::prometheus(&scene, age, &collector.address));
    let backends = [oldest, newest, by_http, by_grpc];

    all_show(&full.while_alive(), &collector, &backends);
    full.app.process.kill();
    all_show(&full.once_killed(), &collector, &backends);

    for collector in [collector, grpc_collector] {
        collector.metrics().assert(
            r#"actorscope_collector_export_points_total{result="accepted"} >= 1
               actorscope_collector_export_points_total{result="rejected"} 0"#,
        );
    }
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn a_real_back_end_reads_exponential_buckets_with_the_edges_that_were_meant() {
    const DWELL: &str = "mailbox_queue_dwell_duration_seconds";
    let scene = scene();
    let backend = Backend::victoria_metrics(&scene, "exponential histograms");
    let mut app = scene.app();
    app.run("unbounded jobs j-1; send j-1 1; recv j-1 1; send j-1 1; sleep 20; recv j-1 1");
    let _collector = scene.collector_with(&[
        ("otlp.endpoint", &backend.otlp_endpoint()),
        ("otlp.histogram_aggregation", "base2_exponential_bucket_histogram"),
        ("otlp.export_interval", "500ms"),
    ]);
    let stored = eventually("both samples", || {
        let stored = backend.expect(&format!("{DWELL}_count 2\n{DWELL}_sum >= 0.02"));
        let in_buckets: f64 = stored.values(&format!("{DWELL}_bucket")).iter().sum();
        if in_buckets == 2.0 { Ok(stored) } else { Err(format!("{in_buckets} are in buckets")) }
    });

    // The least and the greatest sum that the buckets allow. Their edges are written with four digits.
    let (mut least, mut greatest) = (0.0, 0.0);
    for (_, labels, count) in stored.iter().filter(|(name, ..)| name.ends_with(&format!("{DWELL}_bucket"))) {
        let (low, high) = labels["vmrange"].split_once("...").unwrap();
        least += count * low.parse::<f64>().unwrap() * 0.999;
        greatest += count * high.parse::<f64>().unwrap() * 1.001;
    }
    let sum = stored.value(&format!("{DWELL}_sum"));
    assert!((least..=greatest).contains(&sum) && greatest < least * 1.2, "{least} {sum} {greatest}");
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn promtool_finds_no_fault_in_the_whole_of_metrics() {
    // With an endpoint, the exporter's own metrics are served too.
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let (full, collector) = (FullApp::start(&scene), scene.collector_with(&[("otlp.endpoint", &backend.endpoint)]));
    collector.expect(&format!("{}\nactorscope_collector_exports_total{{result=\"success\"}} >= 1", full.while_alive()));
    let (_, text) = get(&collector.url("/metrics")).unwrap();

    for age in [Age::Oldest, Age::Newest] {
        let check = |text: &str| {
            let mut promtool = promtool(&scene, age, &["check", "metrics"]);
            promtool.write(text);
            (promtool.finish().code(), promtool.stdout() + &promtool.stderr())
        };
        assert_eq!(check(&text), (Some(0), String::new()), "{age:?}");
        let (code, findings) = check(&text.replace("failures_total", "failures"));
        assert!(code == Some(3) && findings.contains("nexus_actor_failures"), "{age:?} missed a fault: {findings}");
    }
}
