//! The collector's own evaluation of the alerts, with their real holds.

use std::time::Duration;

use actorscope::{MailboxProbe, Measures, QueueKind::User, RejectReason};

use crate::rig::{MS, POLL, Queue, Rig, S};

fn firing(rig: &Rig) -> Vec<String> {
    let name = |alert: &actorscope_collector::Alert| {
        let whom = alert.labels().last().map_or("", |(_, value)| value);
        format!("{} {} {whom}", alert.name(), alert.severity().as_str())
    };
    rig.report.alerts().iter().map(name).collect()
}

/// Carries on with `step` between polls, and returns after how long this alert began or ended.
#[track_caller]
fn until(rig: &mut Rig, alert: &str, is_firing: bool, mut step: impl FnMut(&mut Rig)) -> Duration {
    for polls in 1..4000 {
        step(rig);
        rig.pass(POLL);
        if firing(rig).iter().any(|found| found == alert) == is_firing {
            return polls * POLL;
        }
    }
    panic!("{alert} did not change; firing are {:?}", firing(rig));
}

#[track_caller]
fn assert_after(found: Duration, seconds: u32) {
    assert!((seconds * S..=seconds * S + 2 * POLL).contains(&found), "after {found:?}, and not {seconds} s");
}

#[test]
fn a_stall_pages_after_30_s_with_who_how_much_and_why_and_resolves_a_minute_after_its_end() {
    let mut rig = Rig::new();
    let mut queue = rig.queue(("payments", "p-{why}"));
    queue.send(2);
    let stamp = queue.take_one();
    let run = queue.probe.start_handler(queue.probe.message_type("Charge"), stamp);
    assert_after(until(&mut rig, "MailboxStalled critical p-{why}", true, |_| {}), 30);
    let alert = &rig.report.alerts()[0];
    assert_eq!(alert.summary(), "payments/p-{why} has taken no message for 30s");
    assert_eq!(
        alert.description(),
        "payments/p-{why}, in shop on web, has had messages waiting for 30s and has taken none. \
         Its handler for Charge has not returned."
    );
    assert_eq!(alert.runbook_url(), "http://127.0.0.1:9464/runbooks/MailboxStalled");
    let since = alert.since();

    assert_after(until(&mut rig, "HandlerStuck warning p-{why}", true, |_| {}), 30);
    queue.probe.end_handler(run);
    queue.probe.suspend();
    let alert = &rig.pass(POLL).report.alerts()[0];
    assert!(alert.description().ends_with("Its mailbox is suspended.") && alert.since() == since, "the same alert");
    queue.take(1);
    assert_after(until(&mut rig, "MailboxStalled critical p-{why}", false, |_| {}), 180);
}

#[test]
fn a_backlog_that_swings_about_its_threshold_is_one_alert() {
    let mut rig = Rig::with("alerts: {MailboxDwellHigh: off}", |hub| hub);
    let mut queue = rig.queue("orders");
    queue.send(1024);
    for _ in 0..200 {
        queue.relay(1);
        assert_eq!(firing(rig.pass(POLL)), [""; 0], "1,024 is not over 1,024");
    }
    queue.send(76);
    assert_after(until(&mut rig, "MailboxBacklog warning orders-1", true, |_| queue.relay(1)), 30);
    let since = rig.report.alerts()[0].since();
    for _ in 0..50 {
        queue.take(200);
        rig.pass(10 * S);
        queue.send(200);
        assert_eq!(rig.pass(S).report.alerts().iter().map(|alert| alert.since()).collect::<Vec<_>>(), [since]);
    }
    queue.take(1100);
    assert_after(until(&mut rig, "MailboxBacklog warning orders-1", false, |_| {}), 120);
}

#[test]
fn a_break_restarts_a_hold() {
    let mut rig = Rig::new();
    let queue = rig.queue("orders");
    for _ in 0..5 {
        queue.probe.suspend();
        assert_eq!(firing(rig.pass(4 * S)), [""; 0]);
        queue.probe.resume();
        rig.pass(POLL);
    }
    queue.probe.suspend();
    assert_after(until(&mut rig, "MailboxSuspended warning orders-1", true, |_| {}), 5);
}

