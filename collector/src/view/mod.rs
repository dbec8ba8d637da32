//! A report as people and their scripts see it: the JSON of `docs/metrics/json.md`, which the page, `top` and `dump` all show.
//!
//! The fields' names are the format. Add one if you must, and never rename or remove one: stored reports have to open.

mod build;
mod history;
mod problems;

use std::{collections::BTreeMap, time::SystemTime};

pub(crate) use history::{History, HistoryView, SharedHistory};
#[cfg(feature = "cli")]
pub(crate) use history::{PointView, SeriesView};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::report::Histogram;

pub(crate) const VERSION: u32 = 1;

/// What is absent reads as its default, so that a report from before a field was added still opens.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident $(<$parameter:ident>)? { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub(crate) struct $name $(<$parameter: Default>)? { $($(#[$attribute])* pub(crate) $field: $type,)* }
    )*};
}
use records;

records! {
    View {
        version: u32,
        time: f64,
        problems: Vec<Problem>,
        alerts: Vec<AlertView>,
        processes: Vec<ProcessView>,
        history: Option<HistoryView>,
    }
    Problem {
        severity: String,
        text: String,
        runbook: String,
        actor_system: Option<String>,
        process: Option<String>,
        actor_type: Option<String>,
        pid: Option<String>,
    }
    AlertView {
        name: String,
        severity: String,
        since: f64,
        labels: BTreeMap<String, String>,
        summary: String,
        description: String,
        cause: Option<String>,
        runbook_url: String,
    }
    ProcessView {
        actor_system: String,
        process: String,
        status: String,
        last_seen: f64,
        frozen: Option<bool>,
        os_pid: Option<u32>,
        process_start_time_seconds: f64,
        process_crashes_total: u64,
        process_lost_messages_total: u64,
        samples_lost_total: u64,
        untracked_mailboxes: u64,
        snapshot_interval: u16,
        waits: Vec<WaitView>,
        actor_types: Vec<TypeView>,
        /// How many actors passed the lens's filter.
        #[serde(skip)]
        matching: Option<u64>,
    }
    WaitView {
        actor: ActorName,
        on: ActorName,
        root: ActorName,
        r#for: String,
        deadlocked: bool,
    }
    ActorName {
        actor_type: String,
        pid: String,
    }
    TypeView {
        actor_type: String,
        mailboxes: u64,
        mailboxes_stalled: Option<u64>,
        mailbox_blocked_senders: Option<u64>,
        mailbox_stashed_messages: Option<u64>,
        mailbox_queued_messages: ByQueue<u64>,
        mailbox_enqueued_total: ByQueue<u64>,
        mailbox_dequeued_total: ByQueue<u64>,
        mailbox_dropped_total: BTreeMap<String, u64>,
        mailbox_rejected_total: BTreeMap<String, u64>,
        dead_letters_total: BTreeMap<String, u64>,
        spawned_total: u64,
        stopped_total: u64,
        failures_total: Option<u64>,
        restarts_total: Option<u64>,
        mailbox_resumes_total: Option<u64>,
        enqueued_per_second: Option<f64>,
        dequeued_per_second: Option<f64>,
        actors: Vec<ActorView>,
    }
    ActorView {
        pid: String,
        mailbox_queue_length: ByQueue<u64>,
        mailbox_queue_length_peak: ByQueue<u64>,
        mailbox_capacity: Option<u64>,
        mailbox_queue_dwell_percentile_seconds: ByQueue<Percentiles>,
        mailbox_oldest_message_age_seconds: Option<f64>,
        mailbox_stalled_seconds: Option<f64>,
        mailbox_suspension_state: Option<u8>,
        handler_running_seconds: Option<f64>,
        stall_info: Option<StallView>,
        message_type: Option<String>,
        enqueued_per_second: Option<f64>,
        dequeued_per_second: Option<f64>,
        actors_waiting: Option<u64>,
        messages_behind: Option<u64>,
        #[serde(skip)]
        dwell_histogram: Option<Histogram>,
    }
    ByQueue<T> {
        user: Option<T>,
        system: Option<T>,
    }
    Percentiles {
        p50: f64,
        p95: f64,
        p99: f64,
    }
    StallView {
        cause: String,
        message_type: Option<String>,
        waiting_on: Option<String>,
        root: String,
    }
}

#[cfg(feature = "cli")]
impl View {
    /// A problem's text, and where it is if that could be in doubt.
    pub(crate) fn tell(&self, problem: &Problem) -> String {
        match problem.whom().collect::<Vec<_>>()[..] {
            [system, process, _, ..] if self.processes.len() > 1 => format!("{system} on {process}: {}", problem.text),
            _ => problem.text.clone(),
        }
    }
}

#[cfg(feature = "cli")]
impl Problem {
    /// Its system, process, type and pid, as far as they apply.
    pub(crate) fn whom(&self) -> impl Iterator<Item = &str> {
        [&self.actor_system, &self.process, &self.actor_type, &self.pid].into_iter().map_while(Option::as_deref)
    }
}

impl ProcessView {
    pub(crate) fn is_running(&self) -> bool {
        self.status == "running"
    }

    /// What the actor of this `type/pid` waits on.
    #[cfg(feature = "cli")]
    pub(crate) fn wait_of(&self, name: &str) -> Option<&WaitView> {
        self.waits.iter().find(|wait| wait.actor.to_string() == name)
    }

    pub(crate) fn name(&self) -> String {
        format!("{} on {}", self.actor_system, self.process)
    }

    pub(crate) fn actors(&self) -> impl Iterator<Item = (&TypeView, &ActorView)> {
        self.actor_types.iter().flat_map(|of_type| of_type.actors.iter().map(move |actor| (of_type, actor)))
    }

    pub(crate) fn queued(&self) -> u64 {
        self.actor_types.iter().map(|of_type| of_type.mailbox_queued_messages.sum()).fold(0, u64::saturating_add)
    }
}

impl ActorView {
    pub(crate) fn length(&self) -> u64 {
        self.mailbox_queue_length.user.unwrap_or(0)
    }

    pub(crate) fn dwell(&self) -> Option<&Percentiles> {
        self.mailbox_queue_dwell_percentile_seconds.user.as_ref()
    }

    /// How long it has taken no message, while it had one in hand or waiting.
    pub(crate) fn standstill_seconds(&self) -> f64 {
        self.handler_running_seconds.unwrap_or(0.0).max(self.mailbox_stalled_seconds.unwrap_or(0.0))
    }
}

impl ByQueue<u64> {
    pub(crate) fn sum(&self) -> u64 {
        self.user.unwrap_or(0).saturating_add(self.system.unwrap_or(0))
    }
}

impl std::fmt::Display for ActorName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.actor_type, self.pid)
    }
}

/// Without what is not measured. It is safe to print to a terminal, and to put in a web page.
pub(crate) fn to_json(value: &impl Serialize, is_pretty: bool) -> String {
    fn prune(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(prune),
            Value::Object(fields) => fields.retain(|_, field| {
                prune(field);
                !field.is_null() && field.as_object().is_none_or(|inner| !inner.is_empty())
            }),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(value).expect("every map has text for keys");
    prune(&mut value);
    let text = if is_pretty { format!("{value:#}") } else { value.to_string() };
    // These occur only inside strings, where JSON lets any character be escaped.
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        match c != '\n' && (crate::words::acts_on_terminal(c) || c == '<') {
            true => safe += &format!("\\u{:04x}", u32::from(c)),
            false => safe.push(c),
        }
    }
    safe + "\n"
}

pub(crate) fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1e3
}
