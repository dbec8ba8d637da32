//! A system's mailboxes, dispatchers and deployments, from code or from YAML.

#[cfg(feature = "std")]
mod deployment;
mod system_config;
#[cfg(feature = "yaml")]
mod yaml;
#[cfg(feature = "yaml")]
mod yaml_values;

#[cfg(feature = "std")]
pub(crate) use deployment::{RoutingKind, check_pool_size};
pub(crate) use system_config::MailboxChoice;
pub use system_config::{Dispatchers, Mailboxes, SystemConfig};
#[cfg(feature = "yaml")]
pub use yaml::ConfigError;
