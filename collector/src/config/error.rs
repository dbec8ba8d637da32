//! Where each setting came from, and the error that points back there.

use std::{collections::BTreeMap, fmt, path::PathBuf};

/// A setting was refused. The message names its file and line, variable or flag, and the fix.
///
/// It never holds a header's value or an endpoint's credentials, so it is safe to log. [`Config::from_yaml`](crate::Config::from_yaml)
/// has an example.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Default,
    /// Worked out from another setting, in the way that the text says.
    Derived(&'static str),
    /// `path` is `None` for YAML text that was passed in directly.
    File {
        path: Option<PathBuf>,
        line: Option<usize>,
    },
    Variable(&'static str),
    Flag(&'static str),
    Code,
}

impl Origin {
    pub(super) fn error(&self, problem: impl fmt::Display) -> ConfigError {
        ConfigError(format!("{self}: {problem}"))
    }

    /// Builds the error for a bad value. A variable or a flag already identifies its setting, but a file's line needs
    /// `key` too.
    pub(super) fn refuse(&self, key: &str, problem: impl fmt::Display) -> ConfigError {
        match self {
            Self::Variable(_) | Self::Flag(_) => self.error(problem),
            _ => self.error(format_args!("{key}: {problem}")),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Code => f.write_str("ConfigBuilder"),
            Self::Derived(text) | Self::Variable(text) | Self::Flag(text) => f.write_str(text),
            Self::File { path: Some(path), line: Some(line) } => write!(f, "{}:{line}", path.display()),
            Self::File { path: Some(path), line: None } => write!(f, "{}", path.display()),
            Self::File { path: None, line: Some(line) } => write!(f, "line {line}"),
            Self::File { path: None, line: None } => f.write_str("configuration"),
        }
    }
}

/// The origin of the value in force, by key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origins(BTreeMap<&'static str, Origin>);

impl Origins {
    pub(super) fn set(&mut self, key: &'static str, origin: Origin) {
        self.0.insert(key, origin);
    }

    pub(super) fn is_set(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn of(&self, key: &str) -> &Origin {
        self.0.get(key).unwrap_or(&Origin::Default)
    }

    pub(super) fn refuse(&self, key: &str, problem: impl fmt::Display) -> ConfigError {
        self.of(key).refuse(key, problem)
    }
}
