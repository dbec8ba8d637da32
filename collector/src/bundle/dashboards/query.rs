//! PromQL that reads scraped and OTLP-fed data alike: it selects by the series' own labels, never by `job` or `le`.

/// The labels that identify a subject, such as an actor or an actor type. Each is also the name of a dashboard
/// variable.
#[derive(Clone, Copy)]
pub(super) struct Scope(pub(super) &'static [&'static str]);

pub(super) const PROCESS: Scope = Scope(&["actor_system", "process"]);
pub(super) const TYPE: Scope = Scope(&["actor_system", "process", "actor_type"]);
pub(super) const ACTOR: Scope = Scope(&["actor_system", "process", "actor_type", "pid"]);

pub(super) const USER: &str = r#"queue_kind="user""#;
pub(super) const P95: &str = r#"percentile="p95""#;

impl Scope {
    /// Selects the series of a metric that match the dashboard's variables. `metric` is the name without its prefix.
    pub(super) fn select(self, metric: &str, matchers: &[&str]) -> String {
        let chosen = self.0.iter().map(|label| format!(r#"{label}=~"${label}""#));
        let matchers: Vec<_> = chosen.chain(matchers.iter().map(|&matcher| matcher.into())).collect();
        format!("nexus_actor_{metric}{{{}}}", matchers.join(", "))
    }

    pub(super) fn rate(self, metric: &str, matchers: &[&str]) -> String {
        rate(&self.select(metric, matchers))
    }

    /// How much a counter rose in the dashboard's time range.
    pub(super) fn rise(self, metric: &str) -> String {
        format!("increase({}[$__range])", self.select(metric, &[]))
    }

    /// Reduces `series` to one series for each subject. This drops the labels that the back end adds, so a join still
    /// works while two targets report the same actor.
    pub(super) fn each(self, series: &str) -> String {
        max_by(&self.labels(), series)
    }

    pub(super) fn labels(self) -> String {
        self.0.join(", ")
    }

    pub(super) fn length(self) -> String {
        self.select("mailbox_queue_length", &[USER])
    }

    pub(super) fn dwell_p95(self) -> String {
        self.select("mailbox_queue_dwell_percentile_seconds", &[USER, P95])
    }

    /// Selects the current stalls. It compares with 1, because an output that cannot end a series gives a finished
    /// stall another value.
    pub(super) fn stalls(self, matchers: &[&str]) -> String {
        format!("({} == 1)", self.select("stall_info", matchers))
    }

    /// The used share of each bounded mailbox.
    pub(super) fn fullness(self) -> String {
        format!("{} / {}", ACTOR.each(&self.length()), ACTOR.each(&self.select("mailbox_capacity", &[])))
    }
}

pub(super) fn rate(counter: &str) -> String {
    format!("rate({counter}[$__rate_interval])")
}

pub(super) fn sum_by(labels: &str, series: &str) -> String {
    format!("sum by ({labels}) ({series})")
}

pub(super) fn max_by(labels: &str, series: &str) -> String {
    format!("max by ({labels}) ({series})")
}

/// A quantile of the buckets' rates, summed first, for each combination of `labels`.
pub(super) fn quantile(share: f64, labels: &[&str], rates: &str) -> String {
    format!("histogram_quantile({share}, {})", sum_by(&[labels, &["le"]].concat().join(", "), rates))
}
