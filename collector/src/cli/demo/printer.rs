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
    /// The news since the last call. An alert's runbook is printed the first time.
    pub(super) fn news(&mut self, alerts: &[Alert]) -> String {
        let mut earlier = std::mem::replace(&mut self.firing, alerts.iter().map(|it| (it.id(), it.clone())).collect());
        let headline =
            |alert: &Alert| format!("{} ({}): {}", alert.name(), alert.severity().as_str(), printable(alert.summary()));
        let mut news = String::new();
        for alert in alerts.iter().filter(|alert| earlier.remove(&alert.id()).is_none()) {
            news += &self.runbook(alert.name());
            let _ = writeln!(news, "\nFIRING {}\n  {}", headline(alert), printable(alert.description()));
            let _ = alert.0.cause.map(|cause| writeln!(news, "  cause: {}", cause.as_str()));
            let _ = writeln!(news, "  runbook: {}", alert.runbook_url());
        }
        earlier.values().fold(news, |news, alert| format!("{news}\nRESOLVED {}\n", headline(alert)))
    }

    /// Empty if it has been shown.
    pub(super) fn runbook(&mut self, alert: &str) -> String {
        let page = runbook::find(alert).ok().filter(|_| self.runbooks_shown.insert(alert.into()));
        page.iter()
            .flat_map(|text| text.lines())
            .map(|line| format!("\n│ {line}"))
            .chain(page.map(|_| "\n".into()))
            .collect()
    }
}
