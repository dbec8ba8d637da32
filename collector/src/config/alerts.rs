//! The `alerts` section: changes to the alerts, for all, for a profile or for an actor type.

use std::{collections::BTreeMap, time::Duration};

use actorscope::Profile;

use super::{
    ConfigError,
    error::Origin,
    forms::scalar,
    raw::RawSetting,
    yaml::{Document, Entry, Value},
};
use crate::{
    alert::{ALERT_BLANK, Change, Definition, Edit, Rule, Rules, TypePattern, Unit, alerts},
    output::http::parse_host,
    report::Severity,
    text::{format::exact_time, suggest},
};

pub(super) const SECTION: &str = "alerts";
const PROFILES: &str = "profiles";
pub(super) const ACTOR_TYPES: &str = "actor_types";

const SWITCHES: &[(&str, bool)] = &[("on", true), ("true", true), ("false", false), ("off", false)];

/// The lines that follow `runbook_base_url` in what `actorscope check` prints.
pub(super) fn describe(rules: &Rules) -> Vec<String> {
    let line = |indent: &str, alert: &Definition, actor_type| {
        format!("{indent}{}: {}", alert.name, describe_one(alert, &Vec::from_iter(rules.of(alert.name, actor_type))))
    };
    let mut lines: Vec<_> = alerts::ALL.iter().map(|alert| line("  ", alert, None)).collect();
    let mut tuned = BTreeMap::<_, Vec<_>>::new();
    for rule in rules.all() {
        if let Some(key) = rule.types.only.as_ref().map(TypePattern::as_str) {
            let both = [rule.alert].into_iter().chain(alerts::follower(rule.alert.name));
            tuned.entry(key).or_default().extend(both.map(|alert| line("      ", alert, Some(key))));
        }
    }
    lines.extend((!tuned.is_empty()).then(|| format!("  {ACTOR_TYPES}:")));
    for (name, mut of_type) in tuned {
        of_type.dedup();
        lines.push(format!("    {}:", scalar(name)));
        lines.extend(of_type);
    }
    lines
}

fn describe_one(alert: &Definition, rules: &[&Rule]) -> String {
    let Some(any) = rules.iter().find(|rule| rule.is_on) else { return "off".into() };
    let level = |rule: &Rule| match rule.level.signal.unit {
        Unit::State => format!("for: {}", exact_time(rule.hold)),
        _ if rule.inherits_narrowly() => format!("enabled: true, for: {}", exact_time(rule.hold)),
        unit => format!("threshold: {}, for: {}", unit.exact(rule.threshold), exact_time(rule.hold)),
    };
    let severity = |rule: &&Rule| {
        let settings = if rule.is_on { format!("{{{}}}", level(rule)) } else { "off".into() };
        format!("{}: {settings}", rule.level.severity.as_str())
    };
    let mut parts: Vec<_> = if rules.len() == 1 { vec![level(any)] } else { rules.iter().map(severity).collect() };
    parts.extend(alert.window.map(|_| format!("window: {}", exact_time(any.window))));
    parts.push(format!("keep_firing_for: {}", exact_time(any.keep_firing_for)));
    format!("{{{}}}", parts.join(", "))
}

pub(super) fn parse_runbook_base(text: &str) -> Result<String, String> {
    let url = text.replace(ALERT_BLANK, "");
    // The URL goes into a Go template, a Slack link and HTML, so it must have no character that is syntax in any of
    // them.
    let is_plain = !url.contains(|c: char| !c.is_ascii_graphic() || "{}<>|\"\\`".contains(c));
    let host = ["http://", "https://"].iter().find_map(|scheme| url.strip_prefix(scheme)?.split('/').next());
    match host {
        Some(host) if host.contains('@') => Err("every alert would carry the URL's credentials; remove them".into()),
        Some(host) if is_plain && !host.is_empty() => Ok(text.into()),
        _ => Err(format!(
            "not a plain URL; write one like https://wiki.example.com/runbooks, or with {ALERT_BLANK} where the name goes"
        )),
    }
}

pub(super) fn parse_collector_url(text: &str) -> Result<String, String> {
    let url = text.trim_end_matches('/');
    parse_runbook_base(url).ok().filter(|url| !url.contains(['{', '?', '#']) && host_of(url).is_some()).ok_or_else(|| {
        "not a plain URL; write that of the collector's page, like https://ops.example.com/shop, with no login or query".into()
    })
}

pub(super) fn host_of(url: &str) -> Option<String> {
    parse_host(url.split('/').nth(2)?).ok().filter(|host| host != "*")
}

