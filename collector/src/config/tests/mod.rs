//! Tests from the outside in: text, variables and flags go in; settings or a message come out.

mod alerts;
mod builder;
mod files;
mod layers;
mod otlp;
mod otlp_logs;
mod reload;
mod shared;
mod templates;
mod unexpanded;

use std::ffi::OsString;

use super::{Config, ConfigError, settings::Flags};

fn resolve(flags: &Flags, env: &[(&str, &str)]) -> Result<Config, ConfigError> {
    Config::resolve(flags, &|name| env.iter().find(|pair| pair.0 == name).map(|pair| OsString::from(pair.1)))
}

/// Flags that name a `prod.yml` with this content, which lasts as long as the folder.
fn with_file(content: impl AsRef<[u8]>) -> (tempfile::TempDir, Flags) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("prod.yml");
    std::fs::write(&path, content).unwrap();
    (dir, Flags { config: Some(path), ..Flags::default() })
}

/// The settings without their origins, to compare.
fn values(config: &Config) -> String {
    format!("{:?}", Config { origins: Default::default(), alerts_as_written: Vec::new(), ..config.clone() })
}

fn refusal(yaml: &str) -> String {
    Config::from_yaml(yaml).expect_err(yaml).to_string()
}

#[track_caller]
fn assert_says(message: &str, part: &str) {
    assert!(message.contains(part), "expected {part:?} in: {message}");
}
