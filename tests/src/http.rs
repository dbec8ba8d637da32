//! HTTP requests to the programs that a test started.

use crate::{Metrics, wait::DEADLINE};

/// The status and the body, or why there was no answer.
pub fn get(url: &str) -> Result<(u16, String), String> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(DEADLINE));
    let answer = config.build().new_agent().get(url).call();
    let answer = answer.and_then(|mut answer| Ok((answer.status().as_u16(), answer.body_mut().read_to_string()?)));
    answer.map_err(|error| format!("GET {url}: {error}"))
}

/// The body of an answer that must be a 200.
#[track_caller]
pub(crate) fn body(url: &str) -> String {
    let (status, body) = get(url).unwrap();
    assert_eq!(status, 200, "GET {url}: {body}");
    body
}

/// One scrape, which must succeed.
#[track_caller]
pub fn scrape(url: &str) -> Metrics {
    Metrics::parse(&body(url))
}
