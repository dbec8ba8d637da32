//! The real servers that `scripts/real-servers.sh` fetches, each on loopback with its data in the scene's folder.

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};

use crate::{
    Alertmanager, Labels, Metrics, Port, Process, Scene, Source, get,
    http::{self, body},
    wait_until, word,
};

/// Which of the supported versions of a server.
#[derive(Clone, Copy, Debug)]
pub enum Age {
    /// The version in Debian 12.
    Oldest,
    /// The version in Debian 13.
    Newest,
    /// The version in Debian unstable: Prometheus 3, and an Alertmanager that reads PagerDuty's details as YAML.
    Unstable,
}

impl Age {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Oldest, Self::Newest, Self::Unstable];

    pub(crate) fn program(self, name: &str) -> PathBuf {
        match self {
            Self::Oldest => fetched(&format!("oldest/bin/{name}")),
            Self::Newest => fetched(&format!("newest/bin/{name}")),
            Self::Unstable => fetched(&format!("unstable/bin/{name}")),
        }
    }
}

/// A server that stores series and answers PromQL.
#[derive(Debug)]
pub struct Backend {
    name: String,
    port: Port,
    /// The labels that it adds to every series.
    own_labels: &'static [&'static str],
    /// What makes new samples visible to a query.
    flush_path: Option<&'static str>,
    _process: Process,
}

impl Backend {
    /// A Prometheus that scrapes `target`, an IP address and port.
    pub fn prometheus(scene: &Scene, age: Age, target: &str) -> Self {
        Self::prometheus_with(scene, age, &json!({"scrape_configs": [job(target)]}))
    }

    /// One that also evaluates a rule file each second, and sends the alerts on.
    pub fn alerting_prometheus(scene: &Scene, age: Age, target: &str, rules: &Path, to: &Alertmanager) -> Self {
        let config = json!({
            "global": {"evaluation_interval": "1s"},
            "scrape_configs": [job(target)],
            "rule_files": [rules],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [to.port.address]}]}]},
        });
        let prometheus = Self::prometheus_with(scene, age, &config);
        // It takes some seconds to find both, and drops the alerts that it has nowhere to send.
        wait_until("Prometheus to find its Alertmanager and its target", || {
            let found = http::json(&prometheus.port.url("/api/v1/alertmanagers"));
            found["data"]["activeAlertmanagers"][0].is_object() && prometheus.count("up") == 1
        });
        prometheus
    }

    fn prometheus_with(scene: &Scene, age: Age, settings: &Value) -> Self {
        let config = scene.subfolder().join("prometheus.yml");
        fs::write(&config, settings.to_string()).unwrap();
        let (_process, port) = serve(answers("/-/ready"), |address| {
            let mut command = scene.command(age.program("prometheus"));
            command.arg("--config.file").arg(&config).arg("--storage.tsdb.path").arg(scene.subfolder());
            command.arg(format!("--web.listen-address={address}"));
            command
        });
        let name = format!("Prometheus ({age:?})");
        Self { name, port, own_labels: &["job", "instance"], flush_path: None, _process }
    }

    /// A VictoriaMetrics that takes OTLP/HTTP. Failure messages name it by `route`, the route that feeds it.
    pub fn victoria_metrics(scene: &Scene, route: &str) -> Self {
        let (_process, port) = serve(answers("/health"), |address| {
            let mut command = scene.command(Age::Newest.program("victoria-metrics"));
            command.arg(format!("-httpListenAddr={address}")).arg("-storageDataPath").arg(scene.subfolder());
            command.args(["-search.latencyOffset=0s", "-search.disableCache", "-opentelemetry.usePrometheusNaming"]);
            command
        });
        let (name, own_labels) = (format!("VictoriaMetrics ({route})"), &["service_name", "service_instance_id"]);
        Self { name, port, own_labels, flush_path: Some("/internal/force_flush"), _process }
    }

    /// The value for `otlp.endpoint`, if this is a VictoriaMetrics.
    pub fn otlp_endpoint(&self) -> String {
        self.port.url("/opentelemetry")
    }

    /// The result of an instant query, without the labels that the server adds to every series.
    pub fn query(&self, promql: &str) -> Metrics {
        let series = self.result(&format!("query?query={}", word(promql))).into_iter().map(|series| {
            let mut labels: Labels = serde_json::from_value(series["metric"].clone()).unwrap();
            labels.retain(|label, _| !self.own_labels.contains(&label.as_str()));
            let value = series["value"][1].as_str().and_then(|text| text.parse().ok()).expect("a value is a number");
            (labels.remove("__name__").unwrap_or_default(), labels, value)
        });
        series.collect()
    }

    /// How many series an instant query gives.
    pub fn count(&self, promql: &str) -> usize {
        self.result(&format!("query?query={}", word(promql))).len()
    }

    /// Whether a query gave a number at any whole second from `since` until now.
    pub fn has_answered(&self, promql: &str, since: SystemTime) -> bool {
        let [start, end] = [since, SystemTime::now()].map(|time| time.duration_since(UNIX_EPOCH).unwrap().as_secs());
        let result = self.result(&format!("query_range?query={}&start={start}&end={end}&step=1", word(promql)));
        result.iter().flat_map(|series| series["values"].as_array().unwrap()).any(|point| point[1] != "NaN")
    }

    fn result(&self, request: &str) -> Vec<Value> {
        if let Some(path) = self.flush_path {
            body(&self.port.url(path));
        }
        let answer = http::json(&self.port.url(&format!("/api/v1/{request}")));
        answer["data"]["result"].as_array().expect("the result is a list of series").clone()
    }
}

