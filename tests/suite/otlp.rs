//! The real binary's OTLP export, as a back end on loopback sees it.

use actorscope_tests::{Labels, MockBehaviour, OtlpMock, Source, eventually, wait_until};

use crate::scene;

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
