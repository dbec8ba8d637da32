//! The collector's settings: flags beat the environment, which beats the file, which beats the profile.
//!
//! To add a setting, add a field with a default to its stage's settings, and a row to the `table` module. Its parsing,
//! its suggestions, its line in `actorscope check`, the templates and the tables of `docs/configuration.md` all follow
//! from the row. It needs a restart to change, unless the `reload` module lists it.

mod alerts;
mod builder;
mod describe;
mod error;
mod file;
mod forms;
mod otel_variables;
mod otlp;
mod otlp_logs;
mod raw;
mod reload;
mod resolve;
mod setting;
mod settings;
mod shared;
mod table;
#[cfg(test)]
mod tests;
mod unexpanded;
mod yaml;

pub use builder::ConfigBuilder;
pub use error::ConfigError;
pub use settings::Config;
#[cfg(feature = "cli")]
pub(crate) use settings::{Flags, LogFormat, LogSettings};
pub(crate) use shared::SharedSettings;
