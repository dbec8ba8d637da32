//! [`ConfigBuilder`]: settings given in code.

use std::{
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::Path,
};

use actorscope::Profile;

use super::{Config, ConfigError, alerts, error::Origin, file, raw::RawSetting, setting::Draft, table::SETTINGS};

/// Builds a [`Config`] in code. It reads no file and nothing from the environment.
///
/// Every setting of the configuration file can be [`set`](Self::set), by its key and with a value as the file would have
/// it. Setting a key again replaces its value.
///
/// ```
/// use actorscope_collector::Config;
///
/// let config = Config::builder()
///     .dir("/run/actorscope")
///     .set("listing.actors_per_type", "50")
///     .set("alerts.MailboxStalled", "1m")
///     .set_alert_for_type("reports", "MailboxDwellHigh", "off")
///     .build();
/// assert!(config.is_ok());
///
/// let error = Config::builder().set("window", "60").build().unwrap_err();
/// assert_eq!(error.to_string(), r#"ConfigBuilder: window: "60" has no unit; write 60ms or 60s"#);
/// ```
#[derive(Clone, Default)]
#[must_use = "a builder does nothing until it is built"]
pub struct ConfigBuilder {
    /// The parts of each key, and its value.
    entries: Vec<(Vec<String>, OsString)>,
}

impl Config {
    /// Starts from the defaults. [`ConfigBuilder`] has an example.
    pub fn builder() -> ConfigBuilder {
        ConfigBuilder::default()
    }
}

impl ConfigBuilder {
    /// The profile, which gives some thresholds their defaults.
    pub fn profile(self, profile: Profile) -> Self {
        self.set("profile", profile.to_string())
    }

    /// Where the apps keep their segments.
    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        self.set("dir", dir.as_ref())
    }

    /// The address to serve on. With port 0, the system chooses one.
    pub fn listen(self, address: SocketAddr) -> Self {
        self.set("listen", address.to_string())
    }

    /// Any setting, by its dotted key. A list is written `a,b`, and a map `a=1,b=2`, as in a variable.
    pub fn set(self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(&[], key, value.as_ref())
    }

    /// An alert's setting for one actor type. The key starts with the alert's name, as in `MailboxBacklog.warning`.
    pub fn set_alert_for_type(self, actor_type: &str, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(&[alerts::SECTION, alerts::ACTOR_TYPES, actor_type], key, value.as_ref())
    }

    fn with(mut self, sections: &[&str], key: &str, value: &OsStr) -> Self {
        let path = Vec::from_iter(sections.iter().copied().chain(key.split('.')).map(String::from));
        self.entries.retain(|(earlier, _)| *earlier != path);
        self.entries.push((path, value.into()));
        self
    }

    /// Checks the settings, each alone and against each other.
    ///
    /// # Errors
    /// For an unknown key or a bad value. The message names the key and the fix.
    pub fn build(self) -> Result<Config, ConfigError> {
        Draft::from_entries(self.entries, &Origin::Code)?.finish()
    }
}

impl Draft {
    /// Each entry is the parts of a key, and its value.
    pub(super) fn from_entries(
        entries: impl IntoIterator<Item = (Vec<String>, OsString)>,
        origin: &Origin,
    ) -> Result<Self, ConfigError> {
        let mut draft = Draft::default();
        for (path, value) in entries {
            let (key, raw) = (path.join(".").replace('-', "_"), RawSetting { value, origin: origin.clone() });
            match (
                SETTINGS.iter().find(|setting| setting.key == key),
                &Vec::from_iter(path.iter().map(String::as_str))[..],
            ) {
                // As everywhere, an empty value counts as unset.
                (Some(_), _) if raw.is_empty() => {}
                (Some(setting), _) => draft.set(setting, raw)?,
                (None, [alerts::SECTION, below @ ..]) => draft.alerts.set(below, raw)?,
                (None, _) => return Err(origin.error(file::unknown_key(&key))),
            }
        }
        Ok(draft)
    }
}

/// Leaves the values out, because they may be secrets.
impl std::fmt::Debug for ConfigBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let keys = Vec::from_iter(self.entries.iter().map(|(path, _)| path.join(".")));
        f.debug_struct("ConfigBuilder").field("keys", &keys).finish_non_exhaustive()
    }
}
