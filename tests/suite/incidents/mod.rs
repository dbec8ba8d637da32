//! Incidents of real processes: what is there afterwards, through the command and the routes.

mod logs;
mod records;
mod verdicts;

use actorscope_tests::{App, Collector, Process, Scene, eventually};
use serde_json::Value;

/// What `actorscope incidents` printed: standard output on success, and standard error otherwise.
pub(crate) fn incidents(scene: &Scene, args: &[&str]) -> Result<String, String> {
    let mut process = Process::spawn(scene.actorscope(&["incidents"]).args(args).env("ACTORSCOPE_DIR", scene.dir()));
    if process.finish().success() { Ok(process.stdout()) } else { Err(process.stderr()) }
}

/// Ends [`stall`](crate::dump::stall).
fn recover(app: &mut App) {
    app.run("dequeue p-3 user 5120; end-handler p-3");
}

/// Waits until the collector lists an incident of which this holds, and returns its summary.
#[track_caller]
fn listed(collector: &Collector, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(what, || {
        let all = collector.json("/api/incidents")["incidents"].take();
        all.as_array().unwrap().iter().find(|it| holds(it)).cloned().ok_or_else(|| all.to_string())
    })
}

fn id(summary: &Value) -> &str {
    summary["id"].as_str().unwrap()
}
