//! Every setting, once: its key, its variables and flag, how it is read and how it is shown.

use std::{ffi::OsString, time::Duration};

use actorscope::Profile;
use tracing::Level;

use super::{
    Config, Flags, LogFormat, alerts,
    describe::Shown,
    given::Given,
    otlp::{self, ENDPOINT_VARIABLE, METRICS_ENDPOINT_VARIABLE},
    resolve::Draft,
};
use crate::output::{alertmanager, otlp::Protocol};

pub(super) struct Setting {
    /// Dots separate the sections. The rows of a section stand together.
    pub(super) key: &'static str,
    /// The first one that is set wins.
    pub(super) variables: &'static [&'static str],
    pub(super) flag: Option<(&'static str, FlagValue)>,
    pub(super) read: Read,
    /// `None` leaves out a setting that has no effect.
    pub(super) show: fn(&Config) -> Option<Shown>,
}

type FlagValue = fn(&Flags) -> Option<OsString>;
type ReadScalar = fn(&mut Draft, &Given) -> Result<(), String>;

pub(super) enum Read {
    Scalar(ReadScalar),
    /// A list in the file, `a,b` in a variable.
    List(ReadScalar),
    /// Names of the user's choosing, with secret values: a map in the file, `a=1,b=2` in a variable.
    Pairs {
        clear: fn(&mut Draft),
        add: fn(&mut Draft, &str, &str) -> Result<(), String>,
    },
}

impl Setting {
    const fn new(key: &'static str, read: Read, show: fn(&Config) -> Option<Shown>) -> Self {
        Self { key, variables: &[], flag: None, read, show }
    }

    const fn variables(self, variables: &'static [&'static str]) -> Self {
        Self { variables, ..self }
    }

    const fn flag(self, name: &'static str, value: FlagValue) -> Self {
        Self { flag: Some((name, value)), ..self }
    }
}

/// A setting that is one field of [`Config`].
macro_rules! field {
    ($key:expr, $($field:ident).+, $read:ident($($limit:expr)?)) => {
        Setting::new(
            $key,
            Read::Scalar(|draft, given| given.$read($($limit)?).map(|value| draft.config.$($field).+ = value)),
            |config| Some(config.$($field).+.into()),
        )
    };
}

/// The same for a path that may be unset.
macro_rules! path {
    ($key:expr, $($field:ident).+) => {
        Setting::new(
            $key,
            Read::Scalar(|draft, given| given.path().map(|path| draft.config.$($field).+ = Some(path))),
            |config| Some(config.$($field).+.as_deref().map_or(Shown::Unset, Into::into)),
        )
    };
}

/// A standard exporter variable: the one for metrics beats the general one.
macro_rules! exporter {
    ($name:literal) => {
        &[concat!("OTEL_EXPORTER_OTLP_METRICS_", $name), concat!("OTEL_EXPORTER_OTLP_", $name)]
    };
}

// The keys that a check across settings refers to.
pub(super) const HTTP_CERT_FILE: &str = "http.tls.cert_file";
pub(super) const HTTP_KEY_FILE: &str = "http.tls.key_file";
pub(super) const SNAPSHOT_INTERVAL: &str = "queue_latency_snapshot_interval";
pub(super) const POLL_INTERVAL: &str = "mailbox_metrics_poll_interval";
pub(super) const MAX_POLL_INTERVAL: &str = "mailbox_metrics_max_poll_interval";
pub(super) const STALLED_AFTER: &str = "stalled_after";
pub(super) const LISTING_BACKLOG: &str = "listing.backlog";
pub(super) const RUNBOOK_BASE: &str = "alerts.runbook_base_url";
pub(super) const ENDPOINT: &str = "otlp.endpoint";
pub(super) const PROTOCOL: &str = "otlp.protocol";
pub(super) const HEADERS: &str = "otlp.headers";
pub(super) const CA_FILE: &str = "otlp.tls.ca_file";
pub(super) const CERT_FILE: &str = "otlp.tls.cert_file";
pub(super) const KEY_FILE: &str = "otlp.tls.key_file";

const TICK: Duration = Duration::from_millis(10);
const BILLION: u64 = 1_000_000_000;

const LEVELS: &[(&str, Level)] = &[
    ("error", Level::ERROR),
    ("warn", Level::WARN),
    ("info", Level::INFO),
    ("debug", Level::DEBUG),
    ("trace", Level::TRACE),
];
const FORMATS: &[(&str, LogFormat)] = &[("text", LogFormat::Text), ("json", LogFormat::Json)];
const PROTOCOLS: &[(&str, Protocol)] = &[("http/protobuf", Protocol::HttpProtobuf), ("grpc", Protocol::Grpc)];
const COMPRESSIONS: &[(&str, bool)] = &[("none", false), ("gzip", true)];
const BOOLEANS: &[(&str, bool)] = &[("true", true), ("false", false)];
const TEMPORALITIES: &[(&str, ())] = &[("cumulative", ())];
const AGGREGATIONS: &[(&str, ())] = &[("explicit_bucket_histogram", ())];

