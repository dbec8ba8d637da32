//! One route that an alert takes from the collector to a person. Each route has its own Alertmanager and its own mocks.

use std::collections::BTreeMap;

use actorscope_tests::{Alertmanager, Received, eventually};
use serde_json::json;

use crate::drills::Drill;

pub(crate) struct Route {
    pub(crate) name: &'static str,
    pub(crate) alertmanager: Alertmanager,
}

/// The actor system of the alerts that [`flushed`] posts.
const MARKER: &str = "marker";

/// Returns what each route has sent, once its pending notifications have gone out. It posts a marker alert and waits
/// for that, since the marker is delayed at least as long as any earlier alert.
pub(crate) fn flushed(routes: &[Route; 3]) -> [(&Route, Received); 3] {
    let name = format!("Marker{}", fastrand::u64(..));
    for route in routes {
        route.alertmanager.post(&[json!({"labels": {"alertname": name, "actor_system": MARKER}})]);
    }
    routes.each_ref().map(|route| {
        let got = route.alertmanager.expect("a marker", |got| got.messages.iter().any(|m| m.title.starts_with(&name)));
        (route, without_markers(got))
    })
}

fn without_markers(mut got: Received) -> Received {
    got.messages.retain(|message| !message.title.ends_with(&format!("[{MARKER}]")));
    got
}

impl Route {
    pub(crate) fn new(name: &'static str, alertmanager: Alertmanager) -> Self {
        Self { name, alertmanager }
    }

    #[track_caller]
    pub(crate) fn expect(&self, what: &str, holds: impl Fn(&Received) -> bool) -> Received {
        let what = format!("{what}, by {}", self.name);
        without_markers(self.alertmanager.expect(&what, |got| holds(&without_markers(got.clone()))))
    }

    /// The name of each alert that is firing, and whether it is muted.
    pub(crate) fn firing(&self) -> Vec<(String, bool)> {
        let alerts = self.alertmanager.alerts().into_iter().filter(|alert| alert["labels"]["actor_system"] != MARKER);
        let name = |alert: &serde_json::Value| alert["labels"]["alertname"].as_str().unwrap().to_owned();
        alerts.map(|alert| (name(&alert), alert["status"]["state"] == "suppressed")).collect()
    }

    pub(crate) fn wait_until_firing(&self, drill: &Drill) {
        let wanted = drill.muted.iter().map(|name| (name.to_string(), true)).chain([(drill.alert.into(), false)]);
        let wanted = Vec::from_iter(wanted);
        eventually(&format!("{wanted:?}, by {}", self.name), || {
            let firing = self.firing();
            if wanted.iter().all(|alert| firing.contains(alert)) { Ok(()) } else { Err(format!("{firing:?}")) }
        });
        self.expect("a notification", |got| got.incidents.len() + got.messages.len() > 0);
    }

    /// Checks that there is exactly one notification, and checks what it says. Returns its links, the runbook's first.
    pub(crate) fn the_notification(&self, drill: &Drill, got: &Received) -> Vec<String> {
        let (title, text, links) = match (drill.is_page, &got.incidents[..], &got.messages[..]) {
            (true, [page], []) if page.is_open => (&page.title, page.details["cause"].to_string(), page.links.clone()),
            (false, [], [message]) if !message.is_good => {
                (&message.title, message.text.clone(), vec![message.link.clone()])
            }
            _ => panic!("not the one notification, by {}: {got:#?}", self.name),
        };
        let has = |text: &str, words: &[&str]| words.iter().all(|word| text.contains(word));
        assert!(has(title, drill.who) && has(&text, drill.why), "by {}: {title}\n{text}", self.name);
        links
    }

    pub(crate) fn wait_until_resolved(&self, drill: &Drill) {
        eventually(&format!("the alerts to end, by {}", self.name), || {
            let firing = self.firing();
            if firing.iter().all(|(name, _)| name == "CollectorHeartbeat") {
                Ok(())
            } else {
                Err(format!("{firing:?}"))
            }
        });
        let got = self.expect("the resolves", |got| {
            let last = BTreeMap::from_iter(got.messages.iter().map(|message| (&message.link, message.is_good)));
            got.incidents.iter().all(|page| !page.is_open) && last.values().all(|&is_good| is_good)
        });
        // A warning that outlasts the page which muted it is then sent.
        let was_muted = |link: &str| drill.muted.iter().any(|name| link.ends_with(name));
        let messages = got.messages.iter().filter(|message| !was_muted(&message.link)).count();
        let expected = if drill.is_page { (1, 0) } else { (0, 2) };
        assert_eq!((got.incidents.len(), messages), expected, "by {}: {got:#?}", self.name);
    }
}
