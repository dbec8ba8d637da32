//! `deploy/kubernetes/`, as kustomize puts it together. No kubelet and no operator runs; the tests do their part.

mod api_server;
mod monitoring;
mod pod;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{repository, run, tool};

/// The example's object of this kind.
fn object(kind: &str) -> Value {
    let documents = run(tool("kubectl").arg("kustomize").arg(repository("deploy/kubernetes")));
    let objects = serde_yaml::Deserializer::from_str(&documents).map(|document| Value::deserialize(document).unwrap());
    let mut found: Vec<_> = objects.filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "the example should have one {kind}");
    found.remove(0)
}
