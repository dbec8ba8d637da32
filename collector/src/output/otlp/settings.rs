//! Where and how the exporter sends, already resolved from flags, environment and file.

use std::{fmt, time::Duration};

use http::{HeaderMap, Uri};

use crate::output::net::{destination::Destination, tls::TlsFiles};

#[derive(Clone)]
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

/// The default settings have no endpoint.
impl Default for OtlpSettings {
    fn default() -> Self {
        Self {
            endpoint: Uri::default(),
            protocol: Protocol::HttpProtobuf,
            headers: HeaderMap::new(),
            gzip: false,
            timeout: Duration::from_secs(10),
            // At OpenTelemetry's usual 60 s, a rate over one minute would be empty.
            export_interval: Duration::from_secs(10),
            export_timeout: Duration::from_secs(30),
            tls: TlsFiles::default(),
        }
    }
}

impl OtlpSettings {
    pub(super) fn destination(&self) -> Option<Destination> {
        Destination::new(&self.endpoint, self.headers.clone())
    }
}

/// Hides the endpoint's login and query, which may be secrets.
impl fmt::Debug for OtlpSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (endpoint, protocol) = (self.destination(), self.protocol);
        f.debug_struct("OtlpSettings").field("endpoint", &endpoint).field("protocol", &protocol).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Grpc,
    HttpProtobuf,
}
