//! Polls on a thread of its own, so that a key never waits for 100,000 mailboxes to be read.

use std::{
    io,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use crate::{
    Config, MailboxMetricsCollector,
    cli::view_settings::Follower,
    incident::History,
    report::{ActorQuery, Filter, HistoryView, View},
};

/// How often the screen gets new figures. Any faster, and they would change before they can be read.
const REFRESH_INTERVAL: Duration = Duration::from_millis(500);

/// What the screen needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Request {
    pub(super) query: ActorQuery,
    /// Selects the actor whose history to include.
    pub(super) detail: Option<Filter>,
}

#[derive(Debug, Default)]
pub(super) struct ScreenData {
    pub(super) view: View,
    pub(super) history: Option<HistoryView>,
}

pub(super) struct Poller {
    updates: watch::Receiver<Arc<ScreenData>>,
    requests: mpsc::Sender<Request>,
    request: Request,
}

impl Poller {
    pub(super) fn start(config: Config, follower: Option<Follower>, request: Request) -> io::Result<Self> {
        let ((publish, updates), (requests, asked)) = (watch::channel(Arc::default()), mpsc::channel());
        let first = request.clone();
        thread::Builder::new()
            .name("actorscope-poll".into())
            .spawn(move || poll(config, follower, first, &asked, &publish))?;
        Ok(Self { updates, requests, request })
    }

    pub(super) fn ask(&mut self, request: Request) {
        if request != self.request {
            self.request = request.clone();
            // If the thread has died, `next` says so.
            let _ = self.requests.send(request);
        }
    }

    /// `None` if polling has died.
    pub(super) async fn next(&mut self) -> Option<Arc<ScreenData>> {
        self.updates.changed().await.ok()?;
        Some(self.updates.borrow_and_update().clone())
    }
}

fn poll(
    mut config: Config,
    mut follower: Option<Follower>,
    mut request: Request,
    asked: &mpsc::Receiver<Request>,
    publish: &watch::Sender<Arc<ScreenData>>,
) {
    // The back-off is disabled because somebody is watching, so a quiet app is polled as often as a busy one.
    config.source.max_poll_interval = config.source.poll_interval;
    let mut collector = MailboxMetricsCollector::read_only(config);
    let (mut due, mut is_new_request) = (Instant::now(), true);
    loop {
        if std::mem::take(&mut is_new_request) {
            collector.set_query(request.query.clone());
            collector.poll();
            due = Instant::now();
        }
        let sleep = collector.tick();
        if due <= Instant::now() {
            due = Instant::now() + REFRESH_INTERVAL;
            if let Some(Ok(Some(config))) = follower.as_mut().map(Follower::changed) {
                collector.reload(config);
            }
            publish.send_replace(Arc::new(screen_data(&collector, &request)));
        }
        match asked.recv_timeout(sleep.min(due.saturating_duration_since(Instant::now()))) {
            Ok(next) => (request, is_new_request) = (asked.try_iter().last().unwrap_or(next), true),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn screen_data(collector: &MailboxMetricsCollector, request: &Request) -> ScreenData {
    let history =
        request.detail.as_ref().map(|whose| collector.history().lock().view(whose, History::LAST_MINUTE, 0, 1));
    ScreenData { view: collector.report().view(), history }
}
