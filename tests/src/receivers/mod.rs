//! Where notifications end up: PagerDuty, Slack and a dead man's switch, as strict mocks on one loopback port.

mod pagerduty;
mod slack;

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{Method, StatusCode, Uri},
};
pub use pagerduty::Incident;
pub(crate) use pagerduty::ROUTING_KEY;
use serde_json::Value;
pub use slack::Message;
use tokio::{net::TcpListener, runtime::Runtime};

pub(crate) const PAGERDUTY: &str = "/v2/enqueue";
pub(crate) const SLACK: &str = "/services/T0/B0/token";
pub(crate) const SWITCH: &str = "/switch";

/// The status and the body of an answer that refuses a request.
type Refusal = (StatusCode, &'static str);

/// The mocks.
#[derive(Debug)]
pub struct Receivers {
    origin: String,
    inbox: Arc<Mutex<Inbox>>,
    _runtime: Runtime,
}

/// What has arrived so far, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Received {
    /// The incidents that PagerDuty opened.
    pub incidents: Vec<Incident>,
    /// The messages that Slack received.
    pub messages: Vec<Message>,
    /// The bodies that reached the dead man's switch.
    pub heartbeats: Vec<Value>,
}

#[derive(Debug, Default)]
struct Inbox {
    received: Received,
    pagerduty: pagerduty::Service,
    refusals: Vec<String>,
}

impl Receivers {
    /// Starts them.
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let inbox = Arc::<Mutex<Inbox>>::default();
        runtime.spawn(axum::serve(listener, Router::new().fallback(receive).with_state(inbox.clone())).into_future());
        Self { origin, inbox, _runtime: runtime }
    }

    /// The address of the mock Slack webhook.
    pub fn slack_url(&self) -> String {
        self.url(SLACK)
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// What they have accepted. A request that they refused fails the test.
    #[track_caller]
    pub fn received(&self) -> Received {
        let inbox = self.inbox.lock().unwrap();
        assert!(inbox.refusals.is_empty(), "a notification was refused: {:#?}", inbox.refusals);
        inbox.received.clone()
    }
}

async fn receive(
    State(inbox): State<Arc<Mutex<Inbox>>>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> (StatusCode, String) {
    let Inbox { received, pagerduty, refusals } = &mut *inbox.lock().unwrap();
    let answer = match uri.path() {
        _ if method != Method::POST => Err((StatusCode::METHOD_NOT_ALLOWED, "only POST")),
        PAGERDUTY => pagerduty.enqueue(&body, &mut received.incidents).map(|answer| (StatusCode::ACCEPTED, answer)),
        SLACK => slack::read(&body).map(|message| {
            received.messages.push(message);
            (StatusCode::OK, "ok".into())
        }),
        SWITCH => {
            received.heartbeats.push(serde_json::from_slice(&body).unwrap_or_default());
            Ok((StatusCode::OK, String::new()))
        }
        _ => Err((StatusCode::NOT_FOUND, "no_service")),
    };
    answer.unwrap_or_else(|(status, why)| {
        refusals.push(format!("{method} {uri}: {why}: {:.2000}", String::from_utf8_lossy(&body)));
        (status, why.into())
    })
}

/// A string, or the empty one for anything else.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::post;

    fn trigger() -> Value {
        json!({
            "routing_key": ROUTING_KEY, "event_action": "trigger", "dedup_key": "k".repeat(255),
            "payload": {"summary": "é".repeat(1024), "source": "shop", "severity": "critical", "custom_details": {}},
            "links": [{"href": "http://127.0.0.1/runbook"}],
        })
    }

    fn status(mocks: &Receivers, path: &str, body: &Value) -> u16 {
        post(&mocks.url(path), &body.to_string()).unwrap().0
    }

    #[test]
    fn pagerduty_keeps_one_incident_for_a_key_until_it_is_resolved() {
        let mocks = Receivers::start();
        let resolve = json!({"routing_key": ROUTING_KEY, "event_action": "resolve", "dedup_key": "k".repeat(255)});
        for event in [&trigger(), &trigger(), &resolve, &trigger()] {
            assert_eq!(status(&mocks, PAGERDUTY, event), 202);
        }
        let incidents = mocks.received().incidents;
        assert_eq!(incidents.iter().map(|incident| incident.is_open).collect::<Vec<_>>(), [false, true]);
    }

    #[test]
    fn pagerduty_refuses_a_malformed_event_and_a_flood() {
        let mocks = Receivers::start();
        for (pointer, value) in [
            ("/routing_key", json!(&ROUTING_KEY[1..])),
            ("/event_action", json!("page")),
            ("/dedup_key", json!("k".repeat(256))),
            ("/payload/summary", json!("")),
            ("/payload/summary", json!("é".repeat(1025))),
            ("/payload/source", json!(null)),
            ("/payload/severity", json!("none")),
            ("/payload/custom_details", json!("x".repeat(512_000))),
            ("/links/0/href", json!("")),
        ] {
            let mut event = trigger();
            *event.pointer_mut(pointer).unwrap() = value;
            assert_eq!(status(&mocks, PAGERDUTY, &event), 400, "{pointer}");
        }
        assert_eq!(status(&mocks, PAGERDUTY, &json!({"routing_key": ROUTING_KEY, "event_action": "resolve"})), 400);
        assert!((0..1000).any(|_| status(&mocks, PAGERDUTY, &trigger()) == 429));
    }

    #[test]
    fn slack_refuses_a_malformed_message_and_an_unknown_hook() {
        let mocks = Receivers::start();
        let attachments = |count| json!({"attachments": vec![json!({"text": "hello"}); count]});
        assert_eq!(status(&mocks, SLACK, &attachments(1)), 200);
        for message in [json!("hello"), json!({}), json!({"attachments": [{"color": "good"}]}), attachments(101)] {
            assert_eq!(status(&mocks, SLACK, &message), 400, "{message}");
        }
        assert_eq!(status(&mocks, "/services/T0/B0/other", &attachments(1)), 404);
    }

    #[test]
    #[should_panic(expected = "a notification was refused")]
    fn a_refusal_fails_the_test() {
        let mocks = Receivers::start();
        status(&mocks, SLACK, &json!({}));
        mocks.received();
    }
}
