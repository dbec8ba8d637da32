//! The sidecar's HTTP server. `connections` bounds what clients can hold, `token` says who may read, and `routes` answers.

mod connections;
mod excerpt;
mod reloading;
mod routes;
pub(crate) mod runbook;
mod settings;
mod stream;
mod token;

use std::sync::Arc;

use reloading::ReloadingSecret;
pub(crate) use routes::Sources;
pub(crate) use settings::HttpSettings;
use token::Token;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::net::tls;

/// A server whose files have been read. It needs no runtime until it runs.
pub(crate) struct Server {
    settings: HttpSettings,
    token: Option<ReloadingSecret<Token>>,
    tls: Option<ReloadingSecret<TlsAcceptor>>,
}

impl Server {
    /// The error names the file and the fix, and quotes nothing from it.
    pub(crate) fn new(settings: &HttpSettings) -> Result<Self, String> {
        let token = settings.token_file.clone().map(|path| ReloadingSecret::new(move || Token::read(&path)));
        let tls = settings.cert_file.clone().zip(settings.key_file.clone()).map(|(chain, key)| {
            ReloadingSecret::new(move || {
                Ok(Arc::new(tls::server_config(&chain, &key).map_err(|it| it.to_string())?).into())
            })
        });
        Ok(Self { settings: settings.clone(), token: token.transpose()?, tls: tls.transpose()? })
    }

    pub(crate) async fn run(self, listener: TcpListener, sources: Sources) {
        let routes = connections::GuardedRouter { router: routes::router(sources), token: self.token };
        connections::serve(listener, Arc::new(routes), self.tls, &self.settings).await;
    }
}
