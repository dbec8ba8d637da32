//! Every setting, once: its key, its form, the field that it sets, what it means, and its variables and flag.

use std::{sync::LazyLock, time::Duration};

use actorscope::Profile;
use tracing::Level;

use super::{
    alerts,
    forms::{Form, address, choice, duration, number, path, scalar, timeout},
    otlp::{
        self, CA_FILE, CERT_FILE, ENDPOINT, ENDPOINT_VARIABLE, HEADERS, HISTOGRAM_AGGREGATION, KEY_FILE, LOGS,
        LOGS_ENDPOINT_VARIABLE, METRICS_ENDPOINT_VARIABLE, PROTOCOL, RESOURCE_ATTRIBUTES, TEMPORALITY,
    },
    raw::RawSetting,
    setting::{Setting, Shape},
    settings::LogFormat,
};
use crate::output::{
    alertmanager,
    http::parse_host,
    net::destination::Destination,
    otlp::{HistogramAggregation, InstanceId, Protocol, Temporality},
};

// The keys that a check across settings refers to.
pub(super) const HTTP_CERT_FILE: &str = "http.tls.cert_file";
pub(super) const HTTP_KEY_FILE: &str = "http.tls.key_file";
pub(super) const SNAPSHOT_INTERVAL: &str = "queue_latency_snapshot_interval";
pub(super) const POLL_INTERVAL: &str = "mailbox_metrics_poll_interval";
pub(super) const MAX_POLL_INTERVAL: &str = "mailbox_metrics_max_poll_interval";
pub(super) const STALLED_AFTER: &str = "stalled_after";
pub(super) const LISTING_BACKLOG: &str = "listing.backlog";
pub(super) const RUNBOOK_BASE: &str = "alerts.runbook_base_url";
pub(super) const INSECURE: &str = "otlp.insecure";

const SHORTEST: Duration = Duration::from_millis(10);
const BILLION: u64 = 1_000_000_000;

/// The standard variables of an exporter setting: that for metrics and the general one, and then that for logs. A signal's
/// own takes precedence.
macro_rules! exporter {
    ($name:literal) => {
        (
            &[concat!("OTEL_EXPORTER_OTLP_METRICS_", $name), concat!("OTEL_EXPORTER_OTLP_", $name)],
            concat!("OTEL_EXPORTER_OTLP_LOGS_", $name),
        )
    };
}

pub(super) static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(|| {
    [general(), http(), polling(), listing(), incidents(), crashes(), log(), alerting(), otlp()]
        .into_iter()
        .flatten()
        .collect()
});

fn general() -> Vec<Setting> {
    let profile = Form::new(|raw| raw.text()?.parse::<Profile>().map_err(|it| it.to_string()), Profile::to_string);
    vec![
        Setting::new(
            "profile",
            profile,
            |it| &mut it.config.profile,
            "`production`, `staging` (or `canary`) or `development`. Give the apps the same one.",
        )
        .variables(&["ACTORSCOPE_PROFILE"])
        .flag("--profile", |flags| flags.profile.map(|profile| profile.to_string().into())),
        Setting::new(
            "dir",
            path(),
            |it| &mut it.config.source.dir,
            "Where the apps keep their segments, best on tmpfs",
        )
        .shown_as(|config| Some(scalar(&config.source.dir().display().to_string())))
        .by_default("the user's own folder on tmpfs")
        .example("/run/actorscope")
        .variables(&["ACTORSCOPE_DIR"])
        .flag("--dir", |flags| flags.dir.clone().map(Into::into)),
        Setting::new(
            "listen",
            address(),
            |it| &mut it.config.http.listen,
            "The IP address and port to serve on. To be scraped from elsewhere, write `\"[::]:9464\"`, which is every address of IPv6 and IPv4.",
        )
        .variables(&["ACTORSCOPE_LISTEN"])
        .flag("--listen", |flags| flags.listen.map(|address| address.to_string().into())),
    ]
}

