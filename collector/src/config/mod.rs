//! The collector's settings: flags beat the environment, which beats the file, which beats the profile.
//!
//! To add a setting, give its stage's settings a field with a default, and `table` a row. Its parsing, its suggestions,
//! its line in `actorscope check`, the templates and the tables of `docs/configuration.md` all follow from the row.

mod alerts;
mod builder;
mod describe;
mod error;
mod file;
mod forms;
mod otlp;
mod raw;
mod resolve;
mod setting;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod yaml;

pub use builder::ConfigBuilder;
pub use error::ConfigError;
pub use settings::Config;
#[cfg(feature = "cli")]
pub(crate) use settings::{Flags, LogFormat, LogSettings};
