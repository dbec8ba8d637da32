//! Posts the collector's own alerts to each Alertmanager, by API v2.
//!
//! Every peer has a task of its own, so one that hangs delays no other. What is posted is always the present state, so
//! an outage queues nothing.

use std::{
    collections::BTreeMap,
    error::Error,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use http::{HeaderMap, Request, Uri, header::CONTENT_TYPE, uri::Scheme};
use rustls::ClientConfig;
use serde_json::{Map, Value as Json, json};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};

use super::net::{
    client::{Client, Version},
    destination::Destination,
    host_name,
    tls::{self, TlsError, TlsFiles},
};
use crate::{
    alert::{AlertSettings, runbook::HEARTBEAT},
    report::{Alert, AlertId, Health, Report},
};

const PATH: &str = "/api/v2/alerts";
/// A posted alert stays valid for this many resend intervals, so it survives a few missed posts.
const LIFETIME_INTERVALS: u32 = 4;
/// A resolved alert is posted again for this long, in case the Alertmanager was unreachable.
const RESOLVED_KEPT: Duration = Duration::from_secs(300);
const ALERTS_PER_POST: usize = 64;
const POST_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(crate) struct AlertmanagerSettings {
    pub(crate) peers: Vec<Destination>,
    pub(crate) resend_interval: Duration,
    pub(crate) ca: Option<PathBuf>,
}

impl Default for AlertmanagerSettings {
    fn default() -> Self {
        Self { peers: Vec::new(), resend_interval: Duration::from_secs(30), ca: None }
    }
}

/// Where to post, given an Alertmanager's URL. The error does not quote it, since it may hold a password.
pub(crate) fn parse_peer(text: &str) -> Result<Destination, String> {
    let base = text.trim().trim_end_matches('/');
    let url = format!("{}{PATH}", base.strip_suffix(PATH).unwrap_or(base)).parse::<Uri>().ok();
    let is_whole = |url: &Uri| {
        let host_and_port = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        let has_port = url.port_u16().is_some_and(|port| port != 0) || host_and_port == url.host();
        // A login with a slash would pass for the host and the path.
        has_port
            && url.host().is_some_and(|host| !host.is_empty())
            && !text.contains(['?', '#'])
            && !url.path().contains('@')
    };
    url.filter(is_whole)
        .and_then(|url| Destination::new(&url, HeaderMap::new()))
        .ok_or_else(|| "not a URL; write one like http://localhost:9093, and percent-encode any password".into())
}

/// How many requests succeeded, and how many failed.
#[derive(Debug, Default)]
pub(crate) struct PostStats {
    requests: [AtomicU64; 2],
    /// There are no series until there is an Alertmanager to post to.
    has_had_peers: AtomicBool,
}

impl PostStats {
    pub(super) fn add_to(&self, health: &mut Health) {
        if self.has_had_peers.load(Relaxed) {
            health.alert_posts_total =
                ["success", "failure"].into_iter().zip(self.requests.iter().map(|it| it.load(Relaxed))).collect();
        }
    }
}

/// Runs the notifiers until the reports end. A reload sends others to replace them.
pub(crate) async fn run(
    mut notifiers: Vec<Notifier>,
    mut replacements: mpsc::UnboundedReceiver<Vec<Notifier>>,
    reports: watch::Receiver<Arc<Report>>,
    stale_after: Duration,
) {
    loop {
        let (stop, mut tasks) = (watch::Sender::new(()), JoinSet::new());
        for mut notifier in notifiers {
            notifier.stats.has_had_peers.store(true, Relaxed);
            let (mut stopped, reports) = (stop.subscribe(), reports.clone());
            tasks.spawn(async move {
                tokio::select! {
                    () = notifier.run(reports, stale_after) => {}
                    _ = stopped.changed() => {}
                }
                notifier
            });
        }
        let Some(new) = replacements.recv().await else { return drop(tasks.join_all().await) };
        drop(stop);
        notifiers = new;
        // A peer that stays has to hear that an alert has resolved, which only its old notifier may know.
        for old in tasks.join_all().await {
            let same = notifiers.iter_mut().find(|new| new.peer.url == old.peer.url);
            same.into_iter().for_each(|new| new.alerts = old.alerts.clone());
        }
    }
}

/// Posts to one Alertmanager.
pub(crate) struct Notifier {
    peer: Destination,
    tls: ClientConfig,
    /// The client is kept only while its last request succeeded.
    client: Option<Client>,
    resend_interval: Duration,
    heartbeat: Json,
    host: String,
    /// Each alert, and the time at which it resolved, if it has.
    alerts: BTreeMap<AlertId, (Alert, Option<SystemTime>)>,
    stats: Arc<PostStats>,
}

impl Notifier {
    /// Builds a notifier for each Alertmanager. This loads the TLS files, but does not connect.
    pub(crate) fn for_peers(
        settings: &AlertmanagerSettings,
        alerts: &AlertSettings,
        stats: &Arc<PostStats>,
    ) -> Result<Vec<Self>, TlsError> {
        let host = host_name();
        let heartbeat = json!({
            "labels": {"alertname": HEARTBEAT, "severity": "none", "collector": host},
            "annotations": {
                "summary": format!("The collector on {host} is alive"),
                "description": "This always fires. If it stops, the collector or its way to Alertmanager is down.",
                "runbook_url": alerts.runbook_url("CollectorDown"),
            },
            "startsAt": timestamp(SystemTime::now()),
        });
        let files = TlsFiles { ca: settings.ca.clone(), identity: None };
        let notifier = |peer: &Destination| {
            Ok(Self {
                peer: peer.clone(),
                tls: tls::client_config(&files, peer.url.scheme() == Some(&Scheme::HTTPS))?,
                client: None,
                resend_interval: settings.resend_interval,
                heartbeat: heartbeat.clone(),
                host: host.clone(),
                alerts: BTreeMap::new(),
                stats: stats.clone(),
            })
        };
        settings.peers.iter().map(notifier).collect()
    }

