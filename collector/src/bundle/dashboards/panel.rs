//! One panel of each kind, with every option that Grafana's schema requires.

use serde_json::{Value, json};

use super::query::Scope;
use crate::alert::AlertSettings;

pub(super) const ACTOR_UID: &str = "actorscope-actor";

/// Grafana's names for units.
pub(super) mod unit {
    pub(in super::super) const COUNT: &str = "short";
    pub(in super::super) const PER_SECOND: &str = "cps";
    pub(in super::super) const SECONDS: &str = "s";
    pub(in super::super) const SHARE: &str = "percentunit";
}

/// The warning and the critical threshold.
pub(super) type Limits = [Option<f64>; 2];

#[must_use]
pub(super) struct Panel {
    pub(super) json: Value,
    pub(super) height: usize,
}

impl Panel {
    pub(super) fn new(kind: &str, height: usize, title: &str, unit: &str, options: Value, custom: Value) -> Self {
        let json = json!({
            "type": kind, "title": title, "description": "", "datasource": datasource(), "targets": [], "links": [],
            "fieldConfig": {"defaults": {"unit": unit, "custom": custom}, "overrides": []},
            "options": options,
        });
        Self { json, height }
    }

    /// A panel with one number, taken at the end of the time range, so that a series that has ended does not keep
    /// showing its last value.
    pub(super) fn stat(title: &str, unit: &str, query: &str) -> Self {
        let options = json!({
            "reduceOptions": {"calcs": ["last"]}, "colorMode": "value", "graphMode": "none", "justifyMode": "center",
            "textMode": "value", "orientation": "auto", "wideLayout": true,
            "showPercentChange": false, "percentChangeColorMode": "standard",
        });
        Self::new("stat", 4, title, unit, options, json!({}))
            .target(json!({"expr": query, "instant": true, "range": false}))
            .field("color", json!({"mode": "thresholds"}))
            .limits([None, None])
    }

    pub(super) fn graph(title: &str, unit: &str) -> Self {
        let options = json!({
            "legend": {
                "showLegend": true, "displayMode": "table", "placement": "bottom",
                "calcs": ["last", "max"], "sortBy": "Max", "sortDesc": true,
            },
            "tooltip": {"mode": "multi", "sort": "desc"},
        });
        let custom = json!({"drawStyle": "line", "lineWidth": 1, "spanNulls": false, "axisSoftMin": 0});
        Self::new("timeseries", 9, title, unit, options, custom).field("color", json!({"mode": "palette-classic"}))
    }

    /// A graph of times that lie orders of magnitude apart.
    pub(super) fn latency(title: &str) -> Self {
        let mut panel = Self::graph(title, unit::SECONDS);
        *panel.custom() = json!({
            "drawStyle": "line", "lineWidth": 1, "spanNulls": false, "scaleDistribution": {"type": "log", "log": 10},
        });
        panel
    }

    /// `buckets` gives cumulative buckets, one series for each `le`.
    pub(super) fn heatmap(title: &str, bound_unit: &str, cell_unit: &str, buckets: &str) -> Self {
        let options = json!({
            "calculate": false, "rowsFrame": {"layout": "le"}, "yAxis": {"unit": bound_unit},
            "cellValues": {"unit": cell_unit}, "cellGap": 1, "filterValues": {"le": 1e-9}, "showValue": "never",
            "color": {
                "mode": "scheme", "scheme": "Oranges", "fill": "dark-orange", "steps": 64,
                "scale": "exponential", "exponent": 0.5, "reverse": false,
            },
            "exemplars": {"color": "purple"}, "legend": {"show": true},
            "tooltip": {"mode": "single", "yHistogram": true},
        });
        let mut panel = Self::new("heatmap", 9, title, cell_unit, options, json!({}));
        panel.json["maxDataPoints"] = 120.into();
        panel.target(json!({"expr": buckets, "legendFormat": "{{le}}", "format": "heatmap"}))
    }

