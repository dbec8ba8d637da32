//! What `actorscope bundle` writes: the alert rules and their routing, the runbooks and the dashboards.

mod dashboards;
mod rules;
#[cfg(test)]
mod tests;

use crate::{Config, config::AlertSettings, report::Severity, runbook};

/// The one file that operators are meant to edit.
pub(crate) const ROUTING: &str = "alert-rules/alertmanager.yml";

/// Each file's path within the bundle, and its text.
pub(crate) fn files(config: &Config) -> Vec<(String, String)> {
    let mut files = vec![
        ("alert-rules/actorscope.rules.yml".into(), rules::file(config)),
        (ROUTING.into(), include_str!("../../alert-rules/alertmanager.yml").into()),
    ];
    files.extend(runbook::PAGES.iter().map(|&(name, text)| (format!("runbooks/{name}.md"), text.into())));
    files
        .extend(dashboards::files(&config.alerts).into_iter().map(|(name, text)| (format!("dashboards/{name}"), text)));
    files
}

impl dashboards::Alerts for AlertSettings {
    fn thresholds(&self, alert: &str) -> [Option<f64>; 2] {
        let of = |severity| self.rules.of(alert, None).find(|rule| rule.is_on && rule.level.severity == severity);
        [Severity::Warning, Severity::Critical].map(|severity| Some(of(severity)?.threshold))
    }

    fn runbook_url(&self, alert: &str) -> String {
        self.runbook_url(alert)
    }
}
