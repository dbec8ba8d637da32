//! Sends the start and the end of each incident as an OTLP log record, through `opentelemetry-otlp`.
//!
//! `record` says what a record holds, and `channel` makes one attempt to send it. None of this touches the metrics' export.

mod channel;
mod record;

use std::time::Duration;

use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

pub(crate) use self::channel::LogBackend;
use super::failure::{Failure, Remedy};
use crate::incident::{Event, EventSender};

/// The most records that wait for a back end that is down. Later ones are dropped.
const MAX_WAITING: usize = 500;
/// The least and the most time between two attempts, and the most that a back end may ask for.
const RETRY_GAPS: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(30), Duration::from_mins(5)];
/// How long a collector that is stopping tries to send what waits.
const LAST_ATTEMPTS: Duration = Duration::from_secs(2);
const IF_REFUSED: &str = "if the back end takes only metrics, set otlp.logs to false; otherwise check the credentials, or \
                          set OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";

pub(crate) struct LogExporter {
    events: mpsc::Receiver<Event>,
    /// A reload replaces it. With `None`, nothing is sent.
    backend: watch::Receiver<Option<LogBackend>>,
    /// The last attempt failed, and the log has said so. One line is all that a back end which takes no logs costs.
    is_failing: bool,
}

impl LogExporter {
    pub(crate) fn new(backend: watch::Receiver<Option<LogBackend>>) -> (Self, EventSender) {
        let (sender, events) = mpsc::channel(MAX_WAITING);
        (Self { events, backend, is_failing: false }, sender)
    }

    /// Runs until the sender of the events has been dropped and all are sent, or until soon after `stop`.
    pub(crate) async fn run(mut self, stop: impl Future<Output = ()>) {
        let send_all = async {
            while let Some(event) = self.events.recv().await {
                let mut gap = RETRY_GAPS[0];
                while let Some(asked) = self.attempt(&event).await {
                    sleep(asked.clamp(gap, RETRY_GAPS[2])).await;
                    gap = (gap * 2).min(RETRY_GAPS[1]);
                }
            }
        };
        tokio::select! {
            () = send_all => {}
            () = async { stop.await; sleep(LAST_ATTEMPTS).await } => {}
        }
    }

    /// If the record is to be sent again, returns how long the back end has asked to be left alone.
    async fn attempt(&mut self, event: &Event) -> Option<Duration> {
        let backend = self.backend.borrow().clone()?;
        let (outcome, endpoint) = (backend.send(event).await, backend.shown());
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        let Err(Failure { remedy, cause, server_message, next_step, .. }) = outcome else {
            if was_failing {
                tracing::info!(endpoint, "incidents are sent as OTLP logs again");
            }
            return None;
        };
        let asked = match remedy {
            Remedy::Retry => Some(Duration::ZERO),
            Remedy::RetryAfter(wait) => Some(wait),
            Remedy::Split | Remedy::GiveUp => None,
        };
        if !was_failing {
            let answer = Some(server_message).filter(|it| !it.is_empty());
            let next_step = if asked.is_some() { next_step } else { IF_REFUSED };
            tracing::warn!(endpoint, cause, answer, next_step, "cannot send incidents as OTLP logs");
        }
        asked
    }
}
