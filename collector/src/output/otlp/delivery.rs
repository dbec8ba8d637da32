//! Takes one export to the back end, request by request: retries, throttling and splitting, all within a deadline.

use std::{ops::Range, sync::Arc, time::Duration};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsPartialSuccess;
use prost::Message;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    ExportStats, encode,
    failure::{CHECK_SPEED, Failure, Remedy},
    log::ExportOutcome,
    streams::ExportedStreams,
    transport::Transport,
};

/// The largest request, before compression. gRPC servers usually accept at most 4 MiB.
pub(super) const MAX_REQUEST_BYTES: usize = 1 << 20;
/// A lower limit learned from refusals is forgotten after this long, in case the back end has changed.
const LEARNED_LIMIT_LIFE: Duration = Duration::from_secs(600);
const FIRST_BACK_OFF: Duration = Duration::from_millis(200);
/// The longest wait, so that one mistaken `Retry-After` cannot silence the collector for a day.
const MAX_WAIT: Duration = Duration::from_secs(300);

/// The timestamp, the deadline and the number of retries for one export.
#[derive(Clone, Copy)]
pub(super) struct ExportTerms {
    pub(super) now_ns: u64,
    pub(super) deadline: Instant,
    /// How often each request may be sent again.
    pub(super) retries: u32,
}

pub(super) struct Delivery<T> {
    transport: T,
    stats: Arc<ExportStats>,
    throttled_until: Option<Instant>,
    learned_limit: Option<(usize, Instant)>,
    /// The stream at which the last export was cut short. The next export starts there, so that every stream eventually
    /// reaches a slow back end.
    resume_at: usize,
}

impl<T: Transport> Delivery<T> {
    pub(super) fn new(transport: T, stats: Arc<ExportStats>) -> Self {
        Self { transport, stats, throttled_until: None, learned_limit: None, resume_at: 0 }
    }

    /// Waits for as long as the back end last asked.
    pub(super) async fn wait_out_throttling(&mut self) {
        if let Some(until) = self.throttled_until.take() {
            sleep_until(until).await;
        }
    }

    /// Sends every stream. May be cancelled at any point.
    pub(super) async fn export(&mut self, streams: &mut ExportedStreams, terms: ExportTerms) -> ExportOutcome {
        self.learned_limit.take_if(|(_, learned)| learned.elapsed() >= LEARNED_LIMIT_LIFE);
        let total = streams.all().len();
        let first = std::mem::take(&mut self.resume_at).min(total);
        let mut outcome = ExportOutcome::default();
        let mut delivered = 0;
        'export: for mut rest in [first..total, 0..first] {
            while !rest.is_empty() {
                let (sent, result) = self.send(streams, rest.clone(), terms).await;
                rest.start = sent.end;
                match result {
                    Ok(partial) => {
                        let rejected = partial.rejected_data_points.clamp(0, sent.len() as i64) as u64;
                        self.stats.succeeded(sent.len() as u64 - rejected, rejected);
                        outcome.note_success(rejected, partial.error_message);
                        delivered += sent.len();
                        streams.mark_delivered(sent);
                    }
                    Err(failure) => {
                        self.stats.failed();
                        // A refusal may apply only to these points, so the export goes on. Any other failure would hit
                        // the next request too.
                        let go_on = failure.remedy == Remedy::GiveUp;
                        outcome.failure.get_or_insert(failure);
                        if !go_on {
                            self.resume_at = if delivered > 0 { sent.start } else { first };
                            break 'export;
                        }
                    }
                }
            }
        }
        outcome.dropped_points = (total - delivered) as u64;
        self.stats.dropped(outcome.dropped_points);
        outcome
    }

    /// Sends one request from the front of `rest` until its result is final. Returns the streams that it held.
    async fn send(
        &mut self,
        streams: &mut ExportedStreams,
        mut rest: Range<usize>,
        terms: ExportTerms,
    ) -> (Range<usize>, Result<ExportMetricsPartialSuccess, Failure>) {
        let usual_limit = self.learned_limit.map_or(MAX_REQUEST_BYTES, |(bytes, _)| bytes);
        let mut limit = usual_limit;
        let mut retries = 0;
        let mut back_off = FIRST_BACK_OFF;
        loop {
            // Encoding again for a retry costs less than copying every request in case it needs one.
            let (request, count) = encode::request(&streams.all()[rest.clone()], terms.now_ns, limit);
            let bytes = request.encoded_len();
            rest.end = rest.start + count;
            streams.mark_sent(rest.clone());
            let failure = match timeout_at(terms.deadline, self.transport.attempt(request)).await {
                Ok(Ok(response)) => {
                    if limit < usual_limit {
                        self.learned_limit = Some((limit, Instant::now()));
                    }
                    return (rest, Ok(response.partial_success.unwrap_or_default()));
                }
                Ok(Err(failure)) => failure,
                Err(_) => return (rest, Err(Failure::new(Remedy::Retry, "the export ran out of time", CHECK_SPEED))),
            };
            match failure.remedy {
                Remedy::Split if count > 1 => limit = bytes / 2,
                Remedy::Split | Remedy::GiveUp => return (rest, Err(failure)),
                Remedy::Retry | Remedy::RetryAfter(_) => {
                    if let Remedy::RetryAfter(delay) = failure.remedy {
                        back_off = back_off.max(delay).min(MAX_WAIT);
                        self.throttled_until = Some(Instant::now() + jittered(delay.min(MAX_WAIT)));
                    }
                    let wake = Instant::now() + jittered(back_off);
                    if retries == terms.retries || wake >= terms.deadline {
                        return (rest, Err(failure));
                    }
                    sleep_until(wake).await;
                    self.throttled_until = None;
                    retries += 1;
                    back_off = (back_off * 2).min(MAX_WAIT);
                }
            }
            self.stats.retried();
        }
    }
}

/// Adds jitter, so that many collectors do not retry at once. It only lengthens the wait, so a wait that the back end
/// asked for is respected.
fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(1.0 + fastrand::f64() / 2.0)
}
