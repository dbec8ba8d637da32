//! The collector of a folder, with all its outputs.

use std::net::SocketAddr;

use super::{
    outputs::{Failure, Outputs},
    reload::Reloader,
    service::Service,
    settings_file::SettingsFile,
};
use crate::{config::Config, report::Report};

/// What `actorscope run` runs: polling, `/metrics`, `/healthz`, the incidents, the runbooks, the OTLP export and the posts to
/// Alertmanager.
///
/// Polling has a thread to itself, so no output can delay it. Dropping the sidecar polls once more, flushes the export
/// and waits for both, for 5 s at most.
///
/// ```
/// use std::io::{Read, Write};
///
/// use actorscope_collector::{Config, Sidecar};
///
/// # let dir = tempfile::tempdir()?;
/// let sidecar = Sidecar::start(Config::builder().dir(dir.path()).listen("127.0.0.1:0".parse()?).build()?)?;
///
/// let (mut probe, mut answer) = (std::net::TcpStream::connect(sidecar.local_addr())?, String::new());
/// probe.write_all(b"GET /healthz HTTP/1.0\r\n\r\n")?;
/// probe.read_to_string(&mut answer)?;
/// assert!(answer.ends_with("ok\n") && sidecar.report().alerts().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Sidecar {
    address: SocketAddr,
    reloader: Reloader,
    service: Service,
    settings_file: SettingsFile,
}

/// A [`Sidecar`] could not start, or could not reload. The message gives the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(#[from] Failure);

impl Sidecar {
    /// Polls once, and starts to serve.
    ///
    /// # Errors
    /// If the address cannot be listened on, or a TLS file or the token file cannot be used.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let mut outputs = Outputs::new(config.clone());
        outputs.open_otlp(Some(config.source.dir()))?;
        let address = outputs.open_http()?;
        outputs.open_alertmanager()?;
        let (dir, otlp) = (config.source.dir(), config.otlp.is_some());
        let settings_file = SettingsFile::start(dir.clone(), config.shared()).map_err(Failure::from)?;
        tracing::info!(%address, dir = &*dir.to_string_lossy(), profile = %config.profile, otlp, "started");
        if let Some((exposure, next_step)) = config.http.exposure(address) {
            tracing::warn!(%address, next_step, "{exposure}");
        }
        log_warnings(&config);
        let reloader = Reloader::of(&mut outputs, address);
        let service = outputs.start(None)?;
        Ok(Self { address, reloader, service, settings_file })
    }

    /// Takes new settings, and reads the TLS files and the token file again, as `actorscope run` does at SIGHUP. Counts,
    /// series and the state of the alerts carry on.
    ///
    /// A setting that cannot change while it runs, such as `listen`, keeps its value. Their keys are logged and returned.
    ///
    /// ```
    /// # use actorscope_collector::{Config, Sidecar};
    /// # let dir = tempfile::tempdir()?;
    /// let settings = Config::builder().dir(dir.path()).listen("127.0.0.1:0".parse()?);
    /// let mut sidecar = Sidecar::start(settings.clone().build()?)?;
    ///
    /// let needs_restart = sidecar.reload(settings.set("alerts.MailboxStalled", "1m").set("window", "5m").build()?)?;
    /// assert_eq!(needs_restart, ["window"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If one of those files cannot be used. Nothing has changed then.
    pub fn reload(&mut self, config: Config) -> Result<Vec<&'static str>, StartError> {
        let kept = self.reloader.reload(config, &self.service)?;
        self.settings_file.set(self.reloader.config.shared());
        log_warnings(&self.reloader.config);
        if !kept.is_empty() {
            let (settings, next_step) = (kept.join(", "), "restart the collector to apply them");
            tracing::warn!(settings, next_step, "some settings cannot change while it runs, and keep their values");
        }
        tracing::info!(profile = %self.reloader.config.profile, "reloaded");
        Ok(kept)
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
    pub(crate) fn stop_abruptly(self) {
        self.service.stop_abruptly();
    }

    /// Completes only if polling has died.
    #[cfg(feature = "cli")]
    pub(crate) async fn failed(&self) {
        super::service::until_closed(self.service.reports.clone()).await;
    }
}

fn log_warnings(config: &Config) {
    config.warnings.iter().for_each(|it| tracing::warn!(next_step = it.next_step, "{}", it.problem));
}
