//! Matches a file's keys with the table of settings, and says what an unknown key should have been.

use std::collections::BTreeMap;

use strsim::normalized_damerau_levenshtein as similarity;

use super::{
    ConfigError, alerts,
    error::Origin,
    otlp,
    raw::RawSetting,
    setting::{Draft, Setting, Shape},
    table::SETTINGS,
    yaml::{Document, Entry, Node, Value},
};

pub(super) fn apply(document: &Document<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let mut reader = Reader { document, draft, seen: BTreeMap::new() };
    match &document.root.value {
        Value::Null => Ok(()),
        Value::Map(map) => reader.section("", map),
        _ => Err(document.origin(&document.root).error("expected settings; write `key: value`, with the space")),
    }
}

struct Reader<'a> {
    document: &'a Document<'a>,
    draft: &'a mut Draft,
    /// Where each setting was first given. YAML cannot know that `log.level: …` and `log: {level: …}` are one key.
    seen: BTreeMap<&'static str, Origin>,
}

impl Reader<'_> {
    fn section(&mut self, prefix: &str, map: &[(Node, Node)]) -> Result<(), ConfigError> {
        for entry in self.document.entries(map, |name| name.replace('-', "_"))? {
            let key = format!("{prefix}{}", entry.name);
            let origin = || self.document.origin(entry.key);
            if let Some(setting) = SETTINGS.iter().find(|setting| setting.key == key) {
                self.setting(setting, &entry)?;
            } else if let Some(path) = self.alert_path(prefix, &entry) {
                self.draft.alerts.read(self.document, &path, &entry)?;
            } else if let Some(first) = children(&format!("{key}.")).first() {
                match &entry.value.value {
                    Value::Null => {}
                    Value::Map(map) => self.section(&format!("{key}."), map)?,
                    _ => return Err(origin().refuse(&key, format!("this is a section; indent `{first}: …` below it"))),
                }
            } else if !key.starts_with("x_") {
                // As in Compose files, `x-` keys are a place to define anchors.
                let is_top_map = prefix.is_empty() && matches!(entry.value.value, Value::Map(_));
                let anchor = if is_top_map { " (a key that only holds an anchor starts with `x-`)" } else { "" };
                return Err(origin().error(unknown(prefix, &entry.name) + anchor));
            }
        }
        Ok(())
    }

    /// The parts of a key below `alerts`, as they were typed. A misspelling of one of the table's own keys is left out.
    fn alert_path<'e>(&self, prefix: &str, entry: &Entry<'e>) -> Option<Vec<&'e str>> {
        let Value::Text(typed) = &entry.key.value else { return None };
        let below = if prefix.is_empty() { typed.split_once('.')? } else { (prefix.trim_end_matches('.'), &**typed) };
        let is_ours = below.0 == alerts::SECTION && !below.1.starts_with("runbook");
        is_ours.then(|| below.1.split('.').collect())
    }

    fn setting(&mut self, setting: &Setting, entry: &Entry<'_>) -> Result<(), ConfigError> {
        let (key, origin) = (setting.key, self.document.origin(entry.key));
        if let Some(first) = self.seen.insert(key, origin.clone()) {
            return Err(origin.refuse(key, format_args!("duplicate key, first set at {first}; keep one")));
        }
        match (&entry.value.value, setting.shape) {
            (Value::Null, _) => Ok(()),
            (Value::Text(text), _) if text.trim().is_empty() => Ok(()),
            (Value::Text(text), Shape::Scalar | Shape::List) => {
                refuse_placeholder(setting, text).map_err(|problem| origin.refuse(key, problem))?;
                self.draft.set(setting, RawSetting { value: text.into(), origin })
            }
            (Value::List(items), Shape::List) => {
                let text = |item: &Node| match &item.value {
                    Value::Text(text) => refuse_placeholder(setting, text).map(|()| text.clone()),
                    _ => Err("expected a list of plain values; write `[a, b]`".into()),
                };
                let items = items.iter().map(text).collect::<Result<Vec<_>, _>>();
                let value = items.map_err(|problem| origin.refuse(key, problem))?.join(",").into();
                self.draft.set(setting, RawSetting { value, origin })
            }
            (_, Shape::List) => Err(origin.refuse(key, "expected a list; write `[a, b]`")),
            (Value::Map(map), Shape::Pairs(add)) => {
                let normalize = if key == otlp::HEADERS { str::to_ascii_lowercase } else { str::to_owned };
                for pair in self.document.entries(map, normalize)? {
                    match &pair.value.value {
                        Value::Text(text) => {
                            self.draft.unexpanded.check(key, &self.document.origin(pair.key), text);
                            refuse_placeholder(setting, text).and_then(|()| add(self.draft, &pair.name, text))
                        }
                        _ => Err("expected one value; write `name: \"value\"`".into()),
                    }
                    .map_err(|problem| self.document.origin(pair.key).refuse(key, problem))?;
                }
                self.draft.config.origins.set(key, origin);
                Ok(())
            }
            (_, Shape::Scalar) => Err(origin.refuse(key, "expected one value; remove the list or map, or quote it")),
            (_, Shape::Pairs(_)) => Err(origin.refuse(key, "expected a map; indent `name: value` lines below it")),
        }
    }
}

