//! HTTP requests to the programs that a test started.

use serde_json::Value;
use ureq::{Agent, Body, http::Response};

use crate::{Metrics, wait::DEADLINE};

/// The status and the body, or why there was no answer.
pub fn get(url: &str) -> Result<(u16, String), String> {
    read(agent().get(url).call()).map_err(|error| format!("GET {url}: {error}"))
}

/// The same for a request with a body, which is said to be JSON.
pub fn post(url: &str, body: &str) -> Result<(u16, String), String> {
    read(agent().post(url).content_type("application/json").send(body)).map_err(|error| format!("POST {url}: {error}"))
}

fn agent() -> Agent {
    Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(DEADLINE)).build().new_agent()
}

fn read(answer: Result<Response<Body>, ureq::Error>) -> Result<(u16, String), ureq::Error> {
    answer.and_then(|mut answer| Ok((answer.status().as_u16(), answer.body_mut().read_to_string()?)))
}

/// The body of an answer that must be a 200.
#[track_caller]
pub(crate) fn body(url: &str) -> String {
    let (status, body) = get(url).unwrap();
    assert_eq!(status, 200, "GET {url}: {body}");
    body
}

/// The same, as JSON.
#[track_caller]
pub(crate) fn json(url: &str) -> Value {
    serde_json::from_str(&body(url)).unwrap()
}

/// One scrape, which must succeed.
#[track_caller]
pub fn scrape(url: &str) -> Metrics {
    Metrics::parse(&body(url))
}
