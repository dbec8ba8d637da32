//! The collector's one product: an immutable picture of every process, which all outputs read.
//!
//! `None` means "not measured" throughout, and becomes an absent series, never a zero.

mod alert;
mod histogram;
mod lens;
mod series;

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use actorscope::{DeadLetterReason, Measures, RejectReason, read::ProcessStatus};
pub(crate) use alert::AlertId;
pub use alert::{Alert, Severity};
pub use histogram::Histogram;
pub(crate) use lens::{Filter, Lens, Sort};
pub use series::{Series, Value};

/// What the collector knew after one poll.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) processes: Vec<Arc<ProcessReport>>,
    /// Crashed processes whose names others have taken. They have no series.
    pub(crate) predecessors: Vec<Arc<ProcessReport>>,
    pub(crate) health: Health,
    pub(crate) alerts: Arc<[Alert]>,
    /// `None` in the empty default.
    pub(crate) made: Option<Instant>,
}

impl Report {
    /// The alerts that are firing by the collector's own evaluation, the most severe first.
    pub fn alerts(&self) -> &[Alert] {
        &self.alerts
    }

    /// Whether it is younger than `stale_after`. An older one means that polling has stopped.
    pub(crate) fn is_fresh(&self, stale_after: Duration) -> bool {
        self.made.is_some_and(|made| made.elapsed() < stale_after)
    }

    pub(crate) fn series_limited_processes(&self) -> usize {
        self.live().filter(|process| process.is_series_limited).count()
    }

    /// Says that the collector is stopping as it was told to, so that a back end does not take its silence for a death.
    pub(crate) fn farewell(mut self) -> Self {
        self.processes.iter_mut().for_each(|process| Arc::make_mut(process).is_left = true);
        self
    }

    fn live(&self) -> impl Iterator<Item = &Arc<ProcessReport>> {
        self.processes.iter().filter(|process| process.status == ProcessStatus::Running)
    }
}

/// How the collector itself is doing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    pub(crate) poll_duration: Histogram,
    pub(crate) poll_interval: Duration,
    pub(crate) segments_refused: u64,
    pub(crate) unreadable_segments: u64,
    /// Why the folder, or the first few of those files, cannot be read.
    pub(crate) troubles: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProcessReport {
    pub(crate) system: String,
    pub(crate) name: String,
    /// The app's OTLP resource attributes, `service.name` among them.
    pub(crate) resource: Vec<(String, String)>,
    pub(crate) status: ProcessStatus,
    /// This is the last report of a collector that was told to stop.
    pub(crate) is_left: bool,
    /// The moment that its ages are as of.
    pub(crate) last_seen: SystemTime,
    /// It is known to be stopped by a signal or a debugger.
    pub(crate) is_frozen: bool,
    pub(crate) os_pid: Option<u32>,
    pub(crate) started: SystemTime,
    pub(crate) histograms_since: SystemTime,
    pub(crate) crashes: Crashes,
    pub(crate) snapshot_interval: u16,
    pub(crate) samples_lost: u64,
    pub(crate) untracked_mailboxes: u64,
    pub(crate) is_series_limited: bool,
    pub(crate) types: Vec<TypeReport>,
    pub(crate) waits: Vec<WaitReport>,
    /// How many actors passed the filter, if there is a [`Lens`].
    pub(crate) matching: Option<u64>,
}

/// One actor's wait on another. Each is named by its type and pid.
#[derive(Clone, Debug)]
pub(crate) struct WaitReport {
    pub(crate) actor: (String, String),
    pub(crate) on: (String, String),
    pub(crate) root: (String, String),
    pub(crate) is_for_reply: bool,
    pub(crate) is_deadlocked: bool,
}

impl ProcessReport {
    /// The messages waiting in all its mailboxes.
    pub(crate) fn queued(&self) -> u64 {
        self.types.iter().flat_map(|of| of.levels.queued).fold(0, u64::saturating_add)
    }
}

/// The unclean deaths of all the processes that have had one name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crashes {
    pub(crate) count: u64,
    pub(crate) lost_messages: u64,
    pub(crate) since: SystemTime,
}

