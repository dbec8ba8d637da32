//! Reads actorscope segments and turns them into metrics.

mod catalog;
mod config;
mod output;
mod report;

pub use config::{Config, ConfigError};
pub use report::{Histogram, Report, Series, Value};
