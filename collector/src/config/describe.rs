//! Writes the settings in force as YAML, each with its origin, and without secrets.

use std::{net::SocketAddr, path::Path, time::Duration};

use http::Uri;

use super::{
    Config,
    table::{RUNBOOK_BASE, SETTINGS},
};

const HIDDEN: &str = "<hidden>";
const COMMENT_COLUMN: usize = 44;

pub(super) enum Shown {
    Unset,
    Number(u64),
    Text(String),
    List(Vec<String>),
    /// The names of a map whose values are not shown.
    Secrets(Vec<String>),
}

impl Config {
    /// What `actorscope check` prints.
    pub(crate) fn describe(&self) -> String {
        let mut lines = Vec::new();
        let mut open = Vec::new();
        for setting in SETTINGS {
            let Some(shown) = (setting.show)(self) else { continue };
            let mut sections: Vec<_> = setting.key.split('.').collect();
            let name = sections.pop().unwrap_or_default();
            let shared = open.iter().zip(&sections).take_while(|(a, b)| a == b).count();
            for (depth, section) in sections.iter().enumerate().skip(shared) {
                lines.push(format!("{}{section}:", "  ".repeat(depth)));
            }
            let line = format!("{}{name}: {}", "  ".repeat(sections.len()), shown.to_yaml());
            let origin = self.origins.of(setting.key).to_string().replace(char::is_control, " ");
            lines.push(format!("{line:COMMENT_COLUMN$} # {origin}"));
            if setting.key == RUNBOOK_BASE {
                lines.extend(self.alerts.describe());
            }
            open = sections;
        }
        lines.join("\n") + "\n"
    }
}

impl Shown {
    pub(super) fn choice<T: PartialEq>(choices: &[(&str, T)], value: T) -> Option<Self> {
        choices.iter().find(|choice| choice.1 == value).map(|choice| Self::Text(choice.0.into()))
    }

    fn to_yaml(&self) -> String {
        match self {
            Self::Unset => "null".into(),
            Self::Number(number) => number.to_string(),
            Self::Text(text) => scalar(text),
            Self::List(items) => format!("{items:?}"),
            Self::Secrets(names) => {
                let pairs: Vec<_> = names.iter().map(|name| format!("{}: {HIDDEN}", scalar(name))).collect();
                format!("{{{}}}", pairs.join(", "))
            }
        }
    }
}

/// Quoted only where YAML needs it, and always on one line, so that a comment can follow.
pub(super) fn scalar(text: &str) -> String {
    match serde_yaml::to_string(text) {
        Ok(yaml) if yaml.lines().count() == 1 => yaml.trim_end().into(),
        _ => format!("{text:?}"),
    }
}

impl From<u64> for Shown {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Shown {
    fn from(number: usize) -> Self {
        Self::Number(number as u64)
    }
}

impl From<Duration> for Shown {
    fn from(duration: Duration) -> Self {
        Self::Text(humantime::format_duration(duration).to_string().replace(' ', ""))
    }
}

impl From<SocketAddr> for Shown {
    fn from(address: SocketAddr) -> Self {
        Self::Text(address.to_string())
    }
}

impl From<&Path> for Shown {
    fn from(path: &Path) -> Self {
        Self::Text(path.display().to_string())
    }
}

/// Any credentials have already moved into a header, which leaves the query to hide.
impl From<&Uri> for Shown {
    fn from(url: &Uri) -> Self {
        let url = url.to_string();
        Self::Text(url.split_once('?').map(|(public, _)| format!("{public}?{HIDDEN}")).unwrap_or(url))
    }
}
