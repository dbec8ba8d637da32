//! The attributes that an app process gives its OTLP resource.

use std::sync::Arc;

use actorscope::read::ProcessInfo;

use super::{catalog, metric::Scope};

pub(crate) const SERVICE_NAME: &str = "service.name";
pub(crate) const SERVICE_INSTANCE_ID: &str = "service.instance.id";

/// Labels that Prometheus and Alertmanager give a meaning to.
const RESERVED: [&str; 6] = ["job", "instance", "le", "quantile", "alertname", "severity"];

/// The app's own attributes. `name` is the `process` label.
pub(super) fn of(info: &ProcessInfo, name: &str) -> Arc<[(String, String)]> {
    let mut attributes = Vec::new();
    for (key, value) in info.resource() {
        if clashes(key, &attributes) {
            let next_step = "rename it in the app's OTEL_RESOURCE_ATTRIBUTES";
            tracing::warn!(process = name, key, next_step, "left out a resource attribute that clashes with a label");
        } else {
            attributes.retain(|(known, _)| known != key);
            attributes.push((key.into(), value.into()));
        }
    }
    attributes.into()
}

/// Whether the attribute would replace or garble a label, in a back end that copies attributes to labels.
pub(crate) fn clashes(key: &str, others: &[(String, String)]) -> bool {
    let mut others = others.iter().map(|(other, _)| &**other).chain([SERVICE_NAME, SERVICE_INSTANCE_ID]);
    let label = as_label(key);
    is_reserved(&label) || others.any(|other| other != key && as_label(other) == label)
}

/// The label that such a back end makes of an attribute.
pub(crate) fn as_label(key: &str) -> String {
    key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn is_reserved(label: &str) -> bool {
    let mut ours = catalog::ALL.iter().filter(|it| it.scope != Scope::Collector).flat_map(|it| it.label_names());
    label.is_empty()
        || label.starts_with("__")
        || label.starts_with("otel_scope_")
        || RESERVED.contains(&label)
        || ours.any(|name| name == label)
}
