//! The part of an exporter that a reload replaces: where it sends, how, and how often.

use std::sync::{Arc, Mutex, PoisonError};

use super::{OtlpSettings, log::ExportLog, transport::Network};
use crate::output::net::tls::TlsError;

/// Why an exporter cannot be set up.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OtlpError {
    #[error("OTLP: {0}")]
    Tls(#[from] TlsError),
    #[error("the OTLP endpoint is not an http or https URL with a host; write it like http://localhost:4318")]
    Endpoint,
}

pub(crate) struct Backend<T = Network> {
    pub(super) transport: T,
    pub(super) log: ExportLog,
    pub(super) settings: OtlpSettings,
}

impl Backend {
    /// Loads the TLS files, and connects to nothing.
    pub(crate) fn new(settings: &OtlpSettings) -> Result<Self, OtlpError> {
        let destination = settings.destination().ok_or(OtlpError::Endpoint)?;
        let log = ExportLog::new(destination.shown(), destination.secrets.clone());
        Ok(Self { transport: Network::new(destination, settings)?, log, settings: settings.clone() })
    }
}

/// Holds a back end until the next export begins, so that no request is cut short.
pub(crate) struct NextBackend<T = Network>(Arc<Mutex<Option<Backend<T>>>>);

impl<T> NextBackend<T> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub(crate) fn set(&self, backend: Backend<T>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(backend);
    }

    pub(super) fn take(&self) -> Option<Backend<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
