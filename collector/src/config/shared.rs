//! The settings that a sidecar shares with `dump`, `top` and `incidents`, so that they see the problems that it sees.

use std::{ffi::OsString, path};

use serde::{Deserialize, Serialize};

use super::{Config, ConfigError, error::Origin, setting::Draft, settings::Flags, table::SETTINGS};

/// The keys and sections that shape a view, besides the alerts. None is a secret, and each is shown as it is read.
const SHARED: &[&str] =
    &["profile", "window", "stalled_after", "keep_crashed_for", "keep_exited_for", "series_per_process", "listing"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SharedSettings {
    /// The parts of each key, and its value.
    settings: Vec<(Vec<String>, String)>,
}

impl Config {
    pub(crate) fn shared(&self) -> SharedSettings {
        let mut draft = Draft::of(self);
        let shown = SETTINGS.iter().filter(|it| it.is_among(SHARED)).map(|it| (it.key, (it.show)(&mut draft)));
        // A view has another working folder.
        let folders = [("crashes.dir", &self.crashes.dir), ("incidents.dir", &self.incidents.dir)]
            .map(|(key, dir)| (key, dir.as_ref().and_then(|dir| Some(path::absolute(dir).ok()?.to_str()?.into()))));
        let entry = |(key, value): (&str, Option<String>)| Some((key.split('.').map(String::from).collect(), value?));
        let settings = shown.chain(folders).filter_map(entry);
        SharedSettings { settings: settings.chain(self.alerts_as_written.iter().cloned()).collect() }
    }
}

impl SharedSettings {
    /// Resolves a view's settings, with these in the place of a file.
    pub(crate) fn resolve(&self, flags: &Flags, env: &dyn Fn(&str) -> Option<OsString>) -> Result<Config, ConfigError> {
        let entries = self.settings.iter().map(|(key, value)| (key.clone(), value.into()));
        Config::resolve_over(Draft::from_entries(entries, &Origin::Derived("the sidecar"))?, flags, env)
    }
}
