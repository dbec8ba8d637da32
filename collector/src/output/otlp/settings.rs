//! Where and how the exporter sends, already resolved from flags, environment and file.

use std::{path::PathBuf, time::Duration};

use http::{HeaderMap, Uri};

#[derive(Clone, Debug)]
pub(crate) struct OtlpSettings {
    /// The whole `http` or `https` URL. For HTTP, the path is the one to post to.
    pub(crate) endpoint: Uri,
    pub(crate) protocol: Protocol,
    /// Every value is marked sensitive, so that `Debug` hides it.
    pub(crate) headers: HeaderMap,
    pub(crate) gzip: bool,
    /// The limit for one request.
    pub(crate) timeout: Duration,
    pub(crate) export_interval: Duration,
    /// The limit for one export, with all its requests and retries.
    pub(crate) export_timeout: Duration,
    pub(crate) tls: TlsFiles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Grpc,
    HttpProtobuf,
}

/// PEM files. Without `ca`, the system's roots are trusted.
#[derive(Clone, Debug, Default)]
pub(crate) struct TlsFiles {
    pub(crate) ca: Option<PathBuf>,
    /// The client's certificate chain and its key, for mutual TLS.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
}
