//! `actorscope bundle`: writes the bundle's files into a folder.

use std::{fs, io, path::Path};

use actorscope::Profile;

use super::console::{Outcome, print};
use crate::{alert::AlertSettings, bundle};

pub(super) fn run(profile: Profile, alerts: &AlertSettings, out: &Path) -> Outcome {
    let mut notes = String::new();
    for (name, text) in bundle::files(profile, alerts) {
        let mut path = out.join(&name);
        // An edited routing file is kept, because it holds the operator's keys, channels and routes.
        if name == bundle::ROUTING && fs::read(&path).is_ok_and(|found| found != text.as_bytes()) {
            let kept = path.clone();
            path.add_extension("new");
            notes += &format!("{} has been edited, so it was kept; ours is {}.\n", kept.display(), path.display());
        }
        write(&path, &text)
            .map_err(|error| format!("cannot write {}: {error}; choose another --out", path.display()))?;
    }
    if alerts.runbook_base.is_none() && alerts.collector_url.is_none() {
        let example = alerts.runbook_url("MailboxStalled");
        notes += &format!("Alerts link to {example}. If on-call cannot open that, set --runbook-base-url.\n");
    }
    let out = out.display();
    print(&format!(
        "Wrote the bundle for the {profile} profile.\n  \
         {out}/alert-rules/actorscope.rules.yml: add it to Prometheus' rule_files\n  \
         {out}/alert-rules/alertmanager.yml: Alertmanager's config; runbooks/PagerDuty.md says where the keys go\n  \
         {out}/dashboards/: import the JSON files into Grafana, or provision the folder\n  \
         {out}/runbooks/: also served by each collector\n{notes}",
    ))
}

/// Replaces the file atomically, so that a server which reloads it meanwhile reads the whole old or the whole new file.
fn write(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let draft = path.with_added_extension("draft");
    fs::write(&draft, text).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}
