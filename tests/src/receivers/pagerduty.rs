//! PagerDuty's Events API v2: what it refuses, and the incidents that it makes of the rest.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Refusal, text};

/// The one integration that exists.
pub(crate) const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

const MAX_BYTES: usize = 512_000;
const MAX_EVENTS_A_MINUTE: usize = 120;

/// What the person on call is paged with: the first trigger of a key. Later ones only add to the incident's log.
#[derive(Clone, Debug)]
pub struct Incident {
    /// The event's `summary`.
    pub title: String,
    /// The event's `source`.
    pub source: String,
    /// The event's `custom_details`.
    pub details: Value,
    /// The `href` of each link.
    pub links: Vec<String>,
    /// The titles of the later triggers.
    pub updates: Vec<String>,
    /// The `custom_details` of the last trigger.
    pub last_details: Value,
    /// Whether it has yet to be resolved.
    pub is_open: bool,
    key: String,
}

#[derive(Debug, Default)]
pub(super) struct Service {
    accepted: Vec<Instant>,
}

impl Service {
    /// Takes one event, and returns the body of the answer.
    pub(super) fn enqueue(&mut self, body: &[u8], incidents: &mut Vec<Incident>) -> Result<String, Refusal> {
        let event = read(body).map_err(|why| (StatusCode::BAD_REQUEST, why))?;
        if self.accepted.iter().filter(|at| at.elapsed() < Duration::from_secs(60)).count() >= MAX_EVENTS_A_MINUTE {
            return Err((StatusCode::TOO_MANY_REQUESTS, "too many events"));
        }
        self.accepted.push(Instant::now());

        let key = event["dedup_key"].as_str().map_or_else(|| format!("generated-{}", self.accepted.len()), Into::into);
        let (payload, title) = (&event["payload"], text(&event["payload"]["summary"]).into());
        match (text(&event["event_action"]), incidents.iter_mut().find(|open| open.is_open && open.key == key)) {
            ("trigger", None) => incidents.push(Incident {
                title,
                source: text(&payload["source"]).into(),
                details: payload["custom_details"].clone(),
                links: links(&event).map(Into::into).collect(),
                updates: Vec::new(),
                last_details: payload["custom_details"].clone(),
                is_open: true,
                key: key.clone(),
            }),
            ("trigger", Some(open)) => {
                open.updates.push(title);
                open.last_details = payload["custom_details"].clone();
            }
            ("resolve", Some(open)) => open.is_open = false,
            _ => {}
        }
        Ok(json!({"status": "success", "message": "Event processed", "dedup_key": key}).to_string())
    }
}

fn read(body: &[u8]) -> Result<Value, &'static str> {
    let require = |holds: bool, why| if holds { Ok(()) } else { Err(why) };
    require(body.len() <= MAX_BYTES, "the event is over 512 KB")?;
    let event: Value = serde_json::from_slice(body).map_err(|_| "the event is not JSON")?;
    let (action, payload) = (text(&event["event_action"]), &event["payload"]);
    let length = |value| text(value).chars().count();

    require(event["routing_key"] == ROUTING_KEY, "the routing key is unknown")?;
    require(["trigger", "acknowledge", "resolve"].contains(&action), "event_action is unknown")?;
    require(length(&event["dedup_key"]) <= 255, "dedup_key is over 255 characters")?;
    if action == "trigger" {
        require((1..=1024).contains(&length(&payload["summary"])), "summary must have 1 to 1024 characters")?;
        require(length(&payload["source"]) > 0, "source is missing")?;
        require(["critical", "error", "warning", "info"].contains(&text(&payload["severity"])), "severity is unknown")?;
        require(links(&event).all(|href| !href.is_empty()), "a link has no href")?;
    } else {
        require(length(&event["dedup_key"]) > 0, "dedup_key is missing")?;
    }
    Ok(event)
}

fn links(event: &Value) -> impl Iterator<Item = &str> {
    event["links"].as_array().into_iter().flatten().map(|link| text(&link["href"]))
}
