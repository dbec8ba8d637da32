//! Expectations about metrics, written one a line as a selector and a claim:
//!
//! ```text
//! mailbox_enqueued_total{actor_type="orders"} 5
//! mailbox_stalled_seconds{pid="o-1"} >= 0.2
//! mailbox_capacity{actor_type="jobs"} absent
//! ```
//!
//! Unless the claim is `absent`, the selector must match exactly one series.

use crate::{Metrics, eventually, metrics::split};

/// Somewhere that metrics arrive.
pub trait Source {
    /// The source's name in the message of a failed test.
    fn name(&self) -> String;

    /// What it shows now.
    fn metrics(&self) -> Metrics;

    /// Waits until one reading meets all the expectations, and returns that reading.
    #[track_caller]
    fn expect(&self, expectations: &str) -> Metrics {
        eventually(&format!("{} to meet expectations", self.name()), || {
            let metrics = self.metrics();
            metrics.meet(expectations).map(|()| metrics)
        })
    }
}

impl Metrics {
    /// Fails the test unless this very reading meets all the expectations.
    #[track_caller]
    pub fn assert(&self, expectations: &str) {
        if let Err(unmet) = self.meet(expectations) {
            panic!("{unmet}");
        }
    }

    fn meet(&self, expectations: &str) -> Result<(), String> {
        let lines = expectations.lines().map(str::trim).filter(|line| !line.is_empty());
        let unmet: String = lines.filter_map(|line| self.unmet(line)).collect();
        if unmet.is_empty() { Ok(()) } else { Err(format!("{unmet}among\n{self}")) }
    }

    fn unmet(&self, line: &str) -> Option<String> {
        let (name, labels, claim) = split(line).unwrap_or_else(|| panic!("this has no selector: {line}"));
        let number = |text: &str| text.parse::<f64>().unwrap_or_else(|_| panic!("this has no claim: {line}"));
        let found = self.matching(name, &labels);
        let holds = match claim.split_once(' ') {
            None if claim == "absent" => found.is_empty(),
            Some((">=", least)) => matches!(found[..], [value] if value >= number(least)),
            Some(("<=", most)) => matches!(found[..], [value] if value <= number(most)),
            _ => found == [number(claim)],
        };
        (!holds).then(|| format!("expected {line}, but found {found:?}\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"
# TYPE nexus_actor_mailboxes gauge
nexus_actor_mailboxes{actor_type="a\"b\\c\nd",process="web"} 2
nexus_actor_mailboxes{actor_type="plain",process="web"} 2
"#;

    #[test]
    fn a_claim_holds_only_for_one_series_with_a_fitting_value() {
        let metrics = Metrics::parse(TEXT);
        assert_eq!(metrics.iter().next().unwrap().1["actor_type"], "a\"b\\c\nd");
        for (claim, holds) in
            [("2", true), ("3", false), (">= 2", true), (">= 3", false), ("<= 2", true), ("<= 1", false)]
        {
            assert_eq!(metrics.meet(&format!(r#"mailboxes{{actor_type="plain"}} {claim}"#)).is_ok(), holds, "{claim}");
            assert!(metrics.meet(&format!("mailboxes {claim}")).is_err(), "two series match");
            assert!(metrics.meet(&format!("process_up {claim}")).is_err(), "none matches");
        }
        assert!(metrics.meet("process_up absent").is_ok());
        assert!(metrics.meet("process_up absent\nmailboxes absent").is_err());
    }

    #[test]
    #[should_panic(expected = "a series comes twice")]
    fn a_duplicate_series_fails_the_test() {
        Metrics::parse(&TEXT.repeat(2));
    }
}
