//! The tests that cross processes, in one binary to keep linking short.
//!
//! Those in `real_servers` are ignored by default; `scripts/real-servers.sh` runs them.

mod bad_segments;
mod cli;
mod demo;
mod endings;
mod every_metric;
mod fork;
mod otlp;
mod real_servers;
mod serving;
mod set_up;
mod stalls;

use actorscope_tests::Scene;

fn scene() -> Scene {
    Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"))
}