#[derive(Default)]
pub(super) struct AlertsDraft {
    changes: Vec<(Change, Origin)>,
    /// Where each setting was first given.
    seen: BTreeMap<String, Origin>,
    pub(super) as_written: Vec<(Vec<String>, String)>,
}

impl AlertsDraft {
    /// Reads one entry. `path` holds the parts of its key below `alerts`.
    pub(super) fn read(
        &mut self,
        document: &Document<'_>,
        path: &[&str],
        entry: &Entry<'_>,
    ) -> Result<(), ConfigError> {
        let origin = || document.origin(entry.key);
        let refuse = |problem: String| refuse(&origin(), path, problem);
        match &entry.value.value {
            Value::Map(map) if map.is_empty() => parse(path, None).map(drop).map_err(refuse),
            Value::Map(map) => document.entries(map, str::to_owned)?.iter().try_for_each(|entry| {
                // An actor type's name may contain dots, so it is not split at them.
                let is_name = path.last().is_some_and(|last| key(last) == ACTOR_TYPES);
                let more = if is_name { vec![entry.name.as_str()] } else { entry.name.split('.').collect() };
                self.read(document, &[path, &more].concat(), entry)
            }),
            Value::List(_) => Err(refuse("expected one value or a map; remove the list".into())),
            Value::Null => parse(path, None).map(drop).map_err(refuse),
            Value::Text(text) => self.set(path, RawSetting { value: text.into(), origin: origin() }),
        }
    }

    pub(super) fn set(&mut self, path: &[&str], raw: RawSetting) -> Result<(), ConfigError> {
        let Some(change) = parse(path, Some(&raw)).map_err(|problem| refuse(&raw.origin, path, problem))? else {
            return Ok(());
        };
        let Change { profile, actor_type, alert, severity, edit } = &change;
        let setting = format!("{:?}", (profile, actor_type, alert, severity, std::mem::discriminant(edit)));
        if let Some(first) = self.seen.insert(setting, raw.origin.clone()) {
            return Err(refuse(&raw.origin, path, format!("duplicate key, first set at {first}; keep one")));
        }
        let key = [SECTION].iter().chain(path).map(|&part| part.into()).collect();
        self.as_written.push((key, raw.value.to_string_lossy().into()));
        self.changes.push((change, raw.origin));
        Ok(())
    }

    /// Where the first change was made.
    pub(super) fn origin(&self) -> Option<Origin> {
        self.changes.first().map(|(_, origin)| origin.clone())
    }

    pub(super) fn finish(self, profile: Profile) -> Result<Rules, ConfigError> {
        let changes: Vec<_> = self.changes.iter().map(|(change, _)| change.clone()).collect();
        let rules = Rules::new(profile, &changes);
        // A common mistake is to raise the warning threshold and leave the critical one where it was.
        for (change, origin) in self.changes.iter().filter(|(change, _)| matches!(change.edit, Edit::Threshold(_))) {
            let Some(alert) = change.alert else { continue };
            let actor_type = change.actor_type.as_ref().map(TypePattern::as_str);
            let levels: Vec<_> = rules.of(alert, actor_type).filter(|it| it.is_on).collect();
            if let [warning, critical] = levels[..]
                && std::ptr::eq(warning.level.signal, critical.level.signal)
                && warning.threshold > critical.threshold
            {
                let [warning, critical] = [warning, critical].map(|it| it.blank("threshold"));
                return Err(origin.error(format_args!(
                    "{alert} would page at {critical}, before it warns at {warning}; set both, or turn one off"
                )));
            }
        }
        Ok(rules)
    }
}

fn refuse(origin: &Origin, path: &[&str], problem: String) -> ConfigError {
    origin.refuse(&format!("{SECTION}.{}", path.join(".")), problem)
}

fn key(name: &str) -> String {
    name.replace('-', "_")
}

