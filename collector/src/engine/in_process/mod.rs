//! [`InProcess`]: the collector inside the app that it watches.
//!
//! Besides the sidecar's outputs, it has feeds into the app's own telemetry. `feed` says what a feed carries, and
//! `worst` folds a type's actors into one. A module for each library's version does the writing.

#[cfg(any(feature = "metrics-0_25", feature = "opentelemetry-0_33"))]
mod feed;
#[cfg(feature = "metrics-0_25")]
mod metrics_0_25;
#[cfg(feature = "opentelemetry-0_33")]
mod opentelemetry_0_33;
#[cfg(feature = "metrics-0_25")]
mod worst;

use std::{
    any::Any,
    env,
    fmt::{self, Display},
    io::{self, Write},
    net::SocketAddr,
    path::PathBuf,
    process,
};

use actorscope::ObservabilityHub;

use super::{
    outputs::{Failure, Outputs},
    service::Service,
};
use crate::{config::Config, report::Report};

/// State that a feed needs for as long as the collector runs. It is dropped after the last report.
type FeedGuard = Box<dyn Any + Send + Sync>;
type Feed = Box<dyn FnOnce(&Service, &Config) -> Result<FeedGuard, Failure> + Send>;

/// A collector inside the app, for where no sidecar can run. It has the [`Sidecar`](crate::Sidecar)'s outputs.
///
/// It runs on threads of its own, so it needs no executor, and a starved one cannot silence it. It does stop with the
/// process, so it reports neither a crash nor a freeze.
///
/// Dropping it polls once more and flushes. That blocks for up to 5 s if the OTLP back end does not answer, and as long
/// again if the app's recorder hangs.
///
/// ```no_run
/// let _hub = actorscope::init("shop");
/// let _collector = actorscope_collector::InProcess::start();
/// ```
#[must_use = "keep it in `main`, as `let _collector = …`; it stops when it is dropped"]
pub struct InProcess(Option<Running>);

struct Running {
    /// The service is declared before the feeds, so that it is dropped first.
    service: Service,
    feeds: Vec<FeedGuard>,
    address: Option<SocketAddr>,
    os_pid: u32,
}

impl InProcess {
    /// Starts one over the installed hub, set up by the environment as `actorscope run` is.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Returns a builder, to start a collector with options.
    ///
    /// ```
    /// use actorscope::{MailboxProbe, ObservabilityHub};
    /// use actorscope_collector::{Config, InProcess};
    ///
    /// let hub = ObservabilityHub::builder("shop").private().build()?;
    /// let _orders = MailboxProbe::builder("orders").hub(&hub).build();
    ///
    /// let collector = InProcess::builder().hub(&hub).config(Config::default()).http(false).start();
    /// assert!(collector.report().to_prometheus().contains(r#"actor_type="orders""#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder() -> InProcessBuilder {
        InProcessBuilder {
            hub: None,
            settings: Settings::Layered(None),
            serves: true,
            has_meter: false,
            feeds: Vec::new(),
        }
    }

    /// The address that it serves on, if it does.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.0.as_ref()?.address
    }

    /// The newest report. It has no process if the collector did not start.
    pub fn report(&self) -> Report {
        self.0.as_ref().map(|running| running.service.report()).unwrap_or_default()
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        // A forked child has none of the threads, and would wait for them for ever.
        std::mem::forget(self.0.take_if(|running| running.os_pid != process::id()));
    }
}

impl fmt::Debug for InProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (is_running, address) = (self.0.is_some(), self.local_addr());
        f.debug_struct("InProcess").field("is_running", &is_running).field("address", &address).finish()
    }
}

/// Sets up an [`InProcess`] collector. [`InProcess::builder`] has an example.
#[must_use = "a builder does nothing until it is started"]
pub struct InProcessBuilder {
    hub: Option<ObservabilityHub>,
    settings: Settings,
    serves: bool,
    has_meter: bool,
    feeds: Vec<Feed>,
}

enum Settings {
    /// The environment, over a file if there is one.
    Layered(Option<PathBuf>),
    Exact(Box<Config>),
}

impl InProcessBuilder {
    /// The hub to read, which may be a private one. Default: the installed hub.
    pub fn hub(mut self, hub: &ObservabilityHub) -> Self {
        self.hub = Some(hub.clone());
        self
    }

