//! Opens the outputs, and runs them beside the polling. A sidecar and a collector inside an app both start this way.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use actorscope::MailboxSyncHandle;
use rustix::io::Errno;
use tokio::{
    runtime::Runtime,
    sync::{mpsc, watch},
};

use super::{
    logs::Logs,
    poller::Poller,
    recorder::Recorder,
    service::{Service, ThreadError, spawn, until_closed},
};
use crate::{
    config::Config,
    output::{
        alertmanager::{self, Notifier},
        http,
        net::{self, tls::TlsError},
        otlp::{Exporter, HistogramAggregation, OtlpError, OtlpSettings},
        stats::Stats,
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
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

/// The outputs, before they run. Each is opened by itself, so that the caller can go on without one that fails.
pub(crate) struct Outputs {
    pub(super) config: Config,
    pub(super) listener: Option<(TcpListener, watch::Sender<Arc<http::Server>>)>,
    pub(super) exporter: Option<Exporter>,
    pub(super) logs: Logs,
    notifiers: Vec<Notifier>,
    /// Brings the notifiers of a reload. `None` in a collector that is never reloaded.
    pub(super) new_notifiers: Option<mpsc::UnboundedReceiver<Vec<Notifier>>>,
    pub(super) stats: Stats,
}

impl Outputs {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            listener: None,
            exporter: None,
            logs: Logs::default(),
            notifiers: Vec::new(),
            new_notifiers: None,
            stats: Stats::default(),
        }
    }

    /// `dir` is the folder that the collector reads, if it reads one.
    pub(crate) fn open_otlp(&mut self, dir: Option<PathBuf>) -> Result<(), Failure> {
        let settings = self.config.otlp.clone().map(|settings| OtlpSettings { dir: dir.clone(), ..settings });
        self.exporter = settings.as_ref().map(Exporter::new).transpose().map_err(Failure::Otlp)?;
        self.config.aggregate.has_exponential_buckets =
            settings.is_some_and(|it| it.histogram_aggregation == HistogramAggregation::Exponential);
        self.stats.exports = self.exporter.as_ref().map(Exporter::stats);
        self.logs.configure(&self.config, dir);
        Ok(())
    }

    pub(crate) fn open_http(&mut self) -> Result<SocketAddr, Failure> {
        let (settings, wanted) = (&self.config.http, self.config.http.listen);
        if settings.is_incomplete {
            return Err(Failure::Http("what was refused may have set a token or TLS; mend it".into()));
        }
        let server = http::Server::new(settings).map_err(Failure::Http)?;
        let bind = || {
            let listener = listen_on(wanted, TcpListener::bind)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, listener))
        };
        let (address, listener) = bind().map_err(|error| Failure::Listen(wanted, error))?;
        default_to_own_address(&mut self.config, address);
        self.listener = Some((listener, watch::Sender::new(Arc::new(server))));
        Ok(address)
    }

    /// After [`open_http`](Self::open_http), which gives the runbooks their address.
    pub(crate) fn open_alertmanager(&mut self) -> Result<(), Failure> {
        self.notifiers = Notifier::for_peers(&self.config.alertmanager, &self.config.alerts, &self.stats.posts)
            .map_err(Failure::Alertmanager)?;
        Ok(())
    }

    /// Polls the hub once, or with none the folder, and starts the threads.
    pub(crate) fn start(self, hub: Option<MailboxSyncHandle>) -> Result<Service, Failure> {
        let Self { config, listener, exporter, logs, notifiers, new_notifiers, stats } = self;
        let (stale_after, listen) = (config.source.poll_interval + STALE_AFTER, config.http.listen);
        let incidents = config.archive(hub.is_none());
        let mut recorder =
            Recorder::new(hub.is_none().then(|| config.crash_store())).with_checkpoints(config.source.dir());
        let history = recorder.history.clone();
        let mut poller = Poller::new(config.source, config.aggregate, config.alerts, hub);
        poller.for_deltas = exporter.as_ref().and_then(|exporter| exporter.ended_processes.clone());
        let (has_logs, (send_logs, events)) = (config.otlp_logs.is_some(), logs.start());
        recorder.keep_incidents(&mut poller, incidents.clone(), events);
        let mut service = Service::start(poller, recorder, stale_after)?;
        let reports = service.reports.clone();
        if listener.is_none() && exporter.is_none() && !has_logs && notifiers.is_empty() {
            return Ok(service);
        }

        let runtime = OwnRuntime::new().map_err(ThreadError::from)?;
        let new_notifiers = new_notifiers.unwrap_or_else(|| mpsc::unbounded_channel().1);
        runtime.get().spawn(alertmanager::run(notifiers, new_notifiers, reports.clone(), stale_after));
        if let Some((listener, server)) = listener {
            let _runtime = runtime.get().enter();
            let listener =
                tokio::net::TcpListener::from_std(listener).map_err(|error| Failure::Listen(listen, error))?;
            let sources = http::Sources { reports: reports.clone(), history, incidents, stats, stale_after };
            runtime.get().spawn(http::run(server.subscribe(), listener, sources));
        }
        let of_logs = reports.clone();
        let export = async move {
            match exporter {
                Some(exporter) => exporter.run(reports).await,
                None => until_closed(reports).await,
            }
        };
        let serve = move || _ = runtime.get().block_on(async { tokio::join!(export, send_logs(of_logs)) });
        service.threads.push(spawn("actorscope-serve", serve)?);
        Ok(service)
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

/// Makes alerts link to the server at this address, unless the settings name another place.
pub(super) fn default_to_own_address(config: &mut Config, address: SocketAddr) {
    let scheme = config.http.scheme();
    config.alerts.collector_url.get_or_insert_with(|| format!("{scheme}://{}", reachable(address)));
}

/// `[::]` takes IPv4 connections too. So that one image runs everywhere, it stands for `0.0.0.0` on a kernel with no IPv6.
fn listen_on<T>(address: SocketAddr, bind: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
    match bind(address) {
        Err(error) if address.ip().is_unspecified() && Errno::from_io_error(&error) == Some(Errno::AFNOSUPPORT) => {
            bind((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        result => result,
    }
}

/// The host and port by which others reach an address that is listened on.
fn reachable(address: SocketAddr) -> String {
    if address.ip().is_unspecified() { format!("{}:{}", net::host_name(), address.port()) } else { address.to_string() }
}

#[test]
fn only_the_address_for_every_interface_falls_back_on_a_kernel_with_no_ipv6() {
    let listen = |address: &str, of_ipv6: Errno| {
        let bind = |address: SocketAddr| if address.is_ipv4() { Ok(address.to_string()) } else { Err(of_ipv6.into()) };
        listen_on(address.parse().unwrap(), bind).ok()
    };
    assert_eq!(listen("[::]:9464", Errno::AFNOSUPPORT).unwrap(), "0.0.0.0:9464");
    assert_eq!(listen("[::1]:9464", Errno::AFNOSUPPORT), None);
    assert_eq!(listen("[::]:9464", Errno::ADDRINUSE), None);
}
