//! Polling on a thread of its own, which publishes each new report.

use std::{
    io,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::sync::watch;

use super::{poller::Poller, recorder::Recorder};
use crate::{config::Config, report::Report};

/// How often a report that waits for a crash's files looks whether they are there.
const HELD_NEWS_CHECK: Duration = Duration::from_millis(5);
/// The published report keeps alive what a tick replaces. Publishing after this many actors spares a second copy of them all.
const ACTORS_PER_TICK: usize = 5000;

#[derive(Debug, thiserror::Error)]
#[error("cannot start a thread: {0}; check the limits on threads and open files")]
pub(crate) struct ThreadError(#[from] io::Error);

/// Dropping it polls once more, flushes the export, and waits for both.
#[derive(Debug)]
pub(crate) struct Service {
    pub(crate) reports: watch::Receiver<Arc<Report>>,
    /// A report older than this means that polling has stopped.
    #[cfg_attr(
        not(any(feature = "metrics-0_25", feature = "opentelemetry-0_33")),
        expect(dead_code, reason = "feeds read it")
    )]
    pub(crate) stale_after: Duration,
    /// Closing the channel ends the polling.
    commands: Option<mpsc::Sender<Command>>,
    pub(super) threads: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
enum Command {
    Reconfigure(Box<Config>),
    /// Ends the polling with no last report.
    #[cfg(feature = "cli")]
    StopAbruptly,
}

impl Service {
    /// Polls once, and starts the threads.
    pub(super) fn start(
        mut poller: Poller,
        mut recorder: Recorder,
        stale_after: Duration,
    ) -> Result<Self, ThreadError> {
        poller.poll_all();
        recorder.record(&mut poller);
        let mut recorder = recorder.in_background()?;
        let ((publish, reports), (commands, new_commands)) =
            (watch::channel(Arc::new(poller.report())), mpsc::channel());
        let polling = spawn("actorscope-poll", move || {
            let mut published = poller.revision;
            loop {
                let mut sleep = poller.tick(ACTORS_PER_TICK);
                recorder.record(&mut poller);
                if recorder.holds_back_news() {
                    sleep = sleep.min(HELD_NEWS_CHECK);
                } else if std::mem::replace(&mut published, poller.revision) != published {
                    publish.send_replace(Arc::new(poller.report()));
                }
                match new_commands.recv_timeout(sleep) {
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    Ok(Command::Reconfigure(new)) => poller.reconfigure(new.source, new.aggregate, new.alerts),
                    #[cfg(feature = "cli")]
                    Ok(Command::StopAbruptly) => return,
                }
            }
            poller.poll_all();
            poller.save_incidents();
            recorder.record(&mut poller);
            publish.send_replace(Arc::new(poller.report().no_longer_watched()));
            // This tells the outputs to finish, while the recorder does.
            drop(publish);
            recorder.save_checkpoint(&poller);
        })?;
        Ok(Self { reports, stale_after, commands: Some(commands), threads: vec![polling] })
    }

    pub(crate) fn report(&self) -> Report {
        Report::clone(&self.reports.borrow())
    }

    /// Stops as a collector that was killed would seem to.
    #[cfg(feature = "cli")]
    pub(crate) fn stop_abruptly(self) {
        self.send(Command::StopAbruptly);
    }

    pub(super) fn reconfigure(&self, config: Config) {
        self.send(Command::Reconfigure(Box::new(config)));
    }

    /// If polling has died, the reports say so.
    fn send(&self, command: Command) {
        let _ = self.commands.as_ref().map(|commands| commands.send(command));
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.commands = None;
        for thread in self.threads.drain(..) {
            // A thread that panicked has said so already.
            let _ = thread.join();
        }
    }
}

pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, ThreadError> {
    thread::Builder::new().name(name.into()).spawn(run).map_err(ThreadError)
}

pub(crate) async fn until_closed(mut reports: watch::Receiver<Arc<Report>>) {
    while reports.changed().await.is_ok() {}
}