    /// A bar for each series, drawn while the series exists.
    pub(super) fn timeline(title: &str, when_empty: &str) -> Self {
        let options = json!({
            "mergeValues": true, "showValue": "never", "rowHeight": 0.8,
            "legend": {"showLegend": false, "placement": "bottom", "calcs": []},
            "tooltip": {"mode": "single", "sort": "none"},
        });
        Self::new("state-timeline", 7, title, "none", options, json!({"fillOpacity": 80, "lineWidth": 0}))
            .field("color", json!({"mode": "fixed", "fixedColor": "red"}))
            .field("noValue", when_empty.into())
    }

    /// Sets the description, which says what the panel shows and what is normal.
    pub(super) fn about(mut self, description: &str) -> Self {
        self.json["description"] = description.into();
        self
    }

    pub(super) fn line(self, legend: &str, query: &str) -> Self {
        self.target(json!({"expr": query, "legendFormat": legend}))
    }

    /// Draws an alert's thresholds, and links its runbook.
    pub(super) fn alert(self, alerts: &AlertSettings, alert: &str) -> Self {
        self.limits(alerts.thresholds(alert)).runbook(alerts, alert)
    }

    pub(super) fn runbook(mut self, alerts: &AlertSettings, alert: &str) -> Self {
        let mut link = link("link", &format!("Runbook: {alert}"));
        link["url"] = alerts.runbook_url(alert).into();
        link["targetBlank"] = true.into();
        push(&mut self.json["links"], link);
        self
    }

    /// Colours a number, or draws dashed lines on a graph.
    pub(super) fn limits(mut self, limits: Limits) -> Self {
        if let (true, Some(lowest)) = (self.json["type"] == "timeseries", limits[0].or(limits[1])) {
            self.custom()["thresholdsStyle"] = json!({"mode": "dashed"});
            // Grafana fits the axis to the data, which would leave the line out of sight while all is well.
            self.custom()["axisSoftMax"] = (lowest * 1.25).into();
        }
        self.field("thresholds", thresholds(limits))
    }

    /// Makes a click on a line open the Actor dashboard. The lines must have the scope's labels.
    pub(super) fn opens(self, scope: Scope) -> Self {
        self.field("links", actor_links("__field.labels", scope))
    }

    pub(super) fn field(mut self, key: &str, value: Value) -> Self {
        self.json["fieldConfig"]["defaults"][key] = value;
        self
    }

    pub(super) fn target(mut self, mut target: Value) -> Self {
        target["refId"] = ref_id(self.json["targets"].as_array().map_or(0, Vec::len)).to_string().into();
        push(&mut self.json["targets"], target);
        self
    }

    fn custom(&mut self) -> &mut Value {
        &mut self.json["fieldConfig"]["defaults"]["custom"]
    }
}

/// The data source is a dashboard variable, because file provisioning would leave an import-time input unresolved.
pub(super) fn datasource() -> Value {
    json!({"type": "prometheus", "uid": "${datasource}"})
}

pub(super) fn ref_id(index: usize) -> char {
    char::from(b'A' + index as u8)
}

pub(super) fn thresholds([warning, critical]: Limits) -> Value {
    let mut steps = vec![json!({"color": "text", "value": null})];
    steps.extend(warning.map(|value| json!({"color": "orange", "value": value})));
    steps.extend(critical.map(|value| json!({"color": "red", "value": value})));
    json!({"mode": "absolute", "steps": steps})
}

pub(super) fn link(kind: &str, title: &str) -> Value {
    json!({
        "type": kind, "title": title, "tooltip": "", "icon": "doc", "tags": [],
        "asDropdown": false, "includeVars": false, "keepTime": false, "targetBlank": false,
    })
}

/// A data link to the Actor dashboard, which takes the scope's labels from `source`.
pub(super) fn actor_links(source: &str, scope: Scope) -> Value {
    let mut url = format!("/d/{ACTOR_UID}?${{__url_time_range}}&${{datasource:queryparam}}");
    for label in scope.0 {
        // A name can hold `#` or `&`, which Grafana's default encoding leaves as they are.
        url += &format!("&var-{label}=${{{source}.{label}:percentencode}}");
    }
    json!([{"title": "Open in the Actor dashboard", "url": url}])
}

pub(super) fn push(array: &mut Value, item: Value) {
    array.as_array_mut().expect("the panel was built with this array").push(item);
}
