//! The export loop over a back end that is only a function, for tests on a paused clock.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use tokio::{sync::watch, task::JoinHandle, time::Instant};

use super::fixtures::{self, App, Counts, Point};
use crate::output::otlp::{
    ExportStats, OtlpSettings, Protocol,
    failure::{CHECK_LOAD, Failure, Remedy},
    log::ExportLog,
    schedule::Schedule,
    transport::Transport,
};

#[derive(Clone, Copy, Default)]
pub(super) enum Behaviour {
    #[default]
    Accept,
    Slow(Duration),
    Partial(i64, &'static str),
    Fail(Remedy),
}

#[derive(Default)]
struct Shared {
    behaviour: Behaviour,
    attempts: Vec<(Instant, ExportMetricsServiceRequest)>,
}

struct BackEnd(Arc<Mutex<Shared>>);

impl Transport for BackEnd {
    async fn attempt(&mut self, request: ExportMetricsServiceRequest) -> Result<ExportMetricsServiceResponse, Failure> {
        let behaviour = {
            let mut shared = self.0.lock().unwrap();
            shared.attempts.push((Instant::now(), request));
            shared.behaviour
        };
        let mut response = ExportMetricsServiceResponse::default();
        match behaviour {
            Behaviour::Accept => {}
            Behaviour::Slow(delay) => tokio::time::sleep(delay).await,
            Behaviour::Partial(rejected_data_points, message) => {
                response.partial_success =
                    Some(ExportMetricsPartialSuccess { rejected_data_points, error_message: message.into() });
            }
            Behaviour::Fail(remedy) => return Err(Failure::new(remedy, "scripted trouble", CHECK_LOAD)),
        }
        Ok(response)
    }
}

/// Exports every 10 s, each within 30 s.
pub(super) struct Scripted {
    reports: Option<watch::Sender<Arc<Vec<App>>>>,
    shared: Arc<Mutex<Shared>>,
    stats: Arc<ExportStats>,
    started: Instant,
    task: JoinHandle<()>,
}

impl Scripted {
    pub(super) fn start(behaviour: Behaviour, apps: Vec<App>) -> Self {
        let settings = OtlpSettings {
            export_interval: Duration::from_secs(10),
            export_timeout: Duration::from_secs(30),
            ..fixtures::settings(Protocol::Grpc, "http://127.0.0.1")
        };
        let shared = Arc::new(Mutex::new(Shared { behaviour, attempts: Vec::new() }));
        let stats = Arc::new(ExportStats::default());
        let schedule = Schedule::new(BackEnd(Arc::clone(&shared)), &settings, ExportLog::default(), Arc::clone(&stats));
        let (reports, receiver) = watch::channel(Arc::new(apps));
        let task = tokio::spawn(schedule.run(receiver));
        Self { reports: Some(reports), shared, stats, started: Instant::now(), task }
    }

    pub(super) fn publish(&self, apps: Vec<App>) {
        self.reports.as_ref().unwrap().send_replace(Arc::new(apps));
    }

    pub(super) fn set(&self, behaviour: Behaviour) {
        self.shared.lock().unwrap().behaviour = behaviour;
    }

    /// Runs until `second`, and returns each attempt since the last call: its second and its points.
    pub(super) async fn until(&self, second: u64) -> Vec<(f64, Vec<Point>)> {
        tokio::time::sleep_until(self.started + Duration::from_secs(second)).await;
        self.attempts()
    }

    pub(super) async fn points_until(&self, second: u64) -> Vec<Point> {
        self.until(second).await.into_iter().flat_map(|(_, points)| points).collect()
    }

    pub(super) async fn seconds_until(&self, second: u64) -> Vec<f64> {
        self.until(second).await.into_iter().map(|(second, _)| second).collect()
    }

    /// Ends the reports. Returns how long the loop took to return, and what it tried to send meanwhile.
    pub(super) async fn stop(&mut self) -> (Duration, Vec<Point>) {
        let asked = Instant::now();
        self.reports = None;
        (&mut self.task).await.unwrap();
        (asked.elapsed(), self.attempts().into_iter().flat_map(|(_, points)| points).collect())
    }

    pub(super) fn counts(&self) -> Counts {
        Counts::of(&self.stats)
    }

    fn attempts(&self) -> Vec<(f64, Vec<Point>)> {
        let attempts = std::mem::take(&mut self.shared.lock().unwrap().attempts);
        attempts.iter().map(|(at, request)| ((*at - self.started).as_secs_f64(), fixtures::points([request]))).collect()
    }
}
