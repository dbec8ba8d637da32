//! A table of current values: a column for each label, then one for each query, joined on the labels that they share.

use serde_json::{Map, Value, json};

use super::{
    panel::{Limits, Panel, actor_links, push, ref_id, thresholds},
    query::{ACTOR, TYPE},
};

pub(super) struct Column {
    title: &'static str,
    unit: &'static str,
    query: String,
    limits: Limits,
}

pub(super) fn column(title: &'static str, unit: &'static str, query: String) -> Column {
    Column { title, unit, query, limits: [None, None] }
}

impl Column {
    pub(super) fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }
}

impl Panel {
    /// Rows are sorted by the first of `columns`, highest first. A type or a pid opens the Actor dashboard.
    pub(super) fn table(title: &str, when_empty: &str, labels: &[&str], columns: Vec<Column>) -> Self {
        let options = json!({
            "showHeader": true, "frameIndex": 0, "cellHeight": "sm",
            "sortBy": [{"displayName": columns[0].title, "desc": true}],
        });
        let custom = json!({"align": "auto", "cellOptions": {"type": "auto"}, "inspect": false, "minWidth": 90});
        // With any unit but `string`, Grafana would show a label such as `007` as a number. Each value has its own unit.
        // Without the override, Grafana would put the text for an empty table into each empty cell too.
        let mut panel = Self::new("table", 8, title, "string", options, custom)
            .field("noValue", when_empty.into())
            .overrule("byRegexp", ".*", [("noValue", "-".into())]);
        for (label, scope) in [("actor_type", TYPE), ("pid", ACTOR)] {
            if labels.contains(&label) {
                panel = panel.cell_links(label, actor_links("__data.fields", scope));
            }
        }

        let mut order: Vec<String> = labels.iter().map(|&label| label.into()).collect();
        let mut titles = Map::new();
        for (index, Column { title, unit, query, limits }) in columns.iter().enumerate() {
            // The data source's name for a query's values.
            let field = if columns.len() == 1 { "Value".into() } else { format!("Value #{}", ref_id(index)) };
            titles.insert(field.clone(), (*title).into());
            order.push(field);
            let properties = [
                ("unit", (*unit).into()),
                ("thresholds", thresholds(*limits)),
                ("custom.cellOptions", json!({"type": "color-text"})),
            ];
            panel = panel
                .target(json!({"expr": query, "format": "table", "instant": true, "range": false}))
                .overrule("byName", title, properties);
        }
        let order: Map<_, _> = order.into_iter().zip((0..).map(Value::from)).collect();
        let organize = json!({"excludeByName": {"Time": true}, "indexByName": order, "renameByName": titles});
        panel.json["transformations"] =
            json!([{"id": "merge", "options": {}}, {"id": "organize", "options": organize}]);
        panel
    }

    /// Sorts the rows alphabetically by a label instead.
    pub(super) fn sorted_by(mut self, label: &str) -> Self {
        self.json["options"]["sortBy"] = json!([{"displayName": label, "desc": false}]);
        self
    }

    pub(super) fn cell_links(self, label: &str, links: Value) -> Self {
        self.overrule("byName", label, [("links", links)])
    }

    fn overrule<const N: usize>(mut self, matcher: &str, fields: &str, properties: [(&str, Value); N]) -> Self {
        let properties = Vec::from(properties.map(|(id, value)| json!({"id": id, "value": value})));
        let rule = json!({"matcher": {"id": matcher, "options": fields}, "properties": properties});
        push(&mut self.json["fieldConfig"]["overrides"], rule);
        self
    }
}
