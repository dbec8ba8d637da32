//! The sidecar's routes.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    middleware::map_response,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

#[cfg(feature = "cli")]
use crate::output::page::router as front_page;
use crate::{
    Report,
    alert::Rules,
    output::{Stats, prometheus},
    report::Filter,
    runbook,
    view::{self, History, SharedHistory, View},
};

/// Encoding keeps a core busy, so the others wait their turn.
const ENCODINGS_AT_ONCE: usize = 2;
/// Each answer holds a whole copy of its text until its client has read it. Scrapes have so many, and the page as many.
const ANSWERS_AT_ONCE: usize = 4;

pub(super) const LIVENESS: &str = "/healthz";

/// So many types' lines can be told apart in one chart.
const CHART_TYPES: usize = 12;

const JSON: &str = "application/json";

type Refusal = (StatusCode, &'static str);

/// What the routes serve from.
#[derive(Debug)]
pub(crate) struct Sources {
    pub(crate) reports: watch::Receiver<Arc<Report>>,
    pub(crate) history: SharedHistory,
    pub(crate) rules: Rules,
    pub(crate) stats: Stats,
    /// A report older than this means that polling has stopped.
    pub(crate) stale_after: Duration,
}

#[derive(Debug)]
struct Routes {
    sources: Sources,
    turns: Arc<Semaphore>,
    scrapes: Arc<Semaphore>,
    views: Arc<Semaphore>,
}

struct Answer {
    text: String,
    _place: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

pub(super) fn router(sources: Sources) -> Router {
    let [turns, scrapes, views] =
        [ENCODINGS_AT_ONCE, ANSWERS_AT_ONCE, ANSWERS_AT_ONCE].map(Semaphore::new).map(Arc::new);
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/report", get(report))
        .route("/api/history", get(history))
        .route("/runbooks", get(Redirect::permanent("runbooks/")))
        .route("/runbooks/", get(|| runbook(Path(runbook::INDEX.into()))))
        .route("/runbooks/{name}", get(runbook))
        .route(LIVENESS, get(async |State(routes): State<Arc<Routes>>| routes.fresh_report().map(|_| "ok\n")))
        .with_state(Arc::new(Routes { sources, turns, scrapes, views }))
        .merge(front_page())
        .layer(map_response(async |response: Response| ([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response)))
}

/// A library's build goes without the page's files.
#[cfg(not(feature = "cli"))]
fn front_page() -> Router {
    const INDEX: &str = "<!doctype html><meta charset=utf-8><title>actorscope</title><h1>actorscope</h1>\
        <ul><li><a href=metrics>metrics</a>, for Prometheus<li><a href=api/report>report</a>, as JSON\
        <li><a href=healthz>healthz</a>, for a liveness probe<li><a href=runbooks/>runbooks</a></ul>";
    Router::new().route("/", get(Html(INDEX)))
}

impl Routes {
    /// A frozen report would pass for a healthy app, so it is not served.
    fn fresh_report(&self) -> Result<Arc<Report>, Refusal> {
        let report = self.sources.reports.borrow().clone();
        if report.is_fresh(self.sources.stale_after) {
            Ok(report)
        } else {
            Err((StatusCode::SERVICE_UNAVAILABLE, "the collector has stopped polling; see its log, and restart it\n"))
        }
    }

    /// Encodes the newest report off the thread that serves, so that `/healthz` never waits for it.
    async fn encode(
        self: Arc<Self>,
        content_type: &'static str,
        encode: impl FnOnce(&Report, &Sources) -> String + Send + 'static,
    ) -> Result<Response, Refusal> {
        let places = if content_type == JSON { &self.views } else { &self.scrapes };
        let place = places.clone().acquire_owned().await.ok();
        let turn = self.turns.clone().acquire_owned().await;
        let report = self.fresh_report()?;
        let text = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            Bytes::from_owner(Answer { text: encode(&report, &self.sources), _place: place })
        });
        let text = text
            .await
            .map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "encoding failed; see the collector's log\n"))?;
        Ok(([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "no-store")], text).into_response())
    }
}

async fn metrics(State(routes): State<Arc<Routes>>) -> Result<Response, Refusal> {
    routes
        .encode(prometheus::CONTENT_TYPE, |report, sources| prometheus::encode(report.clone(), sources.stats.clone()))
        .await
}

async fn report(State(routes): State<Arc<Routes>>) -> Result<Response, Refusal> {
    routes.encode(JSON, |report, sources| view::to_json(&View::new(report, &sources.rules), false)).await
}

#[derive(serde::Deserialize)]
struct Whose {
    actor_system: Option<String>,
    process: Option<String>,
    actor_type: Option<String>,
    pid: Option<String>,
}

async fn history(State(routes): State<Arc<Routes>>, Query(whose): Query<Whose>) -> Result<Response, Refusal> {
    let Whose { actor_system: system, process, actor_type, pid } = whose;
    let (types, actors) = if pid.is_some() { (0, CHART_TYPES) } else { (CHART_TYPES, 0) };
    let filter = Filter { system, process, actor_type, pid, ..Filter::default() };
    let encode = move |_: &Report, sources: &Sources| {
        let history = sources.history.lock().view(&filter, History::LAST_QUARTER_HOUR, types, actors);
        view::to_json(&history, false)
    };
    routes.encode(JSON, encode).await
}

async fn runbook(Path(name): Path<String>) -> Result<Html<String>, (StatusCode, String)> {
    let (_, markdown) = runbook::find(&name).map_err(|problem| (StatusCode::NOT_FOUND, problem + "\n"))?;
    Ok(Html(runbook::to_html(markdown)))
}
