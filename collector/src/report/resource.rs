//! An app process's OTLP resource.

use std::{collections::BTreeMap, sync::Arc};

use actorscope::read::ProcessInfo;

use super::{catalog, metric::Scope};

/// Labels that Prometheus and Alertmanager give a meaning to.
const RESERVED: [&str; 6] = ["job", "instance", "le", "quantile", "alertname", "severity"];

/// The app's attributes, with defaults for the two that name a service. `name` is the `process` label.
pub(super) fn of(info: &ProcessInfo, name: &str) -> Arc<[(String, String)]> {
    let mut attributes = BTreeMap::from([("service.name", info.actor_system()), ("service.instance.id", name)]);
    for (key, value) in info.resource() {
        // Some back ends copy a resource's attributes to labels, where this one would replace or garble another.
        let label = |key: &str| key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if is_reserved(&label(key)) || attributes.keys().any(|&other| other != key && label(other) == label(key)) {
            let next_step = "rename it in the app's OTEL_RESOURCE_ATTRIBUTES";
            tracing::warn!(process = name, key, next_step, "left out a resource attribute that clashes with a label");
        } else {
            attributes.insert(key, value);
        }
    }
    attributes.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

fn is_reserved(label: &str) -> bool {
    let mut ours = catalog::ALL.iter().filter(|it| it.scope != Scope::Collector).flat_map(|it| it.label_names());
    label.is_empty()
        || label.starts_with("__")
        || label.starts_with("otel_scope_")
        || RESERVED.contains(&label)
        || ours.any(|name| name == label)
}
