//! What the demo says when an alert fires or resolves.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use crate::{
    alert::runbook,
    report::{Alert, AlertId},
    text::format::printable,
};

#[derive(Default)]
pub(super) struct AlertPrinter {
    firing: BTreeMap<AlertId, Alert>,
    runbooks_shown: BTreeSet<String>,
}

impl AlertPrinter {
    /// Describes the alerts that fired or resolved since the last call. An alert's runbook is included the first time.
    pub(super) fn changes(&mut self, alerts: &[Alert]) -> String {
        let mut earlier = std::mem::replace(&mut self.firing, alerts.iter().map(|it| (it.id(), it.clone())).collect());
        let headline =
            |alert: &Alert| format!("{} ({}): {}", alert.name(), alert.severity().as_str(), printable(alert.summary()));
        let mut changes = String::new();
        for alert in alerts.iter().filter(|alert| earlier.remove(&alert.id()).is_none()) {
            changes += &self.runbook(alert.name());
            let _ = writeln!(changes, "\nFIRING {}\n  {}", headline(alert), printable(alert.description()));
            let _ = alert.record.cause.map(|cause| writeln!(changes, "  cause: {}", cause.as_str()));
            let _ = writeln!(changes, "  runbook: {}", alert.runbook_url());
        }
        earlier.values().fold(changes, |changes, alert| format!("{changes}\nRESOLVED {}\n", headline(alert)))
    }

    /// The alert's runbook, or an empty string if it has already been shown.
    pub(super) fn runbook(&mut self, alert: &str) -> String {
        let page = runbook::find(alert).ok().filter(|_| self.runbooks_shown.insert(alert.into()));
        page.iter()
            .flat_map(|text| text.lines())
            .map(|line| format!("\n│ {line}"))
            .chain(page.map(|_| "\n".into()))
            .collect()
    }
}
