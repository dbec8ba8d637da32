//! The collector of a folder, with all its outputs.

use std::net::SocketAddr;

use crate::{
    Config, MailboxMetricsCollector, Report,
    service::{Failure, Outputs, Service},
};

/// What `actorscope run` runs: polling, `/metrics`, `/healthz`, the runbooks, the OTLP export and the posts to
/// Alertmanager.
///
/// Polling has a thread to itself, so no output can delay it. Dropping the sidecar polls once more, flushes the export
/// and waits for both, for 5 s at most.
#[derive(Debug)]
pub struct Sidecar {
    address: SocketAddr,
    service: Service,
}

/// A [`Sidecar`] could not start. The message gives the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(#[from] Failure);

impl Sidecar {
    /// Polls once, and starts to serve.
    ///
    /// # Errors
    /// If the address cannot be listened on, or a TLS file or the token file cannot be used.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let mut outputs = Outputs::new(config);
        outputs.open_otlp()?;
        let address = outputs.open_http()?;
        outputs.open_alertmanager()?;
        let service = outputs.start(|config| {
            tracing::info!(%address, dir = &*config.dir().to_string_lossy(), profile = %config.profile, otlp = config.otlp.is_some(), "started");
            if let Some((exposure, next_step)) = config.http.exposure(address) {
                tracing::warn!(%address, next_step, "{exposure}");
            }
            MailboxMetricsCollector::new(config)
        })?;
        Ok(Self { address, service })
    }

    /// The address that it serves on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The newest report.
    pub fn report(&self) -> Report {
        self.service.report()
    }

    /// Stops as a collector that was killed would seem to.
    #[cfg(feature = "cli")]
    pub(crate) fn vanish(self) {
        self.service.vanish();
    }

    /// Completes only if polling has died.
    #[cfg(feature = "cli")]
    pub(crate) async fn failed(&self) {
        crate::service::until_closed(self.service.reports.clone()).await;
    }
}
