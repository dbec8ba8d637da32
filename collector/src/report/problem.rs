//! What is wrong: firing alerts, problems, and the state that each row of a view is given.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{
    json::{Absent, UnixTime, records},
    metric::Scope,
};
use crate::diagnose::{Cause, Chain};

/// How urgent an [`Alert`] or a [`Problem`] is.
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
        Tone::from(self).as_str()
    }
}

/// How bad something is, from the least. For an alert or a problem it is a [`Severity`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tone {
    /// Its process has ended. A terminal also gives this tone to whatever else matters little.
    Ended,
    #[default]
    Calm,
    Warning,
    Critical,
}

impl Absent for Tone {}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        if severity == Severity::Critical { Self::Critical } else { Self::Warning }
    }
}

impl Tone {
    pub(crate) fn as_str(self) -> &'static str {
        ["ended", "calm", "warning", "critical"][self as usize]
    }

    fn severity(self) -> Severity {
        if self == Self::Critical { Severity::Critical } else { Severity::Warning }
    }
}

records! {
    /// How an actor, a type or a process is doing. The views show it and sort by it, and judge nothing themselves.
    State {
        word: Cow<'static, str>,
        tone: Tone,
        /// The higher, the sooner it deserves a look. What is healthy has no state, and counts as 0.
        rank: i32,
    }
    /// Whom something is about, as far as that applies.
    #[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
    Subject {
        actor_system: Option<Arc<str>>,
        process: Option<Arc<str>>,
        actor_type: Option<Arc<str>>,
        pid: Option<Arc<str>>,
        /// It tells apart several alerts of one name about the same thing.
        reason: Option<Cow<'static, str>>,
    }
    AlertRecord {
        name: Cow<'static, str>,
        severity: Tone,
        since: UnixTime,
        labels: Subject,
        summary: String,
        description: String,
        cause: Option<Cause>,
        runbook_url: String,
        /// Its actor is running and no longer meets the condition. It fires on only so that it does not flap.
        recovered: Option<bool>,
        /// How long its condition has held. `None` if it no longer does.
        #[serde(skip)]
        met_for: Option<Duration>,
        /// The id of the incident that it belongs to, and the link to that.
        incident: Option<Arc<str>>,
        incident_url: Option<String>,
    }
    ProblemRecord {
        severity: Tone,
        text: String,
        runbook: Cow<'static, str>,
        #[serde(flatten)]
        subject: Subject,
        /// The way from its subject to the line of code, if that is known.
        chain: Option<Arc<Chain>>,
        /// The id of the incident that it belongs to.
        incident: Option<Arc<str>>,
    }
}

impl Subject {
    /// Its system, process, type and pid, as far as they apply.
    pub(crate) fn path(&self) -> impl Iterator<Item = &str> {
        [&self.actor_system, &self.process, &self.actor_type, &self.pid].into_iter().map_while(Option::as_deref)
    }

    /// `payments/p-3` or `payments`. `None` for a whole process.
    pub(crate) fn name(&self) -> Option<String> {
        let actor_type = self.actor_type.as_ref()?;
        Some(self.pid.as_ref().map_or_else(|| actor_type.to_string(), |pid| format!("{actor_type}/{pid}")))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = Scope::Actor.labels().iter().copied().zip(self.path());
        own.chain(self.reason.as_deref().map(|reason| ("reason", reason)))
    }
}

/// An alert that the collector's own evaluation finds firing. [`Report::alerts`](crate::Report::alerts) has an example.
#[derive(Clone, Debug)]
pub struct Alert {
    pub(crate) record: AlertRecord,
}

/// What tells one alert from every other.
pub(crate) type AlertId = (Cow<'static, str>, Tone, Subject);

impl Alert {
    /// Such as `MailboxStalled`.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// How urgent it is.
    pub fn severity(&self) -> Severity {
        self.record.severity.severity()
    }

    /// Whom it is about. With its name and severity, they tell it from every other.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.record.labels.labels()
    }

    /// One line that names the actor.
    pub fn summary(&self) -> &str {
        &self.record.summary
    }

    /// Who, how much and why.
    pub fn description(&self) -> &str {
        &self.record.description
    }

    /// Where its runbook is.
    pub fn runbook_url(&self) -> &str {
        &self.record.runbook_url
    }

    /// The lasting link to the incident that it belongs to, on the collector's HTTP server. An alert about the collector
    /// itself has none, and nor does any of a [read-only](crate::MailboxMetricsCollector::read_only) collector.
    pub fn incident_url(&self) -> Option<&str> {
        self.record.incident_url.as_deref()
    }

    /// When it began to fire.
    pub fn since(&self) -> SystemTime {
        self.record.since.0
    }

    pub(crate) fn id(&self) -> AlertId {
        self.record.id()
    }
}

impl AlertRecord {
    pub(crate) fn id(&self) -> AlertId {
        (self.name.clone(), self.severity, self.labels.clone())
    }
}

/// Something that is wrong at this moment, as `actorscope dump` tells it. Unlike an [`Alert`], it need not have lasted.
/// [`Report::problems`](crate::Report::problems) has an example.
#[derive(Clone, Debug)]
pub struct Problem(pub(crate) ProblemRecord);

impl Problem {
    /// How urgent it is.
    pub fn severity(&self) -> Severity {
        self.0.severity.severity()
    }

    /// One sentence for a person to read. Its wording may change, and the names in it are the app's own text.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The name of the alert that it becomes if it lasts, which is also the name of its runbook.
    pub fn alert_name(&self) -> &str {
        &self.0.runbook
    }

    /// Whom it is about: `actor_system`, `process`, `actor_type` and `pid`, as far as they apply.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.subject.labels()
    }
}
