//! Logs when a problem with the back end begins and when it ends, but not every export in between.

use tracing::{debug, info, warn};

use super::failure::{CHECK_LOG, Failure};
use crate::output::net::destination::Secrets;

/// How one export went.
#[derive(Default)]
pub(super) struct ExportOutcome {
    /// The first failure, if several requests failed.
    pub(super) failure: Option<Failure>,
    pub(super) dropped_points: u64,
    rejected_points: u64,
    /// The first message that came with a success.
    success_message: String,
}

impl ExportOutcome {
    pub(super) fn note_success(&mut self, rejected_points: u64, success_message: String) {
        // The reason for a rejection matters more than an earlier warning.
        if self.success_message.is_empty() || (self.rejected_points == 0 && rejected_points > 0) {
            self.success_message = success_message;
        }
        self.rejected_points += rejected_points;
    }
}

#[derive(Default)]
pub(super) struct ExportLog {
    endpoint: String,
    secrets: Secrets,
    failed_exports: u64,
    /// The advice that has been logged in this outage. A failure is logged again if it calls for other advice, but not
    /// if only its wording differs.
    advised: Vec<&'static str>,
    rejecting: bool,
    warned: bool,
}

impl ExportLog {
    pub(super) fn new(endpoint: String, secrets: Secrets) -> Self {
        Self { endpoint, secrets, ..Self::default() }
    }

    /// An outage carries on under the new log, so that its end is logged.
    pub(super) fn replace_with(&mut self, new: Self) {
        *self = Self { failed_exports: self.failed_exports, ..new };
    }

    pub(super) fn record(&mut self, outcome: &ExportOutcome) {
        let endpoint = self.endpoint.as_str();
        let &ExportOutcome { dropped_points, rejected_points, .. } = outcome;
        let quote = |text: &str| (!text.is_empty()).then(|| self.secrets.quote(text));

        if let Some(Failure { cause, server_message, next_step, .. }) = &outcome.failure {
            self.failed_exports += 1;
            if self.advised.contains(next_step) {
                debug!(endpoint, cause, answer = quote(server_message), dropped_points, "OTLP export failed again");
            } else {
                self.advised.push(next_step);
                warn!(endpoint, cause, answer = quote(server_message), dropped_points, next_step, "OTLP export failed");
            }
        } else if self.failed_exports > 0 {
            info!(endpoint, failed_exports = self.failed_exports, "OTLP export works again");
            self.failed_exports = 0;
            self.advised.clear();
        }

        let answer = quote(&outcome.success_message);
        if rejected_points > 0 {
            if !std::mem::replace(&mut self.rejecting, true) {
                warn!(
                    endpoint,
                    rejected_points,
                    answer,
                    next_step = CHECK_LOG,
                    "the OTLP back end rejects some points"
                );
            }
        } else if outcome.failure.is_none() {
            if std::mem::take(&mut self.rejecting) {
                info!(endpoint, "the OTLP back end accepts every point again");
            }
            if !std::mem::replace(&mut self.warned, answer.is_some()) && answer.is_some() {
                warn!(endpoint, answer, "the OTLP back end accepts every point, with a warning");
            }
        }
    }
}
