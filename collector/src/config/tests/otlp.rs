//! The exporter's settings follow OpenTelemetry's rules, and their secrets are never shown.

use std::time::Duration;

use super::*;
use crate::output::otlp::{OtlpSettings, Protocol};

const GENERAL: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const METRICS: &str = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT";

fn from_env(env: &[(&str, &str)]) -> OtlpSettings {
    resolve(&Flags::default(), env).unwrap().otlp.unwrap()
}

fn from_yaml(otlp: &str) -> OtlpSettings {
    Config::from_yaml(&format!("otlp: {{{otlp}}}")).unwrap().otlp.unwrap()
}

#[test]
fn the_path_depends_on_where_the_endpoint_was_set() {
    for (url, from_file_or_flag, from_general) in [
        ("http://a:4318/", "http://a:4318/v1/metrics", "http://a:4318/v1/metrics"),
        ("https://a/otlp?k=v", "https://a/otlp/v1/metrics?k=v", "https://a/otlp/v1/metrics?k=v"),
        ("http://[::1]/v1/metrics", "http://[::1]/v1/metrics", "http://[::1]/v1/metrics/v1/metrics"),
    ] {
        let flags = Flags { otlp_endpoint: Some(url.into()), ..Flags::default() };
        assert_eq!(resolve(&flags, &[]).unwrap().otlp.unwrap().endpoint, from_file_or_flag);
        assert_eq!(from_yaml(&format!("endpoint: '{url}'")).endpoint, from_file_or_flag);
        assert_eq!(from_env(&[(GENERAL, url)]).endpoint, from_general);
        assert_eq!(from_env(&[(METRICS, url), (GENERAL, "http://other")]).endpoint, url);
    }
}

#[test]
fn port_4317_means_grpc_unless_a_protocol_is_given() {
    assert_eq!(from_yaml("endpoint: 'http://a:4317'").protocol, Protocol::Grpc);
    assert_eq!(from_yaml("endpoint: 'http://a:4318'").protocol, Protocol::HttpProtobuf);
    assert_eq!(from_yaml("endpoint: 'http://a:4317', protocol: HTTP/protobuf").protocol, Protocol::HttpProtobuf);
}

#[test]
fn insecure_applies_only_to_an_endpoint_without_a_scheme() {
    assert_eq!(from_yaml("endpoint: 'a:4317'").endpoint, "https://a:4317/");
    assert_eq!(from_env(&[(GENERAL, "a:4317"), ("OTEL_EXPORTER_OTLP_INSECURE", "TRUE")]).endpoint, "http://a:4317/");
    assert_eq!(from_yaml("endpoint: 'https://a:4317', insecure: true").endpoint, "https://a:4317/");
}

#[test]
fn a_variable_for_metrics_hides_the_general_one_even_if_that_is_unsupported() {
    let otlp = from_env(&[
        (GENERAL, "http://a"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "gzip"),
    ]);
    assert!(otlp.gzip);
}

#[test]
fn variables_count_in_milliseconds_and_a_zero_timeout_is_the_longest() {
    let times = |otlp: OtlpSettings| [otlp.timeout, otlp.export_interval, otlp.export_timeout];
    assert_eq!(times(from_env(&[(GENERAL, "http://a")])), [10, 10, 30].map(Duration::from_secs));
    let env = [
        (GENERAL, "http://a"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "2000"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "3000"),
        ("OTEL_METRIC_EXPORT_TIMEOUT", "0"),
    ];
    assert_eq!(times(from_env(&env)), [2, 3, 86_400].map(Duration::from_secs));
}

#[test]
fn headers_from_a_variable_are_decoded_and_replace_the_files() {
    let (_dir, flags) = with_file("otlp: {endpoint: 'http://a', headers: {old: 1}}");
    let env = [("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20YQ==, b = 1%2C2+3,")];
    let headers = resolve(&flags, &env).unwrap().otlp.unwrap().headers;
    assert_eq!(headers.len(), 2);
    assert_eq!(headers["authorization"], "Basic YQ==");
    assert_eq!(headers["b"], "1,2+3");
}

#[test]
fn a_header_that_looks_like_a_number_is_sent_as_typed() {
    let headers = from_yaml("endpoint: 'http://a', headers: {a_b: 1.10, a-b: 0x1F, c: 12e3, d: True}").headers;
    assert_eq!(["a_b", "a-b", "c", "d"].map(|name| &headers[name]), ["1.10", "0x1F", "12e3", "True"]);
}

