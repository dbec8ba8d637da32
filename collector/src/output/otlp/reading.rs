//! The value of one point, and the arithmetic that deltas need.

use serde::{Deserialize, Serialize};

use crate::report::{Histogram, Value};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Reading {
    Gauge(f64),
    Counter(u64),
    Histogram(#[serde(serialize_with = "Histogram::save", deserialize_with = "Histogram::load")] Box<Histogram>),
}

impl Reading {
    pub(super) fn of(value: Value<'_>) -> Self {
        match value {
            Value::Gauge(level) => Self::Gauge(level),
            Value::Counter(count) => Self::Counter(count),
            Value::Histogram(histogram) => Self::Histogram(Box::new(histogram.clone())),
        }
    }

    /// How much it has counted. A gauge counts nothing.
    pub(super) fn count(&self) -> u64 {
        match self {
            Self::Gauge(_) => 0,
            Self::Counter(count) => *count,
            Self::Histogram(histogram) => histogram.count(),
        }
    }

    /// A reading of the same kind that has counted nothing.
    pub(super) fn zero(&self) -> Self {
        match self {
            Self::Gauge(_) => Self::Gauge(0.0),
            Self::Counter(_) => Self::Counter(0),
            Self::Histogram(_) => Self::Histogram(Box::default()),
        }
    }

    pub(super) fn add(&mut self, more: &Self) {
        match (self, more) {
            (Self::Counter(count), Self::Counter(more)) => *count = count.saturating_add(*more),
            (Self::Histogram(histogram), Self::Histogram(more)) => histogram.add(more),
            _ => {}
        }
    }

    /// What has been counted since `earlier`, or `None` if that is not an earlier reading of the same total.
    pub(super) fn since(&self, earlier: &Self) -> Option<Self> {
        match (self, earlier) {
            (Self::Counter(count), Self::Counter(earlier)) => count.checked_sub(*earlier).map(Self::Counter),
            (Self::Histogram(histogram), Self::Histogram(earlier)) => {
                Some(Self::Histogram(Box::new(histogram.since(earlier)?)))
            }
            _ => None,
        }
    }
}
