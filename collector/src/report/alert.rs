//! An alert that is firing.

use std::time::SystemTime;

use super::Cause;

/// An alert that the collector's own evaluation finds firing.
#[derive(Clone, Debug)]
pub struct Alert {
    pub(crate) name: &'static str,
    pub(crate) severity: Severity,
    pub(crate) labels: Vec<(&'static str, String)>,
    pub(crate) summary: String,
    pub(crate) description: String,
    pub(crate) cause: Option<Cause>,
    pub(crate) runbook_url: String,
    pub(crate) since: SystemTime,
}

/// How urgent an [`Alert`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// It can wait for the morning.
    Warning,
    /// It pages.
    Critical,
}

impl Severity {
    /// The value of the `severity` label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl Alert {
    /// Such as `MailboxStalled`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// How urgent it is.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whom it is about. With its name and severity, they tell it from every other.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// One line that names the actor.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// Who, how much and why.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Where its runbook is.
    pub fn runbook_url(&self) -> &str {
        &self.runbook_url
    }

    /// When it began to fire.
    pub fn since(&self) -> SystemTime {
        self.since
    }

    pub(crate) fn id(&self) -> AlertId {
        (self.name, self.severity, self.labels.clone())
    }
}

pub(crate) type AlertId = (&'static str, Severity, Vec<(&'static str, String)>);
