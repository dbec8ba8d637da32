//! The sidecar's routes.

use std::{io, sync::Arc};

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{StatusCode, Version, header},
    middleware::map_response,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use tokio::sync::Semaphore;

use super::{
    excerpt::Excerpt,
    incidents,
    runbook::to_html,
    sources::{JSON, Sources},
    stream::{self, Answer, ChunkWriter},
};
#[cfg(feature = "cli")]
use crate::output::page::router as front_page;
use crate::{
    alert::runbook,
    incident::History,
    output::prometheus,
    report::{Filter, Report, TasksView, UnixTime, write_json},
};

/// The most scrapes that are answered at once, and the most views. Each holds a thread and a report until its client has
/// read it.
const ANSWERS_AT_ONCE: usize = 4;

pub(super) const LIVENESS: &str = "/healthz";

/// The most actor types in one chart; more lines are hard to tell apart.
const CHART_TYPES: usize = 12;

/// About the most that the tasks of one answer take.
const TASKS_BYTES: usize = 3 << 20;

type Refusal = (StatusCode, &'static str);

#[derive(Debug)]
struct Routes {
    sources: Sources,
    scrapes: Arc<Semaphore>,
    views: Arc<Semaphore>,
}

pub(super) fn router(sources: Sources) -> Router {
    let [scrapes, views] = [ANSWERS_AT_ONCE; 2].map(Semaphore::new).map(Arc::new);
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/report", get(report))
        .route("/api/history", get(history))
        .route("/api/tasks", get(tasks))
        .route("/runbooks", get(Redirect::permanent("runbooks/")))
        .route("/runbooks/", get(|| runbook(Path(runbook::INDEX.into()))))
        .route("/runbooks/{name}", get(runbook))
        .route(LIVENESS, get(async |State(routes): State<Arc<Routes>>| routes.fresh_report().map(|_| "ok\n")))
        .with_state(Arc::new(Routes { sources: sources.clone(), scrapes, views }))
        .merge(incidents::router(sources))
        .merge(front_page())
        .layer(map_response(async |response: Response| ([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response)))
}

/// A library's build, without the `cli` feature, leaves the page's files out and serves a list of links instead.
#[cfg(not(feature = "cli"))]
fn front_page() -> Router {
    const INDEX: &str = "<!doctype html><meta charset=utf-8><title>actorscope</title><h1>actorscope</h1>\
        <ul><li><a href=metrics>metrics</a>, for Prometheus<li><a href=api/report>report</a>, as JSON\
        <li><a href=api/incidents>incidents</a>, as JSON; each is a page at incidents/ and its id\
        <li><a href=healthz>healthz</a>, for a liveness probe<li><a href=runbooks/>runbooks</a></ul>";
    Router::new().route("/", get(Html(INDEX)))
}

impl Routes {
    /// The newest report, unless it is stale. A stale report is refused, because it would make the app look healthy.
    fn fresh_report(&self) -> Result<Arc<Report>, Refusal> {
        let report = self.sources.reports.borrow().clone();
        if report.is_fresh(self.sources.stale_after) {
            Ok(report)
        } else {
            Err((StatusCode::SERVICE_UNAVAILABLE, "the collector has stopped polling; see its log, and restart it\n"))
        }
    }

    /// Answers with what `prepare` makes of the newest report.
    async fn answer<A: Answer>(
        self: Arc<Self>,
        version: Version,
        content_type: &'static str,
        prepare: impl FnOnce(&Report, &Sources) -> A + Send + 'static,
    ) -> Result<Response, Refusal> {
        let places = if content_type == JSON { &self.views } else { &self.scrapes };
        let place = places.clone().acquire_owned().await;
        let report = self.fresh_report()?;
        // HTTP/1.0 has no chunks, so without a length an answer that was cut short would pass for a whole one.
        let body = stream::body(version == Version::HTTP_10, move || {
            let answer = prepare(&report, &self.sources);
            move |out: &mut ChunkWriter| {
                let _held_until_written = &place;
                answer(out)
            }
        });
        let failed = (StatusCode::INTERNAL_SERVER_ERROR, "the answer could not be written; see the collector's log\n");
        let body = body.await.ok_or(failed)?;
        Ok(([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "no-store")], body).into_response())
    }
}

async fn metrics(State(routes): State<Arc<Routes>>, version: Version) -> Result<Response, Refusal> {
    let prepare = |report: &Report, sources: &Sources| {
        let mut report = report.clone();
        sources.stats.add_to(&mut report.health);
        move |out: &mut ChunkWriter| prometheus::encode(report.clone(), out).map_err(io::Error::other)
    };
    routes.answer(version, prometheus::CONTENT_TYPE, prepare).await
}

async fn report(
    State(routes): State<Arc<Routes>>,
    version: Version,
    Query(excerpt): Query<Excerpt>,
) -> Result<Response, Refusal> {
    let prepare = move |report: &Report, _: &Sources| {
        let mut view = report.view();
        excerpt.cut(&mut view);
        move |out: &mut ChunkWriter| write_json(&view, out)
    };
    routes.answer(version, JSON, prepare).await
}

#[derive(serde::Deserialize)]
struct HistoryQuery {
    actor_system: Option<String>,
    process: Option<String>,
    actor_type: Option<String>,
    pid: Option<String>,
}

async fn history(
    State(routes): State<Arc<Routes>>,
    version: Version,
    Query(query): Query<HistoryQuery>,
) -> Result<Response, Refusal> {
    let HistoryQuery { actor_system: system, process, actor_type, pid } = query;
    let (types, actors) = if pid.is_some() { (0, CHART_TYPES) } else { (CHART_TYPES, 0) };
    let filter = Filter { system, process, actor_type, pid, ..Filter::default() };
    let prepare = move |_: &Report, sources: &Sources| {
        let history = sources.history.lock().view(&filter, History::LAST_QUARTER_HOUR, types, actors);
        move |out: &mut ChunkWriter| write_json(&history, out)
    };
    routes.answer(version, JSON, prepare).await
}

#[derive(serde::Deserialize)]
struct TasksQuery {
    actor_system: Option<String>,
    process: Option<String>,
}

async fn tasks(
    State(routes): State<Arc<Routes>>,
    version: Version,
    Query(TasksQuery { actor_system: system, process }): Query<TasksQuery>,
) -> Result<Response, Refusal> {
    let filter = Filter { system, process, ..Filter::default() };
    let prepare = move |report: &Report, _: &Sources| {
        let mut processes = [&report.processes[..], &report.predecessors].concat();
        processes.retain(|it| filter.admits_process(&it.actor_system, &it.process));
        let view = TasksView::new(&processes, UnixTime::now(), TASKS_BYTES);
        move |out: &mut ChunkWriter| write_json(&view, out)
    };
    routes.answer(version, JSON, prepare).await
}

async fn runbook(Path(name): Path<String>) -> Result<Html<String>, (StatusCode, String)> {
    let markdown = runbook::find(&name).map_err(|problem| (StatusCode::NOT_FOUND, problem + "\n"))?;
    Ok(Html(to_html(markdown)))
}
