//! Where the incidents' log records go.

use super::*;

const GENERAL: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const OF_METRICS: &str = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT";
const OF_LOGS: &str = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";

fn config(file: &str, env: &[(&str, &str)]) -> Config {
    let (_dir, flags) = with_file(file);
    resolve(&flags, env).unwrap()
}

#[test]
fn they_go_to_their_own_endpoint_or_else_beside_the_metrics() {
    let file = "otlp.endpoint: http://file/otlp/v1/metrics?key=1";
    let cases: [(&str, &[_], _); 12] = [
        ("", &[], ""),
        (file, &[], "http://file/otlp/v1/logs?key=1"),
        (file, &[(OF_METRICS, "http://metrics/v1/metrics")], "http://file/otlp/v1/logs?key=1"),
        (file, &[(GENERAL, "http://general/base/")], "http://general/base/v1/logs"),
        (file, &[(GENERAL, "http://general"), (OF_LOGS, "http://logs/intake")], "http://logs/intake"),
        ("", &[(OF_METRICS, "http://metrics/a/v1/metrics")], "http://metrics/a/v1/logs"),
        ("", &[(OF_METRICS, "http://metrics:4317")], "http://metrics:4317/"),
        ("", &[(OF_METRICS, "http://metrics/intake")], ""),
        ("", &[(GENERAL, "http://general"), ("OTEL_METRICS_EXPORTER", "none")], "http://general/v1/logs"),
        (file, &[("OTEL_LOGS_EXPORTER", "console")], ""),
        (file, &[("OTEL_SDK_DISABLED", "true")], ""),
        ("otlp.logs: false", &[(GENERAL, "http://general"), ("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "smoke")], ""),
    ];
    for (file, env, expected) in cases {
        let config = config(file, env);
        assert_eq!(config.otlp_logs.map(|it| it.endpoint.to_string()).unwrap_or_default(), expected, "{file} {env:?}");
        assert!(!config.warnings.iter().any(|it| it.problem.contains("logs")), "{:?}", config.warnings);
    }
    assert!(Config::from_yaml(file).unwrap().otlp_logs.is_some());
}

#[test]
fn a_secret_for_metrics_goes_with_the_logs_only_to_the_metrics_own_endpoint() {
    let headers = |env: &[(&str, &str)]| {
        let secrets =
            [("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "metrics=1"), ("OTEL_EXPORTER_OTLP_HEADERS", "general=1")];
        Vec::from_iter(config("", &[env, &secrets].concat()).otlp_logs.unwrap().headers.keys().map(ToString::to_string))
    };
    let of_metrics = (OF_METRICS, "http://metrics/v1/metrics");
    assert_eq!(headers(&[of_metrics]), ["metrics"]);
    assert_eq!(headers(&[of_metrics, (OF_LOGS, "http://logs")]), ["general"]);
    assert_eq!(headers(&[of_metrics, ("OTEL_EXPORTER_OTLP_LOGS_HEADERS", "logs=1")]), ["logs"]);
}

#[test]
fn a_variable_that_is_wrong_only_for_logs_warns_and_leaves_the_metrics_alone() {
    let env = [(GENERAL, "http://general"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")];
    let config = config("", &[&env[..], &[("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/protobuf")]].concat());
    assert!(config.otlp.is_some() && config.otlp_logs.is_none());
    assert_says(&config.warnings[0].problem, "not sent as OTLP logs: OTEL_EXPORTER_OTLP_PROTOCOL: \"http/json\"");
}
