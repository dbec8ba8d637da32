//! Where and how the exporter sends, already resolved from flags, environment and file.

use std::{fmt, path::PathBuf, time::Duration};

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
    pub(crate) temporality: Temporality,
    pub(crate) histogram_aggregation: HistogramAggregation,
    /// These two describe every process, unless its app says otherwise.
    pub(crate) service_name: Option<String>,
    pub(crate) resource_attributes: Vec<(String, String)>,
    pub(crate) instance_id: InstanceId,
    /// The segments' folder. `None` inside an app, where the exporter ends with the process that it describes.
    pub(crate) dir: Option<PathBuf>,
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
            temporality: Temporality::Cumulative,
            histogram_aggregation: HistogramAggregation::Explicit,
            service_name: None,
            resource_attributes: Vec::new(),
            instance_id: InstanceId::Auto,
            dir: None,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Temporality {
    Cumulative,
    Delta,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HistogramAggregation {
    Explicit,
    Exponential,
}

/// What `service.instance.id` is where no attribute gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InstanceId {
    /// `Unique` for a process with a name such as `localhost`, and otherwise `Process`.
    Auto,
    /// The `process` label.
    Process,
    /// The `process` label, and a suffix that no other replica has.
    Unique,
}
