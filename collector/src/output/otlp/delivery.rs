//! Takes one export to the back end, request by request: retries, throttling and splitting, all within a deadline.

use std::{ops::Range, sync::Arc, time::Duration};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsPartialSuccess;
use prost::Message;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    ExportStats,
    encode::Encoder,
    failure::{Failure, Remedy},
    log::ExportOutcome,
    stream::{Fate, Stream, Turn},
    transport::Transport,
};

/// The largest request, before compression. gRPC servers usually accept 4 MiB, but some hosted back ends only a
/// decimal megabyte.
pub(super) const MAX_REQUEST_BYTES: usize = 1_000_000;
/// How many exports in a row end early because a repeated delta is refused. Once newer points have passed it, it is lost.
const EXPORTS_HELD_BY_A_REPEAT: u8 = 2;
/// A lower limit learned from refusals is forgotten after this long, in case the back end has changed.
const LEARNED_LIMIT_LIFE: Duration = Duration::from_secs(600);
const FIRST_BACK_OFF: Duration = Duration::from_millis(200);
/// The longest wait, so that one mistaken `Retry-After` cannot silence the collector for a day.
const MAX_WAIT: Duration = Duration::from_secs(300);

/// The deadline and the number of retries for one export.
#[derive(Clone, Copy)]
pub(super) struct ExportTerms {
    pub(super) deadline: Instant,
    /// How often each request may be sent again.
    pub(super) retries: u32,
}

pub(super) struct Delivery<T> {
    transport: T,
    encoder: Encoder,
    stats: Arc<ExportStats>,
    throttled_until: Option<Instant>,
    learned_limit: Option<(usize, Instant)>,
    /// Where the last export was cut short, among the points with its own timestamp. The next export starts there, so
    /// that every stream eventually reaches a slow back end.
    resume_at: usize,
    /// How many exports have ended at a refused repeat since one last got past the repeats.
    held_exports: u8,
}

impl<T: Transport> Delivery<T> {
    pub(super) fn new(transport: T, encoder: Encoder, stats: Arc<ExportStats>) -> Self {
        Self { transport, encoder, stats, throttled_until: None, learned_limit: None, resume_at: 0, held_exports: 0 }
    }

    pub(super) fn set_transport(&mut self, transport: T) {
        (self.transport, self.learned_limit) = (transport, None);
    }

    /// Waits for as long as the back end last asked.
    pub(super) async fn wait_out_throttling(&mut self) {
        if let Some(until) = self.throttled_until.take() {
            sleep_until(until).await;
        }
    }

    /// Sends every stream, and notes its fate. May be cancelled at any point.
    pub(super) async fn export(&mut self, streams: &mut [Stream], terms: ExportTerms) -> ExportOutcome {
        self.learned_limit.take_if(|(_, learned)| learned.elapsed() >= LEARNED_LIMIT_LIFE);
        // The points with earlier timestamps always go first.
        let (early, total) = (streams.partition_point(|stream| stream.turn < Turn::Ended), streams.len());
        let first = (early + self.resume_at).min(total);
        let mut outcome = ExportOutcome::default();
        let (mut delivered, mut resume_at) = (0, 0);
        'export: for mut rest in [0..early, first..total, early..first] {
            while !rest.is_empty() {
                let (sent, result) = self.send(streams, rest.clone(), terms).await;
                rest.start = sent.end;
                let is_repeat = streams[sent.start].turn == Turn::Repeat;
                if !is_repeat {
                    self.held_exports = 0;
                }
                match result {
                    Ok(partial) => {
                        let rejected = partial.rejected_data_points.clamp(0, sent.len() as i64) as u64;
                        self.stats.succeeded(sent.len() as u64 - rejected, rejected);
                        outcome.note_success(rejected, partial.error_message);
                        delivered += sent.len();
                    }
                    Err(failure) => {
                        self.stats.failed();
                        // A refusal may apply only to these points, so the export goes on. Any other failure would hit
                        // the next request too.
                        let is_refused = failure.remedy == Remedy::GiveUp;
                        let is_held = is_refused && is_repeat && self.held_exports < EXPORTS_HELD_BY_A_REPEAT;
                        self.held_exports += u8::from(is_held);
                        outcome.failure.get_or_insert(failure);
                        if is_held || !is_refused {
                            let reached = sent.start.checked_sub(early).filter(|_| delivered > 0);
                            resume_at = reached.unwrap_or(self.resume_at);
                            break 'export;
                        }
                    }
                }
            }
        }
        self.resume_at = resume_at;
        outcome.dropped_points = (total - delivered) as u64;
        self.stats.dropped(outcome.dropped_points);
        outcome
    }

    /// Sends one request from the front of `rest` until its result is final. Returns the streams that it held.
    async fn send(
        &mut self,
        streams: &mut [Stream],
        mut rest: Range<usize>,
        terms: ExportTerms,
    ) -> (Range<usize>, Result<ExportMetricsPartialSuccess, Failure>) {
        let usual_limit = self.learned_limit.map_or(MAX_REQUEST_BYTES, |(bytes, _)| bytes);
        let mut limit = usual_limit;
        let mut retries = 0;
        let mut back_off = FIRST_BACK_OFF;
        loop {
            // Encoding again for a retry costs less than copying every request in case it needs one.
            let (request, count) = self.encoder.request(&streams[rest.clone()], limit);
            let bytes = request.encoded_len();
            rest.end = rest.start + count;
            let sent = &mut streams[rest.clone()];
            // If any of these points is in doubt, the first one is: every attempt starts at the front.
            let was_in_doubt = sent[0].fate == Fate::InDoubt;
            // This comes before the request leaves, so that it holds even if the export is cancelled.
            set_fate(sent, Fate::InDoubt);
            let failure = match timeout_at(terms.deadline, self.transport.attempt(request)).await {
                Ok(Ok(response)) => {
                    if limit < usual_limit {
                        self.learned_limit = Some((limit, Instant::now()));
                    }
                    set_fate(sent, Fate::Delivered);
                    return (rest, Ok(response.partial_success.unwrap_or_default()));
                }
                Ok(Err(failure)) => failure,
                Err(_) => return (rest, Err(Failure::timeout("the export ran out of time"))),
            };
            match (failure.may_be_stored, failure.remedy) {
                // A back end that always answers in this way would get every delta twice.
                (true, Remedy::GiveUp) => set_fate(sent, Fate::Delivered),
                (false, Remedy::GiveUp) if !was_in_doubt => set_fate(sent, Fate::Refused),
                (false, _) if !was_in_doubt => set_fate(sent, Fate::Undelivered),
                _ => {}
            }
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

fn set_fate(streams: &mut [Stream], fate: Fate) {
    streams.iter_mut().for_each(|stream| (stream.fate, stream.was_sent) = (fate, true));
}

/// Adds jitter, so that many collectors do not retry at once. It only lengthens the wait, so a wait that the back end
/// asked for is respected.
fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(1.0 + fastrand::f64() / 2.0)
}
