//! One series as the back end knows it, with the point that the present export has for it.

use std::sync::Arc;

use super::{reading::Reading, resource::AppResource};
use crate::report::Metric;

/// Follows each label value. UTF-8 never holds this byte.
const TERMINATOR: u8 = 0xff;

#[derive(Clone)]
pub(super) struct Stream {
    pub(super) origin: Arc<AppResource>,
    /// Origins are numbered as they appear, since numbers are quicker to compare.
    pub(super) origin_number: u64,
    pub(super) metric: &'static Metric,
    /// All in one allocation, since a process may have 50,000 streams.
    pub(super) label_values: Box<[u8]>,
    /// When a cumulative total was zero.
    pub(super) since_ns: u64,
    /// For a cumulative total, `since_ns`, unless a step of the wall clock put that out of order. For a delta, the end
    /// of the one before.
    pub(super) start_ns: u64,
    pub(super) time_ns: u64,
    /// `None` is an end mark. A delta holds all that no request has taken yet.
    pub(super) reading: Option<Reading>,
    pub(super) turn: Turn,
    pub(super) fate: Fate,
    /// Whether any request has held it. One that failed counts, since it may have been stored all the same.
    pub(super) was_sent: bool,
    /// In how many exports the back end has refused it since it was live.
    pub(super) refusals: u8,
}

/// The parts of an export, in order. No request holds points of two parts, or of two timestamps.
///
/// Prometheus refuses a whole request for one point that is older than the last of its series. Each of a resource's
/// timestamps also goes into the series `target_info`. So timestamps must never go back from one request to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    /// A delta that the back end may have already. It goes again unchanged, so that it can be known for a duplicate.
    Repeat,
    /// The last point of a process whose successor has another resource. If the two differ only in, say, their
    /// versions, they are the same series to Prometheus, so this point is stamped one tick early.
    Replaced,
    /// The last point of any other series that has vanished: an end mark, or the rest of a delta.
    Ended,
    Live,
}

/// What has become of a point in the present export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It was not sent, or the back end was not there to take it.
    Undelivered,
    /// The back end answered that it will not take the request.
    Refused,
    /// The request left, and nothing tells whether it was stored.
    InDoubt,
    /// It must not be sent again.
    Delivered,
}

impl Stream {
    /// A stream that has yet to get its reading and its turn.
    pub(super) fn new(
        (origin, origin_number): (Arc<AppResource>, u64),
        metric: &'static Metric,
        label_values: Box<[u8]>,
        start_ns: u64,
    ) -> Self {
        Self {
            origin,
            origin_number,
            metric,
            label_values,
            since_ns: start_ns,
            start_ns,
            time_ns: start_ns,
            reading: None,
            turn: Turn::Ended,
            fate: Fate::Undelivered,
            was_sent: false,
            refusals: 0,
        }
    }

    pub(super) fn pack(label_values: &[impl AsRef<str>]) -> Box<[u8]> {
        let mut packed = Vec::with_capacity(label_values.iter().map(|value| value.as_ref().len() + 1).sum());
        for value in label_values {
            packed.extend_from_slice(value.as_ref().as_bytes());
            packed.push(TERMINATOR);
        }
        packed.into()
    }

    /// Each label's name and value, which may be empty.
    pub(super) fn labels(&self) -> impl Iterator<Item = (&'static str, String)> {
        let values = self.label_values.split(|&byte| byte == TERMINATOR);
        self.metric.label_names().zip(values.map(|value| String::from_utf8_lossy(value).into()))
    }

    pub(super) fn key(&self) -> (u64, &'static str, &[u8]) {
        (self.origin_number, self.metric.name, &self.label_values)
    }

    pub(super) fn has_counts(&self) -> bool {
        self.reading.as_ref().is_some_and(|reading| reading.count() > 0)
    }
}
