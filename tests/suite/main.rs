//! The tests that cross processes, in one binary to keep linking short.
//!
//! Those that need a server or tmux are ignored by default; `scripts/real-servers.sh` runs them.

mod bad_segments;
mod benchmark_guard;
mod cli;
mod crashes;
mod demo;
mod dump;
mod endings;
mod every_metric;
mod fork;
mod otlp;
mod real_servers;
mod serving;
mod set_up;
mod stalls;
mod top;

use actorscope_tests::Scene;

fn scene() -> Scene {
    Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"))
}
