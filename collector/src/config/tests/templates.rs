//! The templates and the manual keep up with the table of settings.

use actorscope::Profile;

use super::*;
use crate::config::table::SETTINGS;

const TEMPLATES: [(Profile, &str); 3] = [
    (Profile::Production, include_str!("../../../config/production.yml")),
    (Profile::Staging, include_str!("../../../config/staging.yml")),
    (Profile::Development, include_str!("../../../config/development.yml")),
];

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
        assert_eq!(config.snapshot_interval, Some(profile.queue_latency_snapshot_interval()));
        for setting in SETTINGS {
            assert_says(&format!("{}: {}", setting.key, config.origins.of(setting.key)), "prod.yml:");
        }
    }
}

#[test]
fn the_manual_names_every_key_variable_and_flag() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/configuration.md")).unwrap();
    for setting in SETTINGS {
        for name in setting.variables.iter().copied().chain([setting.key]).chain(setting.flag.map(|flag| flag.0)) {
            // A star after the general variable stands for its form for metrics.
            let starred = format!("`{}` *", name.replace("_METRICS_", "_"));
            assert!(manual.contains(&format!("`{name}`")) || manual.contains(&starred), "{name} is not documented");
        }
    }
}
