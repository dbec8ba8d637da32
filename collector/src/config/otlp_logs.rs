//! Where incidents are sent as OTLP logs: the section `otlp` once more, with the variables for logs in place of those
//! for metrics.
//!
//! A variable that is wrong for logs only warns. It may be meant for the app, and must not stop the metrics.

use std::ffi::OsString;

use super::{
    ConfigError,
    error::Origin,
    otel_variables,
    otlp::{ENDPOINT, LOGS, Signal},
    raw::RawSetting,
    setting::{Draft, Setting},
    settings::{Flags, Warning},
    table::SETTINGS,
};
use crate::output::otlp::OtlpSettings;

/// The settings that say nothing about logs.
const OF_METRICS: &[&str] =
    &["otlp.export_interval", "otlp.export_timeout", "otlp.temporality", "otlp.histogram_aggregation"];

const NEXT_STEP: &str = "correct that, or set otlp.logs to false";

pub(super) fn is_its_warning(warning: &Warning) -> bool {
    warning.next_step == NEXT_STEP
}

/// `file` is the draft before any variable or flag has been applied. A warning is added to it if the logs are left out.
pub(super) fn resolve(file: &mut Draft, flags: &Flags, env: &dyn Fn(&str) -> Option<OsString>) -> Option<OtlpSettings> {
    try_resolve(file, flags, env).unwrap_or_else(|error| {
        let problem = format!("incidents are not sent as OTLP logs: {error}");
        file.config.warnings.push(Warning { problem, next_step: NEXT_STEP });
        None
    })
}

fn try_resolve(
    file: &Draft,
    flags: &Flags,
    env: &dyn Fn(&str) -> Option<OsString>,
) -> Result<Option<OtlpSettings>, ConfigError> {
    let mut draft = Draft { otlp: file.otlp.clone(), ..Draft::default() };
    draft.config.origins = file.config.origins.clone();
    let of_otlp = || SETTINGS.iter().filter(|it| it.is_among(&["otlp"]) && !it.is_among(OF_METRICS));
    let given = |setting: &Setting, with_metrics: bool| {
        let others = setting.variables.iter().filter(|name| with_metrics || !name.contains("_METRICS_"));
        setting.winner(flags, setting.logs_variable.iter().chain(others), env)
    };
    let value_of = |key| of_otlp().find(|it| it.key == key).map(|it| [false, true].map(|with| given(it, with)));
    let [own, of_metrics] = value_of(ENDPOINT).unwrap_or_default();
    // With no endpoint of their own, the logs go where the metrics do, and as they do.
    let with_metrics = own.is_none() && draft.otlp.endpoint.is_none();
    if (with_metrics && of_metrics.is_none()) || otel_variables::turned_off(env, Signal::Logs).is_some() {
        return Ok(None);
    }
    let mut given: Vec<(_, RawSetting)> = of_otlp().filter_map(|it| Some((it, given(it, with_metrics)?))).collect();
    otel_variables::keep_valid(&mut given, &mut Vec::new());
    // If the logs are off, nothing else about them matters.
    given.sort_by_key(|(setting, _)| setting.key != LOGS);
    for (setting, raw) in given {
        if !draft.otlp.has_no_logs || setting.key == LOGS {
            draft.set(setting, raw)?;
        }
    }
    let is_of_metrics =
        matches!(draft.config.origins.of(ENDPOINT), Origin::Variable(name) if name.contains("_METRICS_"));
    if is_of_metrics && !draft.otlp.can_derive_logs_endpoint() {
        return Ok(None);
    }
    draft.otlp.finish(&mut draft.config.origins, Signal::Logs)
}
