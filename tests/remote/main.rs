//! Remote actors between real processes, with the real sidecar watching the sender.

use std::process::Command;

use actorscope_tests::{Collector, Port, Process, Scene, Signal, Source, eventually, wait_until};

const MILLION: u64 = 1_000_000;
/// The default capacity of the writer's mailbox.
const CAPACITY: u64 = 8192;
/// A keepalive so long that it does not expire on an overloaded machine.
const PATIENT_MS: u64 = 40_000;

struct Pair {
    scene: Scene,
    port: Port,
    has_hub: bool,
}

impl Pair {
    fn new(has_hub: bool) -> Self {
        let scene = Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"));
        Self { scene, port: Port::reserve(), has_hub }
    }

    fn start(&self, role: &str, numbers: &[u64]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_remote-app"));
        command.env_clear().args([role, &self.port.address]).args(numbers.iter().map(u64::to_string));
        if self.has_hub {
            command.env("ACTORSCOPE_DIR", self.scene.dir()).env("ACTORSCOPE_PROCESS", role);
        }
        Process::spawn(&mut command)
    }

    /// `WRITER` and `PEER` stand for the labels of the sender's mailbox.
    #[track_caller]
    fn expect(&self, collector: &Collector, expectations: &str) {
        let expectations = expectations.replace("PEER", &format!("WRITER,pid=\"{}\"", self.port.address));
        collector.expect(&expectations.replace("WRITER", "actor_type=\"EndpointWriterMailbox\""));
    }
}

/// Waiting, delivered, undelivered and lost in flight.
fn counts(sender: &mut Process) -> [u64; 4] {
    let read = sender.stdout().lines().count();
    sender.write("counts\n");
    let line = eventually("the counts", || sender.stdout().lines().nth(read).map(String::from).ok_or_else(String::new));
    line.split(' ').map(|count| count.parse().unwrap()).collect::<Vec<_>>().try_into().unwrap()
}

/// The counts once `total` messages have left. The deadline restarts at each step of progress, because the whole takes
/// long on a slow machine.
fn settled(sender: &mut Process, total: u64) -> [u64; 4] {
    let left = |counts: [u64; 4]| counts[1..].iter().sum::<u64>();
    let mut seen = counts(sender);
    while left(seen) < total {
        let next_step = total.min(left(seen) + 100_000);
        wait_until("messages to leave", || {
            seen = counts(sender);
            left(seen) >= next_step
        });
    }
    seen
}

fn report(receiver: &Process) -> String {
    eventually("the last number", || Some(receiver.stdout()).filter(|it| it.contains("got")).ok_or_else(String::new))
}

#[test]
fn a_million_messages_arrive_in_order_with_a_hub_and_without() {
    for has_hub in [false, true] {
        let pair = Pair::new(has_hub);
        let (mut sender, receiver) = (pair.start("send", &[PATIENT_MS]), pair.start("receive", &[MILLION - 1]));
        sender.write(&format!("send {MILLION}\n"));
        assert_eq!(settled(&mut sender, MILLION), [0, MILLION, 0, 0]);
        assert_eq!(report(&receiver), "got 0 to 999999\n");
        assert_eq!(pair.scene.segments().len(), if has_hub { 2 } else { 0 });
        if has_hub {
            let expectations = r#"
                mailbox_dequeued_total{WRITER} 1000000
                mailbox_dequeued_total{actor_type="Checker",queue_kind="user"} 1000000
                dead_letters_total{WRITER,reason="in_flight"} 0
                dead_letters_total{actor_type="Checker",reason="in_flight"} absent"#;
            pair.expect(&pair.scene.collector(), expectations);
        }
    }
}

#[test]
fn a_peer_killed_in_mid_stream_shows_in_the_sidecar_and_every_message_is_accounted_for() {
    const TOTAL: u64 = MILLION;
    const DIES_AT: u64 = 100_000;
    let pair = Pair::new(true);
    let (mut sender, mut doomed) = (pair.start("send", &[PATIENT_MS]), pair.start("receive", &[TOTAL - 1, DIES_AT]));
    let collector = pair.scene.collector();
    sender.write(&format!("send {TOTAL}\n"));
    assert_eq!(report(&doomed), format!("got 0 to {DIES_AT}\n"));
    assert!(!doomed.finish().success());

    let outage = format!(
        r#"mailbox_suspension_state{{PEER}} 1
        mailbox_queue_length{{PEER}} {CAPACITY}
        mailbox_capacity{{PEER}} {CAPACITY}
        mailbox_blocked_senders{{WRITER}} 1
        stall_info{{PEER,cause="suspended"}} 1"#
    );
    pair.expect(&collector, &outage);
    let [waiting, delivered, undelivered, lost] = counts(&mut sender);
    assert_eq!((waiting, undelivered), (CAPACITY, 0));
    // Whatever the receiver handled had been sent. Whatever counts as delivered was handled, or was lost in the actor's
    // mailbox.
    assert!(delivered + lost > DIES_AT && delivered <= DIES_AT + 1 + 1024 && lost <= 4096, "{delivered}, {lost}");

    let successor = pair.start("receive", &[TOTAL - 1]);
    assert_eq!(settled(&mut sender, TOTAL), [0, TOTAL - lost, 0, lost]);
    assert_eq!(report(&successor), format!("got {} to {}\n", delivered + lost, TOTAL - 1));
    let recovery = format!(
        r#"mailbox_suspension_state{{PEER}} 0
        mailbox_queue_length{{PEER}} 0
        mailbox_queue_length_peak{{PEER}} >= {CAPACITY}
        stall_info{{PEER}} absent
        mailbox_resumes_total{{WRITER}} 2
        mailbox_enqueued_total{{WRITER}} {TOTAL}
        mailbox_dequeued_total{{WRITER}} {}
        mailbox_dropped_total{{WRITER,reason="abandoned"}} {lost}
        dead_letters_total{{WRITER,reason="in_flight"}} {lost}"#,
        TOTAL - lost
    );
    pair.expect(&collector, &recovery);
}

#[test]
fn a_frozen_peer_is_noticed_with_nothing_to_send_and_is_used_again_when_it_thaws() {
    let pair = Pair::new(true);
    let (mut sender, mut receiver) = (pair.start("send", &[4000]), pair.start("receive", &[9]));
    let collector = pair.scene.collector();
    pair.expect(&collector, "mailbox_suspension_state{PEER} 0");
    receiver.freeze();
    pair.expect(&collector, "mailbox_suspension_state{PEER} 1");
    sender.write("send 10\n");
    pair.expect(&collector, "mailbox_queue_length{PEER} 10");
    receiver.signal(Signal::CONT);
    assert_eq!(report(&receiver), "got 0 to 9\n");
    pair.expect(&collector, "mailbox_queue_length{PEER} 0");
}
