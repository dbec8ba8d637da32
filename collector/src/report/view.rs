//! A report as people and their scripts see it: the JSON of `docs/metrics/json.md`. The page, `top` and `dump` show it,
//! and a crash report stores it.

use std::sync::Arc;

use super::{
    catalog::{ProcessReport, Status},
    incident::IncidentSummary,
    json::{Rare, UnixTime, records},
    listing::TaskListing,
    problem::{AlertRecord, ProblemRecord},
};

pub(crate) const VERSION: u32 = 1;

records! {
    View {
        version: u32,
        time: UnixTime,
        problems: Vec<ProblemRecord>,
        alerts: Vec<AlertRecord>,
        /// Those that are open, or have just ended.
        incidents: Rare<Arc<IncidentSummary>>,
        processes: Vec<Arc<ProcessReport>>,
        history: Option<HistoryView>,
        /// It was read from a [`TasksView`], and so says nothing of problems or actors.
        #[serde(skip_serializing)]
        tasks_only: bool,
    }
    /// What `/api/tasks` and `tasks --json` give. It reads back as a [`View`].
    TasksView {
        version: u32,
        time: UnixTime,
        tasks_only: bool,
        processes: Vec<ProcessTasks>,
    }
    ProcessTasks {
        actor_system: Arc<str>,
        process: Arc<str>,
        status: Status,
        frozen: Option<bool>,
        last_seen: UnixTime,
        process_start_time_seconds: UnixTime,
        os_pid: Option<u32>,
        tasks: Option<TaskListing>,
    }
    HistoryView {
        step_seconds: u32,
        series: Vec<SeriesView>,
        dwell_bounds_seconds: Vec<f64>,
        dwell: Vec<DwellStep>,
    }
    SeriesView {
        actor_system: Arc<str>,
        process: Arc<str>,
        actor_type: Arc<str>,
        pid: Option<Arc<str>>,
        points: Vec<PointView>,
    }
    PointView {
        time: u32,
        length: Option<u64>,
        p95: Option<f64>,
        enqueued_per_second: Option<f64>,
        dequeued_per_second: Option<f64>,
    }
    DwellStep {
        time: u32,
        counts: Vec<u64>,
    }
}

impl TasksView {
    /// The processes that have tasks get equal shares of about `max_bytes`.
    pub(crate) fn new(processes: &[Arc<ProcessReport>], time: UnixTime, max_bytes: usize) -> Self {
        let share = max_bytes / processes.iter().filter(|it| it.watched_tasks.is_some()).count().max(1);
        let of_process = |process: &Arc<ProcessReport>| ProcessTasks {
            actor_system: process.actor_system.clone(),
            process: process.process.clone(),
            status: process.status,
            frozen: process.process_frozen,
            last_seen: process.last_seen,
            process_start_time_seconds: process.process_start_time_seconds,
            os_pid: process.os_pid,
            tasks: process.task_listing(share),
        };
        Self { version: VERSION, time, tasks_only: true, processes: processes.iter().map(of_process).collect() }
    }
}
