//! The real binary's OTLP export, as a back end on loopback sees it.

use actorscope_tests::{Labels, MockBehaviour, OtlpMock, Scene, Signal, Source, eventually, wait_until};

use crate::scene;

const DELTA: &str = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta";
const EXPONENTIAL: &str = "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION=base2_exponential_bucket_histogram";

/// The same scene, whose programs have these variables.
fn with_variables(scene: &Scene, variables: &[&str]) -> Scene {
    scene.within("", &format!("exec env {} \"$@\"", variables.join(" ")))
}

#[test]
fn each_app_process_is_a_resource_that_its_own_variables_describe() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let mut described = scene.app_with(&[
        ("OTEL_SERVICE_NAME", "checkout"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=beaten,deployment.environment=eu%20west,team=payments"),
    ]);
    let mut plain = scene.app_with(&[("ACTORSCOPE_PROCESS", "batch")]);
    described.run("unbounded jobs j-1; send j-1 3; recv j-1 2");
    plain.run("unbounded jobs j-1; send j-1 7");

    let _collector = scene.collector_with(&[("otlp.endpoint", &backend.endpoint)]);
    let mut resources = eventually("an export", || backend.requests().into_iter().next().ok_or_else(String::new));
    resources.sort_by_key(|resource| resource.attributes["service.name"].clone());

    let labels = |pairs: &[(&str, &str)]| pairs.iter().map(|&(k, v)| (k.into(), v.into())).collect::<Labels>();
    let [described, plain] = &resources[..] else { panic!("two resources were expected: {resources:#?}") };
    assert_eq!(
        described.attributes,
        labels(&[
            ("service.name", "checkout"),
            ("service.instance.id", "web"),
            ("deployment.environment", "eu west"),
            ("team", "payments"),
        ])
    );
    assert_eq!(plain.attributes, labels(&[("service.name", "shop"), ("service.instance.id", "batch")]));
    described.metrics.assert(
        r#"mailbox_enqueued_total{actor_system="shop",process="web"} 3
           mailbox_queue_length 1
           mailbox_queue_dwell_duration_seconds_count 2"#,
    );
    plain.metrics.assert("mailbox_enqueued_total{process=\"batch\"} 7 \n mailbox_queue_length 7");
}

#[test]
fn the_sidecars_resource_attributes_are_added_and_the_apps_win() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let _app = scene.app_with(&[("OTEL_RESOURCE_ATTRIBUTES", "team=payments")]);
    let sidecar = with_variables(&scene, &["OTEL_RESOURCE_ATTRIBUTES=team=platform,k8s.pod.name=web%201"]);
    let _collector = sidecar.collector_with(&[("otlp.endpoint", &backend.endpoint)]);
    let resources = eventually("an export", || backend.requests().into_iter().next().ok_or_else(String::new));
    let attributes = ["team", "k8s.pod.name", "service.name"].map(|key| &resources[0].attributes[key]);
    assert_eq!(attributes, ["payments", "web 1", "shop"]);
}

#[test]
fn the_sidecar_runs_in_an_environment_that_was_written_for_the_apps_sdk() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let _app = scene.app();
    let endpoint = format!("OTEL_EXPORTER_OTLP_ENDPOINT={}", backend.endpoint);
    let unsupported = "OTEL_EXPORTER_OTLP_PROTOCOL=http/json OTEL_EXPORTER_OTLP_COMPRESSION=zstd";
    for variables in [
        &[DELTA, EXPONENTIAL, unsupported][..],
        &[&endpoint, "OTEL_SDK_DISABLED=true", unsupported],
        &[&endpoint, "OTEL_METRICS_EXPORTER=prometheus"],
    ] {
        let mut collector = with_variables(&scene, variables).collector();
        collector.expect("process_up 1");
        collector.stop();
        assert!(backend.requests().is_empty(), "{variables:?}");
    }
}

#[test]
fn deltas_add_up_across_an_outage_a_reload_a_crash_between_two_exports_and_a_restart_of_the_collector() {
    let (scene, mut backend) = (scene(), OtlpMock::new(MockBehaviour::Down));
    let (sidecar, endpoint) = (with_variables(&scene, &[DELTA, EXPONENTIAL]), backend.endpoint.clone());
    let start = || sidecar.collector_with(&[("otlp.endpoint", &endpoint), ("otlp.export_interval", "1h")]);
    let mut app = scene.app();
    app.run("unbounded jobs j-1; send j-1 3; recv j-1 2");
    let mut collector = start();
    collector.expect("mailbox_enqueued_total 3");
    collector.stop();

    backend.set(MockBehaviour::Healthy);
    let mut collector = start();
    collector.expect(r#"actorscope_collector_exports_total{result="success"} >= 1"#);
    collector.process.signal(Signal::HUP);
    wait_until("the reload", || !collector.logged("reloaded").is_empty());
    app.run("send j-1 40; recv j-1 30");
    app.end("abort");
    let mut successor = scene.app();
    successor.run("unbounded jobs j-1; send j-1 500; recv j-1 400");
    collector.expect("mailbox_enqueued_total 500");
    collector.stop();

    successor.run("send j-1 6000; recv j-1 5");
    let mut collector = start();
    collector.expect("mailbox_enqueued_total 6500");
    collector.stop();

    let resources = Vec::from_iter(backend.requests().into_iter().flatten());
    let sum = |name| resources.iter().flat_map(|resource| resource.metrics.values(name)).sum::<f64>();
    let dwell = "mailbox_queue_dwell_duration_seconds_in_exponential_buckets";
    assert_eq!(["mailbox_enqueued_total", dwell, "process_crashes_total"].map(sum), [6543.0, 437.0, 1.0]);
}

#[test]
fn sigterm_polls_and_exports_one_last_time() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let mut app = scene.app();
    app.run("unbounded jobs j-1; send j-1 3");
    let mut collector = scene.collector_with(&[
        ("otlp.endpoint", &backend.endpoint),
        ("otlp.export_interval", "1h"),
        ("mailbox_metrics_poll_interval", "1h"),
        ("mailbox_metrics_max_poll_interval", "1h"),
    ]);
    collector.expect(r#"actorscope_collector_exports_total{result="success"} 1"#);

    app.run("send j-1 4");
    collector.stop();
    let requests = backend.requests();
    let sent: Vec<_> = requests.iter().map(|request| request[0].metrics.value("mailbox_enqueued_total")).collect();
    assert_eq!(sent, [3.0, 7.0]);
    requests[1][0].metrics.assert("process_up 1 \n mailbox_queue_length 7");
}

#[test]
fn a_hanging_back_end_holds_up_neither_polls_nor_scrapes_nor_shutdown() {
    let (scene, backend) = (scene(), OtlpMock::new(MockBehaviour::Hanging));
    let mut app = scene.app();
    app.run("unbounded jobs j-1");
    // The request outlasts every deadline here, so whatever waited for it would fail the test.
    let mut collector = scene.collector_with(&[
        ("otlp.endpoint", &backend.endpoint),
        ("otlp.export_interval", "10ms"),
        ("otlp.timeout", "1h"),
        ("otlp.export_timeout", "1h"),
    ]);
    wait_until("a request", || !backend.requests().is_empty());

    for sent in 1..=5 {
        app.run("send j-1 1");
        collector.expect(&format!("mailbox_queue_length {sent}"));
    }
    collector.after_more_polls().assert(
        r#"actorscope_collector_exports_total{result="success"} 0
           actorscope_collector_exports_total{result="failure"} 0"#,
    );
    assert_eq!(backend.requests().len(), 1, "no export is started behind one that hangs");
    collector.stop();
}
