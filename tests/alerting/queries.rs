//! Every query of the dashboards and the runbooks, and which of them a real Prometheus has yet to answer.

use std::{collections::BTreeMap, fs, sync::Mutex, time::SystemTime};

use actorscope_tests::Backend;
use serde_json::Value;

use crate::shipped;

/// The values of the dashboards' variables: what someone who looks into a drill would choose, and Grafana's own.
const CHOICES: [(&str, &str); 7] = [
    ("actor_system", "shop"),
    ("process", "web"),
    ("actor_type", "payments"),
    ("pid", "p-3"),
    ("__rate_interval", "10s"),
    ("__interval", "2s"),
    ("__range", "5m"),
];

pub(crate) struct Queries {
    /// Each query's file.
    all: BTreeMap<String, String>,
    unanswered: Mutex<BTreeMap<String, String>>,
}

impl Queries {
    pub(crate) fn of_the_repository() -> Self {
        let of = |folder, extension, read: fn(&str) -> Vec<String>| {
            let paths = fs::read_dir(shipped(folder)).unwrap().map(|entry| entry.unwrap().path());
            let found =
                paths.filter(|path| path.extension().is_some_and(|found| found == extension)).flat_map(|path| {
                    let name = format!("{folder}/{}", path.file_name().unwrap().display());
                    read(&fs::read_to_string(path).unwrap()).into_iter().map(move |query| (query, name.clone()))
                });
            let found = Vec::from_iter(found);
            assert!(!found.is_empty(), "no query was found in {folder}");
            found
        };
        let all = BTreeMap::from_iter([of("dashboards", "json", of_dashboard), of("runbooks", "md", fences)].concat());
        Self { unanswered: all.clone().into(), all }
    }

    /// Asks those that have had no answer yet.
    pub(crate) fn ask_the_rest(&self, prometheus: &Backend, since: SystemTime) {
        let rest = self.unanswered.lock().unwrap().clone();
        self.ask(&rest, prometheus, since);
    }

    /// Asks all of them: a join can work on one fault's series, and be an error on another's.
    pub(crate) fn ask_all(&self, prometheus: &Backend, since: SystemTime) {
        self.ask(&self.all, prometheus, since);
    }

    fn ask(&self, queries: &BTreeMap<String, String>, prometheus: &Backend, since: SystemTime) {
        for query in queries.keys().filter(|query| prometheus.has_answered(query, since)) {
            self.unanswered.lock().unwrap().remove(query);
        }
    }

    pub(crate) fn assert_all_answered(self) {
        let unanswered = self.unanswered.into_inner().unwrap();
        let lines = Vec::from_iter(unanswered.iter().map(|(query, file)| format!("{file}: {query}")));
        assert!(lines.is_empty(), "no drill gave data for:\n{}", lines.join("\n"));
    }
}

fn fences(markdown: &str) -> Vec<String> {
    markdown.split("```promql").skip(1).map(|rest| rest.split("```").next().unwrap().trim().into()).collect()
}

/// Each query twice: with one value chosen for every variable, and with "All" wherever that is offered.
fn of_dashboard(text: &str) -> Vec<String> {
    let dashboard: Value = serde_json::from_str(text).unwrap();
    let variables = dashboard["templating"]["list"].as_array().unwrap();
    let mut queries = Vec::from_iter(variables.iter().filter(|variable| variable["type"] == "query").map(of_variable));
    expressions(&dashboard, &mut queries);

    let all_or = |(name, choice)| {
        let variable = variables.iter().find(|variable| variable["name"] == name && variable["includeAll"] == true);
        (name, variable.map_or(choice, |variable| variable["allValue"].as_str().unwrap_or(".+")))
    };
    let choices = [CHOICES, CHOICES.map(all_or)];
    queries.iter().flat_map(|query| choices.map(|choices| substitute(query, &choices))).collect()
}

/// PromQL that has an answer when Grafana's `label_values(selector, label)` has one.
fn of_variable(variable: &Value) -> String {
    let query = variable["query"].as_str().or(variable["query"]["query"].as_str()).unwrap();
    let parts = query.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')')?.rsplit_once(','));
    let (selector, label) = parts.unwrap_or_else(|| panic!("this kind of variable is not understood: {query}"));
    format!(r#"{selector} and {{__name__="{}", {label}!=""}}"#, selector.split('{').next().unwrap())
}

fn expressions(value: &Value, found: &mut Vec<String>) {
    found.extend(value["expr"].as_str().map(String::from));
    let children = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|o| o.values()));
    children.for_each(|child| expressions(child, found));
}

fn substitute(query: &str, values: &[(&str, &str)]) -> String {
    let replace = |query: String, &(name, value)| {
        query.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
    };
    values.iter().fold(query.into(), replace)
}
