//! A dashboard: its variables, and its panels laid out from top to bottom.

use serde_json::{Value, json};

use super::{
    panel::{Panel, datasource, link},
    query::Scope,
};

const GRID_WIDTH: usize = 24;
const TAG: &str = "actorscope";

#[must_use]
pub(super) struct Dashboard {
    uid: &'static str,
    name: &'static str,
    description: &'static str,
    variables: Vec<Value>,
    panels: Vec<Value>,
    bottom: usize,
}

impl Dashboard {
    /// The dashboard gets a variable for each of the scope's labels. Each variable offers only the values that match
    /// the variables before it.
    pub(super) fn new(uid: &'static str, name: &'static str, description: &'static str, scope: Scope) -> Self {
        let mut variables =
            vec![json!({"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"})];
        for (index, &label) in scope.0.iter().enumerate() {
            let metric = match label {
                "pid" => "mailbox_queue_length",
                "actor_type" => "mailboxes",
                _ => "process_up",
            };
            let series = Scope(&scope.0[..index]).select(metric, &[]);
            // Grafana escapes a value for a regular expression only if its variable can hold several.
            let mut variable = json!({
                "type": "query", "name": label, "datasource": datasource(), "multi": true, "refresh": 2, "sort": 1,
                "query": format!("label_values({}, {label})", series.trim_end_matches("{}")),
            });
            // Where each actor has a line, every type at once would be thousands of lines.
            if !(label == "actor_type" && scope.0.contains(&"pid")) {
                variable["includeAll"] = true.into();
                variable["allValue"] = ".*".into();
                variable["current"] = json!({"text": ["All"], "value": ["$__all"]});
            }
            variables.push(variable);
        }
        Self { uid, name, description, variables, panels: Vec::new(), bottom: 0 }
    }

    pub(super) fn section(mut self, title: &str) -> Self {
        self.place(json!({"type": "row", "title": title, "collapsed": false, "panels": []}), 0, GRID_WIDTH, 1);
        self.bottom += 1;
        self
    }

    /// Panels side by side, of one width and one height.
    pub(super) fn row<const N: usize>(mut self, panels: [Panel; N]) -> Self {
        const { assert!(GRID_WIDTH.is_multiple_of(N)) };
        let (width, height) = (GRID_WIDTH / N, panels.iter().map(|panel| panel.height).max().unwrap_or(0));
        for (index, panel) in panels.into_iter().enumerate() {
            self.place(panel.json, index * width, width, height);
        }
        self.bottom += height;
        self
    }

    pub(super) fn render(self) -> String {
        let mut siblings = link("dashboards", TAG);
        siblings["tags"] = json!([TAG]);
        siblings["includeVars"] = true.into();
        siblings["keepTime"] = true.into();
        let dashboard = json!({
            "uid": self.uid, "title": format!("actorscope: {}", self.name), "description": self.description,
            "tags": [TAG], "schemaVersion": 39, "editable": true, "graphTooltip": 1,
            "time": {"from": "now-1h", "to": "now"}, "refresh": "30s", "links": [siblings],
            "templating": {"list": self.variables}, "panels": self.panels,
        });
        format!("{dashboard:#}\n")
    }

    fn place(&mut self, mut panel: Value, x: usize, width: usize, height: usize) {
        panel["id"] = (self.panels.len() + 1).into();
        panel["gridPos"] = json!({"x": x, "y": self.bottom, "w": width, "h": height});
        self.panels.push(panel);
    }
}
