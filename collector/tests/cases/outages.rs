//! What happened before the collector's first look alerts if it is recent, and never if it is old.

use std::{
    fs::{self, OpenOptions},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actorscope::{MailboxProbe, ObservabilityHub, RejectReason, read::find_segments};
use actorscope_collector::{Config, MailboxMetricsCollector, Report};
use tempfile::TempDir;

use crate::rig::{POLL, Rig, S};

const MINUTE: Duration = Duration::from_mins(1);
const DAY: Duration = Duration::from_hours(24);
const SILENCE: [&str; 0] = [];

fn summaries(report: &Report) -> Vec<&str> {
    report.alerts().iter().map(|alert| alert.summary()).collect()
}

fn lose(probe: &MailboxProbe, messages: usize) {
    (0..messages).for_each(|_| probe.reject(RejectReason::Full));
}

fn probe(hub: &ObservabilityHub, name: &str) -> MailboxProbe {
    MailboxProbe::builder(name).hub(hub).build()
}

#[test]
fn a_young_process_has_all_its_counts_in_the_window() {
    let mut rig = Rig::new();
    let orders = probe(&rig.hub, "orders");
    lose(&orders, 11);
    (0..6).for_each(|_| orders.restart());
    rig.clock.advance(4 * MINUTE);
    assert_eq!(summaries(&rig.poll().report), ["orders lost 11 messages in 5m", "orders restarted 6 times in 5m"]);
    assert_eq!(summaries(&rig.pass(2 * MINUTE - S).report).len(), 2);
    assert_eq!(summaries(&rig.pass(2 * S).report), SILENCE);

    rig.restart_collector();
    assert_eq!(summaries(&rig.pass(S).report), SILENCE, "by now they are old");
}

#[test]
fn a_new_type_in_an_old_process_counts_from_zero() {
    let mut rig = Rig::new();
    let old = probe(&rig.hub, "old");
    lose(&old, 5000);
    rig.clock.advance(DAY);
    assert_eq!(summaries(&rig.pass(S).report), SILENCE);
    let (new, few) = (probe(&rig.hub, "new"), probe(&rig.hub, "few"));
    lose(&new, 11);
    lose(&few, 10);
    assert_eq!(summaries(&rig.pass(POLL).report), ["new lost 11 messages in 5m"]);
}

/// A folder of segments, whose collectors come and go.
struct Host(TempDir);

impl Host {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn config(&self) -> Config {
        Config::builder().dir(self.0.path()).build().unwrap()
    }

    fn collector(&self) -> MailboxMetricsCollector {
        MailboxMetricsCollector::new(self.config())
    }

    /// Runs a collector for one poll, and returns its alerts.
    fn look(&self) -> Vec<String> {
        summaries(&self.collector().poll()).into_iter().map(Into::into).collect()
    }

    fn app(&self, age: Duration) -> ObservabilityHub {
        start_in(self.0.path(), age).0
    }

    /// Leaves the segment of a process that crashed as it started, so long ago.
    fn crash(&self, ago: Duration) -> PathBuf {
        let elsewhere = tempfile::tempdir().unwrap();
        let (_hub, segment) = start_in(elsewhere.path(), ago);
        // A copy of a live segment has no lock and no exit mark.
        let copy = self.0.path().join(segment.file_name().unwrap());
        fs::copy(segment, &copy).unwrap();
        copy
    }

    fn checkpoint(&self) -> PathBuf {
        self.0.path().join("alert-counts.json")
    }

    /// Makes it seem that the last collector stopped so long ago.
    fn has_been_unwatched_for(&self, time: Duration) {
        let mut saved: serde_json::Value = serde_json::from_slice(&fs::read(self.checkpoint()).unwrap()).unwrap();
        saved["time"] = (saved["time"].as_f64().unwrap() - time.as_secs_f64()).into();
        fs::write(self.checkpoint(), saved.to_string()).unwrap();
    }
}

/// Starts `shop` on `web`, and backdates the start in its segment's header.
fn start_in(dir: &Path, age: Duration) -> (ObservabilityHub, PathBuf) {
    let before = find_segments(dir).unwrap();
    let hub = ObservabilityHub::builder("shop").process("web").dir(dir).build().unwrap();
    let segment = find_segments(dir).unwrap().into_iter().find(|path| !before.contains(path)).unwrap();
    let started_ns = (SystemTime::now() - age).duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    OpenOptions::new().write(true).open(&segment).unwrap().write_all_at(&started_ns.to_le_bytes(), 32).unwrap();
    (hub, segment)
}

#[test]
fn a_restarted_collector_alerts_on_what_it_missed_and_on_nothing_older() {
    let host = Host::new();
    let hub = host.app(DAY);
    let (orders, email) = (probe(&hub, "orders"), probe(&hub, "email"));
    lose(&orders, 5000);
    (0..70).for_each(|_| orders.restart());
    assert_eq!(host.look(), SILENCE, "the first collector");
    assert_eq!(host.look(), SILENCE, "the second");

    lose(&orders, 11);
    (0..6).for_each(|_| email.restart());
    let missed = ["orders lost 11 messages in 5m", "email restarted 6 times in 5m"];
    assert_eq!(summaries(&MailboxMetricsCollector::read_only(host.config()).poll()), missed);
    assert_eq!(host.look(), missed);
    assert_eq!(host.look(), SILENCE, "that has been told");
}

#[test]
fn losses_in_a_long_outage_alert_if_some_window_must_have_had_too_many() {
    for (minutes, losses, expected) in
        [(19, 40, None), (19, 41, Some("orders lost 11 messages in 5m")), (61, 5000, None)]
    {
        let host = Host::new();
        let hub = host.app(DAY);
        let orders = probe(&hub, "orders");
        host.look();
        lose(&orders, losses);
        host.has_been_unwatched_for(minutes * MINUTE);
        assert_eq!(host.look(), Vec::from_iter(expected), "{losses} in {minutes} min");
    }
}

#[test]
fn a_process_that_started_during_an_outage_counts_from_zero() {
    let host = Host::new();
    let predecessor = host.app(DAY);
    lose(&probe(&predecessor, "orders"), 5000);
    host.look();
    drop(predecessor);
    host.has_been_unwatched_for(20 * MINUTE);
    let hub = host.app(9 * MINUTE);
    lose(&probe(&hub, "orders"), 100);
    assert_eq!(host.look(), ["orders lost 50 messages in 5m"]);
}

#[test]
fn a_checkpoint_that_cannot_be_used_raises_nothing_and_is_replaced() {
    let spoilers: [fn(&Host); 4] = [
        |host| fs::write(host.checkpoint(), b"{\"time\": 1\xff").unwrap(),
        |host| {
            let text = fs::read_to_string(host.checkpoint()).unwrap();
            fs::write(host.checkpoint(), text.replace("MessagesDropped", "AnAlertOfAnotherVersion")).unwrap();
        },
        |host| {
            let text = fs::read_to_string(host.checkpoint()).unwrap();
            fs::write(host.checkpoint(), text.replacen("\"time\":1", "\"time\":9", 1)).unwrap();
        },
        |host| {
            fs::rename(host.checkpoint(), host.0.path().join("moved")).unwrap();
            std::os::unix::fs::symlink("moved", host.checkpoint()).unwrap();
        },
    ];
    for (nth, spoil) in spoilers.into_iter().enumerate() {
        let host = Host::new();
        let hub = host.app(DAY);
        let orders = probe(&hub, "orders");
        host.look();
        lose(&orders, 5000);
        spoil(&host);
        assert_eq!(host.look(), SILENCE, "{nth}");
        lose(&orders, 11);
        assert_eq!(host.look(), ["orders lost 11 messages in 5m"], "{nth}");
    }
}

#[test]
fn crashes_with_no_collector_page_if_three_are_recent() {
    for (minutes_ago, expected) in [([14, 9, 1], Some("shop on web died 3 times in 15m")), ([16, 9, 1], None)] {
        let host = Host::new();
        minutes_ago.into_iter().for_each(|minutes| drop(host.crash(minutes * MINUTE)));
        assert_eq!(host.look(), Vec::from_iter(expected));
    }
}

#[test]
fn a_crash_loop_is_counted_across_collectors_and_each_crash_once() {
    let host = Host::new();
    let segment = host.crash(3 * MINUTE);
    let bytes = fs::read(&segment).unwrap();
    assert_eq!(host.look(), SILENCE);
    // It is as if that collector had not been allowed to remove the segment.
    fs::write(segment, bytes).unwrap();
    host.crash(2 * MINUTE);
    assert_eq!(host.look(), SILENCE);
    assert_eq!(host.look(), SILENCE, "a collector that finds no process passes the crashes on");

    host.crash(MINUTE);
    let report = host.collector().poll();
    assert_eq!(summaries(&report), ["shop on web died 3 times in 15m"]);
    assert_eq!(report.series().filter(|series| series.name() == "nexus_actor_process_crash_time_seconds").count(), 3);
}

#[test]
fn a_quiet_process_that_died_in_an_outage_did_so_after_the_collector_last_saw_it() {
    let host = Host::new();
    let (hub, segment) = start_in(host.0.path(), DAY);
    host.look();
    let bytes = fs::read(&segment).unwrap();
    drop(hub);
    [2, 1].into_iter().for_each(|minutes| drop(host.crash(minutes * MINUTE)));
    fs::write(segment, bytes).unwrap();
    assert_eq!(host.look(), ["shop on web died 3 times in 15m"]);
}
