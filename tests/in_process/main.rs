//! The collector inside an app: its own outputs, and its feeds through the real `opentelemetry-otlp` and
//! `metrics-exporter-prometheus`.
//!
//! What needs a server is ignored by default; `scripts/real-servers.sh` runs it.

mod feeds;
mod outputs;
mod pipelines;
mod rules;
mod shop;

use actorscope_tests::Scene;

/// A scene that runs the embedding app in place of `actorscope`, because the collector is inside that app.
fn scene() -> Scene {
    Scene::new(env!("CARGO_BIN_EXE_embedding-app"), env!("CARGO_BIN_EXE_scripted-app"))
}