fn http() -> Vec<Setting> {
    let url = Form::new(|raw| alerts::parse_collector_url(raw.text()?), |url| scalar(url)).optional();
    let hosts = Form::new(
        |raw| raw.text()?.split(',').filter(|host| !host.trim().is_empty()).map(parse_host).collect(),
        |hosts: &Vec<String>| format!("{hosts:?}"),
    );
    vec![
        Setting::new(
            "http.external_url",
            url,
            |it| &mut it.config.alerts.collector_url,
            "Where people reach the collector's page. The links to incidents and to its runbooks start with it.",
        )
        .by_default("the address that it listens on")
        .example("https://ops.example.com/shop")
        .variables(&["ACTORSCOPE_EXTERNAL_URL"]),
        Setting::new(
            "http.allowed_hosts",
            hosts,
            |it| &mut it.config.http.allowed_hosts,
            "On loopback with no token, the names that a proxy may send as `Host`, besides that of `http.external_url`. `\"*\"` allows any.",
        )
        .shape(Shape::List)
        .example("[ops.example.com]")
        .variables(&["ACTORSCOPE_HTTP_ALLOWED_HOSTS"]),
        Setting::new(
            "http.token_file",
            path(),
            |it| &mut it.config.http.token_file,
            "A file with the token that every route but `/healthz` and `/healthz/app` needs: 16 to 4,096 ASCII characters",
        )
        .example("token")
        .variables(&["ACTORSCOPE_HTTP_TOKEN_FILE"]),
        Setting::new(
            "http.max_connections",
            number(1..=10_000),
            |it| &mut it.config.http.max_connections,
            "The most open connections. Past it, a new one closes an old one.",
        ),
        Setting::new(
            "http.timeout",
            duration(SHORTEST),
            |it| &mut it.config.http.timeout,
            "How long a connection stays open after it was made, or after its last request",
        ),
        Setting::new(
            HTTP_CERT_FILE,
            path(),
            |it| &mut it.config.http.cert_file,
            "The server's PEM certificate chain. With it, the port speaks only HTTPS.",
        )
        .example("server.pem")
        .variables(&["ACTORSCOPE_HTTP_CERT_FILE"]),
        Setting::new(HTTP_KEY_FILE, path(), |it| &mut it.config.http.key_file, "Its PEM key")
            .example("server.key")
            .variables(&["ACTORSCOPE_HTTP_KEY_FILE"]),
    ]
}

fn polling() -> Vec<Setting> {
    vec![
        Setting::new(
            SNAPSHOT_INTERVAL,
            number(1..=65_535).optional(),
            |it| &mut it.config.source.snapshot_interval,
            "The mean gap between timed messages. If set, the collector warns about an app that differs.",
        )
        .shown_as(|config| Some(config.snapshot_interval().to_string()))
        .by_default("64, 8 or 1, by profile")
        .variables(&["ACTORSCOPE_SNAPSHOT_INTERVAL"]),
        Setting::new(
            POLL_INTERVAL,
            duration(SHORTEST),
            |it| &mut it.config.source.poll_interval,
            "How often a process is read",
        ),
        Setting::new(
            MAX_POLL_INTERVAL,
            duration(SHORTEST),
            |it| &mut it.config.source.max_poll_interval,
            "What polling backs off to while a process is quiet, or healthy on a crowded host. Past 4 s, a short peak can be missed.",
        )
        .by_default("`1s`, or the poll interval if that is longer"),
        Setting::new(
            "quiet_messages_per_second",
            number(0..=BILLION),
            |it| &mut it.config.source.quiet_messages_per_second,
            "The rate below which a process can count as quiet",
        ),
        Setting::new(
            "window",
            duration(Duration::from_secs(1)),
            |it| &mut it.config.aggregate.window,
            "What percentiles and peaks look back over",
        ),
        Setting::new(
            STALLED_AFTER,
            duration(SHORTEST),
            |it| &mut it.config.aggregate.stalled_after,
            "How long messages wait, with none taken, before a mailbox is stalled; also how long a hang lasts before it shows",
        )
        .by_default("`5s`, or a lower threshold of MailboxStalled, HandlerStuck, LockStuck, ThreadBlocked or WorkersHung"),
        Setting::new(
            "keep_crashed_for",
            duration(Duration::ZERO),
            |it| &mut it.config.source.keep_crashed_for,
            "How long a crashed process is still reported",
        ),
        Setting::new(
            "keep_exited_for",
            duration(Duration::ZERO),
            |it| &mut it.config.source.keep_exited_for,
            "How long a process is still reported after a clean exit",
        ),
        Setting::new(
            "series_per_process",
            number(1000..=BILLION),
            |it| &mut it.config.aggregate.series_per_process,
            "The most series that one process can cause",
        ),
    ]
}