/// Refuses `${NAME}`, which other collectors expand and this one does not. If `Bearer ${TOKEN}` were sent literally,
/// the failure would be hard to trace.
fn refuse_placeholder(setting: &Setting, text: &str) -> Result<(), String> {
    if !text.contains("${") {
        return Ok(());
    }
    let or_variable = setting.variables.last().map(|name| format!(", or set {name}")).unwrap_or_default();
    Err(format!("variables are not expanded in this file; write the value itself{or_variable}"))
}

/// The names directly below a prefix such as `otlp.`.
fn children(prefix: &str) -> Vec<&'static str> {
    let mut names: Vec<_> =
        SETTINGS.iter().filter_map(|setting| setting.key.strip_prefix(prefix)?.split('.').next()).collect();
    names.dedup();
    names
}

/// Says what a dotted key should have been.
pub(super) fn unknown_key(key: &str) -> String {
    let sections = key.rmatch_indices('.').map(|(dot, _)| &key[..=dot]);
    let prefix = sections.into_iter().find(|prefix| !children(prefix).is_empty()).unwrap_or_default();
    unknown(prefix, &key[prefix.len()..])
}

fn unknown(prefix: &str, name: &str) -> String {
    // With a space missing after the colon, a value becomes part of its key, and it may be a secret.
    let has_value = name.contains([':', '=']);
    let name: String = name.chars().take_while(|c| !matches!(c, ':' | '=')).take(64).collect();
    if has_value && children(prefix).contains(&&*name) {
        return format!("{prefix}{name}: its value is joined to the key; write `{name}: value`, with the space");
    }
    let fix = match suggestion(prefix, &name.to_lowercase()) {
        Some(key) => match key.rsplit_once('.') {
            _ if key.strip_prefix(prefix).is_some_and(|rest| !rest.contains('.')) => {
                format!("did you mean `{}`?", &key[prefix.len()..])
            }
            Some((section, last)) => format!("did you mean `{last}` under `{section}`?"),
            None => format!("did you mean `{key}` at the top level?"),
        },
        None => format!("the keys here are {}", children(prefix).join(", ")),
    };
    format!("unknown key {:?}; {fix}", format!("{prefix}{name}"))
}

/// The setting or section, at any level, that `name` is most like.
fn suggestion(prefix: &str, name: &str) -> Option<&'static str> {
    let keys = SETTINGS
        .iter()
        .flat_map(|Setting { key, .. }| key.match_indices('.').map(|(dot, _)| &key[..dot]).chain([*key]));
    let likeness = |key: &str| {
        let last = key.rsplit('.').next().unwrap_or(key);
        // Comparing with the whole key catches `log_level` and `otlp_endpoint`.
        let spelling = f64::max(similarity(name, last), similarity(name, key));
        // People shorten the long names: `poll_interval`, `snapshot_interval`.
        let shortened = name.len() >= 4 && last.contains(name);
        let part = if shortened { 0.8 + 0.1 * name.len() as f64 / last.len() as f64 } else { 0.0 };
        let same_level = key.strip_prefix(prefix) == Some(last);
        spelling.max(part) + if same_level { 0.05 } else { 0.0 }
    };
    keys.map(|key| (key, likeness(key)))
        .filter(|(_, score)| *score >= 0.7)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|b| b.0)
}
