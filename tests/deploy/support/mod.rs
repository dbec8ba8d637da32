//! What the tests of every example share.

mod collector;
mod container;
mod host;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use actorscope_tests::{Process, eventually_within, fetched, get};
use serde_json::Value;

pub(crate) use self::{
    collector::{assert_crash_is_reported_and_cleaned_up, wait_for_metrics},
    container::{Container, Mount, RunningContainer},
    host::{Host, on_own_host},
};

/// An API server takes long to start on a busy machine, and so does an alert to pass through three servers.
const DEADLINE: Duration = Duration::from_secs(90);

/// A path in the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The text of a file of the repository.
pub(crate) fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

/// One of the tools that `scripts/real-servers.sh` fetches.
pub(crate) fn tool(name: &str) -> Command {
    Command::new(fetched(&format!("bin/{name}")))
}

/// Runs a command, which must succeed, and returns its standard output.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    Process::spawn(command).output()
}

/// The same, with this as its standard input.
#[track_caller]
pub(crate) fn run_with_input(command: &mut Command, input: &str) -> String {
    let mut process = Process::spawn(command);
    process.write(input);
    process.output()
}

/// Repeats `attempt` until it succeeds. Its error should say what was seen.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, attempt: impl FnMut() -> Result<T, String>) -> T {
    eventually_within(DEADLINE, what, attempt)
}

/// The body of an answer with status 200, or what came instead.
pub(crate) fn get_ok(url: &str) -> Result<String, String> {
    match get(url)? {
        (200, body) => Ok(body),
        (status, body) => Err(format!("GET {url}: {status} {body}")),
    }
}

/// Waits until a URL answers with JSON of which `holds` is true.
#[track_caller]
pub(crate) fn wait_for_json(what: &str, url: &str, holds: impl Fn(&Value) -> bool) {
    wait_for(what, || {
        let body = get_ok(url)?;
        if holds(&serde_json::from_str(&body).unwrap()) { Ok(()) } else { Err(body) }
    });
}
