//! The sidecar's routes.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use tokio::sync::{Semaphore, watch};

use super::{Stats, prometheus};
use crate::{Report, runbook};

/// Each scrape in progress holds a whole copy of the text, so the others wait their turn.
const SCRAPES_AT_ONCE: usize = 2;

const INDEX: &str = "<!doctype html><meta charset=utf-8><title>actorscope</title><h1>actorscope</h1>\
    <ul><li><a href=metrics>metrics</a>, for Prometheus<li><a href=healthz>healthz</a>, for a liveness probe\
    <li><a href=runbooks/>runbooks</a></ul>";

#[derive(Debug)]
struct Routes {
    reports: watch::Receiver<Arc<Report>>,
    stats: Stats,
    stale_after: Duration,
    scrapes: Arc<Semaphore>,
}

/// A report older than `stale_after` means that polling has stopped.
pub(crate) fn router(reports: watch::Receiver<Arc<Report>>, stats: Stats, stale_after: Duration) -> Router {
    let scrapes = Arc::new(Semaphore::new(SCRAPES_AT_ONCE));
    Router::new()
        .route("/", get(Html(INDEX)))
        .route("/metrics", get(metrics))
        .route("/runbooks", get(Redirect::permanent("runbooks/")))
        .route("/runbooks/", get(|| runbook(Path(runbook::INDEX.into()))))
        .route("/runbooks/{name}", get(runbook))
        .route("/healthz", get(async |State(routes): State<Arc<Routes>>| routes.fresh_report().map(|_| "ok\n")))
        .with_state(Arc::new(Routes { reports, stats, stale_after, scrapes }))
}

impl Routes {
    /// A frozen report would pass for a healthy app, so it is not served.
    fn fresh_report(&self) -> Result<Arc<Report>, (StatusCode, &'static str)> {
        let report = self.reports.borrow().clone();
        if report.is_fresh(self.stale_after) {
            Ok(report)
        } else {
            Err((StatusCode::SERVICE_UNAVAILABLE, "the collector has stopped polling; see its log, and restart it\n"))
        }
    }
}

async fn metrics(State(routes): State<Arc<Routes>>) -> Result<Response, (StatusCode, &'static str)> {
    let turn = routes.scrapes.clone().acquire_owned().await;
    let (report, stats) = (routes.fresh_report()?, routes.stats.clone());
    let encode = move || {
        let _turn = turn;
        prometheus::encode(Report::clone(&report), stats)
    };
    let text = tokio::task::spawn_blocking(encode).await;
    let text = text.map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "encoding failed; see the collector's log\n"))?;
    Ok(([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], text).into_response())
}

async fn runbook(Path(name): Path<String>) -> Result<Html<String>, (StatusCode, String)> {
    let (_, markdown) = runbook::find(&name).map_err(|problem| (StatusCode::NOT_FOUND, problem + "\n"))?;
    Ok(Html(runbook::to_html(markdown)))
}
