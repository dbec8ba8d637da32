//! A set of series from any route, and the reading of Prometheus' text format.

use std::{collections::BTreeMap, fmt};

/// A series' labels, by name.
pub type Labels = BTreeMap<String, String>;

/// Values by metric name and labels. A series that comes twice fails the test.
///
/// A *selector* is written as in PromQL, `mailboxes{actor_type="orders"}`, and `nexus_actor_` is left off.
#[derive(Clone, Debug, Default)]
pub struct Metrics(BTreeMap<(String, Labels), f64>);

impl Metrics {
    /// Reads the text format.
    pub fn parse(text: &str) -> Self {
        let series = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            let parsed = split(line).and_then(|(name, labels, rest)| Some((name.into(), labels, rest.parse().ok()?)));
            parsed.unwrap_or_else(|| panic!("this line is not in the text format: {line}\n\n{text}"))
        });
        series.collect()
    }

    /// Every series' name, labels and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Labels, f64)> {
        self.0.iter().map(|((name, labels), &value)| (name.as_str(), labels, value))
    }

    /// The values of the series that a selector matches.
    pub fn values(&self, selector: &str) -> Vec<f64> {
        let Some((name, labels, "")) = split(selector) else { panic!("this is not a selector: {selector}") };
        self.matching(name, &labels)
    }

    /// The value of the one series that a selector matches.
    #[track_caller]
    pub fn value(&self, selector: &str) -> f64 {
        match self.values(selector)[..] {
            [value] => value,
            ref values => panic!("{selector} matches {} series of\n{self}", values.len()),
        }
    }

    pub(crate) fn matching(&self, name: &str, wanted: &Labels) -> Vec<f64> {
        let name = if name.starts_with("actorscope_") { name.into() } else { format!("nexus_actor_{name}") };
        let has_labels = |labels: &Labels| wanted.iter().all(|(key, value)| labels.get(key) == Some(value));
        self.iter().filter(|(found, labels, _)| *found == name && has_labels(labels)).map(|(.., value)| value).collect()
    }
}

impl FromIterator<(String, Labels, f64)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (String, Labels, f64)>>(series: I) -> Self {
        let mut all = BTreeMap::new();
        for (name, mut labels, value) in series {
            // Each route spells a bound in its own way: 1.0 or 1, 1e-05 or 0.00001.
            if let Some(bound) = labels.get_mut("le") {
                *bound = bound.parse::<f64>().expect("a bound is a number").to_string();
            }
            let key = (name, labels);
            assert!(!all.contains_key(&key), "a series comes twice: {key:?}");
            all.insert(key, value);
        }
        Self(all)
    }
}

/// Leaves out the histograms' buckets, which would bury the other series.
impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut series = self.iter().filter(|(name, ..)| !name.ends_with("_bucket"));
        series.try_for_each(|(name, labels, value)| writeln!(f, "  {name}{labels:?} {value}"))
    }
}

/// Splits `name{label="value"} rest`.
pub(crate) fn split(line: &str) -> Option<(&str, Labels, &str)> {
    let (name, mut rest) = line.split_at(line.find(['{', ' ']).unwrap_or(line.len()));
    let mut labels = Labels::new();
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside;
        while !rest.starts_with('}') {
            let (key, quoted) = rest.split_once("=\"")?;
            let (value, after) = unquote(quoted)?;
            let is_name = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_name || !after.starts_with([',', '}']) || labels.insert(key.into(), value).is_some() {
                return None;
            }
            rest = after.strip_prefix(',').unwrap_or(after);
        }
        rest = &rest[1..];
    }
    Some((name, labels, rest.trim()))
}

/// The text up to the closing quote, and what follows that.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut value, mut chars) = (String::new(), text.chars());
    loop {
        value.push(match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => '\n',
                escaped @ ('"' | '\\') => escaped,
                _ => return None,
            },
            other => other,
        });
    }
}
