//! The records of a report, and every metric, stated once.
//!
//! A metric is a field of a record. The field's name is its key in the JSON and, behind a prefix, its name in Prometheus
//! and OTLP. The series, the limit on series and the tables of `docs/metrics.md` follow from its entry.
//!
//! `None` means "not measured" throughout, and becomes an absent series or key, never a zero.

use std::{borrow::Cow, sync::Arc, time::Duration};

use actorscope::{DeadLetterReason, RejectReason, read::DumpReader};
use serde::{Deserialize, Serialize};

use super::{
    json::{Absent, Rare, UnixTime, records},
    listing::TaskListing,
    metric::{Metric, Scope, Since, counter, gauge, histogram, trouble_gauge},
    problem::State,
    values::{ByQueue, Counts, HangInfo, LatestTimes, MailboxInfo, Percentiles, RareNumber, Stall, Values},
};
use crate::aggregate::Histogram;

/// A metric, and where a record has its values.
pub(super) type Field<Record> = (&'static Metric, fn(&Record) -> &dyn Values);

macro_rules! catalog {
    ($(
        $(#[$doc:meta])* $record:ident { $($(#[$plain_attribute:meta])* $plain:ident: $plain_type:ty,)* }
        metrics($scope:expr, $prefix:literal) { $($(#[$attribute:meta])* $id:ident, $field:ident: $type:ty = $metric:expr;)* }
    )*) => {
        $(
            records! {
                $(#[$doc])* $record { $($(#[$plain_attribute])* $plain: $plain_type,)* $($(#[$attribute])* $field: $type,)* }
            }

            $(pub(crate) static $id: Metric = Metric { name: concat!($prefix, stringify!($field)), scope: $scope, ..$metric };)*

            impl $record {
                pub(super) const METRICS: &[Field<Self>] = &[$((&$id, |record| &record.$field)),*];
            }
        )*

        /// Every metric, in the order of the outputs.
        pub(crate) static ALL: &[&Metric] = &[$($(&$id),*),*];
    };
}

catalog! {
    ActorReport {
        pid: Arc<str>,
        state: Option<Box<State>>,
        /// The type of the message that is being handled.
        message_type: Option<Box<str>>,
        enqueued_per_second: Option<f64>,
        dequeued_per_second: Option<f64>,
        /// For the root of a chain, how many actors wait on it, and what is queued for them and for itself.
        actors_waiting: RareNumber<u64>,
        messages_behind: RareNumber<u64>,
        /// For a member of a deadlock, how many there are and, if it recurs, how many times it has formed.
        cycle_members: RareNumber<u64>,
        cycle_rounds: RareNumber<u64>,
        /// Messages set aside, if there are any.
        stashed: RareNumber<u64>,
        /// A channel's queue is longer than any that it has drained from, and may be growing.
        #[serde(skip)]
        is_behind: bool,
        /// It is here only because a view asked for it, and has no series and no alerts.
        #[serde(skip)]
        is_unlisted: bool,
        /// The user queue's dwell over the window, if a view asked for it.
        #[serde(skip)]
        dwell_histogram: Option<Box<Histogram>>,
    }
    metrics(Scope::Actor, "nexus_actor_") {
        QUEUE_LENGTH, mailbox_queue_length: ByQueue<u64> =
            trouble_gauge("{message}", "Messages waiting, without the running one, blocked senders and the stash").by_queue();
        QUEUE_LENGTH_PEAK, mailbox_queue_length_peak: ByQueue<u64> =
            trouble_gauge("{message}", "Highest length in the window (60 s by default), between polls too, to within 16 messages")
                .by_queue();
        CAPACITY, mailbox_capacity: Option<u64> =
            gauge("{message}", "Capacity of the user queue; absent if it is unbounded");
        DWELL_PERCENTILE, mailbox_queue_dwell_percentile_seconds: ByQueue<Percentiles> =
            trouble_gauge("s", "Time from enqueue to dequeue over the window (60 s by default); absent without samples")
                .by(&["queue_kind", "percentile"], 6);
        OLDEST_AGE, mailbox_oldest_message_age_seconds: Option<f64> =
            trouble_gauge("s", "How long the oldest waiting message has waited, at least; 0 when empty");
        STALLED, mailbox_stalled_seconds: Option<f64> =
            trouble_gauge("s", "How long messages have waited with none taken, at least");
        OVERDUE, mailbox_overdue_seconds: Option<f64> =
            trouble_gauge("s", "How long it has been stalled while that keeps someone waiting; for a pool, how long takers have found it empty");
        STANDING_STATE, mailbox_standing_state: Option<u8> =
            trouble_gauge("{state}", "1 if the user queue has not been empty in the window (60 s by default)");
        OUTGROWN_STATE, mailbox_outgrown_state: Option<u8> =
            trouble_gauge("{state}", "1, and present only while a channel's queue has grown for 2 min past any length that it was drained from");
        OLDEST_ASK_AGE, mailbox_oldest_ask_age_seconds: RareNumber<f64> =
            trouble_gauge("s", "How long the oldest ask that it holds has waited for a reply, at least; absent below 1 s");
        REFUSING, mailbox_refusing_seconds: RareNumber<f64> =
            trouble_gauge("s", "How long senders have gone on being refused because its consumer has gone; present only meanwhile");
        STASH_GROWING, mailbox_stash_growing_seconds: RareNumber<f64> =
            trouble_gauge("s", "How long its stash has grown without shrinking; present only once it has gained 10 messages");
        MAILBOX_INFO, mailbox_info: Option<MailboxInfo> =
            gauge("{info}", "1, with its role: channel, pool, signal, batch or actor; absent for an actor that is not lossy")
                .by(&["role", "lossy"], 1);
        DWELL_OBJECTIVE, mailbox_dwell_objective_seconds: RareNumber<f64> =
            gauge("s", "The p95 that the code has stated for it; absent if there is none");
        SUSPENSION_STATE, mailbox_suspension_state: Option<u8> =
            trouble_gauge("{state}", "1 while the mailbox is suspended");
        HANDLER_RUNNING, handler_running_seconds: Option<f64> =
            trouble_gauge("s", "How long the current message has been in its handler, at least; 0 between messages");
        STALL_INFO, stall_info: Option<Box<Stall>> =
            trouble_gauge("{info}", "1, with the cause, and present only while the actor is stalled, deadlocked or gone, or is stuck in a message")
                .by(&Stall::LABELS, 1);
    }

    TypeReport {
        actor_type: Arc<str>,
        state: Option<Box<State>>,
        enqueued_per_second: Option<f64>,
        dequeued_per_second: Option<f64>,
        dwell_distribution: Option<DwellDistribution>,
        /// The listed actors, and then any others that a view asked for.
        actors: Vec<ActorReport>,
        /// How many listed actors a request's limit has left out.
        actors_left_out: Option<u64>,
    }
    metrics(Scope::ActorType, "nexus_actor_") {
        MAILBOXES, mailboxes: u64 =
            gauge("{mailbox}", "Live mailboxes");
        MAILBOXES_STALLED, mailboxes_stalled: Option<u64> =
            trouble_gauge("{mailbox}", "Mailboxes whose messages have waited with none taken for stalled_after (5 s by default)");
        BLOCKED_SENDERS, mailbox_blocked_senders: Option<u64> =
            gauge("{sender}", "Senders waiting for room");
        STASHED, mailbox_stashed_messages: Option<u64> =
            gauge("{message}", "Messages set aside by their actors");
        QUEUED, mailbox_queued_messages: ByQueue<u64> =
            gauge("{message}", "Messages waiting in all mailboxes, listed or not").by_queue();
        ENQUEUED, mailbox_enqueued_total: ByQueue<u64> =
            counter("{message}", "Messages accepted").by_queue();
        DEQUEUED, mailbox_dequeued_total: ByQueue<u64> =
            counter("{message}", "Messages taken by their actors").by_queue();
        DROPPED, mailbox_dropped_total: Counts =
            counter("{message}", "User messages accepted and never taken: evicted to make room, or abandoned when the mailbox closed")
                .by(&["reason"], 2);
        REJECTED, mailbox_rejected_total: Counts =
            counter("{message}", "Sends refused: full, closed or timeout").by(&["reason"], RejectReason::ALL.len());
        LOST, mailbox_lost_total: Option<u64> =
            counter("{message}", "Those of the dropped messages, and of the sends refused for want of room, that were not meant to be lost");
        #[serde(skip)]
        DWELL, mailbox_queue_dwell_duration_seconds: ByQueue<Arc<Histogram>> =
            histogram("Time from enqueue to dequeue, from weighted samples").by_queue();
        #[serde(skip)]
        HANDLER_DURATION, handler_duration_seconds: Vec<(Arc<str>, Arc<Histogram>)> =
            histogram("Time in the handler, from weighted samples").by(&["message_type"], usize::MAX);
        #[serde(skip)]
        SEND_BLOCKED, mailbox_send_blocked_seconds: Option<Arc<Histogram>> =
            histogram("Time that a blocked sender waited for room, from weighted samples");
        #[serde(skip)]
        SUSPENSION_DURATION, mailbox_suspension_duration_seconds: Option<Arc<Histogram>> =
            histogram("Time from suspend to resume, from weighted samples");
        SPAWNED, spawned_total: u64 =
            counter("{actor}", "Mailboxes opened");
        STOPPED, stopped_total: u64 =
            counter("{actor}", "Mailboxes closed");
        FAILURES, failures_total: Option<u64> =
            counter("{failure}", "Handlers that panicked or failed");
        RESTARTS, restarts_total: Option<u64> =
            counter("{restart}", "Actors restarted by their supervisors");
        RESUMES, mailbox_resumes_total: Option<u64> =
            counter("{resume}", "Suspensions that ended");
        DEAD_LETTERS, dead_letters_total: Counts =
            counter("{message}", "Messages that went to dead letters").by(&["reason"], DeadLetterReason::ALL.len());
    }

    /// The locks and semaphores of one name that someone has had to wait for.
    LockReport {
        name: Arc<str>,
    }
    metrics(Scope::Lock, "nexus_actor_") {
        LOCK_WAITERS, lock_waiters: u64 =
            gauge("{task}", "Tasks and threads that wait for it");
        LOCK_CONTENDED, lock_contended_total: u64 =
            counter("{wait}", "Acquisitions that had to wait");
        #[serde(skip)]
        LOCK_WAIT, lock_wait_duration_seconds: Arc<Histogram> =
            histogram("Time that those waited, from weighted samples").since(Since::ProcessStart);
        #[serde(skip)]
        LOCK_HOLD, lock_hold_duration_seconds: Arc<Histogram> =
            histogram("Time for which it was held, from weighted samples, once someone has waited for it").since(Since::ProcessStart);
    }

    /// Trouble that has no mailbox to show it. It has one of the first five values.
    HangReport {
        name: Arc<str>,
    }
    metrics(Scope::Hang, "nexus_actor_") {
        LOCK_STUCK, lock_stuck_seconds: Option<f64> =
            trouble_gauge("s", "How long a lock has served no waiter while its holders made no progress, at least");
        LOCK_SLOW, lock_slow_seconds: Option<f64> =
            trouble_gauge("s", "How long a lock has served no waiter while its holders may be at work, at least");
        THREAD_BLOCKED, thread_blocked_seconds: Option<f64> =
            trouble_gauge("s", "How long a poll of a task has not returned, or an executor has run nothing, at least");
        WORKERS_HUNG, workers_hung_seconds: Option<f64> =
            trouble_gauge("s", "How long half or more of the tasks that share a receiver have made no progress, at least");
        BROADCAST_LOST, broadcast_lost_messages: Option<u64> =
            trouble_gauge("{message}", "Messages that the worst receivers of a broadcast channel have lost in their present run of losses");
        #[serde(rename = "chain")]
        HANG_INFO, hang_info: HangInfo =
            trouble_gauge("{info}", "1, with the cause at the root of its chain of waits, and that root's line").by(&HangInfo::LABELS, 1);
    }

    ProcessReport {
        actor_system: Arc<str>,
        process: Arc<str>,
        status: Status,
        state: Option<Box<State>>,
        /// The moment that its ages are as of.
        last_seen: UnixTime,
        /// How long before this report it started, on its own clock if that is not the system's.
        #[serde(skip)]
        age: Duration,
        os_pid: Option<u32>,
        /// The line of the panic that it crashed of, such as `src/main.rs:12`.
        panicked_at: Option<String>,
        waits: Vec<WaitReport>,
        actor_types: Vec<TypeReport>,
        /// The worst first.
        hangs: Rare<HangReport>,
        locks: Rare<LockReport>,
        /// How many tasks its watchdog knows, if it has one.
        watched_tasks: Option<u64>,
        /// Only a stored report has it. [`ProcessReport::task_listing`] serves for any.
        tasks: Option<Arc<TaskListing>>,
        /// What its watchdog last published, if it has one.
        #[serde(skip)]
        dumps: DumpReader,
        /// The app's own OTLP resource attributes.
        #[serde(skip)]
        resource: Arc<[(String, String)]>,
        /// The moments of [`Since::FirstSeen`] and [`Since::FirstSample`].
        #[serde(skip)]
        first_seen: UnixTime,
        #[serde(skip)]
        first_sample: UnixTime,
        #[serde(skip)]
        is_series_limited: bool,
        /// Its watchdog has been silent for a few seconds, which is too short a time to call the process frozen.
        #[serde(skip)]
        is_watchdog_late: bool,
        /// It was read back from a crash report, which does not hold every count of its types. So they have no series and
        /// no alerts.
        #[serde(skip)]
        is_recalled: bool,
        /// How many actors passed a view's filter.
        #[serde(skip)]
        matching: Option<u64>,
    }
    metrics(Scope::Process, "nexus_actor_") {
        #[serde(skip)]
        PROCESS_UP, process_up: Option<u64> =
            gauge("{state}", "1 while the process lives, 0 after an unclean death, absent after a clean exit")
                .outliving_its_process();
        #[serde(skip)]
        PROCESS_WATCHED, process_watched: u64 =
            gauge("{state}", "1 while a collector watches the process; 0 once it has ended, or the collector has been told to stop")
                .outliving_its_process();
        #[serde(rename = "frozen")]
        PROCESS_FROZEN, process_frozen: Option<bool> =
            trouble_gauge("{state}", "1, and present only while the process is known to be stopped: by a signal, a debugger or the pausing of its container");
        PROCESS_START_TIME, process_start_time_seconds: UnixTime =
            gauge("s", "When the process created its hub, as Unix time").outliving_its_process();
        #[serde(skip)]
        PROCESS_LAST_SEEN_TIME, process_last_seen_time_seconds: UnixTime =
            gauge("s", "When the collector last knew the process to be alive, as Unix time").outliving_its_process();
        #[serde(skip)]
        PROCESS_CRASH_TIME, process_crash_time_seconds: LatestTimes =
            gauge("s", "When the last five unclean deaths of this process and its predecessors were, as Unix time; `nth` is 1 for the latest")
                .by(&["nth"], LatestTimes::LABEL_VALUES.len()).outliving_its_process();
        PROCESS_CRASHES, process_crashes_total: u64 =
            counter("{crash}", "Unclean deaths of this process and its predecessors that a collector of its folder saw")
                .since(Since::FirstSeen);
        PROCESS_LOST_MESSAGES, process_lost_messages_total: u64 =
            counter("{message}", "Messages that were waiting at those deaths").since(Since::FirstSeen);
        SAMPLES_LOST, samples_lost_total: u64 =
            counter("{sample}", "Samples overwritten before this collector read them; counts of messages stay exact")
                .since(Since::FirstSample);
        UNTRACKED, untracked_mailboxes: u64 =
            trouble_gauge("{mailbox}", "Live mailboxes that are not measured, because a limit was reached or shared memory is full");
        SNAPSHOT_INTERVAL, snapshot_interval: u64 =
            gauge("{message}", "Mean gap between two timed messages of a busy mailbox");
    }

    /// How the collector itself is doing.
    Health {
        /// Why the folder, or the first few of the unreadable segments, cannot be read.
        read_errors: Vec<String>,
    }
    metrics(Scope::Collector, "actorscope_collector_") {
        PROCESSES, processes: u64 =
            gauge("{process}", "Live processes being read");
        POLLS, polls_total: u64 =
            counter("{poll}", "Polls of a segment");
        #[serde(skip)]
        POLL_DURATION, poll_duration_seconds: Arc<Histogram> =
            histogram("Time that one poll of one segment took");
        POLL_INTERVAL, poll_interval_seconds: f64 =
            gauge("s", "Current gap between polls of the busiest process");
        SEGMENTS_REFUSED, segments_refused_total: u64 =
            counter("{segment}", "Files that could not be read as segments; the log gives each reason");
        UNREADABLE_SEGMENTS, unreadable_segments: u64 =
            gauge("{segment}", "Those of them that are still in the folder, and still cannot be read");
        SERIES_LIMITED, series_limited_processes: u64 =
            trouble_gauge("{process}", "Processes whose series were folded or left out to stay within series_per_process");
        EXPORTS, exports_total: Counts =
            counter("{request}", "OTLP requests by final result: success or failure").by(&["result"], 2);
        EXPORT_RETRIES, export_retries_total: Option<u64> =
            counter("{request}", "OTLP requests sent again");
        EXPORT_POINTS, export_points_total: Counts =
            counter("{point}", "OTLP data points: accepted, rejected by the back end, or dropped with a request that failed")
                .by(&["result"], 3);
        EXPORT_LAST_SUCCESS, export_last_success_timestamp_seconds: Option<f64> =
            gauge("s", "When an OTLP request last succeeded, as Unix time; 0 if none has");
        ALERT_POSTS, alert_posts_total: Counts =
            counter("{request}", "Requests to an Alertmanager by result: success or failure").by(&["result"], 2);
    }
}

records! {
    /// How long all of a type's user messages have waited, in seconds, since the collector began to read the process.
    DwellDistribution {
        messages: u64,
        p50: f64,
        p90: f64,
        p99: f64,
        p99_9: f64,
        p99_99: f64,
        max: f64,
    }
    /// One actor's wait on another.
    WaitReport {
        actor: ActorId,
        on: ActorId,
        root: ActorId,
        /// `room` or `reply`.
        r#for: Cow<'static, str>,
        deadlocked: bool,
    }
    #[derive(PartialEq, Eq, Hash)]
    ActorId {
        actor_type: Arc<str>,
        pid: Arc<str>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Running,
    Crashed,
    #[default]
    #[serde(other)]
    Exited,
}

impl Absent for Status {}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::{ALL, Scope};
    use crate::report::Kind;

    fn tables() -> String {
        let mut text = String::new();
        for (scope, title) in [
            (Scope::Actor, "For each listed actor"),
            (Scope::ActorType, "For each actor type"),
            (Scope::Lock, "For each name of locks that someone has waited for"),
            (Scope::Hang, "For each hang, and only while it lasts"),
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
        crate::generated::assert_fresh_between("../docs/metrics.md", "the catalog", &tables());
    }

    /// A host may have 100,000 listed actors, each in two reports at once. A field that most lack is a `RareNumber` or boxed.
    #[test]
    fn an_actors_report_stays_small() {
        assert!(size_of::<super::ActorReport>() <= 400, "{}", size_of::<super::ActorReport>());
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
