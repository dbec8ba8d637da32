//! Keeps one process's series within `series_per_process`, with the least useful the first to be refused.

use crate::report::Histogram;

/// The most series that each thing can give. A test holds them against a report.
pub(super) const PROCESS_SERIES: usize = 8;
pub(super) const TYPE_SERIES: usize = 27;
pub(super) const ACTOR_SERIES: usize = 16;

/// `_other` takes in the types that are refused, so it must never be: with two dwell histograms and one of each other.
const OTHER_TYPE_SERIES: usize = TYPE_SERIES + 5 * Histogram::SERIES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// A healthy actor, or a message type's own histogram. These leave a quarter of the budget.
    Detail,
    /// An actor type's totals and histograms. These leave an eighth.
    Totals,
    /// An actor that may have to be named in a page. These leave a sixteenth.
    Trouble,
    /// The first stalled or stuck actor of its type.
    FirstStall,
    /// What `_other` has had set aside for it.
    Reserved,
}

#[derive(Debug)]
pub(super) struct SeriesBudget {
    total: usize,
    left: usize,
    pub(super) has_refused: bool,
}

impl SeriesBudget {
    pub(super) fn new(series_per_process: usize) -> Self {
        let total = series_per_process.saturating_sub(PROCESS_SERIES + OTHER_TYPE_SERIES);
        Self { total, left: total, has_refused: false }
    }

    #[must_use]
    pub(super) fn take(&mut self, series: usize, need: Need) -> bool {
        let floor = match need {
            Need::Detail => self.total / 4,
            Need::Totals => self.total / 8,
            Need::Trouble => self.total / 16,
            Need::FirstStall => 0,
            Need::Reserved => return true,
        };
        let left = self.left.checked_sub(series).filter(|&left| left >= floor);
        self.left = left.unwrap_or(self.left);
        self.has_refused |= left.is_none();
        left.is_some()
    }

    /// Whether what is kept for actors in trouble has been drawn on.
    pub(super) fn is_short(&self) -> bool {
        self.left < self.total / 8
    }

    pub(super) fn give_back(&mut self, series: usize) {
        self.left += series;
    }
}
