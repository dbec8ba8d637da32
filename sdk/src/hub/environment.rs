//! The app's environment variables. They fill in what the code left unset; an empty one is unset.

use std::{
    borrow::ToOwned,
    collections::BTreeMap,
    env, format,
    string::{String, ToString},
    vec::Vec,
};

use percent_encoding::percent_decode_str;

use super::options::Options;
use crate::{Profile, layout::max};

impl Options {
    /// The options with every valid variable applied, and a sentence about each one that is not valid.
    pub(super) fn with_environment(mut self) -> (Self, Vec<String>) {
        let mut problems = Vec::new();
        let p = &mut problems;
        self.disabled = read("ACTORSCOPE_DISABLED", p, switch).unwrap_or(false);
        self.dir = self.dir.or_else(|| env::var_os("ACTORSCOPE_DIR").filter(|dir| !dir.is_empty()).map(Into::into));
        self.process = self.process.or_else(|| read("ACTORSCOPE_PROCESS", p, text));
        self.interval = self.interval.or_else(|| read("ACTORSCOPE_SNAPSHOT_INTERVAL", p, interval));
        self.profile = self.profile.or_else(|| read("ACTORSCOPE_PROFILE", p, profile));

        let mut resource = read("OTEL_RESOURCE_ATTRIBUTES", p, attributes).unwrap_or_default();
        resource.extend(read("OTEL_SERVICE_NAME", p, text).map(|name| ("service.name".into(), name)));
        resource.append(&mut self.resource);
        self.resource = resource;
        (self, problems)
    }
}

fn read<T>(name: &str, problems: &mut Vec<String>, parse: fn(&str) -> Result<T, String>) -> Option<T> {
    let value = env::var_os(name)?;
    let value = value.to_string_lossy();
    let value = Some(value.trim()).filter(|value| !value.is_empty())?;
    parse(value).map_err(|problem| problems.push(format!("{name}: {problem}"))).ok()
}

fn text(value: &str) -> Result<String, String> {
    Ok(value.to_owned())
}

fn switch(value: &str) -> Result<bool, String> {
    match value.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("{value:?} is neither on nor off; use true or false")),
    }
}

fn interval(value: &str) -> Result<u16, String> {
    let interval = value.parse().ok().filter(|&interval| interval > 0);
    interval.ok_or_else(|| format!("{value:?} is not a number of messages; use 1 to {}", u16::MAX))
}

fn profile(value: &str) -> Result<Profile, String> {
    value.parse::<Profile>().map_err(|error| error.to_string())
}

/// Parses `OTEL_RESOURCE_ATTRIBUTES`. One bad entry discards them all, as OpenTelemetry specifies.
fn attributes(value: &str) -> Result<BTreeMap<String, String>, String> {
    let decode = |part: &str| Some(percent_decode_str(part.trim()).decode_utf8().ok()?.into_owned());
    let entry = |entry: &str| {
        let (key, value) = entry.split_once('=')?;
        Some((decode(key).filter(|key| !key.is_empty())?, decode(value)?))
    };
    let entries = value.split(',').filter(|entry| !entry.trim().is_empty()).enumerate();
    let attributes: BTreeMap<_, _> = entries
        .map(|(n, text)| entry(text).ok_or_else(|| format!("entry {} is not key=value, percent-encoded", n + 1)))
        .collect::<Result<_, _>>()?;
    // One attribute is reserved for the service's name.
    if attributes.len() < max::RESOURCE_ATTRIBUTES {
        Ok(attributes)
    } else {
        Err(format!("{} attributes are too many; keep to {}", attributes.len(), max::RESOURCE_ATTRIBUTES - 1))
    }
}
