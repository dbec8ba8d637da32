//! The sidecar's routes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use tokio::sync::{Semaphore, watch};

use super::{otlp::ExportStats, prometheus};
use crate::Report;

/// Each scrape in progress holds a whole copy of the text, so the others wait their turn.
const SCRAPES_AT_ONCE: usize = 2;

const INDEX: &str = "<!doctype html><meta charset=utf-8><title>actorscope</title><h1>actorscope</h1>\
    <ul><li><a href=metrics>metrics</a>, for Prometheus<li><a href=healthz>healthz</a>, for a liveness probe</ul>";

#[derive(Debug)]
struct Routes {
    reports: watch::Receiver<Arc<Report>>,
    exports: Option<Arc<ExportStats>>,
    stale_after: Duration,
    scrapes: Arc<Semaphore>,
}

/// A report older than `stale_after` means that polling has stopped.
pub(crate) fn router(
    reports: watch::Receiver<Arc<Report>>,
    exports: Option<Arc<ExportStats>>,
    stale_after: Duration,
) -> Router {
    let scrapes = Arc::new(Semaphore::new(SCRAPES_AT_ONCE));
    Router::new()
        .route("/", get(Html(INDEX)))
        .route("/metrics", get(metrics))
        .route("/healthz", get(async |State(routes): State<Arc<Routes>>| routes.fresh_report().map(|_| "ok\n")))
        .with_state(Arc::new(Routes { reports, exports, stale_after, scrapes }))
}

impl Routes {
    /// A frozen report would pass for a healthy app, so it is not served.
    fn fresh_report(&self) -> Result<Arc<Report>, (StatusCode, &'static str)> {
        let report = self.reports.borrow().clone();
        if report.made.is_some_and(|made| Instant::now() < made + self.stale_after) {
            Ok(report)
        } else {
            Err((StatusCode::SERVICE_UNAVAILABLE, "the collector has stopped polling; see its log, and restart it\n"))
        }
    }
}

async fn metrics(State(routes): State<Arc<Routes>>) -> Result<Response, (StatusCode, &'static str)> {
    let turn = routes.scrapes.clone().acquire_owned().await;
    let (report, exports) = (routes.fresh_report()?, routes.exports.clone());
    let encode = move || {
        let _turn = turn;
        prometheus::encode(Report::clone(&report), exports)
    };
    let text = tokio::task::spawn_blocking(encode).await;
    let text = text.map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "encoding failed; see the collector's log\n"))?;
    Ok(([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], text).into_response())
}
