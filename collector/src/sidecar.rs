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
        http,
        otlp::{Exporter, OtlpError},
    },
};

/// Polling has stopped if there is no report for this long past the poll interval.
const STALE_AFTER: Duration = Duration::from_secs(30);

/// What `actorscope run` runs: polling, `/metrics`, `/healthz` and the OTLP export.
///
/// Polling has a thread to itself, so no output can delay it. Dropping the sidecar polls once more, flushes the export
/// and waits for both, for 5 s at most.
#[derive(Debug)]
pub struct Sidecar {
    address: SocketAddr,
    reports: watch::Receiver<Arc<Report>>,
    stop: Option<mpsc::Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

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
    #[error("cannot start a thread: {0}; check the limits on threads and open files")]
    Thread(io::Error),
}

impl Sidecar {
    /// Polls once, and starts to serve.
    ///
    /// # Errors
    /// If the address cannot be listened on, or the OTLP exporter's TLS files cannot be used.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let exporter = config.otlp.as_ref().map(Exporter::new).transpose().map_err(Cause::Otlp)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Cause::Thread)?;
        let listen = || {
            let listener = TcpListener::bind(config.listen)?;
            listener.set_nonblocking(true)?;
            let _runtime = runtime.enter();
            Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?))
        };
        let (address, listener) = match listen() {
            Ok(listening) => listening,
            Err(error) => {
                // A plain drop would panic if the caller is itself in a runtime.
                runtime.shutdown_background();
                return Err(Cause::Listen(config.listen, error).into());
            }
        };
        tracing::info!(%address, dir = &*config.dir().to_string_lossy(), profile = %config.profile, otlp = exporter.is_some(), "started");

        let stale_after = config.poll_interval + STALE_AFTER;
        let mut collector = MailboxMetricsCollector::new(config);
        let (publish, reports) = watch::channel(Arc::new(collector.poll()));
        let (stop, stopped) = mpsc::channel();
        let mut sidecar = Self { address, reports: reports.clone(), stop: Some(stop), threads: Vec::new() };

        sidecar.spawn("actorscope-poll", move || {
            let mut sleep = collector.tick();
            while stopped.recv_timeout(sleep) == Err(mpsc::RecvTimeoutError::Timeout) {
                sleep = collector.tick();
                publish.send_replace(Arc::new(collector.report()));
            }
            // Dropping `publish` then tells the outputs to finish.
            publish.send_replace(Arc::new(collector.poll()));
        })?;

        let router = http::router(reports.clone(), exporter.as_ref().map(Exporter::stats), stale_after);
        sidecar.spawn("actorscope-serve", move || {
            runtime.spawn(axum::serve(listener, router).into_future());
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