fn listing() -> Vec<Setting> {
    vec![
        Setting::new(
            "listing.actors_per_type",
            number(1..=1_000_000),
            |it| &mut it.config.aggregate.listing.actors_per_type,
            "How many actors of a type get series of their own. All count in the type's totals.",
        ),
        Setting::new(
            "listing.min_age",
            duration(Duration::ZERO),
            |it| &mut it.config.aggregate.listing.min_age,
            "How long a healthy actor has to live to be listed, so that short lives don't churn series",
        ),
        Setting::new(
            LISTING_BACKLOG,
            number(1..=BILLION),
            |it| &mut it.config.aggregate.listing.backlog,
            "The queue length that lists an actor at once",
        )
        .by_default("256, or a lower threshold of MailboxBacklog"),
        Setting::new(
            "listing.old_message",
            duration(SHORTEST),
            |it| &mut it.config.aggregate.listing.old_message,
            "The age of a waiting message, running handler or suspension that lists an actor at once",
        ),
    ]
}

fn incidents() -> Vec<Setting> {
    vec![
        Setting::new(
            "incidents.dir",
            path(),
            |it| &mut it.config.incidents.dir,
            "Where incidents are kept. On a disk, they outlast the pod or the host.",
        )
        .by_default("`incidents` in `crashes.dir` if that is set, or else in `dir`")
        .example("/var/lib/actorscope/incidents")
        .variables(&["ACTORSCOPE_INCIDENT_DIR"]),
        Setting::new(
            "incidents.keep",
            number(0..=10_000),
            |it| &mut it.config.incidents.keep,
            "The most incidents. With 0 none is written, and the collector keeps the default number in memory.",
        ),
        Setting::new(
            "incidents.max_bytes",
            number(65_536..=BILLION),
            |it| &mut it.config.incidents.max_bytes,
            "The most that they take together",
        ),
    ]
}

fn crashes() -> Vec<Setting> {
    vec![
        Setting::new(
            "crashes.dir",
            path(),
            |it| &mut it.config.crashes.dir,
            "Where crash reports are kept. On a disk, they outlast the pod or the host.",
        )
        .by_default("`crashes` in `dir`")
        .example("/var/lib/actorscope/crashes")
        .variables(&["ACTORSCOPE_CRASH_DIR"]),
        Setting::new(
            "crashes.keep",
            number(0..=10_000),
            |it| &mut it.config.crashes.keep,
            "The most reports. The oldest go first, and 0 keeps none.",
        ),
        Setting::new(
            "crashes.max_bytes",
            number(4096..=BILLION),
            |it| &mut it.config.crashes.max_bytes,
            "The most that they take together",
        ),
    ]
}

fn log() -> Vec<Setting> {
    const LEVELS: &[(&str, Level)] = &[
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
        ("trace", Level::TRACE),
    ];
    const FORMATS: &[(&str, LogFormat)] = &[("text", LogFormat::Text), ("json", LogFormat::Json)];
    vec![
        Setting::new("log.level", choice(LEVELS), |it| &mut it.config.log.level, "How much is logged")
            .variables(&["ACTORSCOPE_LOG"])
            .flag("--log-level", |flags| flags.log_level.clone().map(Into::into)),
        Setting::new("log.format", choice(FORMATS), |it| &mut it.config.log.format, "The form of a log line")
            .variables(&["ACTORSCOPE_LOG_FORMAT"])
            .flag("--log-format", |flags| flags.log_format.clone().map(Into::into)),
    ]
}

