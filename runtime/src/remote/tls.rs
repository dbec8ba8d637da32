//! Mutual TLS: each end shows a certificate, and checks the other's against the same authorities.

use core::fmt;
use std::{format, sync::Arc, vec, vec::Vec};

use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
        version::TLS13,
    },
};

use super::SetupError;

/// One process's identity and whom it trusts, for a [`Listener`](super::Listener), a [`Peer`](super::Peer) or both.
///
/// Whoever has a certificate from one of the authorities can reach every exposed actor, so use an authority of your own.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// # let (authorities, certificate, key) = certificates_for_loopback();
/// // These are the contents of three PEM files.
/// let tls = Tls::from_pem(authorities.as_bytes(), certificate.as_bytes(), key.as_bytes())?;
///
/// let (stock, mut inbox) = system.inbox::<u32>();
/// let exposed = Exposed::new("stock", &stock).tell(|Restock(items)| items);
/// let listener = Listener::builder().tls(tls.clone()).expose(exposed).bind(&system).await?;
///
/// let peer = Peer::builder(listener.address().to_string()).tls(tls).connect(&system)?;
/// peer.actor("stock").tell(Restock(3)).await?;
/// assert_eq!(inbox.recv().await, Some(3));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Tls {
    pub(super) acceptor: TlsAcceptor,
    pub(super) connector: TlsConnector,
}

impl Tls {
    /// Takes the contents of three PEM files: the authorities to trust, this process's certificate followed by any
    /// intermediate ones, and its private key. The system's authorities are not trusted.
    ///
    /// # Errors
    /// If one of them is missing or damaged, or the key is not the certificate's.
    pub fn from_pem(authorities: &[u8], certificate: &[u8], key: &[u8]) -> Result<Self, SetupError> {
        let mut roots = RootCertStore::empty();
        for authority in certificates(authorities, "the authorities")? {
            roots.add(authority).map_err(|error| unusable("the authorities", error))?;
        }
        let chain = certificates(certificate, "the certificate")?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|error| unusable("the private key", error))?;

        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares users the build of aws-lc")]
        let (roots, provider) = (Arc::new(roots), Arc::new(ring::default_provider()));
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build();
        let verifier = verifier.map_err(|error| unusable("the authorities", error))?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])
            .and_then(|it| it.with_client_cert_verifier(verifier).with_single_cert(chain.clone(), key.clone_key()))
            .map_err(|error| unusable("the certificate with this key", error))?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .and_then(|it| it.with_root_certificates(roots).with_client_auth_cert(chain, key))
            .map_err(|error| unusable("the certificate with this key", error))?;
        server.alpn_protocols = vec![b"h2".into()];
        client.alpn_protocols = vec![b"h2".into()];
        // A resumed session would outlive the expiry of its certificate.
        server.send_tls13_tickets = 0;
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, SetupError> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unusable(what, "there is no CERTIFICATE section")),
        found => found.map_err(|error| unusable(what, error)),
    }
}

fn unusable(what: &str, error: impl fmt::Display) -> SetupError {
    SetupError(format!("cannot use {what}: {error}; give the PEM text of the authorities, the certificate and its key"))
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