/// The change that a key and its value stand for. With no value, it only checks the key.
fn parse(mut path: &[&str], raw: Option<&RawSetting>) -> Result<Option<Change>, String> {
    let mut section = |name: &str| match path {
        [first, which, rest @ ..] if key(first) == name => {
            path = rest;
            Some(*which)
        }
        _ => None,
    };
    let profile = section(PROFILES).map(str::parse::<Profile>).transpose().map_err(|error| error.to_string())?;
    let actor_type = section(ACTOR_TYPES).map(TypePattern::new);
    let (alert, mut rest) = match path {
        [only] if [PROFILES, ACTOR_TYPES].contains(&&*key(only)) => (None, path),
        [name, rest @ ..] => {
            match suggest::closest(name, [PROFILES, ACTOR_TYPES]).filter(|&section| section != key(name)) {
                Some(section) => return Err(format!("unknown key; did you mean `{section}`?")),
                None => (Some(alerts::find(name)?), rest),
            }
        }
        [] if actor_type.is_some() => {
            let is_on = raw.map(|raw| raw.choice(SWITCHES)).transpose();
            let is_on = is_on.map_err(|_| "write `off`, or name an alert below it, as in `MailboxBacklog: off`")?;
            return Ok(is_on.map(|it| Change {
                profile,
                actor_type,
                alert: None,
                severity: None,
                edit: Edit::Switch(it),
            }));
        }
        [] => (None, path),
    };
    let Some(alert) = alert else {
        return raw.map_or(Ok(None), |_| {
            Err("this is a section; name an alert below it, as in `MailboxBacklog: off`".into())
        });
    };
    if actor_type.is_some() && !alert.levels[0].signal.is_of_type() {
        return Err(format!("{} is not about one actor type; move it out of `{ACTOR_TYPES}`", alert.name));
    }

    let severity = [Severity::Warning, Severity::Critical].into_iter().find(|it| rest.first() == Some(&it.as_str()));
    rest = &rest[usize::from(severity.is_some())..];
    let levels: Vec<_> = alert.levels.iter().filter(|level| severity.is_none_or(|it| it == level.severity)).collect();
    let threshold = |raw: &RawSetting| match levels[..] {
        [level] => threshold(level.signal.unit, raw).map(Edit::Threshold),
        _ => Err("there is one for each severity; write it under `warning` or `critical`".into()),
    };
    let whole_ms = |time: Duration| Duration::from_millis(time.as_millis() as u64);
    let time = |raw: &RawSetting, shortest| match raw.text()? {
        "0" if shortest == Duration::ZERO => Ok(Duration::ZERO),
        _ => raw.duration(shortest).map(whole_ms),
    };
    let edit = match (&*key(&rest.join(".")), severity) {
        _ if levels.is_empty() => {
            return Err(format!("{} is only ever {}", alert.name, alert.levels[0].severity.as_str()));
        }
        ("", _) => raw.map(|raw| raw.choice(SWITCHES).map(Edit::Switch).or_else(|_| threshold(raw))),
        ("enabled", _) => raw.map(|raw| raw.choice(SWITCHES).map(Edit::Switch)),
        ("threshold", _) => raw.map(threshold),
        ("for", _) => raw.map(|raw| time(raw, Duration::ZERO).map(Edit::Hold)),
        ("keep_firing_for", None) => raw.map(|raw| time(raw, Duration::ZERO).map(Edit::KeepFiring)),
        ("window", None) if alert.window.is_some() => raw.map(|it| time(it, Duration::from_secs(1)).map(Edit::Window)),
        (_, Some(_)) => return Err(unknown(rest[0], &["threshold", "for", "enabled"])),
        (_, None) => {
            let own: &[_] = if levels.len() == 1 { &["threshold"] } else { &["warning", "critical"] };
            let window: &[_] = if alert.window.is_some() { &["window"] } else { &[] };
            return Err(unknown(rest[0], &[own, &["for"], window, &["keep_firing_for", "enabled"]].concat()));
        }
    };
    Ok(edit.transpose()?.map(|edit| Change { profile, actor_type, alert: Some(alert.name), severity, edit }))
}

fn unknown(name: &str, keys: &[&str]) -> String {
    match suggest::closest(name, keys.iter().copied()).filter(|&known| known != name) {
        Some(known) => format!("unknown key; did you mean `{known}`?"),
        None => format!("unknown key; the keys here are {}", keys.join(", ")),
    }
}

fn threshold(unit: Unit, raw: &RawSetting) -> Result<f64, String> {
    match unit {
        Unit::Seconds => raw.duration(Duration::from_micros(1)).map(|time| time.as_secs_f64()),
        Unit::Count => raw.number::<u64>(0..=1_000_000_000_000).map(|count| count as f64),
        Unit::Share => {
            let text = raw.text()?;
            let percent = text.strip_suffix('%').map(|percent| percent.trim().parse().map(|it: f64| it / 100.0));
            let share = percent.unwrap_or_else(|| text.parse()).ok().filter(|share| *share > 0.0 && *share <= 1.0);
            share.ok_or_else(|| format!("{text:?} is not a share; write one like 90% or 0.9"))
        }
        Unit::State => Err("this has no threshold; set `for`, or write `off`".into()),
    }
}
