//! New settings take effect at once, and what the collector has seen so far still counts.

use actorscope::{MailboxProbe, QueueKind::User};
use actorscope_collector::Config;

use crate::rig::{MS, Queue, Rig, S};

fn reload(rig: &mut Rig, settings: &str) {
    let config = Config::from_yaml(&format!("listing.min_age: 0s\n{settings}")).unwrap();
    assert_eq!(rig.collector.reload(config), [""; 0]);
}

/// The actor types for which this alert fires.
fn firing(rig: &Rig, name: &str) -> Vec<String> {
    let alerts = rig.report.alerts().iter().filter(|alert| alert.name() == name);
    let mut types = Vec::from_iter(alerts.filter_map(|it| Some(it.labels().find(|it| it.0 == "actor_type")?.1.into())));
    types.sort();
    types
}

#[test]
fn a_hold_runs_on_and_a_firing_alert_stays_one_alert_when_types_get_rules_of_their_own() {
    const GENERAL: &str = "alerts.HandlerStuck: {threshold: 10s, for: 60s, keep_firing_for: 60s}";
    let mut rig = Rig::new();
    reload(&mut rig, GENERAL);
    let start = |probe: &MailboxProbe| {
        let stamp = probe.enqueue(User);
        probe.dequeue(User, stamp);
        probe.start_handler(probe.message_type("Job"), stamp)
    };
    let queues = ["a", "b", "c"].map(|name| rig.queue(name));
    let [of_a, _of_b, _of_c] = queues.each_ref().map(|Queue { probe, .. }| start(probe));
    rig.pass(40 * S);
    reload(&mut rig, &format!("{GENERAL}\nalerts.actor_types: {{b: {{HandlerStuck.for: 100s}}}}"));
    assert_eq!(firing(rig.pass(28 * S), "HandlerStuck"), [""; 0]);
    assert_eq!(firing(rig.pass(4 * S), "HandlerStuck"), ["a", "c"]);

    // One has recovered and only goes on firing, one is still in its hold, and one is turned off.
    queues[0].probe.end_handler(of_a);
    rig.pass(10 * S);
    let types = "{a: {HandlerStuck: 11s}, b: {HandlerStuck.for: 90s}, c: off}";
    reload(&mut rig, &format!("{GENERAL}\nalerts.actor_types: {types}"));
    assert_eq!(firing(rig.pass(S), "HandlerStuck"), ["a"]);
    assert_eq!(firing(rig.pass(19 * S), "HandlerStuck"), ["a", "b"]);
    assert_eq!(firing(rig.pass(32 * S), "HandlerStuck"), ["b"]);
}

#[test]
fn restarts_from_before_a_reload_count_towards_the_new_threshold() {
    let mut rig = Rig::new();
    reload(&mut rig, "alerts.ActorRestartLoop: {threshold: 100, for: 0s}");
    let queue = rig.queue("worker");
    for _ in 0..8 {
        rig.pass(10 * S);
        queue.probe.restart();
    }
    assert_eq!(firing(rig.pass(S), "ActorRestartLoop"), [""; 0]);
    reload(&mut rig, "alerts.actor_types: {worker: {ActorRestartLoop: {threshold: 7, for: 0s}}}");
    assert_eq!(firing(rig.pass(S), "ActorRestartLoop"), ["worker"]);
}

#[test]
fn every_series_keeps_its_value_and_a_running_process_gets_the_new_stalled_after() {
    let mut rig = Rig::new();
    let mut queue = rig.queue("orders");
    queue.send(10);
    rig.pass(20 * MS);
    queue.take(9);
    rig.pass(3 * S).poll();
    let series = |rig: &Rig| {
        let text = rig.report.to_prometheus();
        Vec::from_iter(
            text.lines()
                .filter(|line| line.starts_with("nexus_actor_") && !line.contains("last_seen_time"))
                .map(String::from),
        )
    };
    let before = series(&rig);
    reload(&mut rig, "profile: staging");
    assert_eq!(series(rig.poll()), before);
    assert_eq!(rig.get("mailboxes_stalled"), 0.0);
    reload(&mut rig, "stalled_after: 2s");
    assert_eq!(rig.poll().get("mailboxes_stalled"), 1.0);
}
