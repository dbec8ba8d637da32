//! An incident with its evidence, as it is stored and served: the JSON of `docs/incidents/format.md`.

use std::{borrow::Cow, sync::Arc};

use crate::{
    alert::alerts::actor_process_lost,
    report::{
        AlertRecord, Chain, Ending, HistoryView, IncidentSummary, Occurrence, ProcessReport, Subject, Tone, UnixTime,
        View, records,
    },
};

pub(super) const VERSION: u32 = 1;
/// The most occurrences whose times are kept.
const MAX_OCCURRENCES: usize = 50;
const MAX_ALERTS: usize = 30;
/// The most culprits, victims, or types of either, that are named.
pub(super) const MAX_NAMES: usize = 20;

records! {
    Incident {
        version: u32,
        summary: IncidentSummary,
        alerts: Vec<RaisedAlert>,
        /// There were more alerts than those.
        has_more_alerts: Option<bool>,
        /// Its process when the fault was first seen, when it was worst if that came later, and as the process ended.
        first: Option<Arc<View>>,
        worst: Option<Arc<View>>,
        last: Option<Arc<View>>,
        /// The upper bounds of all but the last of each latency's buckets.
        latency_bounds_seconds: Vec<f64>,
        latencies: Vec<Latency>,
        history: Option<HistoryView>,
    }
    RaisedAlert {
        name: Cow<'static, str>,
        severity: Tone,
        since: UnixTime,
        labels: Subject,
        /// As it was when the alert began to fire.
        summary: String,
    }
    /// How long the messages of an actor type waited, or the waiters of a lock.
    Latency {
        name: Arc<str>,
        is_of_lock: bool,
        /// The counts of each bucket until the fault was noticed, and from then until the record was last written.
        before: Vec<u64>,
        during: Vec<u64>,
    }
    /// What `/api/incidents` and `incidents --json` give.
    IncidentList {
        version: u32,
        time: UnixTime,
        incidents: Vec<Arc<IncidentSummary>>,
    }
}

impl IncidentList {
    pub(crate) fn new(incidents: Vec<Arc<IncidentSummary>>) -> Self {
        Self { version: VERSION, time: UnixTime::now(), incidents }
    }
}

/// The time in UTC, which sorts, and a suffix that tells apart those of one second.
pub(super) fn id(began: UnixTime, suffix: u32) -> Arc<str> {
    format!("{}-{:06x}", began.rfc3339().replace(['-', ':'], ""), suffix & 0xff_ffff).into()
}

/// Adds a name that the list lacks, if there is room.
pub(super) fn add_name<T: PartialEq + Clone>(names: &mut Vec<T>, name: &T) {
    if names.len() < MAX_NAMES && !names.contains(name) {
        names.push(name.clone());
    }
}

impl Incident {
    /// A death that no open incident explains. `view` is the crash report, or a snapshot.
    pub(super) fn of_crash(process: &ProcessReport, view: View, id_suffix: u32) -> Self {
        let died = Occurrence { began: process.last_seen, last_seen: process.last_seen };
        let chain = process.last_hangs().next().map(|(_, chain)| chain);
        let busy = process.longest_in_handlers().into_iter().take(MAX_NAMES);
        let mut summary = IncidentSummary {
            id: id(died.began, id_suffix),
            title: actor_process_lost::ALERT.incident_title(&process.name(), None),
            severity: view.problems.iter().map(|problem| problem.severity).max().unwrap_or(Tone::Critical),
            runbook: actor_process_lost::ALERT.name.into(),
            subject: process.subject(None, None),
            process_start_time_seconds: process.process_start_time_seconds,
            root_place: process.panicked_at.clone().or_else(|| chain?.root_place.clone()),
            began: died.began,
            last_seen: died.last_seen,
            ending: Some(Ending::Killed),
            crashed: Some(true),
            panicked_at: process.panicked_at.clone(),
            count: 1,
            occurrences: vec![died],
            worst_occurrence: died,
            ..IncidentSummary::default()
        };
        for (of_type, actor) in busy {
            summary.culprits.push(format!(
                "{} in {}",
                of_type.name_of(actor),
                actor.message_type.as_deref().unwrap_or("")
            ));
            add_name(&mut summary.culprit_types, &of_type.actor_type);
        }
        Self { version: VERSION, summary, first: Some(Arc::new(view)), ..Self::default() }
    }