/// The rest of the section `alerts` follows from the alerts' own definitions.
fn alerting() -> Vec<Setting> {
    let base = Form::new(|raw| alerts::parse_runbook_base(raw.text()?), |base| scalar(base)).optional();
    let peers = Form::new(
        |raw| raw.text()?.split(',').filter(|url| !url.trim().is_empty()).map(alertmanager::parse_peer).collect(),
        |peers: &Vec<Destination>| format!("{:?}", Vec::from_iter(peers.iter().map(Destination::shown))),
    );
    vec![
        Setting::new(
            RUNBOOK_BASE,
            base,
            |it| &mut it.config.alerts.runbook_base,
            "An alert links to this, then its name; or to this with its name in place of `{alert}`",
        )
        .by_default("the collector's `/runbooks`")
        .example("https://wiki.example.com/runbooks")
        .variables(&["ACTORSCOPE_RUNBOOK_BASE_URL"])
        .flag("--runbook-base-url", |flags| flags.runbook_base_url.clone().map(Into::into)),
        Setting::new(
            "alertmanager.urls",
            peers,
            |it| &mut it.config.alertmanager.peers,
            "Where the collector posts its alerts itself. List every peer, and no load balancer.",
        )
        .shape(Shape::List)
        .example("[http://alertmanager-0:9093, http://alertmanager-1:9093]")
        .variables(&["ACTORSCOPE_ALERTMANAGER"])
        .flag("--alertmanager", |flags| Some(flags.alertmanagers.join(",").into())),
        Setting::new(
            "alertmanager.resend_interval",
            duration(SHORTEST),
            |it| &mut it.config.alertmanager.resend_interval,
            "How often alerts are posted again. Each lasts four times as long.",
        ),
        Setting::new(
            "alertmanager.ca_file",
            path(),
            |it| &mut it.config.alertmanager.ca,
            "The PEM certificates to trust",
        )
        .by_default("the system's roots")
        .example("ca.pem"),
    ]
}

