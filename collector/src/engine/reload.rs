//! Hands new settings to a sidecar's running parts. Either all of them get theirs, or none does.

use std::{fmt, net::SocketAddr, sync::Arc};

use tokio::sync::{mpsc, watch};

use super::{
    logs::Logs,
    outputs::{Failure, Outputs, default_to_own_address},
    service::Service,
};
use crate::{
    config::Config,
    output::{
        alertmanager::{Notifier, PostStats},
        http,
        otlp::{Backend, NextBackend},
    },
};

pub(super) struct Reloader {
    /// The settings in force.
    pub(super) config: Config,
    address: SocketAddr,
    server: Option<watch::Sender<Arc<http::Server>>>,
    backend: Option<NextBackend>,
    logs: Logs,
    notifiers: mpsc::UnboundedSender<Vec<Notifier>>,
    posts: Arc<PostStats>,
}

impl Reloader {
    /// Takes outputs that have been opened, and have not started yet.
    pub(super) fn of(outputs: &mut Outputs, address: SocketAddr) -> Self {
        let (notifiers, new_notifiers) = mpsc::unbounded_channel();
        outputs.new_notifiers = Some(new_notifiers);
        Self {
            config: outputs.config.clone(),
            address,
            server: outputs.listener.as_ref().map(|(_, server)| server.clone()),
            backend: outputs.exporter.as_ref().map(|exporter| exporter.next_backend()),
            logs: outputs.logs.clone(),
            notifiers,
            posts: outputs.stats.posts.clone(),
        }
    }

    /// Returns the keys that keep their old values until a restart.
    pub(super) fn reload(&mut self, new: Config, service: &Service) -> Result<Vec<&'static str>, Failure> {
        let (mut config, kept) = self.config.reloaded(new);
        default_to_own_address(&mut config, self.address);
        config.aggregate.has_exponential_buckets = self.config.aggregate.has_exponential_buckets;
        // These read every file that the settings name, before anything is changed.
        let server = http::Server::new(&config.http).map_err(Failure::Http)?;
        let backend = config.otlp.as_ref().map(Backend::new).transpose().map_err(Failure::Otlp)?;
        let notifiers =
            Notifier::for_peers(&config.alertmanager, &config.alerts, &self.posts).map_err(Failure::Alertmanager)?;

        if let Some(current) = &self.server {
            current.send_replace(Arc::new(server));
        }
        if let Some((next, backend)) = self.backend.as_ref().zip(backend) {
            next.set(backend);
        }
        self.logs.configure(&config, Some(config.source.dir()));
        // The receiver is gone only if polling has died, which the sidecar notices.
        let _ = self.notifiers.send(notifiers);
        service.reconfigure(config.clone());
        self.config = config;
        Ok(kept)
    }
}

impl fmt::Debug for Reloader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reloader").field("config", &self.config).finish_non_exhaustive()
    }
}
