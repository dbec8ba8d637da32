//! A back end that fails costs the collector no memory, and has the right totals and alerts once it is well again.

use actorscope_tests::{MockBehaviour, OtlpMock, Source, wait_until};

use crate::{dump::stall, scene};

/// Exports are a thousand times as frequent as by default. The soak test has outages that last for real minutes.
fn outlasts(behaviour: MockBehaviour, failures: u32) {
    let (scene, mut backend) = (scene(), OtlpMock::new(behaviour));
    let mut app = scene.app();
    app.run("channel orders o-1 8");
    // Long names make each export so large that keeping even a few would show in the collector's memory.
    (0..8).for_each(|nth| _ = app.run(&format!("crowd {nth}{} 20", "x".repeat(240))));
    let collector = scene.collector_with(&[
        ("otlp.endpoint", &backend.endpoint),
        ("otlp.export_interval", "10ms"),
        ("otlp.export_timeout", "100ms"),
        ("alertmanager.urls", &format!("[{}]", backend.endpoint)),
        ("alertmanager.resend_interval", "30ms"),
        ("alerts", "{MailboxStalled: {threshold: 200ms, for: 0s}}"),
    ]);
    stall(&mut app);

    let (mut passed, mut footprints) = (0, Vec::new());
    for round in 1..=4 {
        wait_until("exports to fail", || {
            app.run("pass o-1 10; churn visit 10");
            passed += 10;
            collector.metrics().value(r#"actorscope_collector_exports_total{result="failure"}"#)
                >= f64::from(round * failures)
        });
        footprints.push(collector.process.footprint());
    }
    let ((memory_kib, descriptors), (later_kib, later_descriptors)) = (footprints[1], footprints[3]);
    assert!(later_kib < memory_kib + 2048 && later_descriptors <= descriptors + 4, "{footprints:?}");
    assert_eq!(backend.refused() > 0, [MockBehaviour::Throttling, MockBehaviour::Garbage].contains(&behaviour));

    backend.set(MockBehaviour::Healthy);
    backend.expect(&format!(
        r#"mailbox_dequeued_total{{actor_type="orders"}} {passed}
           mailbox_queue_dwell_duration_seconds_count{{actor_type="orders"}} {passed}
           spawned_total{{actor_type="visit"}} {passed}
           mailbox_queue_length{{pid="p-3"}} 5120"#
    ));
    assert!(backend.export_bytes() > 400 << 10);
    let is_the_stall = |alert: &serde_json::Value| alert["labels"]["alertname"] == "MailboxStalled";
    wait_until("the alert that began in the outage", || backend.alerts().iter().any(is_the_stall));
}

#[test]
fn a_back_end_that_is_down() {
    outlasts(MockBehaviour::Down, 15);
}

#[test]
fn a_back_end_that_hangs() {
    outlasts(MockBehaviour::Hanging, 8);
}

#[test]
fn a_back_end_that_throttles() {
    outlasts(MockBehaviour::Throttling, 3);
}

#[test]
fn a_back_end_that_answers_garbage() {
    outlasts(MockBehaviour::Garbage, 15);
}
