//! The rules in force, and where their alerts link to.

use actorscope::Profile;

use super::Rules;

/// It opens wherever a collector runs with its defaults, or its port is forwarded.
const DEFAULT_COLLECTOR_URL: &str = "http://127.0.0.1:9464";
/// Stands for the alert's name in `runbook_base`.
pub(crate) const ALERT_BLANK: &str = "{alert}";

#[derive(Clone, Debug)]
pub(crate) struct AlertSettings {
    pub(crate) rules: Rules,
    /// `None` stands for the collector's own runbooks.
    pub(crate) runbook_base: Option<String>,
    /// Where people reach the collector, with no slash at the end. `None` until it is set or the collector listens.
    pub(crate) collector_url: Option<String>,
}

impl Default for AlertSettings {
    fn default() -> Self {
        Self { rules: Rules::new(Profile::Production, &[]), runbook_base: None, collector_url: None }
    }
}

impl AlertSettings {
    /// An alert's thresholds for the types that have none of their own: the warning's and the page's, where each is on.
    #[cfg(feature = "cli")]
    pub(crate) fn thresholds(&self, alert: &str) -> [Option<f64>; 2] {
        use crate::report::Severity;
        let of = |severity| self.rules.of(alert, None).find(|rule| rule.is_on && rule.level.severity == severity);
        [Severity::Warning, Severity::Critical].map(|severity| Some(of(severity)?.threshold))
    }

    pub(crate) fn runbook_url(&self, alert: &str) -> String {
        match &self.runbook_base {
            None => format!("{}/runbooks/{alert}", self.collector_url()),
            Some(base) if base.contains(ALERT_BLANK) => base.replace(ALERT_BLANK, alert),
            Some(base) => format!("{}/{alert}", base.trim_end_matches('/')),
        }
    }

    pub(crate) fn incident_url(&self, id: &str) -> String {
        format!("{}/incidents/{id}", self.collector_url())
    }

    fn collector_url(&self) -> &str {
        self.collector_url.as_deref().unwrap_or(DEFAULT_COLLECTOR_URL)
    }
}