#[test]
fn credentials_move_from_the_url_into_a_header() {
    let otlp = from_yaml("endpoint: 'https://Aladdin:open%20sesame@a'");
    assert_eq!(otlp.endpoint, "https://a/v1/metrics");
    assert_eq!(otlp.headers["authorization"], "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
}

#[test]
fn what_cannot_be_exported_is_refused_with_what_can() {
    for (otlp, fix) in [
        ("temporality: delta", "use cumulative"),
        ("temporality: lowmemory", "use cumulative"),
        ("histogram_aggregation: base2_exponential_bucket_histogram", "use explicit_bucket_histogram"),
        ("protocol: http/json", "use http/protobuf or grpc"),
        ("endpoint: 'a:4318'", "start it with http://"),
        ("endpoint: 'grpc://a'", "use http:// or https://"),
        ("endpoint: 'http://a:99999'", "from 1 to 65535"),
        ("endpoint: 'http://'", "not a URL"),
        ("endpoint: 'http://a:4317/v1/metrics'", "set the protocol to http/protobuf"),
        ("headers: {Content-Type: a}", "sets content-type itself"),
    ] {
        let message = refusal(&format!("\notlp: {{{otlp}}}"));
        assert_says(&message, "line 2: otlp.");
        assert_says(&message, fix);
    }
}

#[test]
fn tls_files_have_to_exist_be_paired_and_be_used() {
    let load = |endpoint: &str, tls: &str| {
        let (dir, flags) = with_file(format!("otlp:\n  endpoint: {endpoint}\n  tls: {{{tls}}}"));
        for name in ["ca", "cert", "key"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        resolve(&flags, &[]).map(|config| (dir, config.otlp.unwrap().tls)).map_err(|error| error.to_string())
    };
    let (dir, tls) = load("https://a", "ca_file: ca, cert_file: cert, key_file: key").unwrap();
    assert_eq!(tls.ca, Some(dir.path().join("ca")));
    assert_eq!(tls.identity, Some((dir.path().join("cert"), dir.path().join("key"))));

    assert_says(&load("https://a", "ca_file: no").unwrap_err(), "prod.yml:3: otlp.tls.ca_file: cannot find");
    assert_says(&load("https://a", "cert_file: cert").unwrap_err(), "needs its key");
    assert_says(&load("https://a", "key_file: key").unwrap_err(), "needs its certificate");
    assert_says(&load("http://a", "ca_file: ca").unwrap_err(), "does not use TLS");
}

#[test]
fn the_description_holds_no_secret() {
    let yaml = "otlp: {endpoint: 'https://s3cret:s3cret@a/b?key=s3cret', headers: {x-key: s3cret}}";
    let config = Config::from_yaml(yaml).unwrap();
    let description = config.describe();
    assert!(!description.contains("s3cret"), "{description}");
    assert!(!format!("{config:?}").contains("s3cret"), "{config:?}");
    assert_says(&description, "https://a/b/v1/metrics?<hidden>");
    assert_says(&description, "{x-key: <hidden>, authorization: <hidden>}");
    assert!(config.otlp.unwrap().headers.values().all(|value| value.is_sensitive()));
}

#[test]
fn no_refusal_holds_a_secret() {
    for otlp in [
        "headers: a=s3cret",
        "headers: [a: s3cret]",
        "headers: {a:s3cret}",
        "headers: {a: b,s3cret}",
        "headers: {a: \"s3cret\\nb\"}",
        "headers: {a: s3cret, A: s3cret}",
        "headers: {a: !s3cret b}",
        "headers: {a: !!int s3cret}",
        "headers: {a: *s3cret}",
        "headers: {a: \"s3cret}",
        "{authorization:s3cret}",
        "endpoint: https://a:s3cret/b@c",
        "endpoint: https://s3cret/s3cret@c",
        "endpoint: a:s3cret@b",
        "{endpoint: 'https://a:s3cret@b', headers: {authorization: s3cret}}",
        "tls: {key_file: '-----BEGIN s3cret'}",
    ] {
        let message = refusal(&format!("otlp:\n  {otlp}"));
        assert!(!message.contains("s3cret"), "{message}");
    }
    for headers in ["s3cret", "a: s3cret==", "a=s3cret%0Ab", "a=s3cret,a=s3cret"] {
        let message = resolve(&Flags::default(), &[("OTEL_EXPORTER_OTLP_HEADERS", headers)]).unwrap_err().to_string();
        assert!(message.starts_with("OTEL_EXPORTER_OTLP_HEADERS: entry") && !message.contains("s3cret"), "{message}");
    }
}