impl Source for Backend {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn metrics(&self) -> Metrics {
        self.query(r#"{__name__=~"nexus_actor_.+"}"#)
    }
}

/// An OpenTelemetry collector that takes gRPC and forwards it over HTTP.
#[derive(Debug)]
pub struct Rotel {
    /// The value for `otlp.endpoint`.
    pub endpoint: String,
    _process: Process,
    _ports: [Port; 2],
}

impl Rotel {
    /// Starts one in front of an OTLP/HTTP endpoint.
    pub fn forwarding_to(scene: &Scene, endpoint: &str) -> Self {
        let unused = Port::reserve();
        let accepts = |address: &str| TcpStream::connect(address).is_ok();
        let (_process, port) = serve(accepts, |address| {
            let mut command = scene.command(fetched("bin/rotel-agent"));
            command.args(["start", "--exporter=otlp", "--otlp-exporter-protocol=http"]);
            command.arg(format!("--otlp-grpc-endpoint={address}"));
            command.arg(format!("--otlp-http-endpoint={}", unused.address));
            command.arg(format!("--otlp-exporter-endpoint={endpoint}"));
            command
        });
        Self { endpoint: port.url(""), _process, _ports: [port, unused] }
    }
}

/// VictoriaMetrics' evaluator of rules.
#[derive(Debug)]
pub struct Vmalert {
    _process: Process,
    _port: Port,
    _flushing: mpsc::Sender<()>,
}

impl Vmalert {
    /// Starts one that evaluates a rule file on a VictoriaMetrics every second, and sends the alerts on.
    pub fn start(scene: &Scene, backend: &Backend, rules: &Path, to: &Alertmanager) -> Self {
        let (_process, _port) = serve(answers("/health"), |address| {
            let mut command = scene.command(Age::Newest.program("vmalert"));
            command.arg(format!("-httpListenAddr={address}")).arg("-rule").arg(rules);
            command.arg(format!("-datasource.url={}", backend.port.url("")));
            command.arg(format!("-notifier.url={}", to.port.url("")));
            // An alert expires four resend delays after it was last sent. An evaluation delay would backdate it, and
            // Alertmanager sends an alert that is older than `group_wait` at once.
            command.args(["-evaluationInterval=1s", "-rule.resendDelay=10s", "-rule.evalDelay=0s"]);
            command
        });
        // Without forced flushes, a new series takes longer to become visible than a drill's holds last.
        let (_flushing, ended) = mpsc::channel();
        let (flush, stop) = (backend.port.url(backend.flush_path.unwrap()), Err(RecvTimeoutError::Disconnected));
        thread::spawn(move || while ended.recv_timeout(Duration::from_secs(1)) != stop && get(&flush).is_ok() {});
        Self { _process, _port, _flushing }
    }
}

/// Starts `promtool` with these arguments.
pub fn promtool(scene: &Scene, age: Age, args: &[&str]) -> Process {
    Process::spawn(scene.command(age.program("promtool")).args(args))
}

fn job(target: &str) -> Value {
    // A scrape that times out ends every series, and the timeout cannot exceed the interval, so the interval is no
    // shorter than this.
    json!({"job_name": "actorscope", "scrape_interval": "2s", "static_configs": [{"targets": [target]}]})
}

/// A path in the folder that `scripts/real-servers.sh` fills. If nothing is there, the test fails.
pub fn fetched(path: &str) -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let servers = std::env::var_os("ACTORSCOPE_TEST_SERVERS").filter(|folder| !folder.is_empty());
    let path = repository.join(servers.unwrap_or(".servers".into())).join(path);
    assert!(
        path.exists(),
        "{} is missing; run scripts/real-servers.sh, or set ACTORSCOPE_TEST_SERVERS",
        path.display()
    );
    path
}

pub(crate) fn answers(path: &str) -> impl Fn(&str) -> bool {
    move |address| matches!(get(&format!("http://{address}{path}")), Ok((200, _)))
}

/// Starts a server on a port of its own.
pub(crate) fn serve(is_ready: impl Fn(&str) -> bool, command: impl FnOnce(&str) -> Command) -> (Process, Port) {
    let port = Port::reserve();
    let mut process = Process::spawn(&mut command(&port.address));
    wait_until("a server to be ready", || {
        assert!(process.is_running(), "a server ended as it started");
        is_ready(&port.address)
    });
    (process, port)
}
