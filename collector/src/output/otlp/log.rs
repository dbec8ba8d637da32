//! Logs each trouble with the back end when it begins, and its end, but not every export in between.

use tracing::{debug, info, warn};

use super::failure::{CHECK_LOG, Failure};
use crate::output::net::destination::Secrets;

/// How one export went.
#[derive(Default)]
pub(super) struct Outcome {
    /// The first, if several requests failed.
    pub(super) failure: Option<Failure>,
    pub(super) dropped_points: u64,
    rejected_points: u64,
    /// The first message that came with a success.
    remark: String,
}

impl Outcome {
    pub(super) fn note_success(&mut self, rejected_points: u64, remark: String) {
        // The reason for a rejection matters more than an earlier warning.
        if self.remark.is_empty() || (self.rejected_points == 0 && rejected_points > 0) {
            self.remark = remark;
        }
        self.rejected_points += rejected_points;
    }
}

#[derive(Default)]
pub(super) struct ExportLog {
    endpoint: String,
    secrets: Secrets,
    failed_exports: u64,
    /// The advice given in this outage. A failure that calls for other advice is news; other wording is not.
    advised: Vec<&'static str>,
    rejecting: bool,
    warned: bool,
}

impl ExportLog {
    pub(super) fn new(endpoint: String, secrets: Secrets) -> Self {
        Self { endpoint, secrets, ..Self::default() }
    }

    pub(super) fn record(&mut self, outcome: &Outcome) {
        let endpoint = self.endpoint.as_str();
        let &Outcome { dropped_points, rejected_points, .. } = outcome;
        let quote = |text: &str| (!text.is_empty()).then(|| self.secrets.quote(text));

        if let Some(Failure { cause, said, next_step, .. }) = &outcome.failure {
            self.failed_exports += 1;
            if self.advised.contains(next_step) {
                debug!(endpoint, cause, answer = quote(said), dropped_points, "OTLP export failed again");
            } else {
                self.advised.push(next_step);
                warn!(endpoint, cause, answer = quote(said), dropped_points, next_step, "OTLP export failed");
            }
        } else if self.failed_exports > 0 {
            info!(endpoint, failed_exports = self.failed_exports, "OTLP export works again");
            self.failed_exports = 0;
            self.advised.clear();
        }

        let answer = quote(&outcome.remark);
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
