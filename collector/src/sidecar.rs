//! A collector with its outputs, running on threads of its own.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::sync::watch;

use crate::{
    Config, MailboxMetricsCollector, Report,
    output::{
        self, Stats,
        alertmanager::Notifier,
        http,
        net::tls::TlsError,
        otlp::{Exporter, OtlpError},
    },
};

/// Polling has stopped if there is no report for this long past the poll interval.
const STALE_AFTER: Duration = Duration::from_secs(30);

/// What `actorscope run` runs: polling, `/metrics`, `/healthz`, the runbooks, the OTLP export and the posts to
/// Alertmanager.
///
/// Polling has a thread to itself, so no output can delay it. Dropping the sidecar polls once more, flushes the export
/// and waits for both, for 5 s at most.
#[derive(Debug)]
pub struct Sidecar {
    address: SocketAddr,
    reports: watch::Receiver<Arc<Report>>,
    stop: Option<mpsc::Sender<Vanish>>,
    threads: Vec<JoinHandle<()>>,
}

/// Asks polling to end with no last report.
struct Vanish;

/// A [`Sidecar`] could not start. The message gives the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(#[from] Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("cannot listen on {0}: {1}; stop what is there, or choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error(transparent)]
    Otlp(OtlpError),
    #[error("Alertmanager: {0}")]
    Alertmanager(TlsError),
    #[error("cannot start a thread: {0}; check the limits on threads and open files")]
    Thread(io::Error),
}

impl Sidecar {
    /// Polls once, and starts to serve.
    ///
    /// # Errors
    /// If the address cannot be listened on, or a TLS file cannot be used.
    pub fn start(mut config: Config) -> Result<Self, StartError> {
        let exporter = config.otlp.as_ref().map(Exporter::new).transpose().map_err(Cause::Otlp)?;
        let listener = TcpListener::bind(config.listen).and_then(|it| it.set_nonblocking(true).map(|()| it));
        let listener = listener.map_err(|error| Cause::Listen(config.listen, error))?;
        let address = listener.local_addr().map_err(|error| Cause::Listen(config.listen, error))?;
        config.alerts.runbook_base.get_or_insert_with(|| format!("http://{}/runbooks", reachable(address)));
        let posts = Arc::default();
        let notifiers = Notifier::for_peers(&config, &posts).map_err(Cause::Alertmanager)?;
        let stats = Stats { exports: exporter.as_ref().map(Exporter::stats), posts: notifiers.first().map(|_| posts) };

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Cause::Thread)?;
        let listener = {
            let _runtime = runtime.enter();
            tokio::net::TcpListener::from_std(listener)
        };
        let listener = match listener {
            Ok(listener) => listener,
            Err(error) => {
                // A plain drop would panic if the caller is itself in a runtime.
                runtime.shutdown_background();
                return Err(Cause::Listen(config.listen, error).into());
            }
        };
        tracing::info!(%address, dir = &*config.dir().to_string_lossy(), profile = %config.profile, otlp = exporter.is_some(), "started");

        let stale_after = config.poll_interval + STALE_AFTER;
        let rules = config.alerts.rules.clone();
        let mut collector = MailboxMetricsCollector::new(config);
        let history = collector.history();
        let (publish, reports) = watch::channel(Arc::new(collector.poll()));
        let (stop, stopped) = mpsc::channel();
        let mut sidecar = Self { address, reports: reports.clone(), stop: Some(stop), threads: Vec::new() };

        sidecar.spawn("actorscope-poll", move || {
            let mut sleep = collector.tick();
            loop {
                match stopped.recv_timeout(sleep) {
                    Err(mpsc::RecvTimeoutError::Timeout) => sleep = collector.tick(),
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    Ok(Vanish) => return,
                }
                publish.send_replace(Arc::new(collector.report()));
            }
            // Dropping `publish` then tells the outputs to finish.
            publish.send_replace(Arc::new(collector.poll().farewell()));
        })?;

        let router = http::router(http::Sources { reports: reports.clone(), history, rules, stats, stale_after });
        sidecar.spawn("actorscope-serve", move || {
            runtime.spawn(axum::serve(listener, router).into_future());
            for notifier in notifiers {
                runtime.spawn(notifier.run(reports.clone(), stale_after));
            }
            match exporter {
                Some(exporter) => runtime.block_on(exporter.run(reports)),
                None => runtime.block_on(until_closed(reports)),
            }
            runtime.shutdown_background();
        })?;
        Ok(sidecar)
    }

    /// The address that it serves on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The newest report.
    pub fn report(&self) -> Report {
        Report::clone(&self.reports.borrow())
    }

    /// Stops as a collector that was killed would seem to.
    #[cfg(feature = "cli")]
    pub(crate) fn vanish(self) {
        self.stop.iter().for_each(|stop| _ = stop.send(Vanish));
    }

    /// Completes only if polling has died.
    #[cfg(feature = "cli")]
    pub(crate) async fn failed(&self) {
        until_closed(self.reports.clone()).await;
    }

    fn spawn(&mut self, name: &str, run: impl FnOnce() + Send + 'static) -> Result<(), Cause> {
        self.threads.push(thread::Builder::new().name(name.into()).spawn(run).map_err(Cause::Thread)?);
        Ok(())
    }
}

/// The host and port by which others reach an address that is listened on.
fn reachable(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("{}:{}", output::host_name(), address.port())
    } else {
        address.to_string()
    }
}

async fn until_closed(mut reports: watch::Receiver<Arc<Report>>) {
    while reports.changed().await.is_ok() {}
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.stop = None;
        for thread in self.threads.drain(..) {
            // A thread that panicked has said so already.
            let _ = thread.join();
        }
    }
}
