//! The start or the end of an incident, as the collector's log and the OTLP back end are told of it.

use std::sync::Arc;

use crate::report::{Chain, IncidentSummary, UnixTime};

pub(crate) type EventSender = tokio::sync::mpsc::Sender<Event>;

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "otlp-logs"), expect(dead_code, reason = "only the OTLP records have every field"))]
pub(crate) struct Event {
    /// It has an `ending` if this is its end.
    pub(crate) incident: IncidentSummary,
    /// When this occurrence began or ended.
    pub(crate) time: UnixTime,
    /// How long this occurrence had lasted.
    pub(crate) seconds: f64,
    /// What was wrong, as a problem says it.
    pub(crate) text: String,
    pub(crate) chain: Option<Arc<Chain>>,
    pub(crate) url: String,
    /// The app's own OTLP resource attributes.
    pub(crate) resource: Arc<[(String, String)]>,
}

impl Event {
    pub(super) fn log(&self) {
        let (incident, subject) = (&self.incident, &self.incident.subject);
        tracing::info!(
            incident = &*incident.id,
            title = incident.title,
            severity = incident.severity.as_str(),
            actor_system = subject.actor_system.as_deref(),
            process = subject.process.as_deref(),
            actor_type = subject.actor_type.as_deref(),
            pid = subject.pid.as_deref(),
            cause = incident.cause.map(|cause| cause.as_str()),
            root_place = incident.root_place,
            panicked_at = incident.panicked_at,
            occurrence = incident.count,
            ending = incident.ending.map(|ending| ending.as_str()),
            seconds = self.seconds,
            trace = self.chain.as_ref().map(|chain| chain.text()),
            url = self.url,
            "{}",
            if incident.ending.is_some() { "an incident has ended" } else { "an incident has begun" }
        );
    }
}
