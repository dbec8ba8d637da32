//! Lays the file, the environment and the flags over the defaults, then checks the settings against each other.

use std::{ffi::OsString, path::Path, time::Duration};

use humantime::format_duration;
use percent_encoding::percent_decode_str;

use super::{
    Config, ConfigError, Flags,
    alerts::{self, AlertsDraft},
    encoding,
    error::Origin,
    file,
    given::Given,
    otlp::OtlpDraft,
    table::{
        HTTP_CERT_FILE, HTTP_KEY_FILE, LISTING_BACKLOG, MAX_POLL_INTERVAL, POLL_INTERVAL, Read, SETTINGS,
        SNAPSHOT_INTERVAL, STALLED_AFTER, Setting,
    },
    yaml::Document,
};
use crate::alert::table::Signal;

impl Config {
    /// Reads a YAML file, and nothing from the environment. Relative paths in it are relative to the file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Config, ConfigError> {
        Draft::from_file(path.as_ref())?.finish()
    }

    /// Reads YAML text, and nothing from the environment. Relative paths in it are relative to the working folder.
    ///
    /// ```
    /// use actorscope_collector::Config;
    ///
    /// let error = Config::from_yaml("window: 60").unwrap_err();
    /// assert_eq!(error.to_string(), r#"line 1: window: "60" has no unit; write 60ms or 60s"#);
    /// ```
    pub fn from_yaml(text: &str) -> Result<Config, ConfigError> {
        Draft::from_yaml(text, None)?.finish()
    }

    /// The whole file has to be valid, but a variable that is overridden is not read: it may be meant for another
    /// program.
    pub(crate) fn resolve(flags: &Flags, env: &dyn Fn(&str) -> Option<OsString>) -> Result<Config, ConfigError> {
        let mut draft = flags.config.as_deref().map(Draft::from_file).transpose()?.unwrap_or_default();
        for (setting, given) in overrides(flags, env) {
            draft.set(setting, given)?;
        }
        draft.finish()
    }

    /// For a collector inside an app, which has to start whatever it is given. What is refused goes to `refuse`, with
    /// what is left out for it: a variable, the file, or the whole OTLP export, which must not go out half set up.
    pub(crate) fn resolve_leniently(
        file: Option<&Path>,
        env: &dyn Fn(&str) -> Option<OsString>,
        refuse: &mut dyn FnMut(ConfigError, &'static str),
    ) -> Config {
        const NO_OTLP: &str = "the OTLP export";
        const NO_GUARD: &str = "that setting of its HTTP server";
        let mut refusals = Vec::new();
        let resolved = file.map(Draft::from_file).transpose().and_then(|draft| {
            let mut draft = draft.unwrap_or_default();
            for (setting, given) in overrides(&Flags::default(), env) {
                let left_out = match setting.key.split_once('.') {
                    Some(("otlp", _)) => NO_OTLP,
                    Some(("http", _)) => NO_GUARD,
                    _ => "that variable",
                };
                refusals.extend(draft.set(setting, given).err().map(|error| (error, left_out)));
            }
            let otlp = std::mem::take(&mut draft.otlp);
            let mut config = draft.finish()?;
            if refusals.iter().all(|&(_, left_out)| left_out != NO_OTLP) {
                match otlp.finish(&mut config.origins) {
                    Ok(otlp) => config.otlp = otlp,
                    Err(error) => refusals.push((error, NO_OTLP)),
                }
            }
            Ok(config)
        });
        match resolved {
            Ok(mut config) => {
                config.http.is_incomplete = refusals.iter().any(|&(_, left_out)| left_out == NO_GUARD);
                refusals.into_iter().for_each(|(error, left_out)| refuse(error, left_out));
                config
            }
            Err(error) if file.is_some() => {
                refuse(error, "that file");
                let mut config = Self::resolve_leniently(None, env, refuse);
                config.http.is_incomplete = true;
                config
            }
            Err(error) => {
                refuse(error, "any setting");
                let mut config = Config::default();
                config.http.is_incomplete =
                    overrides(&Flags::default(), env).iter().any(|(setting, _)| setting.key.starts_with("http."));
                config
            }
        }
    }
}

/// Each setting that a flag or a variable gives, with the value that wins.
fn overrides(flags: &Flags, env: &dyn Fn(&str) -> Option<OsString>) -> Vec<(&'static Setting, Given)> {
    let winner = |setting: &'static Setting| {
        let flag = setting.flag.iter().map(|&(name, value)| (Origin::Flag(name), value(flags)));
        let variables = setting.variables.iter().map(|&name| (Origin::Variable(name), env(name)));
        flag.chain(variables).find_map(|(origin, value)| {
            let value = value.filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty())?;
            Some((setting, Given { value, origin }))
        })
    };
    SETTINGS.iter().filter_map(winner).collect()
}

