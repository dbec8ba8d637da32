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
    report::{Filter, Lens},
    view::{History, HistoryView, View},
};

/// Faster, and the figures change before they can be read.
const EVERY: Duration = Duration::from_millis(500);

/// What the screen needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Wish {
    pub(super) lens: Lens,
    /// Whose history to bring.
    pub(super) detail: Option<Filter>,
}

#[derive(Debug, Default)]
pub(super) struct Picture {
    pub(super) view: View,
    pub(super) history: Option<HistoryView>,
}

pub(super) struct Feed {
    pictures: watch::Receiver<Arc<Picture>>,
    wishes: mpsc::Sender<Wish>,
    wish: Wish,
}

impl Feed {
    pub(super) fn start(config: Config, wish: Wish) -> io::Result<Self> {
        let ((publish, pictures), (wishes, asked)) = (watch::channel(Arc::default()), mpsc::channel());
        let first = wish.clone();
        thread::Builder::new().name("actorscope-poll".into()).spawn(move || poll(config, first, &asked, &publish))?;
        Ok(Self { pictures, wishes, wish })
    }

    pub(super) fn ask(&mut self, wish: Wish) {
        if wish != self.wish {
            self.wish = wish.clone();
            // If the thread has died, `next` says so.
            let _ = self.wishes.send(wish);
        }
    }

    /// `None` if polling has died.
    pub(super) async fn next(&mut self) -> Option<Arc<Picture>> {
        self.pictures.changed().await.ok()?;
        Some(self.pictures.borrow_and_update().clone())
    }
}

fn poll(config: Config, mut wish: Wish, asked: &mpsc::Receiver<Wish>, publish: &watch::Sender<Arc<Picture>>) {
    let rules = config.alerts.rules.clone();
    // Somebody is watching, so a quiet app is polled as often as a busy one.
    let mut collector = MailboxMetricsCollector::new(Config { max_poll_interval: config.poll_interval, ..config });
    let (mut due, mut is_new_wish) = (Instant::now(), true);
    loop {
        if std::mem::take(&mut is_new_wish) {
            collector.look_through(wish.lens.clone());
            collector.poll();
            due = Instant::now();
        }
        let sleep = collector.tick();
        if due <= Instant::now() {
            due = Instant::now() + EVERY;
            publish.send_replace(Arc::new(picture(&collector, &rules, &wish)));
        }
        match asked.recv_timeout(sleep.min(due.saturating_duration_since(Instant::now()))) {
            Ok(next) => (wish, is_new_wish) = (asked.try_iter().last().unwrap_or(next), true),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}

pub(super) fn picture(collector: &MailboxMetricsCollector, rules: &crate::alert::Rules, wish: &Wish) -> Picture {
    let history = wish.detail.as_ref().map(|whose| collector.history().lock().view(whose, History::LAST_MINUTE, 0, 1));
    Picture { view: View::new(&collector.report(), rules), history }
}
