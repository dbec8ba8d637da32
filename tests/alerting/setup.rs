//! The setup for a drill: one settings file with short holds, the bundle made from it, and the demo that runs with it.

use std::path::PathBuf;

use actorscope_tests::{Age, Alertmanager, Port, Process, Scene, wait_until};
use serde_json::Value;

use crate::{bundle, scene};

/// Every alert that a shop can raise is enabled in every drill, so that one which should stay silent has the time to
/// fire. The holds keep the shipped order: a deadlock or a lock, then a stall, then what follows from one. The dwell thresholds
/// are too high for a slow machine to reach, and `keep_firing_for` bridges a scrape that times out. As in the shipped
/// rules, a page goes on firing for longer than the warnings that it mutes: if they ended together, one could slip out
/// between the two resolves.
const SETTINGS: &str = "
stalled_after: 1s
window: 5s
listing: {min_age: 0s}
otlp: {export_interval: 1s}
alertmanager: {resend_interval: 3s}
alerts:
  MailboxDwellHigh: {warning: {threshold: 5m, for: 4s}, critical: {threshold: 10m, for: 2s}, keep_firing_for: 5s}
  MailboxBacklog: {warning: {threshold: 1100, for: 4s}, critical: {threshold: 4000, for: 2s}, keep_firing_for: 5s}
  StashBacklog: {warning: 3s, critical: 3s, keep_firing_for: 5s}
  ProcessFrozen: {for: 1s, keep_firing_for: 10s}
  ConsumerGone: {threshold: 3s, keep_firing_for: 10s}
  MailboxSuspended: {for: 2s, keep_firing_for: 5s}
  ActorDeadlock: {for: 1s, keep_firing_for: 10s}
  MailboxStalled: {threshold: 4s, keep_firing_for: 10s}
  LockStuck: {warning: 3s, critical: 3s, keep_firing_for: 5s}
  ThreadBlocked: {threshold: 4s, keep_firing_for: 5s}
  WorkersHung: {threshold: 3s, keep_firing_for: 5s}
  BroadcastLagging: {for: 2s, keep_firing_for: 5s}
  HandlerStuck: {threshold: 6s, keep_firing_for: 5s}
  MailboxNearlyFull: {for: 6s, keep_firing_for: 5s}
  MessagesDropped: {window: 8s, for: 4s, keep_firing_for: 5s}
  ActorRestartLoop: {window: 8s, keep_firing_for: 5s}
  ActorProcessLost: {warning: {for: 4s}, window: 15s, keep_firing_for: 5s}
  TelemetryDegraded: {for: 2s, window: 8s, keep_firing_for: 5s}
";

/// This is longer than any hold in [`SETTINGS`], with time to spare for the notification.
pub(crate) const ALL_HOLDS_SECONDS: u32 = 12;

pub(crate) struct DrillSetup {
    /// The collector's port, which is reserved beforehand because the rules link to it.
    pub(crate) port: Port,
    pub(crate) rules: PathBuf,
    routing: PathBuf,
    settings: PathBuf,
    pub(crate) scene: Scene,
}

impl DrillSetup {
    /// Takes YAML whose entries are added to the section `alerts`.
    pub(crate) fn new(more_alerts: &str) -> Self {
        let (scene, port) = (scene(), Port::reserve());
        let mut settings: Value = serde_yaml::from_str(SETTINGS).unwrap();
        let more: serde_json::Map<_, _> = serde_yaml::from_str(&format!("{{{more_alerts}}}")).unwrap();
        settings["alerts"].as_object_mut().unwrap().extend(more);
        settings["alerts"]["runbook_base_url"] = port.url("/runbooks").into();
        let settings = scene.write("actorscope.yml", &serde_yaml::to_string(&settings).unwrap());
        let (rules, routing) = bundle(&scene, &["--config", settings.to_str().unwrap()]);
        Self { port, rules, routing, settings, scene }
    }

    pub(crate) fn alertmanager(&self, age: Age) -> Alertmanager {
        Alertmanager::start(&self.scene, age, &self.routing, "3s")
    }

    /// Starts `actorscope demo`, whose shop is the process `web`.
    pub(crate) fn demo(&self, args: &[&str]) -> Process {
        let mut command = self.scene.actorscope(&["demo", "--duration", "5m", "--listen", &self.port.address]);
        command.args(args).arg("--config").arg(&self.settings).arg("--dir").arg(self.scene.dir());
        let mut demo = Process::spawn(command.env("ACTORSCOPE_PROCESS", "web"));
        wait_until("the demo to start", || {
            assert!(demo.is_running(), "the demo ended as it started");
            demo.stdout().contains("Metrics: ")
        });
        demo
    }
}
