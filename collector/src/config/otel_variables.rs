//! Which of the `OTEL_*` variables apply to the collector.
//!
//! A pod often has one environment for all its containers, written for the app's own SDK. So no such variable stops a
//! collector that exports nothing.

use std::ffi::OsString;

use super::{
    error::Origin,
    otlp::{self, ENDPOINT, RESOURCE_ATTRIBUTES, Signal},
    raw::RawSetting,
    setting::{Draft, Setting},
    settings::Warning,
};

/// Leaves out the overrides that do not apply, and turns the export off if the environment says so.
pub(super) fn applicable(
    mut overrides: Vec<(&'static Setting, RawSetting)>,
    env: &dyn Fn(&str) -> Option<OsString>,
    draft: &mut Draft,
) -> Vec<(&'static Setting, RawSetting)> {
    if let Some(why) = turned_off(env, Signal::Metrics) {
        let given = overrides.extract_if(.., |(setting, _)| setting.key == ENDPOINT).next();
        // An endpoint in the file or in a flag was meant for the collector, which the variable may not have been.
        if draft.otlp.endpoint.take().is_some() || given.is_some_and(|(_, raw)| matches!(raw.origin, Origin::Flag(_))) {
            let problem = format!("nothing is exported to {ENDPOINT}, because {why}");
            draft.config.warnings.push(Warning { problem, next_step: "to export, unset that for the collector" });
        }
        draft.config.origins.set(ENDPOINT, Origin::Derived(why));
    }
    let exports = draft.otlp.endpoint.is_some() || overrides.iter().any(|(setting, _)| setting.key == ENDPOINT);
    overrides.retain(|(_, raw)| exports || !raw.is_opentelemetry_variable());
    keep_valid(&mut overrides, &mut draft.config.warnings);
    overrides
}

/// Leaves out what is wrong with `OTEL_RESOURCE_ATTRIBUTES`, with a warning.
pub(super) fn keep_valid(overrides: &mut Vec<(&'static Setting, RawSetting)>, warnings: &mut Vec<Warning>) {
    overrides.retain_mut(|(setting, raw)| setting.key != RESOURCE_ATTRIBUTES || keep_valid_attributes(raw, warnings));
}

/// Why a signal is not to be pushed. An app that sends only traces also has an OTLP endpoint, so the endpoint alone does
/// not show that it is wanted.
pub(super) fn turned_off(env: &dyn Fn(&str) -> Option<OsString>, signal: Signal) -> Option<&'static str> {
    let value = |name| env(name).unwrap_or_default().to_string_lossy().trim().to_ascii_lowercase();
    let (exporters, not_listed) = match signal {
        Signal::Metrics => (value("OTEL_METRICS_EXPORTER"), "OTEL_METRICS_EXPORTER does not list otlp"),
        Signal::Logs => (value("OTEL_LOGS_EXPORTER"), "OTEL_LOGS_EXPORTER does not list otlp"),
    };
    if value("OTEL_SDK_DISABLED") == "true" {
        Some("OTEL_SDK_DISABLED is true")
    } else if !exporters.is_empty() && !exporters.split(',').any(|exporter| exporter.trim() == "otlp") {
        Some(not_listed)
    } else {
        None
    }
}

/// Treats the attributes as an app's are treated: a malformed entry discards them all, and one that clashes only itself.
/// Returns whether to apply the variable.
fn keep_valid_attributes(raw: &mut RawSetting, warnings: &mut Vec<Warning>) -> bool {
    let (mut kept, mut attributes) = (Vec::new(), Vec::new());
    let mut warn = |problem| {
        let problem = format!("{}: {problem}", raw.origin);
        warnings.push(Warning { problem, next_step: "correct that variable for the collector" });
    };
    let entries = match raw.text().and_then(otlp::split_attributes) {
        Ok(entries) => entries,
        Err(problem) => {
            warn(format!("it is ignored, because {problem}"));
            return false;
        }
    };
    for (entry, key, value) in entries {
        match otlp::add_attribute(&mut attributes, &key, &value) {
            Ok(()) => kept.push(entry),
            Err(problem) => warn(format!("an attribute is left out, because {problem}")),
        }
    }
    raw.value = kept.join(",").into();
    true
}