    /// Takes exactly these settings, and none from a file or the environment.
    pub fn config(mut self, config: Config) -> Self {
        self.settings = Settings::Exact(Box::new(config));
        self
    }

    /// Reads this file as `--config` does, so the environment beats it. It replaces an earlier [`config`](Self::config).
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings = Settings::Layered(Some(path.into()));
        self
    }

    /// Whether to serve `/metrics`, `/healthz`, the JSON report and the runbooks, at the setting `listen`. Default: yes.
    pub fn http(mut self, serves: bool) -> Self {
        self.serves = serves;
        self
    }

    /// Also feeds this meter, through observable instruments. It gets every gauge and counter, and no histogram.
    ///
    /// The `OTEL_*` variables are then left to the app's own pipeline, so that nothing is exported twice. Drop the
    /// collector before shutting the meter's provider down, so that the last export says that it stopped on purpose.
    #[cfg(feature = "opentelemetry-0_33")]
    pub fn opentelemetry_0_33(mut self, meter: &opentelemetry::metrics::Meter) -> Self {
        let meter = meter.clone();
        self.has_meter = true;
        self.feeds.push(Box::new(move |service, _| {
            opentelemetry_0_33::register(&meter, service);
            Ok(Box::new(()))
        }));
        self
    }

    /// Also feeds the global `metrics` recorder. It gets every gauge and counter, and no histogram.
    ///
    /// A recorder cannot retire a series, so each type's actors are folded into one, whose `pid` is `_worst`.
    #[cfg(feature = "metrics-0_25")]
    pub fn metrics_0_25(mut self) -> Self {
        self.feeds.push(Box::new(|service, config| {
            Ok(Box::new(metrics_0_25::Writer::start(service, config.source.max_poll_interval)?))
        }));
        self
    }

    /// Polls once, and starts the threads.
    ///
    /// It never fails the app. For a bad setting or an output that cannot be opened, it prints a warning to standard
    /// error and goes on with the rest. With no enabled hub it starts nothing.
    pub fn start(self) -> InProcess {
        InProcess(self.try_start().map_err(|problem| warn(problem, "a collector")).ok())
    }

    fn try_start(self) -> Result<Running, String> {
        let hub = self.hub.unwrap_or_else(ObservabilityHub::installed);
        let handle = hub.sync_handle().filter(|_| hub.is_enabled());
        let handle = handle.ok_or("no hub is enabled; call actorscope::init first, with ACTORSCOPE_DISABLED unset")?;
        let config = match self.settings {
            Settings::Exact(config) => *config,
            Settings::Layered(file) => {
                let variable = |name: &str| env::var_os(name).filter(|_| !self.has_meter || !name.starts_with("OTEL_"));
                Config::resolve_leniently(file.as_deref(), &variable, &mut warn)
            }
        };

        for warning in &config.warnings {
            let _ = writeln!(io::stderr(), "actorscope: {}; {}", warning.problem, warning.next_step);
        }
        let mut outputs = Outputs::new(config.clone());
        outputs.open_otlp(None).unwrap_or_else(|failure| warn(failure, "the OTLP export"));
        let address = self.serves.then(|| outputs.open_http().map_err(|failure| warn(failure, "HTTP")).ok()).flatten();
        if let Some((exposure, next_step)) = address.and_then(|address| config.http.exposure(address)) {
            let _ = writeln!(io::stderr(), "actorscope: {exposure}; {next_step}");
        }
        outputs.open_alertmanager().unwrap_or_else(|failure| warn(failure, "posts to Alertmanager"));
        let service = outputs.start(Some(handle)).map_err(|failure| failure.to_string())?;
        let mut running = Running { service, feeds: Vec::new(), address, os_pid: process::id() };
        for feed in self.feeds {
            running.feeds.extend(feed(&running.service, &config).map_err(|failure| warn(failure, "that feed")));
        }
        Ok(running)
    }
}

impl fmt::Debug for InProcessBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InProcessBuilder").field("http", &self.serves).finish_non_exhaustive()
    }
}

/// Writes to standard error, as `actorscope::init` does: the app may have no log yet. `eprintln` would panic if that is closed.
fn warn(problem: impl Display, left_out: &'static str) {
    let _ = writeln!(io::stderr(), "actorscope: {problem}. The app runs on without {left_out}.");
}
