//! A report as people and their scripts see it: the JSON of `docs/metrics/json.md`. The page, `top` and `dump` show it,
//! and a crash report stores it.

use std::sync::Arc;

use super::{
    catalog::ProcessReport,
    json::{UnixTime, records},
    problem::{AlertRecord, ProblemRecord},
};

pub(crate) const VERSION: u32 = 1;

records! {
    View {
        version: u32,
        time: UnixTime,
        problems: Vec<ProblemRecord>,
        alerts: Vec<AlertRecord>,
        processes: Vec<Arc<ProcessReport>>,
        history: Option<HistoryView>,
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
