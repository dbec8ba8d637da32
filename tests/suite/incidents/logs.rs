//! Incidents as OTLP log records.

use actorscope_tests::{Labels, MockBehaviour, OtlpMock, Rotel, Scene, Source, eventually, wait_until, word};

use super::recover;
use crate::{
    dump::{HOSTILE, stall},
    scene,
};

#[track_caller]
fn records(backend: &OtlpMock, count: usize) -> Vec<Labels> {
    eventually("the records", || {
        Some(backend.logs()).filter(|it| it.len() >= count).ok_or_else(|| format!("{:#?}", backend.logs()))
    })
}

/// Has a lock with a hostile name get stuck and its process killed, and checks the two records that tell of it.
fn a_hang_arrives(scene: &Scene, settings: &[(&str, &str)], backend: &OtlpMock) {
    let (collector, lock) = (scene.collector_with(settings), format!("{HOSTILE}{{{{ x }}}}"));
    let mut app = scene.app_with(&[("OTEL_RESOURCE_ATTRIBUTES", "team=payments")]);
    app.run(&format!("stuck-lock {} 3", word(&lock)));
    wait_until("its trace", || collector.json("/api/report").to_string().contains("hold_for_ever"));
    collector.after_more_polls();
    app.process.kill();

    let [began, ended] = &records(backend, 2)[..] else { panic!("{:#?}", backend.logs()) };
    assert_eq!([&began["event"], &ended["event"]], ["actorscope.incident.began", "actorscope.incident.ended"]);
    for record in [began, ended] {
        let keys = ["service.name", "service.instance.id", "team", "process", "actor_type", "actorscope.incident.kind"];
        assert_eq!(keys.map(|key| &record[key]), ["shop", "web", "payments", "web", &lock, "LockStuck"]);
        assert_eq!(
            record["actorscope.incident.url"],
            collector.url(&format!("/incidents/{}", began["actorscope.incident.id"]))
        );
        assert!(record["body"].contains("<b>注文\\u{1b}[2J\\n{{ x }}"), "{record:#?}");
    }
    assert_eq!(
        [&began["severity"], &ended["severity"], &ended["actorscope.incident.ending"]],
        ["WARN", "INFO", "killed"]
    );
    assert!(ended["code.file.path"].ends_with("locked.rs") && ended["code.line.number"].parse::<u32>().is_ok());
    assert!(
        ended["code.stacktrace"].contains("3 tasks wait at ") && !ended["code.stacktrace"].contains('\x1b'),
        "{ended:#?}"
    );
    let line = eventually("its line", || collector.logged("an incident has ended").pop().ok_or_else(String::new));
    assert!(
        line["incident"] == began["actorscope.incident.id"] && line["trace"].as_str().unwrap().contains("3 tasks wait")
    );
}

#[test]
fn a_start_and_an_end_arrive_at_the_endpoint_for_logs_with_the_apps_resource_and_the_trace() {
    let (of_metrics, of_logs) = (OtlpMock::accepting(), OtlpMock::accepting());
    let script = format!("exec env OTEL_EXPORTER_OTLP_LOGS_ENDPOINT={}/v1/logs \"$@\"", of_logs.endpoint);
    a_hang_arrives(&scene().within("", &script), &[("otlp.endpoint", &of_metrics.endpoint)], &of_logs);
    assert!(of_metrics.logs().is_empty() && of_logs.requests().is_empty());
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn an_independent_receiver_decodes_them_from_compressed_grpc() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let rotel = Rotel::forwarding_to(&scene, &backend.endpoint);
    a_hang_arrives(
        &scene,
        &[("otlp.endpoint", &rotel.endpoint), ("otlp.protocol", "grpc"), ("otlp.compression", "gzip")],
        &backend,
    );
}

#[test]
fn a_back_end_that_takes_only_metrics_costs_one_line_and_no_metric() {
    let (scene, backend) = (scene(), OtlpMock::new(MockBehaviour::MetricsOnly));
    let mut collector =
        scene.collector_with(&[("otlp.endpoint", &backend.endpoint), ("otlp.export_interval", "100ms")]);
    let mut apps = ["a", "b", "c"].map(|name| scene.app_with(&[("ACTORSCOPE_PROCESS", name)]));
    apps.iter_mut().for_each(stall);
    wait_until("three starts", || collector.logged("an incident has begun").len() == 3);
    backend.expect(r#"mailbox_queued_messages{process="c",queue_kind="user"} 5120"#);
    collector.metrics().assert(r#"actorscope_collector_exports_total{result="failure"} 0"#);
    collector.stop();
    let warnings = Vec::from_iter(collector.log().into_iter().filter(|line| line["level"] != "INFO"));
    assert!(warnings.len() == 1 && warnings[0]["next_step"].as_str().unwrap().contains("otlp.logs"), "{warnings:#?}");
}

#[test]
fn records_wait_in_order_for_a_back_end_that_is_down() {
    let (scene, mut backend) = (scene(), OtlpMock::new(MockBehaviour::Down));
    let (collector, mut app) = (scene.collector_with(&[("otlp.endpoint", &backend.endpoint)]), scene.app());
    stall(&mut app);
    wait_until("a failure", || !collector.logged("cannot send incidents as OTLP logs").is_empty());
    recover(&mut app);
    wait_until("the end", || !collector.logged("an incident has ended").is_empty());
    backend.set(MockBehaviour::Healthy);
    let bodies = Vec::from_iter(records(&backend, 2).into_iter().map(|mut record| record.remove("body").unwrap()));
    assert!(bodies[0].starts_with("payments/p-3 has been in Charge for "), "{bodies:?}");
    assert_eq!(bodies[1..], ["payments/p-3 stalled in Charge: recovered"]);
}
