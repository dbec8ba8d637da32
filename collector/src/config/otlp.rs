//! Completes the exporter's settings by OpenTelemetry's rules. No message here quotes a URL or a header.

use std::path::PathBuf;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use percent_encoding::percent_decode_str;

use super::{
    Config, ConfigError,
    error::{Origin, Origins},
    forms::scalar,
    settings::Warning,
};
use crate::{
    output::otlp::{HistogramAggregation, OtlpSettings, Protocol, Temporality},
    report::resource,
};

pub(super) const ENDPOINT: &str = "otlp.endpoint";
pub(super) const PROTOCOL: &str = "otlp.protocol";
pub(super) const HEADERS: &str = "otlp.headers";
pub(super) const TEMPORALITY: &str = "otlp.temporality";
pub(super) const HISTOGRAM_AGGREGATION: &str = "otlp.histogram_aggregation";
pub(super) const RESOURCE_ATTRIBUTES: &str = "otlp.resource_attributes";
pub(super) const LOGS: &str = "otlp.logs";
pub(super) const CA_FILE: &str = "otlp.tls.ca_file";
pub(super) const CERT_FILE: &str = "otlp.tls.cert_file";
pub(super) const KEY_FILE: &str = "otlp.tls.key_file";
pub(super) const ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
pub(super) const METRICS_ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT";
pub(super) const LOGS_ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";

const GRPC_PORT: u16 = 4317;
const METRICS_PATH: &str = "/v1/metrics";
const LOGS_PATH: &str = "/v1/logs";
const NOT_A_URL: &str = "not a URL; write one like http://localhost:4318, and percent-encode any password";

const HIDDEN: &str = "<hidden>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Metrics,
    Logs,
}

/// The exporter's settings, and beside them those that have no meaning until the others are known.
#[derive(Clone, Default)]
pub(super) struct OtlpDraft {
    pub(super) settings: OtlpSettings,
    pub(super) endpoint: Option<Endpoint>,
    pub(super) insecure: bool,
    pub(super) has_no_logs: bool,
    pub(super) cert: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

/// An endpoint as it was written. What it means depends on the protocol, which may be set elsewhere.
#[derive(Clone)]
pub(super) struct Endpoint {
    /// `None` without a scheme.
    tls: Option<bool>,
    credentials: Option<String>,
    host_and_port: String,
    port: Option<u16>,
    path: String,
    query: Option<String>,
}

pub(super) fn parse_endpoint(text: &str) -> Result<Endpoint, String> {
    let (tls, rest) = match text.split_once("://") {
        None => (None, text),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (Some(false), rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (Some(true), rest),
        Some(_) => return Err("this scheme is not supported; use http:// or https://, for gRPC too".into()),
    };
    let url: Uri = format!("http://{rest}").parse().map_err(|_| NOT_A_URL)?;
    let authority = url.authority().ok_or(NOT_A_URL)?;
    let (credentials, host_and_port) = match authority.as_str().rsplit_once('@') {
        Some((credentials, host_and_port)) => (Some(credentials.into()), host_and_port),
        None => (None, authority.as_str()),
    };
    // `Uri` drops a fragment and ignores a port that it cannot read; either would send data to the wrong place.
    let port = url.port_u16().filter(|&port| port != 0);
    if authority.host().is_empty() || rest.contains('#') {
        return Err(NOT_A_URL.into());
    } else if rest[authority.as_str().len()..].contains('@') {
        // A login with a slash ends the authority early, and would pass for the host and the path.
        return Err("an `@` follows the host; percent-encode any login, and write another `@` as %40".into());
    } else if port.is_none() && host_and_port != authority.host() {
        return Err("the port is not valid; write a number from 1 to 65535, and percent-encode any password".into());
    }
    let (path, query) = (url.path().into(), url.query().map(Into::into));
    Ok(Endpoint { tls, credentials, host_and_port: host_and_port.into(), port, path, query })
}

impl Endpoint {
    fn url(&self, protocol: Protocol, insecure: bool, origin: &Origin, signal: Signal) -> Result<Uri, &'static str> {
        let tls = match (self.tls, protocol) {
            (Some(tls), _) => tls,
            (None, Protocol::Grpc) => !insecure,
            (None, Protocol::HttpProtobuf) => return Err("the URL has no scheme; start it with http:// or https://"),
        };
        let base = self.path.trim_end_matches('/');
        let own_path = if signal == Signal::Logs { LOGS_PATH } else { METRICS_PATH };
        let path = match (protocol, origin) {
            (Protocol::Grpc, _) if base.is_empty() && self.query.is_none() => "/".into(),
            (Protocol::Grpc, _) => {
                return Err("a gRPC endpoint has no path or query; remove it, or set the protocol to http/protobuf");
            }
            (_, Origin::Variable(LOGS_ENDPOINT_VARIABLE)) => self.path.clone(),
            (_, Origin::Variable(METRICS_ENDPOINT_VARIABLE)) if signal == Signal::Metrics => self.path.clone(),
            (_, Origin::Variable(ENDPOINT_VARIABLE)) => format!("{base}{own_path}"),
            _ => format!("{}{own_path}", base.strip_suffix(METRICS_PATH).unwrap_or(base)),
        };
        let scheme = if tls { "https" } else { "http" };
        let query = self.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
        format!("{scheme}://{}{path}{query}", self.host_and_port).parse().map_err(|_| NOT_A_URL)
    }
}

/// Formats the endpoint with its query hidden. Any credentials have already moved into a header.
pub(super) fn show_endpoint(url: &Uri) -> String {
    let url = url.to_string();
    scalar(&url.split_once('?').map(|(public, _)| format!("{public}?{HIDDEN}")).unwrap_or(url))
}

pub(super) fn show_headers(headers: &HeaderMap) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(headers.keys().map(|name| format!("{}: {HIDDEN}", scalar(name.as_str())))).join(", ")
    )
}

