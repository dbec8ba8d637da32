//! The parts that the alerts' PromQL is written from.

use crate::report::Metric;

pub(super) const USER_QUEUE: &str = r#"queue_kind="user""#;

/// Selects series for one rule.
pub(crate) struct Selector {
    /// The matchers that choose the rule's actor types.
    pub(crate) types: Vec<String>,
    /// The rule's window, such as `5m`.
    pub(crate) window: String,
}

impl Selector {
    pub(super) fn select(&self, metric: &Metric, matchers: &[&str]) -> String {
        let matchers = Vec::from_iter(matchers.iter().copied().chain(self.types.iter().map(String::as_str)));
        if matchers.is_empty() { metric.name.into() } else { format!("{}{{{}}}", metric.name, matchers.join(", ")) }
    }

    /// Drops the metric's own labels, which leaves the actor's and those that the deployment adds.
    pub(super) fn of_actor(&self, metric: &Metric, matchers: &[&str]) -> String {
        format!("max without ({}) ({})", metric.labels.join(", "), self.select(metric, matchers))
    }

    /// How far a counter has risen in the window. `increase` extrapolates, and would make three crashes of two.
    pub(super) fn rise(&self, metric: &Metric, matchers: &[&str]) -> String {
        format!("({0} - min_over_time({0}[{1}]))", self.select(metric, matchers), self.window)
    }
}