fn otlp() -> Vec<Setting> {
    const PROTOCOLS: &[(&str, Protocol)] = &[("http/protobuf", Protocol::HttpProtobuf), ("grpc", Protocol::Grpc)];
    // In an SDK, `lowmemory` gives deltas for the counters and histograms that an app records, which all of ours are.
    const TEMPORALITIES: &[(&str, Temporality)] =
        &[("cumulative", Temporality::Cumulative), ("delta", Temporality::Delta), ("lowmemory", Temporality::Delta)];
    const AGGREGATIONS: &[(&str, HistogramAggregation)] = &[
        ("explicit_bucket_histogram", HistogramAggregation::Explicit),
        ("base2_exponential_bucket_histogram", HistogramAggregation::Exponential),
    ];
    const INSTANCE_IDS: &[(&str, InstanceId)] =
        &[("auto", InstanceId::Auto), ("process", InstanceId::Process), ("unique", InstanceId::Unique)];
    let name = Form::new(|raw| raw.text().map(String::from), |name| scalar(name)).optional();
    let attributes = Form::new(|raw| otlp::parse_attributes(raw.text()?), |pairs| otlp::show_attributes(pairs));
    let endpoint = Form::new(|raw| otlp::parse_endpoint(raw.text()?), |_| String::new()).optional();
    let headers = Form::new(|raw: &RawSetting| otlp::parse_headers(raw.text()?), otlp::show_headers);
    vec![
        Setting::new(
            ENDPOINT,
            endpoint,
            |it| &mut it.otlp.endpoint,
            "Where to export to. Nothing is exported without it.",
        )
        .shown_as(|config| Some(otlp::show_endpoint(&config.otlp.as_ref()?.endpoint)))
        .example("https://otel.example.com:4318")
        .by_signal((&[METRICS_ENDPOINT_VARIABLE, ENDPOINT_VARIABLE], LOGS_ENDPOINT_VARIABLE))
        .flag("--otlp-endpoint", |flags| flags.otlp_endpoint.clone().map(Into::into)),
        Setting::new(PROTOCOL, choice(PROTOCOLS), |it| &mut it.otlp.settings.protocol, "How to export")
            .by_default("`grpc` on port 4317, else `http/protobuf`")
            .by_signal(exporter!("PROTOCOL"))
            .flag("--otlp-protocol", |flags| flags.otlp_protocol.clone().map(Into::into)),
        Setting::new(
            HEADERS,
            headers,
            |it| &mut it.otlp.settings.headers,
            "Headers for each request. The variable keeps secrets out of the file, and replaces the map.",
        )
        .shape(Shape::Pairs(|draft, name, value| otlp::add_header(&mut draft.otlp.settings.headers, name, value)))
        .example("{authorization: Bearer replace-me}")
        .by_signal(exporter!("HEADERS")),
        Setting::new(
            "otlp.compression",
            choice(&[("none", false), ("gzip", true)]),
            |it| &mut it.otlp.settings.gzip,
            "How requests are compressed",
        )
        .by_signal(exporter!("COMPRESSION")),
        Setting::new("otlp.timeout", timeout(), |it| &mut it.otlp.settings.timeout, "The limit for one request")
            .by_signal(exporter!("TIMEOUT")),
        Setting::new(
            "otlp.export_interval",
            duration(SHORTEST),
            |it| &mut it.otlp.settings.export_interval,
            "The time between exports",
        )
        .variables(&["OTEL_METRIC_EXPORT_INTERVAL"]),
        Setting::new(
            "otlp.export_timeout",
            timeout(),
            |it| &mut it.otlp.settings.export_timeout,
            "The limit for one export, with its retries",
        )
        .variables(&["OTEL_METRIC_EXPORT_TIMEOUT"]),
        Setting::new(
            INSECURE,
            choice(&[("true", true), ("false", false)]),
            |it| &mut it.otlp.insecure,
            "Turns TLS off for a gRPC endpoint with no scheme. It never skips a certificate check.",
        )
        .by_signal(exporter!("INSECURE")),
        Setting::new(
            TEMPORALITY,
            choice(TEMPORALITIES),
            |it| &mut it.otlp.settings.temporality,
            "How counters and histograms are sent. The bundled rules and dashboards need `cumulative`.",
        )
        .variables(&["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"]),
        Setting::new(
            HISTOGRAM_AGGREGATION,
            choice(AGGREGATIONS),
            |it| &mut it.otlp.settings.histogram_aggregation,
            "The kind of histogram. The bundled dashboards need explicit buckets.",
        )
        .variables(&["OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION"]),
        Setting::new(
            "otlp.service_name",
            name,
            |it| &mut it.otlp.settings.service_name,
            "`service.name` for each app that gives none",
        )
        .by_default("the actor system's name")
        .example("shop")
        .variables(&["OTEL_SERVICE_NAME"]),
        Setting::new(
            RESOURCE_ATTRIBUTES,
            attributes,
            |it| &mut it.otlp.settings.resource_attributes,
            "Attributes for every app's resource. An app's own win. The variable replaces the map.",
        )
        .shape(Shape::Pairs(|it, key, value| otlp::add_attribute(&mut it.otlp.settings.resource_attributes, key, value)))
        .example("{deployment.environment.name: production}")
        .variables(&["OTEL_RESOURCE_ATTRIBUTES"]),
        Setting::new(
            "otlp.instance_id",
            choice(INSTANCE_IDS),
            |it| &mut it.otlp.settings.instance_id,
            "`unique` tells replicas with one host name apart, by a suffix to `service.instance.id`. `auto` does so for `localhost`.",
        )
        .variables(&["ACTORSCOPE_OTLP_INSTANCE_ID"]),
        Setting::new(
            LOGS,
            choice(&[("true", false), ("false", true)]),
            |it| &mut it.otlp.has_no_logs,
            "Whether the start and the end of each incident are sent too, as log records",
        )
        .shown_as(|config| Some((config.otlp_logs.is_some() || config.otlp.is_none()).to_string()))
        .variables(&["ACTORSCOPE_OTLP_LOGS"]),
        Setting::new(CA_FILE, path(), |it| &mut it.otlp.settings.tls.ca, "The PEM certificates to trust")
            .by_default("the system's roots")
            .example("ca.pem")
            .by_signal(exporter!("CERTIFICATE")),
        Setting::new(CERT_FILE, path(), |it| &mut it.otlp.cert, "The PEM certificate chain for mutual TLS")
            .example("client.pem")
            .by_signal(exporter!("CLIENT_CERTIFICATE")),
        Setting::new(KEY_FILE, path(), |it| &mut it.otlp.key, "Its PEM key")
            .example("client.key")
            .by_signal(exporter!("CLIENT_KEY")),
    ]
}
