//! The collector's settings: flags beat the environment, which beats the file, which beats the profile.
//!
//! To add a setting, give it a field here, a row in [`table`], and a line in the templates and in
//! `docs/configuration.md`. Reading, suggestions and [`Config::describe`] follow from the row.

mod alerts;
mod describe;
mod encoding;
mod error;
mod file;
mod given;
mod otlp;
mod resolve;
mod table;
#[cfg(test)]
mod tests;
mod yaml;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use actorscope::Profile;

pub(crate) use self::alerts::AlertSettings;
pub use self::error::ConfigError;
use self::error::Origins;
use crate::crash::CrashSettings;
use crate::output::{alertmanager::AlertmanagerSettings, http::HttpSettings, otlp::OtlpSettings};

/// The collector's settings, checked and complete.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) profile: Profile,
    /// `None` is the default folder.
    pub(crate) dir: Option<PathBuf>,
    pub(crate) listen: SocketAddr,
    pub(crate) http: HttpSettings,
    /// Set only if it was asked for. Apps choose their own; the collector warns about one that differs.
    pub(crate) snapshot_interval: Option<u16>,
    pub(crate) poll_interval: Duration,
    pub(crate) max_poll_interval: Duration,
    pub(crate) quiet_messages_per_second: u64,
    /// What percentiles and peaks look back over.
    pub(crate) window: Duration,
    pub(crate) stalled_after: Duration,
    pub(crate) keep_crashed_for: Duration,
    pub(crate) keep_exited_for: Duration,
    pub(crate) listing: Listing,
    pub(crate) series_per_process: usize,
    pub(crate) log_level: tracing::Level,
    pub(crate) log_format: LogFormat,
    /// `None` while no endpoint is set.
    pub(crate) otlp: Option<OtlpSettings>,
    pub(crate) crashes: CrashSettings,
    pub(crate) alerts: AlertSettings,
    pub(crate) alertmanager: AlertmanagerSettings,
    pub(crate) origins: Origins,
}

/// What the command line asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    pub(crate) config: Option<PathBuf>,
    pub(crate) profile: Option<Profile>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) otlp_endpoint: Option<String>,
    pub(crate) otlp_protocol: Option<String>,
    pub(crate) alertmanagers: Vec<String>,
    pub(crate) runbook_base_url: Option<String>,
    pub(crate) log_level: Option<String>,
    pub(crate) log_format: Option<String>,
}

/// Which actors get series of their own.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) actors_per_type: usize,
    /// How long a healthy actor has to live first.
    pub(crate) min_age: Duration,
    /// The queue length that lists an actor at once.
    pub(crate) backlog: u64,
    /// The age of a waiting message, a running handler or a suspension that lists an actor at once.
    pub(crate) old_message: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl Config {
    /// The folder to read.
    pub(crate) fn dir(&self) -> PathBuf {
        self.dir.clone().unwrap_or_else(actorscope::default_dir)
    }

    /// The folder for crash reports.
    pub(crate) fn crash_dir(&self) -> PathBuf {
        self.crashes.dir.clone().unwrap_or_else(|| self.dir().join("crashes"))
    }

    /// How long an actor has to stand still to be listed at once, and for its wait to be followed.
    pub(crate) fn lasting(&self) -> Duration {
        self.listing.old_message.min(self.stalled_after)
    }

    /// Whether a flag, a variable or the file gave this key its value.
    pub(crate) fn is_given(&self, key: &str) -> bool {
        self.origins.is_set(key)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            profile: Profile::Production,
            dir: None,
            listen: SocketAddr::from(([127, 0, 0, 1], 9464)),
            http: HttpSettings::default(),
            snapshot_interval: None,
            poll_interval: Duration::from_millis(250),
            max_poll_interval: Duration::from_secs(1),
            quiet_messages_per_second: 100,
            window: Duration::from_secs(60),
            stalled_after: Duration::from_secs(5),
            keep_crashed_for: Duration::from_secs(300),
            keep_exited_for: Duration::from_secs(30),
            listing: Listing {
                actors_per_type: 20,
                min_age: Duration::from_secs(5),
                backlog: 256,
                old_message: Duration::from_secs(1),
            },
            series_per_process: 50_000,
            log_level: tracing::Level::INFO,
            log_format: LogFormat::Text,
            otlp: None,
            crashes: CrashSettings::default(),
            alerts: AlertSettings::default(),
            alertmanager: AlertmanagerSettings::default(),
            origins: Origins::default(),
        }
    }
}
