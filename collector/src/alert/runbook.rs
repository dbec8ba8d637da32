//! The runbooks, carried inside the binary.

use super::alerts;

pub(crate) const INDEX: &str = "README";
/// The alert that a collector always posts, whose silence means what CollectorDown does.
pub(crate) const HEARTBEAT: &str = "CollectorHeartbeat";

/// Each page's name and its Markdown.
pub(crate) fn pages() -> impl Iterator<Item = (&'static str, &'static str)> {
    let general =
        [(INDEX, include_str!("../../runbooks/README.md")), ("PagerDuty", include_str!("../../runbooks/PagerDuty.md"))];
    general.into_iter().chain(alerts::ALL.iter().map(|alert| (alert.name, alert.runbook)))
}

/// A page's Markdown by its name, with or without `.md`. The error suggests one.
pub(crate) fn find(name: &str) -> Result<&'static str, String> {
    let name = name.strip_suffix(".md").unwrap_or(name);
    match pages().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some((_, markdown)) => Ok(markdown),
        None if name.eq_ignore_ascii_case(HEARTBEAT) => Ok(alerts::collector_down::ALERT.runbook),
        None => alerts::find(name).map(|alert| alert.runbook),
    }
}