    pub(crate) fn is_crash(&self) -> bool {
        self.summary.is_crash()
    }

    /// The snapshot of its worst moment.
    pub(crate) fn at_worst(&self) -> Option<&Arc<View>> {
        self.worst.as_ref().or(self.first.as_ref())
    }

    /// The way to the line of code.
    pub(super) fn chain(&self) -> Option<Arc<Chain>> {
        self.at_worst()?.problems.first()?.chain.clone()
    }

    /// Returns whether the record has changed.
    pub(super) fn add_alert(&mut self, alert: &AlertRecord) -> bool {
        let AlertRecord { name, severity, since, labels, summary, .. } = alert;
        let is_same = |it: &RaisedAlert| (&it.name, it.severity, &it.labels) == (name, *severity, labels);
        let has_room = self.alerts.len() < MAX_ALERTS;
        if self.alerts.iter().any(is_same) || (!has_room && self.summary.alert_names.contains(name)) {
            let is_left_out = !has_room && !self.alerts.iter().any(is_same);
            return is_left_out && self.has_more_alerts.replace(true).is_none();
        }
        // The first of each name has a place even in a full list.
        let (name, labels, summary) = (name.clone(), labels.clone(), summary.clone());
        add_name(&mut self.summary.alert_names, &name);
        self.summary.severity = self.summary.severity.max(*severity);
        self.alerts.push(RaisedAlert { name, severity: *severity, since: *since, labels, summary });
        true
    }

    /// This incident and a repeat of it, as one. The evidence is that of the worse.
    pub(super) fn with_repeat(&self, repeat: &Self) -> Self {
        let badness = |it: &Self| (it.summary.severity, it.summary.worst_occurrence.lasted());
        // Of a crash loop, the latest death matters most.
        let is_worse = self.is_crash() || badness(repeat) > badness(self);
        let (worse, earlier, later) = (if is_worse { repeat } else { self }, &self.summary, &repeat.summary);
        let mut occurrences = [&earlier.occurrences[..], &later.occurrences].concat();
        occurrences.drain(..occurrences.len().saturating_sub(MAX_OCCURRENCES));
        let mut alert_names = earlier.alert_names.clone();
        later.alert_names.iter().for_each(|name| add_name(&mut alert_names, name));
        let is_new = |new: &&RaisedAlert| {
            !self.alerts.iter().any(|it| (&it.name, it.severity, &it.labels) == (&new.name, new.severity, &new.labels))
        };
        let room = MAX_ALERTS.saturating_sub(self.alerts.len());
        Self {
            summary: IncidentSummary {
                id: earlier.id.clone(),
                severity: earlier.severity.max(later.severity),
                process_start_time_seconds: later.process_start_time_seconds,
                began: earlier.began.min(later.began),
                last_seen: earlier.last_seen.max(later.last_seen),
                ending: later.ending,
                crashed: later.crashed,
                panicked_at: later.panicked_at.clone(),
                count: earlier.count.saturating_add(later.count),
                occurrences,
                alert_names,
                failed_liveness: earlier.failed_liveness.or(later.failed_liveness),
                follows: earlier.follows.clone(),
                ..worse.summary.clone()
            },
            alerts: self.alerts.iter().chain(repeat.alerts.iter().filter(is_new).take(room)).cloned().collect(),
            has_more_alerts: self.has_more_alerts.or(repeat.has_more_alerts),
            first: self.first.clone(),
            worst: if is_worse { repeat.at_worst().cloned() } else { self.worst.clone() },
            last: repeat.last.clone(),
            ..worse.clone()
        }
    }
}

/// Whether the incident tells of a death of a process of this name at this moment.
pub(super) fn tells_of_death(summary: &IncidentSummary, process: &Subject, died: UnixTime) -> bool {
    // Two readers of one segment date its last sign of life a little differently.
    const SLACK_MS: u64 = 2000;
    let since = if summary.is_crash() { summary.began } else { summary.last_seen };
    summary.crashed == Some(true)
        && summary.subject.path().take(2).eq(process.path().take(2))
        && (since.millis().saturating_sub(SLACK_MS)..=summary.last_seen.millis().saturating_add(SLACK_MS))
            .contains(&died.millis())
}
