//! A running `actorscope run`: its address, its metrics and its log.

use std::{path::PathBuf, process::Command};

use serde_json::Value;

use crate::{Metrics, Process, Signal, Source, eventually, http, scrape};

/// The real sidecar, on a port of the system's choosing.
#[derive(Debug)]
pub struct Collector {
    /// The collector's process, for sending signals and reading output.
    pub process: Process,
    /// Its IP address and port.
    pub address: String,
    /// Its file of settings.
    pub settings: PathBuf,
}

impl Collector {
    pub(crate) fn spawn(command: &mut Command, settings: PathBuf) -> Self {
        let process = Process::spawn(command.arg("--config").arg(&settings));
        let mut collector = Self { process, address: String::new(), settings };
        collector.address = eventually("the collector to start", || {
            assert!(collector.process.is_running(), "the collector ended as it started");
            let started = collector.logged("started").pop().ok_or_else(String::new)?;
            Ok(started["address"].as_str().expect("the line has an address").into())
        });
        collector
    }

    /// The URL of one of its paths.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// What a route of its API gives.
    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        http::json(&self.url(path))
    }

    /// Its log so far. A line that is not JSON fails the test.
    pub fn log(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in the log line {line}"));
        self.process.stderr().lines().map(parse).collect()
    }

    /// The log's lines with this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        self.log().into_iter().filter(|line| line["message"] == message).collect()
    }

    /// Metrics from some polls later, to show that something does *not* happen. There must be a live process.
    #[track_caller]
    pub fn after_more_polls(&self) -> Metrics {
        let polls = self.metrics().value("actorscope_collector_polls_total");
        self.expect(&format!("actorscope_collector_polls_total >= {}", polls + 10.0))
    }

    /// Sends SIGTERM, and checks that it exits with success. The log is then whole.
    #[track_caller]
    pub fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        let status = self.process.finish();
        assert!(status.success(), "the collector ended with {status}");
    }
}

impl Source for Collector {
    fn name(&self) -> String {
        self.url("/metrics")
    }

    fn metrics(&self) -> Metrics {
        scrape(&self.url("/metrics"))
    }
}
