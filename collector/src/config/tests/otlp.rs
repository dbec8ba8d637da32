//! The exporter's settings follow OpenTelemetry's rules, and their secrets are never shown.

use std::time::Duration;

use super::*;
use crate::output::otlp::{HistogramAggregation, OtlpSettings, Protocol, Temporality};

const GENERAL: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const METRICS: &str = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT";
const TEMPORALITY: &str = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE";
const AGGREGATION: &str = "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION";
const EXPONENTIAL: &str = "base2_exponential_bucket_histogram";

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
fn deltas_and_exponential_histograms_are_chosen_by_key_or_with_a_warning_by_variable() {
    for delta in ["delta", "Delta", "LowMemory"] {
        let yaml =
            format!("otlp: {{endpoint: 'http://a', temporality: {delta}, histogram_aggregation: {EXPONENTIAL}}}");
        let env = [(GENERAL, "http://a"), (TEMPORALITY, delta), (AGGREGATION, EXPONENTIAL)];
        for (config, warnings) in [(Config::from_yaml(&yaml), 0), (resolve(&Flags::default(), &env), 2)] {
            let config = config.unwrap();
            let otlp = config.otlp.unwrap();
            assert_eq!(
                (otlp.temporality, otlp.histogram_aggregation, config.warnings.len()),
                (Temporality::Delta, HistogramAggregation::Exponential, warnings)
            );
        }
    }
}

#[test]
fn with_no_endpoint_no_variable_of_the_apps_sdk_matters() {
    for (variable, is_supported) in [
        ((TEMPORALITY, "delta"), true),
        ((AGGREGATION, EXPONENTIAL), true),
        (("OTEL_RESOURCE_ATTRIBUTES", "no-value"), true),
        (("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"), false),
        (("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"), false),
        (("OTEL_EXPORTER_OTLP_CERTIFICATE", "/only/in/the/apps/container.pem"), false),
        (("OTEL_METRIC_EXPORT_INTERVAL", "soon"), false),
    ] {
        assert_eq!(values(&resolve(&Flags::default(), &[variable]).unwrap()), values(&Config::from_yaml("").unwrap()));
        match resolve(&Flags::default(), &[variable, (GENERAL, "https://a")]) {
            Ok(_) => assert!(is_supported, "{variable:?}"),
            Err(error) => assert!(!is_supported && error.to_string().starts_with(variable.0), "{error}"),
        }
    }
}

#[test]
fn the_standard_switches_turn_the_export_off_wherever_the_endpoint_was_set() {
    let (_dir, file) = with_file("otlp: {endpoint: 'http://a'}");
    let flag = Flags { otlp_endpoint: Some("http://a".into()), ..Flags::default() };
    for (switch, is_off) in [
        (("OTEL_SDK_DISABLED", "true"), true),
        (("OTEL_SDK_DISABLED", " TRUE\r"), true),
        (("OTEL_SDK_DISABLED", "false"), false),
        (("OTEL_SDK_DISABLED", "1"), false),
        (("OTEL_METRICS_EXPORTER", "none"), true),
        (("OTEL_METRICS_EXPORTER", "prometheus,console"), true),
        (("OTEL_METRICS_EXPORTER", "otlp/stdout"), true),
        (("OTEL_METRICS_EXPORTER", "console, OTLP"), false),
        (("OTEL_METRICS_EXPORTER", ""), false),
    ] {
        for (flags, endpoint) in [(&file, ""), (&flag, ""), (&Flags::default(), "http://a")] {
            let config = resolve(flags, &[switch, (GENERAL, endpoint)]).unwrap();
            assert_eq!(config.otlp.is_none(), is_off, "{switch:?}");
            assert_eq!(config.describe().contains(switch.0), is_off, "{switch:?}");
            assert_eq!(config.warnings.len(), usize::from(is_off && endpoint.is_empty()), "{switch:?}");
        }
    }
}

#[test]
fn resource_attributes_are_decoded_and_a_bad_one_is_only_a_warning() {
    for (text, expected, warning) in [
        (" team = pay%20ments,zone=a=b,,team=shop,empty=", &[("zone", "a=b"), ("team", "shop")][..], None),
        ("note=%22a%2Cb%0A%23", &[("note", "\"a,b\n#")], None),
        ("job=a,team=b", &[("team", "b")], Some("\"job\" clashes")),
        ("team=b,no-value", &[], Some("entry 2 is not key=value")),
    ] {
        let config = resolve(&Flags::default(), &[(GENERAL, "http://a"), ("OTEL_RESOURCE_ATTRIBUTES", text)]).unwrap();
        assert_eq!(config.warnings.len(), warning.iter().len(), "{text}");
        warning.into_iter().for_each(|words| assert_says(&config.warnings[0].problem, words));
        for config in [Config::from_yaml(&config.describe()).unwrap(), config] {
            let attributes = config.otlp.unwrap().resource_attributes;
            assert_eq!(Vec::from_iter(attributes.iter().map(|(key, value)| (&**key, &**value))), expected);
        }
    }
}

#[test]
fn what_cannot_be_exported_is_refused_with_what_can() {
    for (otlp, fix) in [
        ("temporality: deltas", "use cumulative, delta or lowmemory"),
        ("histogram_aggregation: exponential", "or base2_exponential_bucket_histogram"),
        ("resource_attributes: {job: a}", "needs another name"),
        ("resource_attributes: {a.b: 1, a_b: 2}", "needs another name"),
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
        let env = [(GENERAL, "http://a"), ("OTEL_EXPORTER_OTLP_HEADERS", headers)];
        let message = resolve(&Flags::default(), &env).unwrap_err().to_string();
        assert!(message.starts_with("OTEL_EXPORTER_OTLP_HEADERS: entry") && !message.contains("s3cret"), "{message}");
    }
}
