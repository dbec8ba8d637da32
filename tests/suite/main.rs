//! The tests that cross processes, in one binary to keep linking short.
//!
//! Those that need a server, tmux or root are ignored by default; `scripts/real-servers.sh` runs them.

mod access;
mod app_faults;
mod bad_segments;
mod benchmark_guard;
mod builds;
mod cli;
mod containers;
mod crashes;
mod daemons;
mod demo;
mod doctor;
mod dump;
mod endings;
mod every_metric;
mod fork;
mod hangs;
mod imports;
mod incidents;
mod lost_segments;
mod manual;
mod memory;
mod names;
mod otlp;
mod outages;
mod ranking;
mod real_servers;
mod released_formats;
mod reload;
mod serving;
mod set_up;
mod shared_settings;
mod stalls;
mod tasks;
mod top;

use actorscope_tests::Scene;

fn scene() -> Scene {
    Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"))
}
