//! `deploy/kubernetes/`, as kustomize puts it together. No kubelet and no operator runs; the tests do their part.

mod api_server;
mod monitoring;
mod pod;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Host, read, repository, run, tool};

/// The example's object of this kind.
fn object(kind: &str) -> Value {
    object_in(&repository("deploy/kubernetes"), kind)
}

/// A copy of the example, with the optional restart of a hung app turned on as its comment says.
fn with_restarts(host: &Host) -> PathBuf {
    let copy = host.path("example");
    run(Command::new("cp").arg("-R").arg(repository("deploy/kubernetes")).arg(&copy));
    let kustomization = read("deploy/kubernetes/kustomization.yml").replace("#components:", "components:");
    fs::write(copy.join("kustomization.yml"), kustomization).unwrap();
    copy
}

pub(crate) fn deployment_with_restarts(host: &Host) -> Value {
    object_in(&with_restarts(host), "Deployment")
}

fn object_in(folder: &Path, kind: &str) -> Value {
    let documents = run(tool("kubectl").arg("kustomize").arg(folder));
    let objects = serde_yaml::Deserializer::from_str(&documents).map(|document| Value::deserialize(document).unwrap());
    let mut found: Vec<_> = objects.filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "the example should have one {kind}");
    found.remove(0)
}
