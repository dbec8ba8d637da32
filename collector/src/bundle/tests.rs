//! Checks that the repository's copy of the bundle is up to date, and that alerts, runbooks, dashboards and catalog
//! agree.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::{
    Config,
    alert::{alerts::ALL as ALERTS, runbook},
    output::http::runbook::to_html,
    report::{Kind, Metric, catalog},
};

const FOLDERS: [&str; 3] = ["alert-rules", "runbooks", "dashboards"];

fn files(config: &Config) -> Vec<(String, String)> {
    super::files(config.profile, &config.alerts)
}

fn production() -> Vec<(String, String)> {
    files(&Config::default())
}

fn file(settings: &str, name: &str) -> String {
    files(&Config::from_yaml(settings).unwrap()).into_iter().find(|(path, _)| path.ends_with(name)).unwrap().1
}

#[test]
fn the_repository_holds_the_production_bundle_and_nothing_else() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (name, text) in production() {
        crate::generated::assert_fresh(&name, &text);
    }
    let found = FOLDERS.iter().flat_map(|folder| {
        let entries = fs::read_dir(root.join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    });
    assert_eq!(found.collect::<BTreeSet<_>>(), production().into_iter().map(|(name, _)| name).collect());
}

#[test]
fn the_package_holds_the_bundle() {
    let mut package = Command::new(env!("CARGO"));
    package.args(["package", "--list", "--allow-dirty", "--offline"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = package.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listed = String::from_utf8(output.stdout).unwrap();
    for (name, _) in production() {
        assert!(listed.lines().any(|line| line == name), "{name} is not among\n{listed}");
    }
}

#[test]
fn every_metric_that_the_bundle_names_is_in_the_catalog() {
    let is_known = |word: &str| {
        let histogram = ["_bucket", "_sum", "_count"].iter().find_map(|suffix| word.strip_suffix(suffix));
        let is_it = |metric: &&Metric| {
            metric.name == word || (metric.kind == Kind::Histogram && Some(metric.name) == histogram)
        };
        // A word that ends in `_` is a prefix for the reader to grep for, so it only has to start a metric's name.
        catalog::ALL.iter().any(|metric| is_it(metric) || (word.ends_with('_') && metric.name.starts_with(word)))
    };
    let mut named = 0;
    for (name, text) in production() {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| word.starts_with("nexus_actor_") || word.starts_with("actorscope_collector_")) {
            assert!(is_known(word), "{name} names {word}");
            named += 1;
        }
    }
    assert!(named > 100);
}

#[test]
fn every_alert_has_a_rule_a_runbook_in_shape_a_line_in_the_index_and_a_place_on_the_overview() {
    let (rules, overview) = (file("", ".rules.yml"), file("", "overview.json"));
    for alert in ALERTS.iter().map(|alert| alert.name) {
        assert!(rules.contains(&format!("- alert: {alert}\n")) && rules.contains(&format!("/runbooks/{alert}\"\n")));
        assert!(overview.contains(alert), "{alert}");
        assert!(runbook::find(runbook::INDEX).unwrap().contains(&format!("({alert}.md)")), "{alert}");
        let text = runbook::find(alert).unwrap();
        let sections: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("## ")).collect();
        let shape = "Meaning, Impact, Diagnosis, Mitigation, Recovered when, Escalate when, False alarm when, Rehearse";
        assert_eq!((text.lines().next().unwrap(), &*sections.join(", ")), (&*format!("# {alert}"), shape));
    }
    assert_eq!(runbook::pages().count(), ALERTS.len() + 2, "the index and the page on paging");
}

#[test]
fn every_link_in_a_runbook_leads_somewhere_and_every_setting_is_valid() {
    let (mut links, mut settings) = (0, 0);
    for (name, text) in runbook::pages() {
        let mut events = Parser::new(text);
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::Link { dest_url, .. }) => {
                    let (page, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
                    let page = if page.is_empty() { name } else { page.strip_suffix(".md").unwrap() };
                    let target = runbook::pages().find(|(known, _)| *known == page);
                    let html = to_html(target.unwrap_or_else(|| panic!("{name} links to {dest_url}")).1);
                    assert!(anchor.is_empty() || html.contains(&format!("id=\"{anchor}\"")), "{name}: {dest_url}");
                    links += 1;
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if &*language == "yaml" => {
                    let lines = events
                        .by_ref()
                        .map_while(|it| if let Event::Text(it) = it { Some(it.to_string()) } else { None });
                    Config::from_yaml(&lines.collect::<String>()).unwrap_or_else(|error| panic!("{name}: {error}"));
                    settings += 1;
                }
                _ => {}
            }
        }
    }
    assert!(links > 20 && settings > 0);
}

#[test]
fn dashboards_follow_the_profile_and_the_runbook_base() {
    let settings = "profile: staging\nalerts: {runbook_base_url: 'https://git.example.com/{alert}.md'}";
    let (production, staging) = (file("", "actor.json"), file(settings, "actor.json"));
    assert!(production.contains("\"value\": 0.02\n") && !production.contains("\"value\": 0.012\n"));
    assert!(staging.contains("\"value\": 0.012\n") && !staging.contains("\"value\": 0.02\n"));
    assert!(staging.contains("https://git.example.com/MailboxDwellHigh.md") && !staging.contains("127.0.0.1"));
}

#[test]
fn any_actor_types_name_leaves_the_rule_file_valid() {
    let rules = file(r#"alerts: {actor_types: {"a.b-c: \"x\"\n#注%{y}\\": {HandlerStuck: off}}}"#, ".rules.yml");
    let rules: serde_yaml::Value = serde_yaml::from_str(&rules).unwrap();
    let stuck = rules["groups"][0]["rules"].as_sequence().unwrap().iter().find(|it| it["alert"] == "HandlerStuck");
    let expected =
        r#"nexus_actor_handler_running_seconds{actor_type!="a.b-c: \"x\"\U0000000a#注\U00000025{y}\\"} >= 60"#;
    assert_eq!(stuck.unwrap()["expr"], expected);
}
