//! Lays the file, the environment and the flags over the defaults, then checks the settings against each other.

use std::{ffi::OsString, path::Path, time::Duration};

use humantime::format_duration;

use super::{
    ConfigError, alerts,
    error::Origin,
    file, otel_variables,
    otlp::Signal,
    otlp_logs,
    raw::RawSetting,
    setting::{Draft, Setting},
    settings::{Config, Flags},
    table::{
        HTTP_CERT_FILE, HTTP_KEY_FILE, LISTING_BACKLOG, MAX_POLL_INTERVAL, POLL_INTERVAL, SETTINGS, SNAPSHOT_INTERVAL,
        STALLED_AFTER,
    },
    yaml::Document,
};
use crate::alert::alerts::{handler_stuck, lock_stuck, mailbox_backlog, mailbox_stalled, thread_blocked, workers_hung};

impl Config {
    /// Reads a YAML file, and nothing from the environment. Relative paths in it are relative to the file.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("prod.yml");
    /// std::fs::write(&path, "profile: staging\nwindw: 30s\n")?;
    ///
    /// let error = actorscope_collector::Config::from_file(&path).unwrap_err().to_string();
    /// assert!(error.ends_with(r#"prod.yml:2: unknown key "windw"; did you mean `window`?"#));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file cannot be read, or a setting is refused. The message names the line and the fix.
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
        Draft::from_document(&Document::parse(text, None)?)?.finish()
    }

    /// The whole file has to be valid, but a variable that is overridden is not read: it may be meant for another
    /// program.
    pub(crate) fn resolve(flags: &Flags, env: &dyn Fn(&str) -> Option<OsString>) -> Result<Config, ConfigError> {
        let draft = flags.config.as_deref().map(Draft::from_file).transpose()?.unwrap_or_default();
        Self::resolve_over(draft, flags, env)
    }

    pub(super) fn resolve_over(
        mut draft: Draft,
        flags: &Flags,
        env: &dyn Fn(&str) -> Option<OsString>,
    ) -> Result<Config, ConfigError> {
        let otlp_logs = otlp_logs::resolve(&mut draft, flags, env);
        for (setting, raw) in otel_variables::applicable(overrides(flags, env), env, &mut draft) {
            draft.set(setting, raw)?;
        }
        Ok(Config { otlp_logs, ..draft.finish()? })
    }

    /// Resolves the settings for a collector inside an app, which has to start even if some are bad. Each error goes to
    /// `refuse`, along with what is ignored because of it: a variable, the file, or the whole OTLP export, which must
    /// not run with only part of its settings.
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
            let otlp_logs = otlp_logs::resolve(&mut draft, &Flags::default(), env);
            for (setting, raw) in otel_variables::applicable(overrides(&Flags::default(), env), env, &mut draft) {
                let left_out = match setting.key.split_once('.') {
                    Some(("otlp", _)) => NO_OTLP,
                    Some(("http", _)) => NO_GUARD,
                    _ => "that variable",
                };
                refusals.extend(draft.set(setting, raw).err().map(|error| (error, left_out)));
            }
            let otlp = std::mem::take(&mut draft.otlp);
            let mut config = draft.finish()?;
            if refusals.iter().all(|&(_, left_out)| left_out != NO_OTLP) {
                refusals.extend(otlp.finish_metrics(&mut config).err().map(|error| (error, NO_OTLP)));
            }
            if refusals.iter().all(|&(_, left_out)| left_out != NO_OTLP) {
                config.otlp_logs = otlp_logs;
            } else {
                // The refusal names the cause already.
                config.warnings.retain(|warning| !otlp_logs::is_its_warning(warning));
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
fn overrides(flags: &Flags, env: &dyn Fn(&str) -> Option<OsString>) -> Vec<(&'static Setting, RawSetting)> {
    SETTINGS.iter().filter_map(|setting| Some((setting, setting.winner(flags, setting.variables, env)?))).collect()
}

impl Draft {
    fn from_file(path: &Path) -> Result<Self, ConfigError> {
        Self::from_document(&Document::read(path)?)
    }

    fn from_document(document: &Document<'_>) -> Result<Self, ConfigError> {
        let mut draft = Self::default();
        file::apply(document, &mut draft)?;
        Ok(draft)
    }

    pub(super) fn finish(self) -> Result<Config, ConfigError> {
        let Self { mut config, otlp, mut alerts, unexpanded } = self;
        config.warnings.extend(unexpanded.into_warnings());
        if config.source.snapshot_interval.is_none() {
            config.origins.set(SNAPSHOT_INTERVAL, Origin::Derived("profile"));
        }
        for (given, other) in [(HTTP_CERT_FILE, HTTP_KEY_FILE), (HTTP_KEY_FILE, HTTP_CERT_FILE)] {
            if config.is_given(given) && !config.is_given(other) {
                return Err(config
                    .origins
                    .refuse(given, format!("TLS needs a certificate and its key; set {other} too")));
            }
        }
        if config.source.max_poll_interval < config.source.poll_interval {
            if config.origins.is_set(MAX_POLL_INTERVAL) {
                let poll = format_duration(config.source.poll_interval);
                let problem = format!("shorter than {POLL_INTERVAL}; write {poll} or more, or shorten that too");
                return Err(config.origins.refuse(MAX_POLL_INTERVAL, problem));
            }
            config.source.max_poll_interval = config.source.poll_interval;
            config.origins.set(MAX_POLL_INTERVAL, Origin::Derived(POLL_INTERVAL));
        }
        alerts.origin().into_iter().for_each(|origin| config.origins.set(alerts::SECTION, origin));
        config.alerts_as_written = std::mem::take(&mut alerts.as_written);
        config.alerts.rules = alerts.finish(config.profile)?;
        // Only a listed actor can alert, so one that is past a threshold has to be listed.
        let lowest = config.alerts.rules.lowest(&mailbox_backlog::ALERT).map(|length| (length as u64).max(1));
        if let Some(lowest) =
            lowest.filter(|&it| it < config.aggregate.listing.backlog && !config.is_given(LISTING_BACKLOG))
        {
            config.aggregate.listing.backlog = lowest;
            config.origins.set(LISTING_BACKLOG, Origin::Derived("the lowest threshold of MailboxBacklog"));
        }
        // An alert for a stall needs its cause, which is known only after `stalled_after`. A hang shows only then.
        let of_stalls = [
            &mailbox_stalled::ALERT,
            &handler_stuck::ALERT,
            &lock_stuck::ALERT,
            &thread_blocked::ALERT,
            &workers_hung::ALERT,
        ];
        let lowest = of_stalls.map(|alert| config.alerts.rules.lowest(alert));
        let lowest = lowest.into_iter().flatten().filter_map(|seconds| Duration::try_from_secs_f64(seconds).ok()).min();
        if let Some(lowest) =
            lowest.filter(|&it| it < config.aggregate.stalled_after && !config.is_given(STALLED_AFTER))
        {
            config.aggregate.stalled_after = lowest.max(config.source.poll_interval);
            config.origins.set(STALLED_AFTER, Origin::Derived("the lowest threshold of a stall"));
        }
        config.http.external_host = config.alerts.collector_url.as_deref().and_then(alerts::host_of);
        // Where there are variables to read, the caller replaces this.
        config.otlp_logs = otlp.clone().finish(&mut config.origins.clone(), Signal::Logs).ok().flatten();
        otlp.finish_metrics(&mut config)?;
        Ok(config)
    }
}
