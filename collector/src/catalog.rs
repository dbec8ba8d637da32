//! Every metric's name, kind, unit, labels and help, stated once. The outputs and `docs/metrics.md` follow from it.

/// How a metric's values behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Gauge,
    Counter,
    Histogram,
}

/// What one series of a metric describes, and so which labels say whose it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Actor,
    ActorType,
    Process,
    Collector,
}

impl Scope {
    pub(crate) fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Actor => &["actor_system", "process", "actor_type", "pid"],
            Self::ActorType => &["actor_system", "process", "actor_type"],
            Self::Process => &["actor_system", "process"],
            Self::Collector => &[],
        }
    }
}

/// One entry of the catalog.
#[derive(Debug)]
pub(crate) struct Metric {
    /// The Prometheus name, suffixes included. OTLP carries it unchanged, and translating it back changes nothing.
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    /// The OTLP unit: `s`, or a word in braces. Never `1`, which makes a back end add `_ratio` to a gauge.
    pub(crate) unit: &'static str,
    pub(crate) scope: Scope,
    /// The labels that follow those of the scope.
    pub(crate) labels: &'static [&'static str],
    /// One sentence, without its full stop.
    pub(crate) help: &'static str,
}

macro_rules! catalog {
    ($($scope:ident $prefix:literal {
        $($id:ident: $kind:ident $name:literal $unit:literal [$($label:literal),*] $help:literal;)*
    })*) => {
        $($(pub(crate) static $id: Metric = Metric {
            name: concat!($prefix, $name),
            kind: Kind::$kind,
            unit: $unit,
            scope: Scope::$scope,
            labels: &[$($label),*],
            help: $help,
        };)*)*

        /// Every metric, in the order of the outputs.
        pub(crate) static ALL: &[&Metric] = &[$($(&$id),*),*];
    };
}

catalog! {
    Actor "nexus_actor_" {
        QUEUE_LENGTH: Gauge "mailbox_queue_length" "{message}" ["queue_kind"]
            "Messages waiting, without the running one, blocked senders and the stash";
        QUEUE_LENGTH_PEAK: Gauge "mailbox_queue_length_peak" "{message}" ["queue_kind"]
            "Highest length in the window (60 s by default), between polls too, to within 16 messages";
        CAPACITY: Gauge "mailbox_capacity" "{message}" []
            "Capacity of the user queue; absent if it is unbounded";
        DWELL_PERCENTILE: Gauge "mailbox_queue_dwell_percentile_seconds" "s" ["queue_kind", "percentile"]
            "Time from enqueue to dequeue over the window (60 s by default); absent without samples";
        OLDEST_AGE: Gauge "mailbox_oldest_message_age_seconds" "s" []
            "How long the oldest waiting message has waited, at least; 0 when empty";
        STALLED: Gauge "mailbox_stalled_seconds" "s" []
            "How long messages have waited with none taken, at least";
        SUSPENSION_STATE: Gauge "mailbox_suspension_state" "{state}" []
            "1 while the mailbox is suspended";
        HANDLER_RUNNING: Gauge "handler_running_seconds" "s" []
            "How long the current message has been in its handler, at least; 0 between messages";
        STALL_INFO: Gauge "stall_info" "{info}" ["cause", "message_type", "waiting_on", "root"]
            "1, with the cause, and present only while the actor is stalled or deadlocked or its handler is stuck";
    }
    ActorType "nexus_actor_" {
        MAILBOXES: Gauge "mailboxes" "{mailbox}" []
            "Live mailboxes";
        MAILBOXES_STALLED: Gauge "mailboxes_stalled" "{mailbox}" []
            "Mailboxes whose messages have waited with none taken for stalled_after (5 s by default)";
        BLOCKED_SENDERS: Gauge "mailbox_blocked_senders" "{sender}" []
            "Senders waiting for room";
        STASHED: Gauge "mailbox_stashed_messages" "{message}" []
            "Messages set aside by their actors";
        QUEUED: Gauge "mailbox_queued_messages" "{message}" ["queue_kind"]
            "Messages waiting in all mailboxes, listed or not";
        ENQUEUED: Counter "mailbox_enqueued_total" "{message}" ["queue_kind"]
            "Messages accepted";
        DEQUEUED: Counter "mailbox_dequeued_total" "{message}" ["queue_kind"]
            "Messages taken by their actors";
        DROPPED: Counter "mailbox_dropped_total" "{message}" ["reason"]
            "Messages accepted and never taken: evicted to make room, or abandoned when the mailbox closed";
        REJECTED: Counter "mailbox_rejected_total" "{message}" ["reason"]
            "Sends refused: full, closed or timeout";
        DWELL: Histogram "mailbox_queue_dwell_duration_seconds" "s" ["queue_kind"]
            "Time from enqueue to dequeue, from weighted samples";
        HANDLER_DURATION: Histogram "handler_duration_seconds" "s" ["message_type"]
            "Time in the handler, from weighted samples";
        SEND_BLOCKED: Histogram "mailbox_send_blocked_seconds" "s" []
            "Time that a blocked sender waited for room, from weighted samples";
        SUSPENSION_DURATION: Histogram "mailbox_suspension_duration_seconds" "s" []
            "Time from suspend to resume, from weighted samples";
        SPAWNED: Counter "spawned_total" "{actor}" []
            "Mailboxes opened";
        STOPPED: Counter "stopped_total" "{actor}" []
            "Mailboxes closed";
        FAILURES: Counter "failures_total" "{failure}" []
            "Handlers that panicked or failed";
        RESTARTS: Counter "restarts_total" "{restart}" []
            "Actors restarted by their supervisors";
        RESUMES: Counter "mailbox_resumes_total" "{resume}" []
            "Suspensions that ended";
        DEAD_LETTERS: Counter "dead_letters_total" "{message}" ["reason"]
            "Messages that went to dead letters";
    }
    Process "nexus_actor_" {
        PROCESS_UP: Gauge "process_up" "{state}" []
            "1 while the process lives, 0 after an unclean death, absent after a clean exit";
        PROCESS_WATCHED: Gauge "process_watched" "{state}" []
            "1 while a collector watches the process; 0 once it has ended, or the collector has been told to stop";
        PROCESS_START_TIME: Gauge "process_start_time_seconds" "s" []
            "When the process created its hub, as Unix time";
        PROCESS_CRASHES: Counter "process_crashes_total" "{crash}" []
            "Unclean deaths of this process and its predecessors that this collector saw";
        PROCESS_LOST_MESSAGES: Counter "process_lost_messages_total" "{message}" []
            "Messages that were waiting at those deaths";
        SAMPLES_LOST: Counter "samples_lost_total" "{sample}" []
            "Samples overwritten before this collector read them; counts of messages stay exact";
        UNTRACKED: Gauge "untracked_mailboxes" "{mailbox}" []
            "Live mailboxes that are not measured, because a limit was reached or shared memory is full";
        SNAPSHOT_INTERVAL: Gauge "snapshot_interval" "{message}" []
            "Mean gap between two timed messages of a busy mailbox";
    }
    Collector "actorscope_collector_" {
        PROCESSES: Gauge "processes" "{process}" []
            "Live processes being read";
        POLLS: Counter "polls_total" "{poll}" []
            "Polls of a segment";
        POLL_DURATION: Histogram "poll_duration_seconds" "s" []
            "Time that one poll of one segment took";
        POLL_INTERVAL: Gauge "poll_interval_seconds" "s" []
            "Current gap between polls of the busiest process";
        SEGMENTS_REFUSED: Counter "segments_refused_total" "{segment}" []
            "Files that could not be read as segments; the log gives each reason";
        UNREADABLE_SEGMENTS: Gauge "unreadable_segments" "{segment}" []
            "Those of them that are still in the folder, and still cannot be read";
        SERIES_LIMITED: Gauge "series_limited_processes" "{process}" []
            "Processes whose series were folded or left out to stay within series_per_process";
        EXPORTS: Counter "exports_total" "{request}" ["result"]
            "OTLP requests by final result: success or failure";
        EXPORT_RETRIES: Counter "export_retries_total" "{request}" []
            "OTLP requests sent again";
        EXPORT_POINTS: Counter "export_points_total" "{point}" ["result"]
            "OTLP data points: accepted, rejected by the back end, or dropped with a request that failed";
        EXPORT_LAST_SUCCESS: Gauge "export_last_success_timestamp_seconds" "s" []
            "When an OTLP request last succeeded, as Unix time; 0 if none has";
        ALERT_POSTS: Counter "alert_posts_total" "{request}" ["result"]
            "Requests to an Alertmanager by result: success or failure";
    }
}

