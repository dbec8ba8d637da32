//! The sidecar's HTTP server. `connections` bounds what clients can hold, `token` and `host` say who may read, and
//! `routes` and `incidents` answer.

mod connections;
mod excerpt;
mod host;
mod incidents;
mod reloading;
mod routes;
pub(crate) mod runbook;
mod server;
mod settings;
mod sources;
mod stream;
mod token;

use std::sync::Arc;

pub(crate) use host::parse_host;
pub(crate) use server::Server;
pub(crate) use settings::HttpSettings;
pub(crate) use sources::Sources;
#[cfg(feature = "cli")]
pub(crate) use token::Token;
use tokio::{net::TcpListener, sync::watch};

/// Serves for ever. Each connection and each request goes by the newest `server`.
pub(crate) async fn run(server: watch::Receiver<Arc<Server>>, listener: TcpListener, sources: Sources) {
    connections::serve(listener, Arc::new(connections::GuardedRouter { router: routes::router(sources), server }))
        .await;
}
