//! The server's settings, with the files that they name.

use std::sync::Arc;

use tokio_rustls::TlsAcceptor;

use super::{HttpSettings, reloading::ReloadingSecret, token::Token};
use crate::output::net::tls;

/// A server whose files have been read. It needs no runtime until it runs.
pub(crate) struct Server {
    pub(super) settings: HttpSettings,
    pub(super) token: Option<ReloadingSecret<Token>>,
    pub(super) tls: Option<ReloadingSecret<TlsAcceptor>>,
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
}
