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
    incident::History,
    report::{ActorQuery, Filter, HistoryView, View},
};

/// How often the screen gets new figures. Any faster, and they would change before they can be read.
const EVERY: Duration = Duration::from_millis(500);

/// What the screen needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Request {
    pub(super) query: ActorQuery,
    /// Whose history to bring.
    pub(super) detail: Option<Filter>,
}

#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub(super) view: View,
    pub(super) history: Option<HistoryView>,
}

pub(super) struct Feed {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    requests: mpsc::Sender<Request>,
    request: Request,
}

impl Feed {
    pub(super) fn start(config: Config, request: Request) -> io::Result<Self> {
        let ((publish, snapshots), (requests, asked)) = (watch::channel(Arc::default()), mpsc::channel());
        let first = request.clone();
        thread::Builder::new().name("actorscope-poll".into()).spawn(move || poll(config, first, &asked, &publish))?;
        Ok(Self { snapshots, requests, request })
    }

    pub(super) fn ask(&mut self, request: Request) {
        if request != self.request {
            self.request = request.clone();
            // If the thread has died, `next` says so.
            let _ = self.requests.send(request);
        }
    }

    /// `None` if polling has died.
    pub(super) async fn next(&mut self) -> Option<Arc<Snapshot>> {
        self.snapshots.changed().await.ok()?;
        Some(self.snapshots.borrow_and_update().clone())
    }
}

fn poll(
    mut config: Config,
    mut request: Request,
    asked: &mpsc::Receiver<Request>,
    publish: &watch::Sender<Arc<Snapshot>>,
) {
    // Somebody is watching, so a quiet app is polled as often as a busy one.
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
            due = Instant::now() + EVERY;
            publish.send_replace(Arc::new(snapshot(&collector, &request)));
        }
        match asked.recv_timeout(sleep.min(due.saturating_duration_since(Instant::now()))) {
            Ok(next) => (request, is_new_request) = (asked.try_iter().last().unwrap_or(next), true),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn snapshot(collector: &MailboxMetricsCollector, request: &Request) -> Snapshot {
    let history =
        request.detail.as_ref().map(|whose| collector.history().lock().view(whose, History::LAST_MINUTE, 0, 1));
    Snapshot { view: collector.report().view(), history }
}
