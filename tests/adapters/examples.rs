//! Each of the SDK's examples stalls, and the real sidecar says as much of it as that adapter can know.

use std::process::Command;

use actorscope_tests::{Process, Scene, Source};

/// One mailbox of the type `of` is stalled, some dwell was measured before, and `expected` holds.
#[track_caller]
fn stalls(example: &str, of: &str, expected: &str) {
    let scene = Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"));
    let _app = Process::spawn(Command::new(example).env_clear().env("ACTORSCOPE_DIR", scene.dir()));
    let always = format!(
        "mailbox_queue_dwell_duration_seconds_count{{actor_type={of:?}}} >= 1\nmailboxes_stalled{{actor_type={of:?}}} 1"
    );
    scene.collector().expect(&format!("{always}\n{expected}"));
}

const IN_CHARGE: &str = r#"stall_info{pid="p-3",cause="handler",message_type="Charge"} 1"#;

#[test]
fn kameo_by_envelope() {
    let waits = r#"stall_info{pid="orders-1",cause="waiting_on_actor",message_type="Order",root="payments/p-3"} 1
                   mailbox_blocked_senders{actor_type="orders"} 1"#;
    stalls(env!("CARGO_BIN_EXE_example-kameo"), "orders", &format!("{IN_CHARGE}\n{waits}"));
}

#[test]
fn kameo_by_counters() {
    stalls(env!("CARGO_BIN_EXE_example-kameo_counters"), "payments", &format!("{IN_CHARGE}\nmailbox_queue_length 64"));
}

#[test]
fn ractor() {
    stalls(env!("CARGO_BIN_EXE_example-ractor"), "payments", &format!("{IN_CHARGE}\nmailbox_dequeued_total 21"));
}

#[test]
fn actix() {
    stalls(env!("CARGO_BIN_EXE_example-actix"), "Payments", &IN_CHARGE.replace("p-3", "all"));
}

#[test]
fn std_mpsc() {
    stalls(env!("CARGO_BIN_EXE_example-std_mpsc"), "payments", &format!("{IN_CHARGE}\nmailbox_blocked_senders 1"));
}

#[test]
fn crossbeam() {
    stalls(
        env!("CARGO_BIN_EXE_example-crossbeam"),
        "payments",
        r#"stall_info{pid="pool"} 1
                                                       mailbox_dequeued_total 23"#,
    );
}

#[test]
fn own_queue() {
    stalls(
        env!("CARGO_BIN_EXE_example-own_queue"),
        "payments",
        &format!("{IN_CHARGE}\nmailbox_rejected_total{{reason=\"full\"}} >= 1"),
    );
}