pub(super) static SETTINGS: &[Setting] = &[
    Setting::new(
        "profile",
        Read::Scalar(|draft, given| {
            draft.config.profile = given.text()?.parse::<Profile>().map_err(|error| error.to_string())?;
            Ok(())
        }),
        |config| Some(Shown::Text(config.profile.to_string())),
    )
    .variables(&["ACTORSCOPE_PROFILE"])
    .flag("--profile", |flags| flags.profile.map(|profile| profile.to_string().into())),
    Setting::new("dir", Read::Scalar(|draft, given| given.path().map(|dir| draft.config.dir = Some(dir))), |config| {
        Some(config.dir().as_path().into())
    })
    .variables(&["ACTORSCOPE_DIR"])
    .flag("--dir", |flags| flags.dir.clone().map(Into::into)),
    field!("listen", listen, address())
        .variables(&["ACTORSCOPE_LISTEN"])
        .flag("--listen", |flags| flags.listen.map(|address| address.to_string().into())),
    path!("http.token_file", http.token_file).variables(&["ACTORSCOPE_HTTP_TOKEN_FILE"]),
    field!("http.max_connections", http.max_connections, number(1..=10_000)),
    field!("http.timeout", http.timeout, duration(TICK)),
    path!(HTTP_CERT_FILE, http.cert_file).variables(&["ACTORSCOPE_HTTP_CERT_FILE"]),
    path!(HTTP_KEY_FILE, http.key_file).variables(&["ACTORSCOPE_HTTP_KEY_FILE"]),
    Setting::new(
        SNAPSHOT_INTERVAL,
        Read::Scalar(|draft, given| given.number(1..=65_535).map(|gap| draft.config.snapshot_interval = Some(gap))),
        |config| {
            Some(u64::from(config.snapshot_interval.unwrap_or(config.profile.queue_latency_snapshot_interval())).into())
        },
    )
    .variables(&["ACTORSCOPE_SNAPSHOT_INTERVAL"]),
    field!(POLL_INTERVAL, poll_interval, duration(TICK)),
    field!(MAX_POLL_INTERVAL, max_poll_interval, duration(TICK)),
    field!("quiet_messages_per_second", quiet_messages_per_second, number(0..=BILLION)),
    field!("window", window, duration(Duration::from_secs(1))),
    field!(STALLED_AFTER, stalled_after, duration(TICK)),
    field!("keep_crashed_for", keep_crashed_for, duration(Duration::ZERO)),
    field!("keep_exited_for", keep_exited_for, duration(Duration::ZERO)),
    field!("series_per_process", series_per_process, number(1000..=BILLION)),
    field!("listing.actors_per_type", listing.actors_per_type, number(1..=1_000_000)),
    field!("listing.min_age", listing.min_age, duration(Duration::ZERO)),
    field!(LISTING_BACKLOG, listing.backlog, number(1..=BILLION)),
    field!("listing.old_message", listing.old_message, duration(TICK)),
    path!("crashes.dir", crashes.dir).variables(&["ACTORSCOPE_CRASH_DIR"]),
    field!("crashes.keep", crashes.keep, number(0..=10_000)),
    field!("crashes.max_bytes", crashes.max_bytes, number(4096..=BILLION)),
    Setting::new(
        "log.level",
        Read::Scalar(|draft, given| given.choice(LEVELS).map(|level| draft.config.log_level = level)),
        |config| Shown::choice(LEVELS, config.log_level),
    )
    .variables(&["ACTORSCOPE_LOG"])
    .flag("--log-level", |flags| flags.log_level.clone().map(Into::into)),
    Setting::new(
        "log.format",
        Read::Scalar(|draft, given| given.choice(FORMATS).map(|format| draft.config.log_format = format)),
        |config| Shown::choice(FORMATS, config.log_format),
    )
    .variables(&["ACTORSCOPE_LOG_FORMAT"])
    .flag("--log-format", |flags| flags.log_format.clone().map(Into::into)),
    // The rest of this section is the table of alerts, which `alerts` reads and shows.
    Setting::new(
        RUNBOOK_BASE,
        Read::Scalar(|draft, given| {
            alerts::parse_runbook_base(given.text()?).map(|base| draft.config.alerts.runbook_base = Some(base))
        }),
        |config| Some(config.alerts.runbook_base.clone().map_or(Shown::Unset, Shown::Text)),
    )
    .variables(&["ACTORSCOPE_RUNBOOK_BASE_URL"])
    .flag("--runbook-base-url", |flags| flags.runbook_base_url.clone().map(Into::into)),
    Setting::new(
        "alertmanager.urls",
        Read::List(|draft, given| {
            let urls = given.text()?.split(',').filter(|url| !url.trim().is_empty());
            urls.map(alertmanager::parse_peer)
                .collect::<Result<_, _>>()
                .map(|all| draft.config.alertmanager.peers = all)
        }),
        |config| Some(Shown::List(config.alertmanager.peers.iter().map(|peer| peer.shown()).collect())),
    )
    .variables(&["ACTORSCOPE_ALERTMANAGER"])
    .flag("--alertmanager", |flags| Some(flags.alertmanagers.join(",").into())),
    field!("alertmanager.resend_interval", alertmanager.resend_interval, duration(TICK)),
    Setting::new(
        "alertmanager.ca_file",
        Read::Scalar(|draft, given| given.path().map(|path| draft.config.alertmanager.ca = Some(path))),
        |config| Some(config.alertmanager.ca.as_deref()?.into()),
    ),
    Setting::new(
        ENDPOINT,
        Read::Scalar(|draft, given| otlp::parse_endpoint(given.text()?).map(|url| draft.otlp.endpoint = Some(url))),
        |config| Some(config.otlp.as_ref().map_or(Shown::Unset, |otlp| (&otlp.endpoint).into())),
    )
    .variables(&[METRICS_ENDPOINT_VARIABLE, ENDPOINT_VARIABLE])
    .flag("--otlp-endpoint", |flags| flags.otlp_endpoint.clone().map(Into::into)),
    Setting::new(
        PROTOCOL,
        Read::Scalar(|draft, given| given.choice(PROTOCOLS).map(|protocol| draft.otlp.protocol = Some(protocol))),
        |config| Shown::choice(PROTOCOLS, config.otlp.as_ref()?.protocol),
    )
    .variables(exporter!("PROTOCOL"))
    .flag("--otlp-protocol", |flags| flags.otlp_protocol.clone().map(Into::into)),
    Setting::new(
        HEADERS,
        Read::Pairs {
            clear: |draft| draft.otlp.headers.clear(),
            add: |draft, name, value| draft.otlp.add_header(name, value),
        },
        |config| Some(Shown::Secrets(config.otlp.as_ref()?.headers.keys().map(ToString::to_string).collect())),
    )
    .variables(exporter!("HEADERS")),
    Setting::new(
        "otlp.compression",
        Read::Scalar(|draft, given| given.choice(COMPRESSIONS).map(|gzip| draft.otlp.gzip = gzip)),
        |config| Shown::choice(COMPRESSIONS, config.otlp.as_ref()?.gzip),
    )
    .variables(exporter!("COMPRESSION")),
    Setting::new(
        "otlp.timeout",
        Read::Scalar(|draft, given| given.timeout().map(|limit| draft.otlp.timeout = limit)),
        |config| Some(config.otlp.as_ref()?.timeout.into()),
    )
    .variables(exporter!("TIMEOUT")),
    Setting::new(
        "otlp.export_interval",
        Read::Scalar(|draft, given| given.duration(TICK).map(|interval| draft.otlp.export_interval = interval)),
        |config| Some(config.otlp.as_ref()?.export_interval.into()),
    )
    .variables(&["OTEL_METRIC_EXPORT_INTERVAL"]),
    Setting::new(
        "otlp.export_timeout",
        Read::Scalar(|draft, given| given.timeout().map(|limit| draft.otlp.export_timeout = limit)),
        |config| Some(config.otlp.as_ref()?.export_timeout.into()),
    )
    .variables(&["OTEL_METRIC_EXPORT_TIMEOUT"]),
    // All that this does is choose the endpoint's scheme, which is shown.
    Setting::new(
        "otlp.insecure",
        Read::Scalar(|draft, given| given.choice(BOOLEANS).map(|insecure| draft.otlp.insecure = insecure)),
        |_| None,
    )
    .variables(exporter!("INSECURE")),
    Setting::new("otlp.temporality", Read::Scalar(|_, given| given.choice(TEMPORALITIES)), |config| {
        config.otlp.as_ref().and(Shown::choice(TEMPORALITIES, ()))
    })
    .variables(&["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"]),
    Setting::new("otlp.histogram_aggregation", Read::Scalar(|_, given| given.choice(AGGREGATIONS)), |config| {
        config.otlp.as_ref().and(Shown::choice(AGGREGATIONS, ()))
    })
    .variables(&["OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION"]),
    Setting::new(CA_FILE, Read::Scalar(|draft, given| given.path().map(|path| draft.otlp.ca = Some(path))), |config| {
        Some(config.otlp.as_ref()?.tls.ca.as_deref()?.into())
    })
    .variables(exporter!("CERTIFICATE")),
    Setting::new(
        CERT_FILE,
        Read::Scalar(|draft, given| given.path().map(|path| draft.otlp.cert = Some(path))),
        |config| Some(config.otlp.as_ref()?.tls.identity.as_ref()?.0.as_path().into()),
    )
    .variables(exporter!("CLIENT_CERTIFICATE")),
    Setting::new(
        KEY_FILE,
        Read::Scalar(|draft, given| given.path().map(|path| draft.otlp.key = Some(path))),
        |config| Some(config.otlp.as_ref()?.tls.identity.as_ref()?.1.as_path().into()),
    )
    .variables(exporter!("CLIENT_KEY")),
];