#[derive(Clone, Debug)]
pub(crate) struct TypeReport {
    pub(crate) name: Arc<str>,
    /// Which of the counters and levels mean anything.
    pub(crate) measures: Measures,
    pub(crate) counters: Counters,
    pub(crate) levels: Levels,
    pub(crate) histograms: Histograms,
    pub(crate) rates: Option<Rates>,
    /// The listed ones.
    pub(crate) actors: Vec<ActorReport>,
    /// The others that a [`Lens`] picked. They have no series.
    pub(crate) unlisted: Vec<ActorReport>,
}

/// User messages enqueued and dequeued, a second.
pub(crate) type Rates = [f32; 2];

/// An actor type's totals. Arrays go by `QueueKind`, or by reason.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    pub(crate) enqueued: [u64; 2],
    pub(crate) dequeued: [u64; 2],
    pub(crate) evicted: u64,
    pub(crate) abandoned: u64,
    pub(crate) rejected: [u64; RejectReason::ALL.len()],
    pub(crate) dead_letters: [u64; DeadLetterReason::ALL.len()],
    pub(crate) spawned: u64,
    pub(crate) stopped: u64,
    pub(crate) failures: u64,
    pub(crate) restarts: u64,
    pub(crate) resumes: u64,
}

/// Sums over an actor type's live mailboxes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Levels {
    pub(crate) mailboxes: u64,
    pub(crate) stalled: u64,
    pub(crate) blocked_senders: u64,
    pub(crate) stashed: u64,
    pub(crate) queued: [u64; 2],
}

/// Shared with the aggregate that they came from, which copies one only when it next changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histograms {
    pub(crate) dwell: [Option<Arc<Histogram>>; 2],
    pub(crate) handlers: Vec<(Arc<str>, Arc<Histogram>)>,
    pub(crate) send_blocked: Option<Arc<Histogram>>,
    pub(crate) suspension: Option<Arc<Histogram>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ActorReport {
    pub(crate) pid: Arc<str>,
    pub(crate) capacity: Option<u64>,
    pub(crate) queues: [Option<QueueReport>; 2],
    pub(crate) oldest_age: Option<Duration>,
    pub(crate) stalled: Option<Duration>,
    pub(crate) is_suspended: Option<bool>,
    pub(crate) handler_running: Option<Duration>,
    pub(crate) message_type: Option<String>,
    pub(crate) stall: Option<Stall>,
    pub(crate) behind: Option<Behind>,
    pub(crate) rates: Option<Rates>,
    /// The user queue's, over the window, if a [`Lens`] asks for it.
    pub(crate) dwell_histogram: Option<Box<Histogram>>,
}

/// What the root of a chain holds up: the others that wait, and what is queued for them and for itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Behind {
    pub(crate) actors: u64,
    pub(crate) messages: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueReport {
    pub(crate) length: u64,
    pub(crate) peak: u64,
    /// In the order of [`PERCENTILES`].
    pub(crate) dwell: Option<[Duration; 3]>,
}

pub(crate) const PERCENTILES: [(&str, f64); 3] = [("p50", 0.5), ("p95", 0.95), ("p99", 0.99)];

/// Why an actor is stalled, or its handler stuck.
#[derive(Clone, Debug)]
pub(crate) struct Stall {
    pub(crate) cause: Cause,
    pub(crate) message_type: Option<String>,
    /// The next actor in the chain, as `type/pid`.
    pub(crate) waiting_on: Option<String>,
    /// The chain's end, which is the actor itself if it waits on nobody.
    pub(crate) root: String,
}

impl Stall {
    /// The values of `stall_info`'s own labels.
    pub(crate) fn labels(&self) -> [&str; 4] {
        let [message_type, waiting_on] = [&self.message_type, &self.waiting_on].map(|it| it.as_deref().unwrap_or(""));
        [self.cause.as_str(), message_type, waiting_on, &self.root]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Handler,
    WaitingOnActor,
    Deadlock,
    Suspended,
    NotScheduled,
    Unknown,
}

impl Cause {
    #[cfg(feature = "cli")]
    pub(crate) const ALL: [Self; 6] =
        [Self::Handler, Self::WaitingOnActor, Self::Deadlock, Self::Suspended, Self::NotScheduled, Self::Unknown];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Handler => "handler",
            Self::WaitingOnActor => "waiting_on_actor",
            Self::Deadlock => "deadlock",
            Self::Suspended => "suspended",
            Self::NotScheduled => "not_scheduled",
            Self::Unknown => "unknown",
        }
    }
}
