//! Sends reports to an OTLP back end.

mod settings;

pub(crate) use settings::{OtlpSettings, Protocol, TlsFiles};
