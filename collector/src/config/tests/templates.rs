//! Generates the templates and the manual's tables from the table of settings, and checks that they are up to date and
//! correct.

use actorscope::Profile;

use super::*;
use crate::{
    config::{
        alerts,
        describe::to_yaml,
        setting::{Draft, Help, Setting},
        table::{RUNBOOK_BASE, SETTINGS},
    },
    generated::{assert_fresh, assert_fresh_between},
};

const TEMPLATES: [(Profile, &str); 3] = [
    (Profile::Production, include_str!("../../../config/production.yml")),
    (Profile::Staging, include_str!("../../../config/staging.yml")),
    (Profile::Development, include_str!("../../../config/development.yml")),
];

/// A setting's meaning and what it allows, as sentences.
fn sentences(Help { meaning, allowed, .. }: &Help) -> String {
    let meaning = meaning.trim_end_matches('.');
    if allowed.is_empty() { format!("{meaning}.") } else { format!("{meaning}. Allowed: {allowed}.") }
}

fn template(profile: Profile) -> String {
    let config = Config::builder().profile(profile).build().unwrap();
    let settings = to_yaml(SETTINGS.iter(), |setting, indent, name| {
        let Help { default, example, .. } = setting.help;
        let mut lines = vec![format!("{indent}# {}", sentences(&setting.help).replace('`', ""))];
        lines.extend(default.map(|default| format!("{indent}# Default: {}.", default.replace('`', ""))));
        let value = example.map(String::from).or_else(|| (setting.show)(&mut Draft::of(&config))).unwrap();
        lines.push(format!("{indent}{}{name}: {value}", if default.or(example).is_some() { "#" } else { "" }));
        if setting.key == RUNBOOK_BASE {
            lines.push(
                "  # These shape both the rules that `actorscope bundle` writes and the collector's own evaluation."
                    .into(),
            );
            lines.extend(alerts::describe(&config.alerts.rules).iter().map(|line| line.replacen("  ", "  #", 1)));
            lines.push("  actor_types:\n    #payments: {MailboxDwellHigh: {warning: 50ms, critical: 200ms}}".into());
            lines.push("    #reports: {MailboxDwellHigh: off}".into());
        }
        lines
    });
    // A blank line follows each setting or section of the top level.
    let starts_part = |(before, line): (&str, &str)| !line.starts_with(' ') && !before.starts_with("# ");
    let lines = [""].into_iter().chain(settings.lines()).zip(settings.lines());
    let settings = String::from_iter(lines.map(|it| format!("{}{}\n", if starts_part(it) { "\n" } else { "" }, it.1)));
    format!(
        "# actorscope collector: the {profile} profile.\n#\n\
         #   actorscope check --config {profile}.yml    # prints what is in force, and why\n\
         #   actorscope run --config {profile}.yml\n#\n\
         # Every value that is set here is the default, so delete what you don't change. To use a line that starts\n\
         # with \"#key:\", remove the \"#\". Flags and environment variables beat this file.\n{settings}"
    )
}

/// The table of the settings in these sections, where the empty name stands for the top level.
fn manual_table(sections: &[&str]) -> String {
    let row = |setting: &Setting| {
        // A star after a general variable means that it also has a `_METRICS_` form.
        let variable =
            setting.variables.last().map(|name| format!("`{name}`{}", " *".repeat(setting.variables.len() - 1)));
        let elsewhere = Vec::from_iter(variable.into_iter().chain(setting.flag.map(|flag| format!("`{}`", flag.0))));
        let shown = || (setting.show)(&mut Draft::default()).filter(|_| setting.help.example.is_none());
        let default = setting.help.default.map(String::from).or_else(|| shown().map(|value| format!("`{value}`")));
        let (key, default, meaning) = (setting.key, default.unwrap_or_default(), sentences(&setting.help));
        format!("| `{key}` | {} | {default} | {meaning} |\n", elsewhere.join(", "))
    };
    let section = |setting: &Setting| setting.key.split_once('.').unwrap_or_default().0;
    let rows = SETTINGS.iter().filter(|setting| sections.contains(&section(setting))).map(row);
    "| Key | Variable, flag | Default | Meaning |\n|---|---|---|---|\n".to_owned() + &String::from_iter(rows)
}

#[test]
fn the_templates_and_the_manuals_tables_are_fresh() {
    for (profile, _) in TEMPLATES {
        assert_fresh(&format!("config/{profile}.yml"), &template(profile));
    }
    for sections in
        [&["", "log"][..], &["http"], &["listing"], &["incidents", "crashes"], &["alerts", "alertmanager"], &["otlp"]]
    {
        let name = format!("settings: {}", sections.last().unwrap());
        assert_fresh_between("../docs/configuration.md", &name, &manual_table(sections));
    }
}

#[test]
fn each_template_equals_its_profiles_defaults() {
    // The exporter's settings show only once there is an endpoint.
    for otlp_endpoint in [None, Some("http://a".to_owned())] {
        for (profile, template) in TEMPLATES {
            let flags = Flags { otlp_endpoint: otlp_endpoint.clone(), ..Flags::default() };
            let defaults = resolve(&Flags { profile: Some(profile), ..flags.clone() }, &[]).unwrap();
            let (_dir, Flags { config, .. }) = with_file(template);
            assert_eq!(values(&resolve(&Flags { config, ..flags }, &[]).unwrap()), values(&defaults));
        }
    }
}

#[test]
fn each_template_sets_every_key_once_uncommented() {
    for (profile, template) in TEMPLATES {
        let uncomment = |line: &str| match line.trim_start().strip_prefix('#') {
            Some(rest) if rest.starts_with(char::is_alphabetic) => line.replacen('#', "", 1),
            _ => line.to_owned(),
        };
        let (dir, flags) = with_file(template.lines().map(uncomment).collect::<Vec<_>>().join("\n"));
        for name in ["ca.pem", "client.pem", "client.key"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        let config = resolve(&flags, &[]).unwrap();
        assert_eq!(config.source.snapshot_interval, Some(profile.queue_latency_snapshot_interval()));
        for setting in SETTINGS.iter() {
            assert_says(&format!("{}: {}", setting.key, config.origins.of(setting.key)), "prod.yml:");
        }
    }
}

#[test]
fn the_manual_names_every_key_variable_and_flag() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/configuration.md")).unwrap();
    for setting in SETTINGS.iter() {
        for name in setting.variables.iter().copied().chain([setting.key]).chain(setting.flag.map(|flag| flag.0)) {
            // A star after a general variable means that it also has a `_METRICS_` form.
            let starred = format!("`{}` *", name.replace("_METRICS_", "_"));
            assert!(manual.contains(&format!("`{name}`")) || manual.contains(&starred), "{name} is not documented");
        }
    }
}