#[test]
fn a_wait_of_11_ms_warns_and_never_pages_unless_its_type_has_other_settings() {
    let settings =
        "alerts: {actor_types: {batch: {MailboxDwellHigh: off}, tight: {MailboxDwellHigh: {critical: 10ms}}}}";
    let mut rig = Rig::with(&format!("{settings}\nlisting: {{min_age: 0s}}"), |hub| hub);
    let mut queues = ["plain", "batch", "tight"].map(|name| rig.queue(name));
    let mut step = |rig: &mut Rig| {
        queues.iter_mut().for_each(|queue| queue.send(1));
        rig.clock.advance(11 * MS);
        queues.iter_mut().for_each(|queue| queue.take(1));
    };
    let as_passed = |time: Duration| time.mul_f64(261.0 / 250.0);
    let paged = until(&mut rig, "MailboxDwellHigh critical tight-1", true, &mut step);
    assert_after(as_passed(paged - POLL), 180);
    assert_after(as_passed(paged + until(&mut rig, "MailboxDwellHigh warning plain-1", true, &mut step) - POLL), 300);
    let all = ["critical tight-1", "warning plain-1", "warning tight-1"].map(|it| format!("MailboxDwellHigh {it}"));
    assert_eq!(firing(&rig), all);
}

#[test]
fn a_pattern_and_off_reach_the_alerts_and_the_problems() {
    let settings = "alerts.actor_types: {conn_*: off, conn_admin: {HandlerStuck: 10s}, pool: off}";
    let mut rig = Rig::with(settings, |hub| hub);
    let mut queues = ["conn_1", "conn_admin", "pool"].map(|name| rig.queue(name));
    let _runs = queues.each_mut().map(|queue| {
        queue.send(1);
        let stamp = queue.take_one();
        queue.probe.start_handler(queue.probe.message_type("Read"), stamp)
    });
    assert_eq!(firing(rig.pass(120 * S)), ["HandlerStuck warning conn_admin-1"]);
    let problems = Vec::from_iter(rig.report.problems().iter().map(|problem| problem.text().to_owned()));
    assert!(matches!(&problems[..], [only] if only.starts_with("conn_admin/")), "{problems:?}");
}

#[test]
fn a_mailbox_that_stays_nine_tenths_full_warns() {
    let mut rig = Rig::with("alerts: {MailboxDwellHigh: off}\nlisting: {min_age: 0s}", |hub| hub);
    let mut queues = [("a", 9), ("b", 8)].map(|(name, length)| {
        let mut queue = Queue::new(MailboxProbe::builder(name).hub(&rig.hub).capacity(10).build());
        queue.send(length);
        queue
    });
    let step = |_: &mut Rig| queues.iter_mut().for_each(|queue| queue.relay(1));
    assert_after(until(&mut rig, "MailboxNearlyFull warning a-1", true, step), 120);
    assert_eq!(firing(&rig).len(), 1);
}

#[test]
fn the_alert_and_the_problem_agree_on_which_capacities_can_be_nearly_full() {
    let mut rig = Rig::with("alerts: {MailboxDwellHigh: off}\nlisting: {min_age: 0s}", |hub| hub);
    let mut queues = [("one", 1), ("two", 2)].map(|(name, capacity)| {
        let mut queue = Queue::new(MailboxProbe::builder(name).hub(&rig.hub).capacity(capacity).build());
        queue.send(capacity);
        queue
    });
    until(&mut rig, "MailboxNearlyFull warning two-1", true, |_| queues.iter_mut().for_each(|queue| queue.relay(1)));
    assert_eq!(firing(&rig).len(), 1);
    let problems = rig.report.problems();
    assert_eq!(Vec::from_iter(problems.iter().map(|it| it.text())), ["two/two-1 is 100% full, with 2 messages"]);
}

#[test]
fn losses_and_restarts_count_within_their_window() {
    let mut rig = Rig::new();
    let probe = MailboxProbe::builder("orders").hub(&rig.hub).measures(Measures::USER_QUEUE).build();
    let lose = |count| {
        for _ in 0..count {
            let _ = probe.enqueue(User);
            probe.evict(User);
            probe.reject(RejectReason::Full);
            probe.reject(RejectReason::Closed);
            probe.restart();
        }
    };
    lose(100);
    rig.clock.advance(301 * S);
    assert_eq!(firing(rig.pass(S)), [""; 0], "nobody knows when those were");
    for _ in 0..3 {
        lose(5);
        assert_eq!(firing(rig.pass(301 * S)), [""; 0]);
    }
    rig.pass(10 * S);
    lose(5);
    rig.pass(200 * S);
    lose(1);
    assert_eq!(firing(rig.pass(POLL)), ["MessagesDropped warning orders", "ActorRestartLoop warning orders"]);
    assert_eq!(rig.report.alerts()[0].summary(), "orders lost 12 messages in 5m");
    assert_after(until(&mut rig, "MessagesDropped warning orders", false, |_| {}) + POLL, 160);
}

#[test]
fn mailboxes_that_go_unmeasured_warn_after_five_minutes() {
    let mut rig = Rig::with("", |hub| hub.max_mailboxes(1));
    let _queues = ["a", "b"].map(|name| rig.queue(name));
    assert_after(until(&mut rig, "TelemetryDegraded warning untracked_mailboxes", true, |_| {}), 300);
}
