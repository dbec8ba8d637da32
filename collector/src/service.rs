//! A collector and its outputs on threads of their own: what a sidecar and a collector inside an app have in common.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::{runtime::Runtime, sync::watch};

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

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(
        "cannot listen on {0}: {1}; stop what is there, or choose another address with --listen or ACTORSCOPE_LISTEN"
    )]
    Listen(SocketAddr, io::Error),
    #[error("HTTP: {0}")]
    Http(String),
    #[error(transparent)]
    Otlp(OtlpError),
    #[error("Alertmanager: {0}")]
    Alertmanager(TlsError),
    #[error("cannot start a thread: {0}; check the limits on threads and open files")]
    Thread(io::Error),
}

/// The outputs, before they run. Each is opened by itself, so that the caller can go on without one that fails.
pub(crate) struct Outputs {
    config: Config,
    listener: Option<(TcpListener, http::Server)>,
    exporter: Option<Exporter>,
    notifiers: Vec<Notifier>,
    stats: Stats,
}

impl Outputs {
    pub(crate) fn new(config: Config) -> Self {
        Self { config, listener: None, exporter: None, notifiers: Vec::new(), stats: Stats::default() }
    }

    pub(crate) fn open_otlp(&mut self) -> Result<(), Failure> {
        self.exporter = self.config.otlp.as_ref().map(Exporter::new).transpose().map_err(Failure::Otlp)?;
        self.stats.exports = self.exporter.as_ref().map(Exporter::stats);
        Ok(())
    }

    pub(crate) fn open_http(&mut self) -> Result<SocketAddr, Failure> {
        let (settings, wanted) = (&self.config.http, self.config.listen);
        if settings.is_incomplete {
            return Err(Failure::Http("what was refused may have set a token or TLS; mend it".into()));
        }
        let server = http::Server::new(settings).map_err(Failure::Http)?;
        let bind = || {
            let listener = TcpListener::bind(wanted)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = bind().map_err(|error| Failure::Listen(wanted, error))?;
        let own_runbooks = || format!("{}://{}/runbooks", settings.scheme(), reachable(address));
        self.config.alerts.runbook_base.get_or_insert_with(own_runbooks);
        self.listener = Some((listener, server));
        Ok(address)
    }

    /// After [`open_http`](Self::open_http), which gives the runbooks their address.
    pub(crate) fn open_alertmanager(&mut self) -> Result<(), Failure> {
        let posts = Arc::default();
        self.notifiers = Notifier::for_peers(&self.config, &posts).map_err(Failure::Alertmanager)?;
        self.stats.posts = self.notifiers.first().map(|_| posts);
        Ok(())
    }

    /// Polls once, and starts the threads.
    pub(crate) fn start(self, collector: impl FnOnce(Config) -> MailboxMetricsCollector) -> Result<Service, Failure> {
        let Self { config, listener, exporter, notifiers, stats } = self;
        let (stale_after, rules) = (config.poll_interval + STALE_AFTER, config.alerts.rules.clone());
        let listen = config.listen;
        let mut collector = collector(config);
        let history = collector.history();
        let (publish, reports) = watch::channel(Arc::new(collector.poll()));
        let (stop, stopped) = mpsc::channel();
        let mut service = Service { reports: reports.clone(), stale_after, stop: Some(stop), threads: Vec::new() };

        service.threads.push(spawn("actorscope-poll", move || {
            let (mut published, mut sleep) = (collector.revision(), collector.tick());
            loop {
                match stopped.recv_timeout(sleep) {
                    Err(mpsc::RecvTimeoutError::Timeout) => sleep = collector.tick(),
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    Ok(Vanish) => return,
                }
                if std::mem::replace(&mut published, collector.revision()) != published {
                    publish.send_replace(Arc::new(collector.report()));
                }
            }
            // Dropping `publish` then tells the outputs to finish.
            publish.send_replace(Arc::new(collector.poll().farewell()));
        })?);
        if listener.is_none() && exporter.is_none() && notifiers.is_empty() {
            return Ok(service);
        }

        let runtime = OwnRuntime::new().map_err(Failure::Thread)?;
        if let Some((listener, server)) = listener {
            let _runtime = runtime.get().enter();
            let listener =
                tokio::net::TcpListener::from_std(listener).map_err(|error| Failure::Listen(listen, error))?;
            let sources = http::Sources { reports: reports.clone(), history, rules, stats, stale_after };
            runtime.get().spawn(server.run(listener, sources));
        }
        service.threads.push(spawn("actorscope-serve", move || {
            for notifier in notifiers {
                runtime.get().spawn(notifier.run(reports.clone(), service.stale_after));
            }
            match exporter {
                Some(exporter) => runtime.get().block_on(exporter.run(reports)),
                None => runtime.get().block_on(until_closed(reports)),
            }
        })?);
        Ok(service)
    }
}

/// Dropping it polls once more, flushes the export, and waits for both.
#[derive(Debug)]
pub(crate) struct Service {
    pub(crate) reports: watch::Receiver<Arc<Report>>,
    /// A report older than this means that polling has stopped.
    pub(crate) stale_after: Duration,
    stop: Option<mpsc::Sender<Vanish>>,
    threads: Vec<JoinHandle<()>>,
}

/// Asks polling to end with no last report.
struct Vanish;

impl Service {
    pub(crate) fn report(&self) -> Report {
        Report::clone(&self.reports.borrow())
    }

    /// Stops as a collector that was killed would seem to.
    #[cfg(feature = "cli")]
    pub(crate) fn vanish(self) {
        self.stop.iter().for_each(|stop| _ = stop.send(Vanish));
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop = None;
        for thread in self.threads.drain(..) {
            // A thread that panicked has said so already.
            let _ = thread.join();
        }
    }
}

/// A plain runtime's drop would wait for a name look-up that hangs, and panic inside another runtime.
struct OwnRuntime(Option<Runtime>);

impl OwnRuntime {
    fn new() -> io::Result<Self> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().map(Some).map(Self)
    }

    fn get(&self) -> &Runtime {
        self.0.as_ref().expect("only its drop takes it")
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Failure> {
    thread::Builder::new().name(name.into()).spawn(run).map_err(Failure::Thread)
}

/// The host and port by which others reach an address that is listened on.
fn reachable(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("{}:{}", output::host_name(), address.port())
    } else {
        address.to_string()
    }
}

pub(crate) async fn until_closed(mut reports: watch::Receiver<Arc<Report>>) {
    while reports.changed().await.is_ok() {}
}
