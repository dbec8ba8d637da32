//! What a report says of an incident: one fault, from its start to its end. The stage `incident` adds the evidence.

use std::{borrow::Cow, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    catalog::ProcessReport,
    json::{Absent, UnixTime, records},
    problem::{ProblemRecord, Subject, Tone},
};
use crate::{aggregate::Filter, diagnose::Cause};

/// The name of the alert about deaths, which is the `runbook` of a crash.
pub(crate) const PROCESS_LOST: &str = "ActorProcessLost";

records! {
    IncidentSummary {
        id: Arc<str>,
        /// It is in the past tense, and holds no duration, so it stays true.
        title: String,
        /// The highest that it has had.
        severity: Tone,
        runbook: Cow<'static, str>,
        /// The culprit.
        #[serde(flatten)]
        subject: Subject,
        process_start_time_seconds: UnixTime,
        /// The type of the message that the culprit was stuck in.
        message_type: Option<String>,
        cause: Option<Cause>,
        /// The cause in words.
        why: Option<Cow<'static, str>>,
        root_place: Option<String>,
        began: UnixTime,
        /// When the fault was last seen. Once there is an `ending`, this is its end.
        last_seen: UnixTime,
        ending: Option<Ending>,
        /// Its process died without a clean exit.
        crashed: Option<bool>,
        /// The line of the panic that it died of.
        panicked_at: Option<String>,
        /// How many times it has happened, and the latest of those times, the oldest first.
        count: u64,
        occurrences: Vec<Occurrence>,
        /// The one that `worst` and the charts are of.
        worst_occurrence: Occurrence,
        /// The first few of each, by name, and how many victims there were at the most.
        culprits: Vec<String>,
        victims: Vec<String>,
        victim_count: u64,
        /// The locks on the way from the culprits to the line. Their holder is then more to blame than the culprits.
        locks: Vec<Arc<str>>,
        culprit_types: Vec<Arc<str>>,
        victim_types: Vec<Arc<str>>,
        /// The names of the alerts that it has raised.
        alert_names: Vec<Cow<'static, str>>,
        /// The route for the app's liveness has had reason to fail.
        failed_liveness: Option<bool>,
        /// When a repeat of a short stall raises an alert, it becomes an incident of its own. These are the two's ids.
        follows: Option<Arc<str>>,
        followed_by: Option<Arc<str>>,
    }
    #[derive(Copy, PartialEq)]
    Occurrence {
        began: UnixTime,
        last_seen: UnixTime,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ending {
    Recovered,
    /// Its process exited cleanly.
    Exited,
    /// Its process died without a clean exit.
    Killed,
    /// Its process ended in either way, and another soon took its name.
    Replaced,
    /// A repeat raised an alert, and became the incident `followed_by`.
    Escalated,
    /// Its process vanished while no collector could read it.
    #[serde(other)]
    Unknown,
}

/// An incident that is open or has just ended, as of the last evaluation.
#[derive(Clone, Debug)]
pub(crate) struct CurrentIncident {
    pub(crate) summary: Arc<IncidentSummary>,
    /// The problems that belong to it, each as its alert's name and its subject.
    pub(crate) problems: Vec<(Cow<'static, str>, Subject)>,
    /// Why only a restart can help its process, if that is so.
    pub(crate) verdict: Option<&'static str>,
}

impl Ending {
    pub(crate) fn as_str(self) -> &'static str {
        ["recovered", "exited", "killed", "replaced", "escalated", "unknown"][self as usize]
    }
}

impl Absent for Ending {}

impl Occurrence {
    pub(crate) fn lasted(self) -> Duration {
        self.last_seen.0.duration_since(self.began.0).unwrap_or_default()
    }
}

impl IncidentSummary {
    /// Whether it is about this run of a program.
    pub(crate) fn is_of_run(&self, process: &ProcessReport) -> bool {
        process.is_home_of(&self.subject)
            && self.process_start_time_seconds.millis() == process.process_start_time_seconds.millis()
    }

    /// Whether it is a death by itself, and not a fault that ended in one.
    pub(crate) fn is_crash(&self) -> bool {
        self.runbook == PROCESS_LOST
    }

    /// The line of the panic that ended it, if the fault's own line is another.
    pub(crate) fn panic_beside_root(&self) -> Option<&str> {
        self.panicked_at.as_deref().filter(|_| self.panicked_at != self.root_place)
    }

    pub(crate) fn is_admitted_by(&self, filter: &Filter) -> bool {
        let mut names = self.subject.path();
        filter.admits_process(names.next().unwrap_or_default(), names.next().unwrap_or_default())
    }

    /// `shop on web-1`.
    pub(crate) fn process_name(&self) -> String {
        Vec::from_iter(self.subject.path().take(2)).join(" on ")
    }
}

impl CurrentIncident {
    pub(super) fn has(&self, problem: &ProblemRecord) -> bool {
        self.problems.iter().any(|(alert, subject)| (alert, subject) == (&problem.runbook, &problem.subject))
    }
}
