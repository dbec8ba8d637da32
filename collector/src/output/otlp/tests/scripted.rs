//! The export loop over a back end that is only a function, for tests on a paused clock.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
    time::Instant,
};

use super::{
    fixtures::{self, App, Counts, Point},
    store::Store,
};
use crate::output::otlp::{
    ExportStats, OtlpSettings,
    failure::{CHECK_LOAD, Failure, Remedy},
    log::ExportLog,
    schedule::{Inputs, Schedule},
    transport::Transport,
};

#[derive(Clone, Copy, Default)]
pub(super) enum Behaviour {
    #[default]
    Accept,
    Slow(Duration),
    Partial(i64, &'static str),
    Fail(Remedy),
    /// The request times out before it arrives.
    LoseRequest,
    /// The request arrives, and then times out.
    LoseAnswer,
}

#[derive(Default)]
struct Shared {
    behaviour: Behaviour,
    /// What the next requests meet, in place of `behaviour`.
    script: VecDeque<Behaviour>,
    attempts: Vec<(Instant, ExportMetricsServiceRequest)>,
}

struct BackEnd(Arc<Mutex<Shared>>, Option<Store>);

impl Transport for BackEnd {
    async fn attempt(&mut self, request: ExportMetricsServiceRequest) -> Result<ExportMetricsServiceResponse, Failure> {
        let behaviour = {
            let mut shared = self.0.lock().unwrap();
            shared.attempts.push((Instant::now(), request.clone()));
            shared.script.pop_front().unwrap_or(shared.behaviour)
        };
        let store = || self.1.as_ref().map_or(Ok(()), |store| store.receive(&request));
        let mut response = ExportMetricsServiceResponse::default();
        match behaviour {
            Behaviour::Accept => store()?,
            Behaviour::Slow(delay) => tokio::time::sleep(delay).await,
            Behaviour::Partial(rejected_data_points, message) => {
                response.partial_success =
                    Some(ExportMetricsPartialSuccess { rejected_data_points, error_message: message.into() });
            }
            Behaviour::Fail(remedy) => return Err(Failure::new(remedy, "scripted trouble", CHECK_LOAD)),
            Behaviour::LoseRequest => return Err(Failure::timeout("no answer")),
            Behaviour::LoseAnswer => {
                let _ = store();
                return Err(Failure::timeout("no answer"));
            }
        }
        Ok(response)
    }
}

/// By default it exports every 10 s, each time within 30 s.
pub(super) struct Scripted {
    reports: Option<watch::Sender<Arc<Vec<App>>>>,
    ended: mpsc::Sender<Vec<App>>,
    shared: Arc<Mutex<Shared>>,
    stats: Arc<ExportStats>,
    started: Instant,
    task: JoinHandle<()>,
}

impl Scripted {
    pub(super) fn start(behaviour: Behaviour, apps: Vec<App>) -> Self {
        let run = Self::start_with(&OtlpSettings::default(), None, apps);
        run.set(behaviour);
        run
    }

    /// The requests that arrive go to `store`.
    pub(super) fn start_with(settings: &OtlpSettings, store: Option<&Store>, apps: Vec<App>) -> Self {
        let (shared, stats) = (Arc::default(), Arc::default());
        let back_end = BackEnd(Arc::clone(&shared), store.cloned());
        let schedule = Schedule::new(back_end, settings, ExportLog::default(), Arc::clone(&stats));
        let (reports, receiver) = watch::channel(Arc::new(apps));
        let (ended, ended_receiver) = mpsc::channel(100);
        let task = tokio::spawn(schedule.run(Inputs { reports: receiver, ended: ended_receiver }));
        Self { reports: Some(reports), ended, shared, stats, started: Instant::now(), task }
    }

    /// Hands over a process's last report.
    pub(super) fn end(&self, app: App) {
        assert!(self.ended.try_send(vec![app]).is_ok());
    }

    pub(super) fn script(&self, next: impl IntoIterator<Item = Behaviour>) {
        self.shared.lock().unwrap().script = next.into_iter().collect();
    }

    /// Ends the loop wherever it is, as SIGKILL would.
    pub(super) async fn kill(&mut self) {
        self.task.abort();
        assert!((&mut self.task).await.unwrap_err().is_cancelled());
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
