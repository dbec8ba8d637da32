//! The parts that the alerts' PromQL is written from.

use super::rise::LONGEST_OUTAGE;
use crate::{
    report::{Metric, Scope, catalog},
    text::format::exact_time,
};

pub(super) const USER_QUEUE: &str = r#"queue_kind="user""#;

/// Selects series for one rule.
pub(crate) struct Selector {
    /// The matchers that choose the rule's actor types.
    pub(crate) types: Vec<String>,
    /// The rule's window, such as `5m`.
    pub(crate) window: String,
    pub(crate) window_seconds: f64,
}

impl Selector {
    pub(crate) fn select(&self, metric: &Metric, matchers: &[&str]) -> String {
        let matchers = Vec::from_iter(matchers.iter().copied().chain(self.types.iter().map(String::as_str)));
        if matchers.is_empty() { metric.name.into() } else { format!("{}{{{}}}", metric.name, matchers.join(", ")) }
    }

    /// Drops the metric's own labels, which leaves the actor's and those that the deployment adds.
    pub(super) fn of_actor(&self, metric: &Metric, matchers: &[&str]) -> String {
        format!("max without ({}) ({})", metric.labels.join(", "), self.select(metric, matchers))
    }

    /// How far a counter has risen in the window, at least. `increase` extrapolates, and would make three crashes of two.
    ///
    /// An actor type's counter lives in the app, so what it gained before its first sample or during an outage counts too.
    pub(super) fn rise(&self, metric: &Metric, matchers: &[&str]) -> String {
        let (Self { window, window_seconds: seconds, .. }, count) = (self, self.select(metric, matchers));
        let sampled = format!("({count} - min_over_time({count}[{window}]))");
        if metric.scope != Scope::ActorType {
            return sampled;
        }
        let before_window =
            |series| format!("last_over_time({series}[{}] offset {window})", exact_time(LONGEST_OUTAGE));
        let (earlier, last_seen) = (before_window(&*count), before_window(catalog::PROCESS_LAST_SEEN_TIME.name));
        let started = catalog::PROCESS_START_TIME.name;
        let of_process = format!("ignoring ({})", [&["actor_type"], metric.labels].concat().join(", "));
        let lines = [
            "# The process is younger than the window, or the type is, so all of the count is recent.".into(),
            format!("{count} and {of_process} {started} > time() - {seconds}"),
            format!("or ({count} unless {earlier})"),
            format!("  and {of_process} {started} offset {window}"),
            "# The rise across an outage, divided by the number of windows that it took.".into(),
            format!("or ({count} - ("),
            format!("    {earlier}"),
            format!("    unless {of_process} {started} > {last_seen}"),
            format!("  ) or {count})"),
            format!("  / {of_process} group_left () ceil((time() - {last_seen}) / {seconds})"),
            format!("  > {sampled}"),
            format!("or {sampled}"),
        ];
        format!("(\n  {}\n)", lines.join("\n  "))
    }
}
