//! The real servers that `scripts/real-servers.sh` fetches, each on loopback with its data in the scene's folder.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use crate::{Labels, Metrics, Process, Scene, Source, get, http::body, wait_until, word};

/// Which of the supported versions of a server.
#[derive(Clone, Copy, Debug)]
pub enum Age {
    /// Debian 12's.
    Oldest,
    /// Debian 13's.
    Newest,
}

impl Age {
    fn program(self, name: &str) -> PathBuf {
        match self {
            Self::Oldest => program(&format!("oldest/bin/{name}")),
            Self::Newest => program(&format!("newest/bin/{name}")),
        }
    }
}

/// A server that stores series and answers PromQL.
#[derive(Debug)]
pub struct Backend {
    name: String,
    address: String,
    /// The labels that it adds to every series.
    own_labels: &'static [&'static str],
    /// What makes new samples visible to a query.
    flush_path: Option<&'static str>,
    _process: Process,
}

impl Backend {
    /// A Prometheus that scrapes `target`, an IP address and port.
    pub fn prometheus(scene: &Scene, age: Age, target: &str) -> Self {
        let config = scene.subfolder().join("prometheus.yml");
        // A scrape that times out ends every series, so the timeout is what keeps the interval from being shorter.
        let job = format!("{{job_name: actorscope, scrape_interval: 2s, static_configs: [{{targets: ['{target}']}}]}}");
        fs::write(&config, format!("scrape_configs: [{job}]\n")).unwrap();
        let (_process, address) = serve(answers("/-/ready"), |address| {
            let mut command = scene.command(age.program("prometheus"));
            command.arg("--config.file").arg(&config).arg("--storage.tsdb.path").arg(scene.subfolder());
            command.arg(format!("--web.listen-address={address}"));
            command
        });
        let name = format!("Prometheus ({age:?})");
        Self { name, address, own_labels: &["job", "instance"], flush_path: None, _process }
    }

    /// A VictoriaMetrics that takes OTLP/HTTP, and which failures call by the route that feeds it.
    pub fn victoria_metrics(scene: &Scene, route: &str) -> Self {
        let (_process, address) = serve(answers("/health"), |address| {
            let mut command = scene.command(Age::Newest.program("victoria-metrics"));
            command.arg(format!("-httpListenAddr={address}")).arg("-storageDataPath").arg(scene.subfolder());
            command.args(["-search.latencyOffset=0s", "-search.disableCache", "-opentelemetry.usePrometheusNaming"]);
            command
        });
        let (name, own_labels) = (format!("VictoriaMetrics ({route})"), &["service_name", "service_instance_id"]);
        Self { name, address, own_labels, flush_path: Some("/internal/force_flush"), _process }
    }

    /// The value for `otlp.endpoint`, if this is a VictoriaMetrics.
    pub fn otlp_endpoint(&self) -> String {
        format!("http://{}/opentelemetry", self.address)
    }

    /// The result of an instant query, without the labels that the server adds to every series.
    pub fn query(&self, promql: &str) -> Metrics {
        if let Some(path) = self.flush_path {
            body(&format!("http://{}{path}", self.address));
        }
        let answer = body(&format!("http://{}/api/v1/query?query={}", self.address, word(promql)));
        let answer: Value = serde_json::from_str(&answer).unwrap();
        let series = answer["data"]["result"].as_array().expect("the result is a vector").iter().map(|series| {
            let mut labels: Labels = serde_json::from_value(series["metric"].clone()).unwrap();
            labels.retain(|label, _| !self.own_labels.contains(&label.as_str()));
            let value = series["value"][1].as_str().and_then(|text| text.parse().ok()).expect("a value is a number");
            (labels.remove("__name__").unwrap_or_default(), labels, value)
        });
        series.collect()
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
}

impl Rotel {
    /// Starts one in front of a VictoriaMetrics.
    pub fn forwarding_to(scene: &Scene, backend: &Backend) -> Self {
        let accepts = |address: &str| TcpStream::connect(address).is_ok();
        let (_process, address) = serve(accepts, |address| {
            let mut command = scene.command(program("bin/rotel-agent"));
            command.args(["start", "--exporter=otlp", "--otlp-exporter-protocol=http"]);
            command.arg(format!("--otlp-grpc-endpoint={address}"));
            command.arg(format!("--otlp-http-endpoint={}", free_address()));
            command.arg(format!("--otlp-exporter-endpoint={}", backend.otlp_endpoint()));
            command
        });
        Self { endpoint: format!("http://{address}"), _process }
    }
}

/// Starts `promtool` with these arguments.
pub fn promtool(scene: &Scene, age: Age, args: &[&str]) -> Process {
    Process::spawn(scene.command(age.program("promtool")).args(args))
}

fn program(path: &str) -> PathBuf {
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

fn answers(path: &str) -> impl Fn(&str) -> bool {
    move |address| matches!(get(&format!("http://{address}{path}")), Ok((200, _)))
}

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().to_string()
}

/// Starts a server on a free port. Something else may take the port first, so one that ends gets another.
fn serve(is_ready: impl Fn(&str) -> bool, command: impl Fn(&str) -> Command) -> (Process, String) {
    let mut failures = Vec::new();
    while failures.len() < 3 {
        let address = free_address();
        let mut process = Process::spawn(&mut command(&address));
        wait_until("a server to be ready", || !process.is_running() || is_ready(&address));
        if process.is_running() {
            return (process, address);
        }
        failures.push(process);
    }
    panic!("a server ended as it started, three times");
}
