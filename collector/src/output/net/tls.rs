//! Turns PEM files into a rustls configuration, or says which file is wrong and what to do about it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// PEM files. Without `ca`, the system's roots are trusted.
#[derive(Clone, Debug, Default)]
pub(crate) struct TlsFiles {
    pub(crate) ca: Option<PathBuf>,
    /// The client's certificate chain and its key, for mutual TLS.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
}

/// The PEM parser's own errors are left out, since they can quote a line of a key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TlsError {
    #[error("cannot read the {role} {path}: {cause}; check the path, and that the collector's user may read it")]
    Unreadable { role: &'static str, path: PathBuf, cause: io::Error },
    #[error("the {role} {path} holds no valid PEM certificate; give a file with a BEGIN CERTIFICATE block")]
    NoCertificate { role: &'static str, path: PathBuf },
    #[error("cannot trust the CA file {path}: {cause}; give the X.509 certificate of the server's CA")]
    BadAuthority { path: PathBuf, cause: rustls::Error },
    #[error("the {role} {path} holds no valid PEM private key; give an unencrypted PKCS#8, PKCS#1 or SEC1 key")]
    NoKey { role: &'static str, path: PathBuf },
    #[error(
        "cannot use the key {key} with the certificate {chain}: {cause}; \
         give the RSA, ECDSA or Ed25519 key that the file's first certificate was issued for"
    )]
    BadIdentity { chain: PathBuf, key: PathBuf, cause: rustls::Error },
    #[error("found no trusted certificates on this system{detail}; install ca-certificates, or set a CA file")]
    NoSystemRoots { detail: String },
}

/// Reads every file named. The system's roots are needed only for `https`, so a bare container can do without them.
pub(crate) fn client_config(files: &TlsFiles, https: bool) -> Result<ClientConfig, TlsError> {
    let roots = match &files.ca {
        Some(path) => roots_in(path)?,
        None if https => system_roots()?,
        None => RootCertStore::empty(),
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .with_root_certificates(roots);
    let Some((chain, key)) = &files.identity else { return Ok(builder.with_no_client_auth()) };
    builder
        .with_client_auth_cert(certificates("client certificate", chain)?, private_key("client key", key)?)
        .map_err(|cause| TlsError::BadIdentity { chain: chain.clone(), key: key.clone(), cause })
}

pub(crate) fn server_config(chain: &Path, key: &Path) -> Result<ServerConfig, TlsError> {
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .with_no_client_auth()
        .with_single_cert(certificates("server certificate", chain)?, private_key("server key", key)?)
        .map_err(|cause| TlsError::BadIdentity { chain: chain.into(), key: key.into(), cause })
}

/// Names the crypto provider explicitly, because rustls panics if it has to choose in a program that links a second
/// one.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but spares every user the build of aws-lc")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn roots_in(path: &Path) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates("CA file", path)? {
        roots.add(certificate).map_err(|cause| TlsError::BadAuthority { path: path.into(), cause })?;
    }
    Ok(roots)
}

fn system_roots() -> Result<RootCertStore, TlsError> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let detail = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(TlsError::NoSystemRoots { detail });
    }
    Ok(roots)
}

fn certificates(role: &'static str, path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_slice_iter(&read(role, path)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(TlsError::NoCertificate { role, path: path.into() }),
    }
}

fn private_key(role: &'static str, path: &Path) -> Result<PrivateKeyDer<'static>, TlsError> {
    PrivateKeyDer::from_pem_slice(&read(role, path)?).map_err(|_| TlsError::NoKey { role, path: path.into() })
}

fn read(role: &'static str, path: &Path) -> Result<Vec<u8>, TlsError> {
    fs::read(path).map_err(|cause| TlsError::Unreadable { role, path: path.into(), cause })
}
