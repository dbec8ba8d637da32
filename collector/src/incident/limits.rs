//! How many incidents are kept, how large each may be, and which go first.

use std::{path::PathBuf, sync::Arc};

use super::{record::Incident, snapshot};
use crate::report::{IncidentSummary, UnixTime, write_json};

/// The most that one record takes.
const MAX_RECORD_BYTES: u64 = 256 << 10;
/// One record, and all the minor ones together, are sure of one part in this many.
const SHARE: u64 = 4;

#[derive(Clone, Debug)]
pub(crate) struct IncidentSettings {
    /// With `None`, they go in `incidents`, inside `crashes.dir` if that is set and otherwise beside the segments.
    pub(crate) dir: Option<PathBuf>,
    pub(crate) keep: usize,
    pub(crate) max_bytes: u64,
}

impl Default for IncidentSettings {
    fn default() -> Self {
        Self { dir: None, keep: 200, max_bytes: 8 << 20 }
    }
}

/// A record, as the limits see it.
pub(super) struct Kept<'a> {
    pub(super) id: &'a Arc<str>,
    /// `None` for a file that cannot be read.
    pub(super) summary: Option<&'a IncidentSummary>,
    pub(super) time: UnixTime,
    pub(super) bytes: u64,
}

impl IncidentSettings {
    /// The ids of those that have to go. The oldest go first and the open ones last. But while the minor ones, which raised
    /// no alert, have more than their share, they go before any other: a bad night's short stalls must not push out its page.
    pub(super) fn excess(&self, mut all: Vec<Kept<'_>>) -> Vec<Arc<str>> {
        let is_open = |it: &Kept<'_>| it.summary.is_some_and(|summary| summary.ending.is_none());
        let is_minor = |it: &Kept<'_>| {
            it.summary.is_some_and(|it| it.ending.is_some() && it.alert_names.is_empty() && it.crashed.is_none())
        };
        all.sort_by_key(|it| (is_open(it), it.time));
        let total =
            |all: &mut dyn Iterator<Item = &Kept<'_>>| all.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + it.bytes));
        let (mut used, mut of_minor) = (total(&mut all.iter()), total(&mut all.iter().filter(|it| is_minor(it))));
        let is_over =
            |(count, bytes): (u64, u64), share| count * share > self.keep as u64 || bytes * share > self.max_bytes;
        let mut gone = Vec::new();
        while is_over(used, 1) {
            let minor = all.iter().position(is_minor).filter(|_| of_minor.0 > 1 && is_over(of_minor, SHARE));
            let next = all.remove(minor.unwrap_or(0));
            used = (used.0 - 1, used.1 - next.bytes);
            if is_minor(&next) {
                of_minor = (of_minor.0 - 1, of_minor.1 - next.bytes);
            }
            gone.push(next.id.clone());
        }
        gone
    }

    /// The record as JSON. If it would be too large, the least important parts are left out. The summary always stays.
    pub(super) fn fit(&self, mut incident: Incident) -> Vec<u8> {
        let most = MAX_RECORD_BYTES.min(self.max_bytes / SHARE);
        let mut json = Vec::new();
        for level in 1.. {
            json.clear();
            write_json(&incident, &mut json).expect("a record has only text for keys, and a Vec takes any bytes");
            let snapshots = [&mut incident.first, &mut incident.worst, &mut incident.last];
            match level {
                _ if json.len() as u64 <= most => break,
                ..=snapshot::CUTS => {
                    snapshots.into_iter().flatten().for_each(|view| snapshot::cut(Arc::make_mut(view), level));
                }
                _ if incident.history.is_some() || incident.alerts.len() > 1 => {
                    incident.has_more_alerts = incident.has_more_alerts.or((incident.alerts.len() > 1).then_some(true));
                    incident.alerts.truncate(1);
                    incident.history = None;
                }
                _ if snapshots.iter().any(|view| view.is_some()) => snapshots.into_iter().for_each(|view| *view = None),
                _ => break,
            }
        }
        json
    }
}