/// Reads `a=1,b=2` with percent-encoded values. An entry is named by its number, since any part may be a secret.
pub(super) fn parse_headers(text: &str) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (number, entry) in (1..).zip(text.split(',')).filter(|(_, entry)| !entry.trim().is_empty()) {
        let Some((name, value)) = entry.split_once('=') else {
            return Err(format!(
                "entry {number} has no `=`; write name=value,name=value, and a comma in a value as %2C"
            ));
        };
        add_header(&mut headers, name.trim(), &percent_decode_str(value).decode_utf8_lossy())
            .map_err(|problem| format!("entry {number}: {problem}"))?;
    }
    Ok(headers)
}

pub(super) fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
    let name = HeaderName::try_from(name).map_err(|_| "not a header name; use letters, digits and `-`")?;
    if [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::CONTENT_ENCODING].contains(&name) {
        return Err(format!("the exporter sets {name} itself; remove it"));
    }
    let mut value = HeaderValue::try_from(value.trim())
        .ok()
        .filter(|value| value.to_str().is_ok())
        .ok_or("the header's value is not printable ASCII; remove line breaks and other characters")?;
    value.set_sensitive(true);
    match headers.try_insert(name, value) {
        Ok(None) => Ok(()),
        Ok(Some(_)) => Err("this header is set twice; keep one".into()),
        Err(_) => Err("there are too many headers; remove some".into()),
    }
}

/// Reads `a=1,b=2`, percent-encoded.
pub(super) fn parse_attributes(text: &str) -> Result<Vec<(String, String)>, String> {
    let mut attributes = Vec::new();
    split_attributes(text)?.iter().try_for_each(|(_, key, value)| add_attribute(&mut attributes, key, value))?;
    Ok(attributes)
}

/// Each entry as it is written, with its key and its value.
pub(super) fn split_attributes(text: &str) -> Result<Vec<(&str, String, String)>, String> {
    let decode = |part: &str| Some(percent_decode_str(part.trim()).decode_utf8().ok()?.into_owned());
    let entries = (1..).zip(text.split(',')).filter(|(_, entry)| !entry.trim().is_empty());
    entries
        .map(|(number, entry)| {
            (entry.split_once('=').and_then(|(key, value)| Some((entry, decode(key)?, decode(value)?))))
                .ok_or_else(|| format!("entry {number} is not key=value, percent-encoded"))
        })
        .collect()
}

/// A later value replaces an earlier one, and an empty one counts as unset.
pub(super) fn add_attribute(attributes: &mut Vec<(String, String)>, key: &str, value: &str) -> Result<(), String> {
    if key.is_empty() {
        return Err("an attribute has no name; write key=value".into());
    }
    if resource::clashes(key, attributes) {
        return Err(format!("{key:?} clashes with a label, and needs another name"));
    }
    attributes.retain(|(known, _)| known != key);
    attributes.extend((!value.is_empty()).then(|| (key.into(), value.into())));
    Ok(())
}

pub(super) fn show_attributes(attributes: &[(String, String)]) -> String {
    format!("{{{}}}", Vec::from_iter(attributes.iter().map(|(key, value)| format!("{key:?}: {value:?}"))).join(", "))
}

/// What the bundled rules and dashboards would miss because of a variable, which may have been meant for the app alone.
fn warnings(settings: &OtlpSettings, origins: &Origins) -> impl Iterator<Item = Warning> {
    [
        (
            settings.temporality == Temporality::Delta,
            TEMPORALITY,
            "deltas are exported, which the bundled rules and dashboards cannot read",
            "to use those on OTLP data, unset this for the collector",
        ),
        (
            settings.histogram_aggregation == HistogramAggregation::Exponential,
            HISTOGRAM_AGGREGATION,
            "exponential histograms are exported, which the bundled dashboards cannot read",
            "to use those on OTLP data, unset this for the collector",
        ),
    ]
    .into_iter()
    .filter(|&(applies, key, ..)| applies && matches!(origins.of(key), Origin::Variable(_)))
    .map(|(_, key, problem, next_step)| Warning { problem: origins.refuse(key, problem).to_string(), next_step })
}

