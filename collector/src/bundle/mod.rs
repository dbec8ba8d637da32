//! What `actorscope bundle` writes: the alert rules and their routing, the runbooks and the dashboards.

mod dashboards;
mod rules;
#[cfg(test)]
mod tests;

use actorscope::Profile;

use crate::alert::{AlertSettings, runbook};

/// The one file that operators are meant to edit.
pub(crate) const ROUTING: &str = "alert-rules/alertmanager.yml";

/// Each file's path within the bundle, and its text.
pub(crate) fn files(profile: Profile, alerts: &AlertSettings) -> Vec<(String, String)> {
    let mut files = vec![
        ("alert-rules/actorscope.rules.yml".into(), rules::file(profile, alerts)),
        (ROUTING.into(), include_str!("../../alert-rules/alertmanager.yml").into()),
    ];
    files.extend(runbook::pages().map(|(name, text)| (format!("runbooks/{name}.md"), text.into())));
    files.extend(dashboards::files(alerts).into_iter().map(|(name, text)| (format!("dashboards/{name}"), text)));
    files
}
