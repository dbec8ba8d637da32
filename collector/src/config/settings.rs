//! [`Config`], which holds each stage's own settings, and the flags that can change it.

use std::{net::SocketAddr, path::PathBuf};

use actorscope::Profile;

use super::error::Origins;
use crate::{
    aggregate::AggregateSettings,
    alert::AlertSettings,
    incident::{Archive, CrashSettings, CrashStore, IncidentSettings},
    output::{alertmanager::AlertmanagerSettings, http::HttpSettings, otlp::OtlpSettings},
    source::SourceSettings,
};

/// The collector's settings, checked and complete.
///
/// Take the [default](Self::default), [build](Self::builder) one in code, or read one from a [file](Self::from_file) or
/// from [text](Self::from_yaml).
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) profile: Profile,
    pub(crate) source: SourceSettings,
    pub(crate) aggregate: AggregateSettings,
    pub(crate) alerts: AlertSettings,
    /// The parts of each key that changes an alert, and its value.
    pub(super) alerts_as_written: Vec<(Vec<String>, String)>,
    pub(crate) crashes: CrashSettings,
    pub(crate) incidents: IncidentSettings,
    pub(crate) http: HttpSettings,
    /// `None` while no endpoint is set.
    pub(crate) otlp: Option<OtlpSettings>,
    /// Where incidents go as log records, if anywhere.
    pub(crate) otlp_logs: Option<OtlpSettings>,
    pub(crate) alertmanager: AlertmanagerSettings,
    pub(crate) log: LogSettings,
    pub(crate) origins: Origins,
    /// `check` prints these, and a collector logs them as it starts.
    pub(crate) warnings: Vec<Warning>,
}

/// Something about the settings that does not stop a collector, but may not be what was meant.
#[derive(Clone, Debug)]
pub(crate) struct Warning {
    pub(crate) problem: String,
    pub(crate) next_step: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LogSettings {
    pub(crate) level: tracing::Level,
    pub(crate) format: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self { level: tracing::Level::INFO, format: LogFormat::Text }
    }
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

impl Config {
    pub(crate) fn crash_store(&self) -> CrashStore {
        CrashStore::new(&self.crashes, &self.source.dir())
    }

    /// An archive that has read nothing yet. A collector that reads no folder writes to none, unless it is given one.
    pub(crate) fn archive(&self, reads_folder: bool) -> Archive {
        let beside = || self.crashes.dir.clone().unwrap_or_else(|| self.source.dir()).join("incidents");
        let settings = match self.incidents.keep {
            0 => IncidentSettings::default(),
            _ => IncidentSettings {
                dir: self.incidents.dir.clone().or_else(|| reads_folder.then(beside)),
                ..self.incidents
            },
        };
        Archive::new(settings, reads_folder.then(|| self.crash_store()))
    }

    /// The snapshot interval that the apps are expected to have.
    pub(crate) fn snapshot_interval(&self) -> u16 {
        self.source.snapshot_interval.unwrap_or(self.profile.queue_latency_snapshot_interval())
    }

    /// Whether a flag, a variable or the file gave this key its value.
    pub(crate) fn is_given(&self, key: &str) -> bool {
        self.origins.is_set(key)
    }
}