    /// Posts at each change and each resend interval, until the reports end. If no report comes for `stale_after`, it
    /// stops posting, because a heartbeat would make a collector that has stopped polling look healthy.
    async fn run(&mut self, mut reports: watch::Receiver<Arc<Report>>, stale_after: Duration) {
        let (mut due, mut retry_after) = (Instant::now(), None);
        loop {
            let report = reports.borrow_and_update().clone();
            let has_changed = self.update_alerts(&report.alerts);
            let is_fresh = report.is_fresh(stale_after);
            drop(report);
            if is_fresh && (due <= Instant::now() || (has_changed && retry_after.is_none())) {
                let outcome = self.post().await;
                let peer = self.peer.shown();
                match (&outcome, retry_after) {
                    (Ok(()), Some(_)) => tracing::info!(peer, "posting to Alertmanager works again"),
                    (Err(cause), None) => {
                        let next_step = "check its URL, credentials and log; the collector keeps trying";
                        tracing::warn!(peer, cause, next_step, "cannot post to Alertmanager");
                    }
                    _ => {}
                }
                retry_after = outcome.err().map(|_| retry_after.map_or(FIRST_RETRY, |last: Duration| last * 2));
                retry_after = retry_after.map(|after| after.min(self.resend_interval));
                due = Instant::now() + retry_after.unwrap_or(self.resend_interval);
            }
            tokio::select! {
                changed = reports.changed() => if changed.is_err() { return },
                () = sleep_until(due), if is_fresh => {}
            }
        }
    }

    /// Returns whether an alert has begun, ended or changed its cause or its incident.
    fn update_alerts(&mut self, firing: &[Alert]) -> bool {
        let mut earlier = std::mem::take(&mut self.alerts);
        let mut has_changed = false;
        for alert in firing {
            let id = alert.id();
            let gist = |alert: &Alert| (alert.record.cause, alert.record.incident.clone());
            has_changed |= !matches!(earlier.remove(&id), Some((known, None)) if gist(&known) == gist(alert));
            self.alerts.insert(id, (alert.clone(), None));
        }
        for (id, (alert, resolved)) in earlier {
            has_changed |= resolved.is_none();
            let resolved = resolved.unwrap_or_else(SystemTime::now);
            if resolved.elapsed().unwrap_or_default() < RESOLVED_KEPT {
                self.alerts.insert(id, (alert, Some(resolved)));
            }
        }
        has_changed
    }

    async fn post(&mut self) -> Result<(), String> {
        let expires = SystemTime::now() + self.resend_interval * LIFETIME_INTERVALS;
        let mut alerts: Vec<_> = self.alerts.values().collect();
        // The most severe alerts go first, because Alertmanager has to know an alert before those that it mutes.
        alerts.sort_by_key(|(alert, _)| std::cmp::Reverse(alert.severity()));
        let mut alerts: Vec<_> =
            alerts.iter().map(|(alert, ended)| self.encode(alert, ended.unwrap_or(expires))).collect();
        let mut heartbeat = self.heartbeat.clone();
        heartbeat["endsAt"] = timestamp(expires).into();
        // The heartbeat goes last, so that its arrival shows that the other alerts arrived too.
        alerts.push(heartbeat);
        for batch in alerts.chunks(ALERTS_PER_POST) {
            let outcome = self.send(Json::from(batch).to_string()).await;
            self.stats.requests[usize::from(outcome.is_err())].fetch_add(1, Relaxed);
            outcome?;
        }
        Ok(())
    }

    fn encode(&self, alert: &Alert, ends: SystemTime) -> Json {
        let own = [("alertname", alert.name()), ("severity", alert.severity().as_str())];
        // An alert with no `process` label gets a `collector` label. Otherwise two collectors would raise and resolve
        // the same alert.
        let collector = alert.labels().all(|(name, _)| name != "process").then_some(("collector", self.host.as_str()));
        let labels: Map<_, _> = own
            .into_iter()
            .chain(alert.labels())
            .chain(collector)
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let mut annotations =
            json!({"summary": alert.summary(), "description": alert.description(), "runbook_url": alert.runbook_url()});
        if let Some(cause) = alert.record.cause {
            annotations["cause"] = cause.as_str().into();
        }
        if let Some(url) = alert.incident_url() {
            annotations["incident_url"] = url.into();
        }
        // The start is capped at the end, because the wall clock may have been set back.
        let starts = alert.since().min(ends);
        json!({"labels": labels, "annotations": annotations, "startsAt": timestamp(starts), "endsAt": timestamp(ends)})
    }

    async fn send(&mut self, body: String) -> Result<(), String> {
        let client = self.client.take().unwrap_or_else(|| Client::new(self.tls.clone(), Version::Http1));
        let request = Request::post(&self.peer.url).header(CONTENT_TYPE, "application/json").body(body.into());
        let mut request = request.map_err(|error| error.to_string())?;
        request.headers_mut().extend(self.peer.headers.clone());
        let answer = timeout(POST_TIMEOUT, client.exchange(request)).await;
        let answer = answer.map_err(|_| format!("no answer within {POST_TIMEOUT:?}"))?.map_err(|error| {
            let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
            root.map_or(error.to_string(), |root| format!("{error}: {root}"))
        })?;
        if !answer.status.is_success() {
            return Err(format!(
                "{}: {}",
                answer.status,
                self.peer.secrets.quote(&String::from_utf8_lossy(&answer.body))
            ));
        }
        self.client = Some(client);
        Ok(())
    }
}

fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}