impl OtlpDraft {
    pub(super) fn of(settings: &OtlpSettings) -> Self {
        let (cert, key) = settings.tls.identity.clone().unzip();
        Self { settings: settings.clone(), cert, key, ..Self::default() }
    }

    /// Gives `config` its exporter's settings, if there is an endpoint.
    pub(super) fn finish_metrics(self, config: &mut Config) -> Result<(), ConfigError> {
        config.otlp = self.finish(&mut config.origins, Signal::Metrics)?;
        config.warnings.extend(config.otlp.iter().flat_map(|settings| warnings(settings, &config.origins)));
        Ok(())
    }

    /// Whether the URL for metrics shows where the same back end takes logs.
    pub(super) fn can_derive_logs_endpoint(&self) -> bool {
        let Some(Endpoint { path, port, .. }) = &self.endpoint else { return false };
        let is_grpc = self.settings.protocol == Protocol::Grpc || *port == Some(GRPC_PORT);
        is_grpc || path.trim_end_matches('/').ends_with(METRICS_PATH)
    }

    /// `None` if the signal is not to be sent.
    pub(super) fn finish(mut self, origins: &mut Origins, signal: Signal) -> Result<Option<OtlpSettings>, ConfigError> {
        if signal == Signal::Logs && self.has_no_logs {
            return Ok(None);
        }
        self.settings.tls.identity = self.check_tls_files(origins)?;
        let Some(endpoint) = self.endpoint.take() else { return Ok(None) };

        if !origins.is_set(PROTOCOL) && endpoint.port == Some(GRPC_PORT) {
            origins.set(PROTOCOL, Origin::Derived("the endpoint's port"));
            self.settings.protocol = Protocol::Grpc;
        }
        let url = endpoint
            .url(self.settings.protocol, self.insecure, origins.of(ENDPOINT), signal)
            .map_err(|problem| origins.refuse(ENDPOINT, problem))?;

        let tls_key = [CA_FILE, CERT_FILE].into_iter().find(|key| origins.is_set(key));
        if let (Some(key), Some("http")) = (tls_key, url.scheme_str()) {
            let at = origins.of(ENDPOINT);
            return Err(
                origins.refuse(key, format!("the endpoint ({at}) does not use TLS; use https://, or remove this"))
            );
        }
        if let Some(credentials) = &endpoint.credentials {
            self.add_basic_authorization(credentials).map_err(|problem| origins.refuse(ENDPOINT, problem))?;
            if !origins.is_set(HEADERS) {
                origins.set(HEADERS, Origin::Derived("the endpoint's credentials"));
            }
        }
        Ok(Some(OtlpSettings { endpoint: url, ..self.settings }))
    }

    /// Moves a URL's credentials into a header. HTTP clients do not send them from the URL, and in a header they also
    /// stay out of every log.
    fn add_basic_authorization(&mut self, credentials: &str) -> Result<(), String> {
        if self.settings.headers.contains_key(header::AUTHORIZATION) {
            return Err("the URL has credentials, and an authorization header is set too; keep one".into());
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let decoded: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
        add_header(
            &mut self.settings.headers,
            header::AUTHORIZATION.as_str(),
            &format!("Basic {}", BASE64_STANDARD.encode(decoded)),
        )
    }

    /// Returns the client's certificate and key, if there are any.
    fn check_tls_files(&self, origins: &Origins) -> Result<Option<(PathBuf, PathBuf)>, ConfigError> {
        for (key, path) in [(CA_FILE, &self.settings.tls.ca), (CERT_FILE, &self.cert), (KEY_FILE, &self.key)] {
            let Some(path) = path else { continue };
            let problem = match path.metadata() {
                // The error must not quote this value, because it may be the private key.
                _ if path.to_string_lossy().contains("-----BEGIN") => "this is PEM text".into(),
                Ok(metadata) if metadata.is_dir() => format!("{} is a folder", path.display()),
                Ok(_) => continue,
                Err(error) => format!("cannot find {}: {error}", path.display()),
            };
            return Err(origins.refuse(key, format_args!("{problem}; write the path of a PEM file")));
        }
        let identity = match (self.cert.clone(), self.key.clone()) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            (Some(_), None) => {
                let problem = format!("a certificate needs its key; set {KEY_FILE} or OTEL_EXPORTER_OTLP_CLIENT_KEY");
                return Err(origins.refuse(CERT_FILE, problem));
            }
            (None, Some(_)) => {
                let fix = format!("set {CERT_FILE} or OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE");
                return Err(origins.refuse(KEY_FILE, format_args!("a key needs its certificate; {fix}")));
            }
        };
        Ok(identity)
    }
}
