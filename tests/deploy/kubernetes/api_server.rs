//! What a real API server says to the example.

use std::process::Command;

use actorscope_tests::Process;
use serde_json::{Value, json};

use crate::support::{Host, on_own_host, repository, run, run_with_input, tool, wait_for};

const ETCD: &str = "http://127.0.0.1:2379";
const TOKEN: &str = "test";

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn the_api_server_knows_every_field_and_the_pod_meets_the_restricted_standard() {
    on_own_host(|host| {
        let _servers = [start_etcd(host), start_api_server(host)];
        wait_for_kubectl(host, "get namespace default");
        wait_for_kubectl(host, "get --raw /readyz");

        // To enforce the standard would refuse only pods. A warning is given for a Deployment too.
        run(&mut kubectl(host, "label namespace default pod-security.kubernetes.io/warn=restricted"));
        for kind in ["PodMonitor", "PrometheusRule"] {
            run_with_input(&mut kubectl(host, "create --filename -"), &resource_definition(kind).to_string());
        }
        wait_for_kubectl(host, "get podmonitors,prometheusrules");

        let mut create = kubectl(host, "create --validate=strict --warnings-as-errors --kustomize");
        run(create.arg(repository("deploy/kubernetes")));
        let mut replace = kubectl(host, "replace --validate=strict --warnings-as-errors --filename -");
        run_with_input(&mut replace, &super::deployment_with_restarts(host).to_string());
    });
}

fn start_etcd(host: &Host) -> Process {
    let mut etcd = tool("etcd");
    etcd.arg("--data-dir").arg(host.path("etcd")).arg("--unsafe-no-fsync");
    Process::spawn(etcd.args(["--listen-client-urls", ETCD, "--advertise-client-urls", ETCD]))
}

fn start_api_server(host: &Host) -> Process {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut server = tool("kube-apiserver");
    server.args(["--etcd-servers", ETCD, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1"]);
    server.args(["--endpoint-reconciler-type", "none", "--service-account-issuer", "test"]);
    server.arg("--service-account-key-file").arg(host.write("accounts.pub", &key.public_key_pem()));
    server.arg("--service-account-signing-key-file").arg(host.write("accounts.key", &key.serialize_pem()));
    server.arg("--token-auth-file").arg(host.write("tokens.csv", &format!("{TOKEN},test,test,system:masters\n")));
    Process::spawn(server.arg("--cert-dir").arg(host.path("certificates")))
}

/// `kubectl` for the test's own server, whatever cluster its user has set up.
fn kubectl(host: &Host, arguments: &str) -> Command {
    let mut kubectl = tool("kubectl");
    kubectl.env("KUBECONFIG", "/dev/null").args(["--server", "https://127.0.0.1:6443", "--token", TOKEN]);
    kubectl.arg("--certificate-authority").arg(host.path("certificates/apiserver.crt"));
    kubectl.arg("--cache-dir").arg(host.path("cache")).args(arguments.split_whitespace());
    kubectl
}

fn wait_for_kubectl(host: &Host, arguments: &str) {
    wait_for(&format!("kubectl {arguments} to succeed"), || {
        let output = kubectl(host, arguments).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    });
}

/// Enough for the server to take one of the operator's kinds. Its fields are checked in `monitoring`.
fn resource_definition(kind: &str) -> Value {
    let plural = kind.to_lowercase() + "s";
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