#[cfg(test)]
mod tests {
    use std::{fmt::Write, fs, path::Path};

    use super::{ALL, Kind, Scope};

    const START: &str = "<!-- From the catalog: ACTORSCOPE_BLESS=1 cargo test -p actorscope-collector catalog -->\n";
    const END: &str = "<!-- End of the catalog -->\n";

    fn tables() -> String {
        let mut text = String::new();
        for (scope, title) in [
            (Scope::Actor, "For each listed actor"),
            (Scope::ActorType, "For each actor type"),
            (Scope::Process, "For each process"),
            (Scope::Collector, "For the collector, on `/metrics` only"),
        ] {
            let code = |labels: &[&str]| labels.iter().map(|label| format!("`{label}`")).collect::<Vec<_>>().join(", ");
            writeln!(text, "\n## {title}\n").unwrap();
            if scope != Scope::Collector {
                writeln!(text, "Labels: {}.\n", code(scope.labels())).unwrap();
            }
            text += "| Metric | Type | More labels | Meaning |\n|---|---|---|---|\n";
            for metric in ALL.iter().filter(|metric| metric.scope == scope) {
                let kind = format!("{:?}", metric.kind).to_lowercase();
                writeln!(text, "| `{}` | {kind} | {} | {} |", metric.name, code(metric.labels), metric.help).unwrap();
            }
        }
        text + "\n"
    }

    #[test]
    fn the_docs_list_the_catalog() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/metrics.md");
        let page = fs::read_to_string(&path).unwrap();
        let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
        let fresh = format!("{before}{START}{}{END}{after}", tables());
        if std::env::var_os("ACTORSCOPE_BLESS").is_some() {
            fs::write(&path, &fresh).unwrap();
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), fresh);
    }

    /// A back end adds `_total` to a counter and the unit to any name, unless they are there already.
    #[test]
    fn translating_a_name_from_otlp_changes_nothing() {
        for metric in ALL {
            assert_eq!(metric.name.ends_with("_total"), metric.kind == Kind::Counter, "{}", metric.name);
            assert_eq!(metric.name.ends_with("_seconds"), metric.unit == "s", "{}", metric.name);
            assert!(metric.unit == "s" || metric.unit.starts_with('{'), "{}", metric.name);
        }
    }
}
