//! The list of incidents, as plain lines.

use std::{sync::Arc, time::Duration};

use crate::{
    output::document::how_long,
    report::{IncidentSummary, UnixTime},
    text::{
        columns::padded,
        format::{printable, time},
    },
};

pub(super) fn to_text(incidents: &[Arc<IncidentSummary>]) -> String {
    let now = UnixTime::now();
    let row = |incident: &Arc<IncidentSummary>| {
        let lasted = Some(how_long(incident)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
        let place = incident.root_place.as_ref().map(|place| format!(", at {place}")).unwrap_or_default();
        let panic = incident.panic_beside_root().map(|place| format!("; then a panic at {place}")).unwrap_or_default();
        let process = if incident.subject.actor_type.is_some() {
            format!(", in {}", incident.process_name())
        } else {
            String::new()
        };
        let cells = [
            incident.id.to_string(),
            format!("{} ago", time(now.since(incident.last_seen).max(Duration::from_secs(1)))),
            if incident.alert_names.is_empty() { "no" } else { incident.severity.as_str() }.into(),
            incident.ending.map_or("open", |ending| ending.as_str()).into(),
            format!("{}{}{place}{process}{panic}", incident.title, lasted.unwrap_or_default()),
        ];
        cells.map(|cell| printable(&cell).into_owned()).to_vec()
    };
    let head = ["ID", "LAST SEEN", "ALERTED", "ENDING", "WHAT"].map(String::from).to_vec();
    let rows = Vec::from_iter([head].into_iter().chain(incidents.iter().map(row)));
    padded(&rows, &[false, true, false, false, false])
        + "\nAn id starts with when it began, in UTC. To see one: actorscope incidents ID, or latest\n"
}
