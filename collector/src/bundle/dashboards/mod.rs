//! The Grafana dashboards, in the classic JSON model, with threshold lines and runbook links from the alert table.
//!
//! `query`, `panel`, `table` and `layout` are the builder. Each dashboard has a file, and `shared` has the panels that
//! two of them show.

mod actor;
mod collector;
mod layout;
mod overview;
mod panel;
mod query;
mod shared;
mod table;

/// What the dashboards take from the alert table.
pub(super) trait Alerts {
    /// An alert's default thresholds, warning then critical, in its metric's unit (seconds, messages, a share of 1).
    /// `None` where that severity does not exist or is off.
    fn thresholds(&self, alert: &str) -> [Option<f64>; 2];
    fn runbook_url(&self, alert: &str) -> String;
}

const PROVISIONING: &str = "\
# Copy this file into Grafana's provisioning/dashboards/ folder, and the JSON files beside it into the path below.
apiVersion: 1
providers:
  - name: actorscope
    type: file
    folder: actorscope
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards/actorscope
";

/// Each file's name and text, provisioning.yml included.
pub(super) fn files(alerts: &dyn Alerts) -> Vec<(&'static str, String)> {
    vec![
        ("overview.json", overview::dashboard(alerts).render()),
        ("actor.json", actor::dashboard(alerts).render()),
        ("collector.json", collector::dashboard(alerts).render()),
        ("provisioning.yml", PROVISIONING.into()),
    ]
}
