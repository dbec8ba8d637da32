//! A short way to write cases for `promtool test rules`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Range,
    path::Path,
};

use actorscope_tests::{Scene, promtool};
use serde_json::{Value, json};

use crate::{on_both, side_by_side};

pub(crate) const SHOP: &str = r#"actor_system="shop", process="web""#;
pub(crate) const TARGET: &str = r#"job="actorscope", instance="host:9464""#;

/// Some series, and every alert that they raise. Times are counted in steps, each with a sample and an evaluation.
///
/// Values are in promtool's notation, where `7x9` is ten sevens, and `1+1x9` counts from one to ten.
#[derive(Default)]
pub(crate) struct Case {
    name: &'static str,
    /// The labels of the series that are added next.
    subject: String,
    series: Vec<Value>,
    pub(crate) spans: Vec<(&'static str, Range<u32>)>,
    texts: Vec<(u32, &'static str, Value)>,
}

/// A case about the scraped actor `payments/p-3`.
pub(crate) fn case(name: &'static str) -> Case {
    Case { name, ..Case::default() }.of("payments/p-3")
}

impl Case {
    /// Sets the subject of the next series: `<type>/<pid>`, `<type>`, or with neither, the process.
    pub(crate) fn of(self, who: &str) -> Self {
        let labels = ["actor_type", "pid"].into_iter().zip(who.split_terminator('/'));
        let labels: String = labels.map(|(label, value)| format!(", {label}={value:?}")).collect();
        self.labelled(&format!("{TARGET}, {SHOP}{labels}"))
    }

    pub(crate) fn labelled(self, labels: &str) -> Self {
        Self { subject: labels.into(), ..self }
    }

    /// Adds a series of the subject's, named without its `nexus_actor_`.
    pub(crate) fn with(self, series: &str, values: &str) -> Self {
        self.with_other(&format!("nexus_actor_{series}"), values)
    }

    pub(crate) fn with_other(mut self, series: &str, values: &str) -> Self {
        let (name, own) = series.trim_end_matches('}').split_once('{').unwrap_or((series, ""));
        self.series.push(json!({"series": format!("{name}{{{}, {own}}}", self.subject), "values": values}));
        self
    }

    /// `<name> <severity> [<type>]` fires during these steps. An alert that is given no span must never fire.
    pub(crate) fn fires(mut self, alert: &'static str, steps: Range<u32>) -> Self {
        self.spans.push((alert, steps));
        self
    }

    /// At this step, `<name> <severity>` has the subject's labels and no others, and these annotations.
    pub(crate) fn says(mut self, step: u32, alert: &'static str, [summary, description, cause]: [&str; 3]) -> Self {
        let (name, severity) = alert.split_once(' ').unwrap();
        let mut labels: Value = serde_yaml::from_str(&format!("{{{}}}", self.subject.replace('=', ": "))).unwrap();
        labels["severity"] = severity.into();
        let url = format!("http://127.0.0.1:9464/runbooks/{name}");
        let mut words = json!({"summary": summary, "description": description, "runbook_url": url});
        if !cause.is_empty() || self.subject.contains("pid=") {
            words["cause"] = cause.into();
        }
        self.texts.push((step, name, json!([{"exp_labels": labels, "exp_annotations": words}])));
        self
    }

    /// The rule file without the rules that read none of its series. Those cannot fire, and would take most of the time.
    fn rules_that_read_it(&self, file: &Value) -> Value {
        let names =
            Vec::from_iter(self.series.iter().map(|it| it["series"].as_str().unwrap().split('{').next().unwrap()));
        let mut file = file.clone();
        for group in file["groups"].as_array_mut().unwrap() {
            group["rules"].as_array_mut().unwrap().retain(|rule| {
                let expression = rule["expr"].as_str().unwrap();
                expression.contains("absent") || names.iter().any(|name| expression.contains(name))
            });
        }
        file
    }

    fn for_promtool(&self, step_seconds: u32) -> Value {
        let time = |step: u32| format!("{}s", step * step_seconds);
        let check = |step: u32, of_firing: &str, value: &dyn Fn(&Range<u32>) -> usize| {
            let mut values = BTreeMap::new();
            self.spans.iter().for_each(|(alert, steps)| *values.entry(alert).or_insert(0) += value(steps));
            let samples = values.into_iter().filter(|&(_, value)| value > 0).map(|(alert, value)| {
                let labels = ["alertname", "severity", "actor_type"].into_iter().zip(alert.split(' '));
                let labels = Vec::from_iter(labels.map(|(label, value)| format!("{label}={value:?}")));
                json!({"labels": format!("{{{}}}", labels.join(",")), "value": value})
            });
            let expr = format!("sum by (alertname, severity, actor_type) ({of_firing})");
            json!({"expr": expr, "eval_time": time(step), "exp_samples": Vec::from_iter(samples)})
        };
        let edges = self.spans.iter().flat_map(|(_, Range { start, end })| [start - 1, *start, end - 1, *end]);
        let edges = BTreeSet::from_iter(edges);
        let at_edges = edges
            .iter()
            .map(|step| check(*step, r#"ALERTS{alertstate="firing"}"#, &|steps| steps.contains(step).into()));
        // The number of steps shows a gap, or an alert that came and went, between the edges.
        let end = edges.last().expect("a case in which nothing fires would pass with misspelt series") + 60;
        let in_all = check(end, r#"count_over_time(ALERTS{alertstate="firing"}[30d])"#, &Range::len);
        let texts = self.texts.iter();
        let texts =
            texts.map(|(step, name, all)| json!({"eval_time": time(*step), "alertname": name, "exp_alerts": all}));
        json!({
            "name": self.name, "interval": time(1), "input_series": self.series,
            "promql_expr_test": Vec::from_iter(at_edges.chain([in_all])), "alert_rule_test": Vec::from_iter(texts),
        })
    }
}

/// Each case gets a process to itself, since all of them in one could outlast the deadline on a busy machine.
pub(crate) fn check(scene: &Scene, rules: &Path, step_seconds: u32, cases: &[Case]) {
    let all_rules: Value = serde_yaml::from_str(&fs::read_to_string(rules).unwrap()).unwrap();
    on_both(|age| {
        promtool(scene, age, &["check", "rules", "--lint=all", "--lint-fatal", rules.to_str().unwrap()]).output();
        side_by_side(1, cases.iter().map(|case| (format!("{} ({age:?})", case.name), case)), |case| {
            let (tests, interval) = ([case.for_promtool(step_seconds)], format!("{step_seconds}s"));
            let rules = scene.write(&format!("{age:?}.rules.yml"), &case.rules_that_read_it(&all_rules).to_string());
            let file = json!({"rule_files": [rules], "evaluation_interval": interval, "tests": tests});
            let file = scene.write(&format!("{age:?}.yml"), &file.to_string());
            promtool(scene, age, &["test", "rules", file.to_str().unwrap()]).output();
        });
    });
}
