//! The PodMonitor and the PrometheusRule, and a Prometheus that is set up from them as the operator would do it.

use std::{env, fs, path::Path, process::Command};

use actorscope_tests::{Process, Signal, fetched, word};
use serde_json::{Value, json};

use super::{
    object,
    pod::{POD_NAME, Pod},
};
use crate::support::{Host, on_own_host, read, repository, run, run_with_input, wait_for_json, wait_for_metrics};

const RULE_FILE: &str = "deploy/kubernetes/prometheus-rule.yml";
const RULE_HEADER: &str = "\
# Written by `ACTORSCOPE_BLESS=1 cargo test -p actorscope-tests --test deploy`.
# The spec is alert-rules/actorscope.rules.yml, indented; for thresholds of your own, put the output of
# `actorscope bundle` there. Apply it once for each Prometheus, whatever the number of apps.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: actorscope
spec:
";

const PROMETHEUS: &str = "127.0.0.1:9090";

#[test]
fn the_prometheus_rule_holds_the_shipped_rules() {
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("  {line}\n") };
    let spec: String = read("alert-rules/actorscope.rules.yml").lines().map(indent).collect();
    let expected = format!("{RULE_HEADER}{spec}");
    if env::var_os("ACTORSCOPE_BLESS").is_some() {
        fs::write(repository(RULE_FILE), &expected).unwrap();
    }
    let is_fresh = read(RULE_FILE) == expected;
    assert!(is_fresh, "{RULE_FILE} is stale; run ACTORSCOPE_BLESS=1 cargo test -p actorscope-tests --test deploy");
}

#[test]
#[ignore = "needs Node.js and scripts/real-servers.sh"]
fn the_monitor_and_the_rule_fit_the_operators_schemas() {
    for kind in ["PodMonitor", "PrometheusRule"] {
        let script = format!(
            "import {{readFileSync}} from 'node:fs';
             import {{{kind}}} from '@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1/{kind}';
             new {kind}(JSON.parse(readFileSync(0, 'utf8'))).validate();"
        );
        let mut node = Command::new("node");
        node.args(["--input-type=module", "--eval", &script]).current_dir(fetched("operator-schemas"));
        run_with_input(&mut node, &object(kind).to_string());
    }
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn the_monitor_selects_the_pod() {
    let (monitor, deployment) = (object("PodMonitor"), object("Deployment"));
    let pod_labels = &deployment["spec"]["template"]["metadata"]["labels"];
    for (name, value) in monitor["spec"]["selector"]["matchLabels"].as_object().expect("it selects by labels") {
        assert_eq!(&pod_labels[name], value, "the pod's label {name}");
    }
}

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn the_collector_has_no_label_that_the_operator_sets() {
    on_own_host(|host| {
        let _running = Pod::of_deployment().start(host);
        let metrics = wait_for_metrics("the app's mailboxes", |metrics| !metrics.values("mailboxes").is_empty());
        for (metric, labels, _) in metrics.iter() {
            for label in ["job", "instance", "namespace", "pod", "container", "endpoint"] {
                assert!(!labels.contains_key(label), "{metric} has the label {label}");
            }
        }
    });
}

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn prometheus_knows_the_pod_by_its_name_and_notices_when_the_sidecar_is_down() {
    on_own_host(|host| {
        let pod = Pod::of_deployment();
        let _prometheus = start_prometheus(host, &pod);
        let running = pod.start(host);
        wait_for_series(&format!(r#"nexus_actor_process_up{{process="{POD_NAME}", instance="{POD_NAME}"}} == 1"#));

        running.sidecar.signal(Signal::TERM);
        wait_for_series(&format!(r#"ALERTS{{alertname="CollectorDown", instance="{POD_NAME}"}}"#));
    });
}

fn start_prometheus(host: &Host, pod: &Pod) -> Process {
    let rules = host.write("rules.json", &object("PrometheusRule")["spec"].to_string());
    let config = host.write("prometheus.json", &prometheus_config(pod, &rules).to_string());
    run(Command::new(fetched("newest/bin/promtool")).args(["check", "config"]).arg(&config));

    let mut prometheus = Command::new(fetched("newest/bin/prometheus"));
    prometheus.arg("--config.file").arg(config).arg("--storage.tsdb.path").arg(host.path("tsdb"));
    Process::spawn(prometheus.args(["--web.listen-address", PROMETHEUS]))
}

/// What the operator would make of the PodMonitor for this pod, but with a shorter interval.
fn prometheus_config(pod: &Pod, rules: &Path) -> Value {
    let endpoint = &object("PodMonitor")["spec"]["podMetricsEndpoints"][0];
    let port = pod.port(endpoint["port"].as_str().expect("the monitor names a port"));
    let relabelings = endpoint["relabelings"].as_array().into_iter().flatten().map(|rule| {
        json!({"action": rule["action"], "source_labels": rule["sourceLabels"], "target_label": rule["targetLabel"]})
    });
    json!({
        "rule_files": [rules],
        "scrape_configs": [{
            "job_name": "default/actorscope",
            "scrape_interval": "1s",
            "metrics_path": endpoint["path"],
            "honor_labels": endpoint["honorLabels"],
            "relabel_configs": relabelings.collect::<Vec<_>>(),
            "static_configs": [{
                "targets": [format!("127.0.0.1:{port}")],
                "labels": {
                    "namespace": "default",
                    "pod": POD_NAME,
                    "container": "actorscope",
                    "__meta_kubernetes_pod_name": POD_NAME,
                },
            }],
        }],
    })
}

#[track_caller]
fn wait_for_series(promql: &str) {
    let url = format!("http://{PROMETHEUS}/api/v1/query?query={}", word(promql));
    wait_for_json(promql, &url, |answer| answer["data"]["result"][0].is_object());
}
