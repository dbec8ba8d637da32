//! The routes of incidents, and the one that answers a liveness probe for the app.

use std::{io::ErrorKind, sync::Arc};

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::sources::{JSON, Sources};
use crate::{
    incident::{Incident, IncidentList},
    output::document::{
        self,
        html::{self, Place},
        markdown,
    },
    report::{Filter, write_json},
};

pub(super) const APP_LIVENESS: &str = "/healthz/app";
/// The most records that are read at once. They have places of their own, so a disk that hangs stops no other route.
const READS_AT_ONCE: usize = 4;

type Refusal = (StatusCode, String);

struct Routes {
    sources: Sources,
    reads: Arc<Semaphore>,
}

#[derive(serde::Deserialize)]
struct ProcessQuery {
    actor_system: Option<String>,
    process: Option<String>,
}

impl From<ProcessQuery> for Filter {
    fn from(ProcessQuery { actor_system: system, process }: ProcessQuery) -> Self {
        Self { system, process, ..Self::default() }
    }
}

pub(super) fn router(sources: Sources) -> Router {
    Router::new()
        .route("/api/incidents", get(list))
        .route("/api/incidents/{id}", get(record))
        .route("/incidents", get(Redirect::temporary("./#/incidents")))
        .route("/incidents/", get(Redirect::temporary("../#/incidents")))
        .route("/incidents/{name}", get(document))
        .route(APP_LIVENESS, get(app_liveness))
        .with_state(Arc::new(Routes { sources, reads: Arc::new(Semaphore::new(READS_AT_ONCE)) }))
}

fn json(value: &impl serde::Serialize) -> Response {
    let mut body = Vec::new();
    write_json(value, &mut body).expect("every map has text for keys, and a Vec takes any bytes");
    ([(header::CONTENT_TYPE, JSON), (header::CACHE_CONTROL, "no-store")], body).into_response()
}

async fn list(State(routes): State<Arc<Routes>>, Query(query): Query<ProcessQuery>) -> Response {
    let (filter, mut incidents) = (Filter::from(query), routes.sources.incidents.list());
    incidents.retain(|incident| incident.is_admitted_by(&filter));
    json(&IncidentList::new(incidents))
}

impl Routes {
    /// Reads a record, and makes the answer of it, off the server's thread.
    async fn answer(
        &self,
        id: String,
        make: impl FnOnce(Incident) -> Response + Send + 'static,
    ) -> Result<Response, Refusal> {
        let (place, archive) = (self.reads.clone().acquire_owned().await, self.sources.incidents.clone());
        let answer = spawn_blocking(move || (archive.get(&id).map(make), place).0).await;
        answer.unwrap_or_else(|panic| Err(std::io::Error::other(panic))).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                let why = "this collector has no such incident. It may be another collector's, have made room for newer \
                           ones, or have been lost with its folder. The page at / lists those that are kept.\n";
                (StatusCode::NOT_FOUND, why.into())
            }
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "the incident cannot be read; `actorscope incidents` says why\n".into()),
        })
    }
}

async fn record(State(routes): State<Arc<Routes>>, Path(id): Path<String>) -> Result<Response, Refusal> {
    routes.answer(id, |incident| json(&incident)).await
}

/// `<id>` is the page, and `<id>.html` and `<id>.md` are files to save.
async fn document(State(routes): State<Arc<Routes>>, Path(name): Path<String>) -> Result<Response, Refusal> {
    const HTML: &str = "text/html; charset=utf-8";
    let (id, form) = name.rsplit_once('.').filter(|(_, form)| ["html", "md"].contains(form)).unwrap_or((&name, ""));
    let form = form.to_owned();
    let make = move |incident: Incident| {
        let (content_type, text) = match &*form {
            "md" => ("text/markdown; charset=utf-8", markdown::write(&document::of(&incident, false))),
            "html" => (HTML, html::write(&document::of(&incident, true), Place::Saved)),
            _ => (HTML, html::write(&document::of(&incident, true), Place::Served)),
        };
        let disposition = match &*form {
            "" => "inline".into(),
            _ => format!("attachment; filename=\"incident-{}.{form}\"", incident.summary.id),
        };
        let headers = [
            (header::CONTENT_TYPE, content_type.into()),
            (header::CONTENT_DISPOSITION, disposition),
            (header::CONTENT_SECURITY_POLICY, format!("{}; frame-ancestors 'none'", html::POLICY)),
            (header::CACHE_CONTROL, "no-store".into()),
        ];
        (headers, text).into_response()
    };
    routes.answer(id.into(), make).await
}

/// Fails only on what a restart alone can mend, and only once the restart cannot destroy the evidence. Whatever the
/// collector does not know counts for the app.
async fn app_liveness(State(routes): State<Arc<Routes>>, Query(query): Query<ProcessQuery>) -> impl IntoResponse {
    let (filter, Sources { reports, incidents, stale_after, .. }) = (Filter::from(query), &routes.sources);
    let report = reports.borrow().clone();
    let current =
        report.incidents.iter().filter(|it| report.is_fresh(*stale_after) && it.summary.is_admitted_by(&filter));
    let mut saved =
        current.filter(|it| incidents.saved(&it.summary.id).is_some_and(|saved| saved.failed_liveness.is_some()));
    let (status, text) = match saved.find_map(|it| Some((it.verdict?, &it.summary.id))) {
        Some((verdict, id)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{verdict}; see the incident {id}\n")),
        None => (StatusCode::OK, "ok\n".into()),
    };
    (status, [(header::CACHE_CONTROL, "no-store")], text)
}
