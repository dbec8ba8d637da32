//! Keeps one process's series within `series_per_process`, with the least useful the first to be refused.

use super::Histogram;

/// The most series that one process, one actor type and one actor can give, histograms apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeriesCosts {
    pub(crate) process: usize,
    pub(crate) actor_type: usize,
    pub(crate) actor: usize,
}

/// What series are wanted for, from the least important to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Priority {
    /// A healthy actor, or a message type's own histogram. These leave a quarter of the budget.
    Detail,
    /// An actor type's totals and histograms. These leave three sixteenths.
    Totals,
    /// An actor that may have to be named in a page. These leave an eighth.
    Trouble,
    /// The first stalled or stuck actor of its type.
    FirstStall,
    /// Series that have been paid for already.
    Reserved,
}

#[derive(Debug)]
pub(super) struct SeriesBudget {
    pub(super) costs: SeriesCosts,
    total: usize,
    left: usize,
    pub(super) has_refused: bool,
}

impl SeriesBudget {
    pub(super) fn new(series_per_process: usize, costs: SeriesCosts) -> Self {
        // The type `_other` takes in the types that are refused, so its series and five histograms are set aside.
        let total = series_per_process.saturating_sub(costs.process + costs.actor_type + 5 * Histogram::SERIES);
        Self { costs, total, left: total, has_refused: false }
    }

    #[must_use]
    pub(super) fn take(&mut self, series: usize, priority: Priority) -> bool {
        let floor = match priority {
            Priority::Detail => self.total / 4,
            Priority::Totals => self.total / 16 * 3,
            Priority::Trouble => self.total / 8,
            Priority::FirstStall => 0,
            Priority::Reserved => return true,
        };
        let left = self.left.checked_sub(series).filter(|&left| left >= floor);
        self.left = left.unwrap_or(self.left);
        self.has_refused |= left.is_none();
        left.is_some()
    }

    /// Whether the share that is kept for actors in trouble is partly in use.
    pub(super) fn is_short(&self) -> bool {
        self.left < self.total / 16 * 3
    }

    pub(super) fn give_back(&mut self, series: usize) {
        self.left += series;
    }
}
