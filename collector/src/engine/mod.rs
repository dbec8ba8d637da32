//! Runs the stages. A [`Sidecar`] and an [`InProcess`] collector run them on threads, with the outputs, and a
//! [`MailboxMetricsCollector`] runs them on its caller's.

mod collector;
mod in_process;
mod incident_writer;
mod lineage;
mod logs;
mod outputs;
mod poller;
mod recorder;
mod reload;
mod service;
mod settings_file;
mod sidecar;
mod unseen_types;

pub use collector::MailboxMetricsCollector;
pub use in_process::{InProcess, InProcessBuilder};
#[cfg(feature = "cli")]
pub(crate) use service::spawn;
#[cfg(feature = "cli")]
pub(crate) use settings_file::read as read_shared_settings;
pub use sidecar::{Sidecar, StartError};
