//! Which settings can change while a collector runs.

use super::{
    Config,
    otlp::ENDPOINT,
    setting::{Draft, Setting},
    table::SETTINGS,
};

/// The keys and sections that a reload applies. Any other needs a restart.
pub(super) const RELOADED: &[&str] = &[
    "profile",
    "http",
    "queue_latency_snapshot_interval",
    "quiet_messages_per_second",
    "stalled_after",
    "keep_crashed_for",
    "keep_exited_for",
    "listing.min_age",
    "listing.backlog",
    "listing.old_message",
    "log.level",
    "alerts",
    "alertmanager",
    "otlp.endpoint",
    "otlp.protocol",
    "otlp.headers",
    "otlp.compression",
    "otlp.timeout",
    "otlp.export_interval",
    "otlp.export_timeout",
    "otlp.insecure",
    "otlp.logs",
    "otlp.tls",
];

impl Config {
    /// What is in force after a reload that has read `new`, and the keys that keep their old values until a restart.
    pub(crate) fn reloaded(&self, mut new: Config) -> (Config, Vec<&'static str>) {
        let mut kept = Vec::new();
        if new.otlp.is_some() != self.otlp.is_some() {
            (new.otlp, new.otlp_logs) = (self.otlp.clone(), self.otlp_logs.clone());
            kept.push(ENDPOINT);
        }
        let (mut old, mut new) = (Draft::of(self), Draft::of(&new));
        for setting in SETTINGS.iter() {
            let (before, after) = ((setting.show)(&mut old), (setting.show)(&mut new));
            if before != after && !can_change(setting, before.is_some(), after.is_some()) {
                (setting.swap)(&mut old, &mut new);
                kept.push(setting.key);
            }
        }
        let otlp = new.config.otlp.take().map(|_| new.otlp.settings);
        (Config { otlp, ..new.config }, kept)
    }
}

fn can_change(setting: &Setting, was_set: bool, is_set: bool) -> bool {
    if setting.is_among(&["http.token_file"]) {
        // A file that is half written may be valid, and must not open the server to everyone.
        is_set
    } else if setting.is_among(&["http.tls"]) {
        // The scheme is in every probe, scrape and link to a runbook.
        was_set && is_set
    } else {
        setting.is_among(RELOADED)
    }
}