/// Settings that are each valid alone.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) config: Config,
    pub(super) otlp: OtlpDraft,
    pub(super) alerts: AlertsDraft,
}

impl Draft {
    fn from_file(path: &Path) -> Result<Self, ConfigError> {
        Self::from_yaml(&encoding::read(path)?, Some(path))
    }

    fn from_yaml(text: &str, path: Option<&Path>) -> Result<Self, ConfigError> {
        let mut draft = Self::default();
        file::apply(&Document::parse(text, path)?, &mut draft)?;
        Ok(draft)
    }

    pub(super) fn set(&mut self, setting: &Setting, given: Given) -> Result<(), ConfigError> {
        match setting.read {
            Read::Scalar(read) | Read::List(read) => read(self, &given),
            Read::Pairs { clear, add } => {
                clear(self);
                given.text().and_then(|text| each_pair(text, |name, value| add(self, name, value)))
            }
        }
        .map_err(|problem| given.origin.refuse(setting.key, problem))?;
        self.config.origins.set(setting.key, given.origin);
        Ok(())
    }

    fn finish(self) -> Result<Config, ConfigError> {
        let Self { mut config, otlp, alerts } = self;
        if config.snapshot_interval.is_none() {
            config.origins.set(SNAPSHOT_INTERVAL, Origin::Derived("profile"));
        }
        for (given, other) in [(HTTP_CERT_FILE, HTTP_KEY_FILE), (HTTP_KEY_FILE, HTTP_CERT_FILE)] {
            if config.is_given(given) && !config.is_given(other) {
                return Err(config
                    .origins
                    .refuse(given, format!("TLS needs a certificate and its key; set {other} too")));
            }
        }
        if config.max_poll_interval < config.poll_interval {
            if config.origins.is_set(MAX_POLL_INTERVAL) {
                let poll = format_duration(config.poll_interval);
                let problem = format!("shorter than {POLL_INTERVAL}; write {poll} or more, or shorten that too");
                return Err(config.origins.refuse(MAX_POLL_INTERVAL, problem));
            }
            config.max_poll_interval = config.poll_interval;
            config.origins.set(MAX_POLL_INTERVAL, Origin::Derived(POLL_INTERVAL));
        }
        alerts.origin().into_iter().for_each(|origin| config.origins.set(alerts::SECTION, origin));
        alerts.finish(config.profile, &mut config.alerts)?;
        // Only a listed actor can alert.
        let lowest = config.alerts.rules.lowest(Signal::Length).map(|length| (length as u64).max(1));
        if let Some(lowest) = lowest.filter(|&it| it < config.listing.backlog && !config.is_given(LISTING_BACKLOG)) {
            config.listing.backlog = lowest;
            config.origins.set(LISTING_BACKLOG, Origin::Derived("the lowest threshold of MailboxBacklog"));
        }
        // An alert for a stall needs its cause.
        let lowest = [Signal::Stalled, Signal::HandlerRunning].map(|signal| config.alerts.rules.lowest(signal));
        let lowest = lowest.into_iter().flatten().filter_map(|seconds| Duration::try_from_secs_f64(seconds).ok()).min();
        if let Some(lowest) = lowest.filter(|&it| it < config.stalled_after && !config.is_given(STALLED_AFTER)) {
            config.stalled_after = lowest.max(config.poll_interval);
            config.origins.set(STALLED_AFTER, Origin::Derived("the lowest threshold of a stall"));
        }
        config.otlp = otlp.finish(&mut config.origins)?;
        Ok(config)
    }
}

/// Reads `a=1,b=2` with percent-encoded values. An entry is named by its number, since any part may be a secret.
fn each_pair(text: &str, mut add: impl FnMut(&str, &str) -> Result<(), String>) -> Result<(), String> {
    for (number, entry) in (1..).zip(text.split(',')).filter(|(_, entry)| !entry.trim().is_empty()) {
        let Some((name, value)) = entry.split_once('=') else {
            return Err(format!(
                "entry {number} has no `=`; write name=value,name=value, and a comma in a value as %2C"
            ));
        };
        add(name.trim(), &percent_decode_str(value).decode_utf8_lossy())
            .map_err(|problem| format!("entry {number}: {problem}"))?;
    }
    Ok(())
}
