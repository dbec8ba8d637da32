//! Which source of a setting wins, and how `describe` reports that.

use std::time::Duration;

use actorscope::Profile;

use super::*;

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let (_dir, mut flags) = with_file("profile: staging");
    let env = [("ACTORSCOPE_PROFILE", "development")];
    assert_eq!(resolve(&flags, &[]).unwrap().profile, Profile::Staging);
    assert_eq!(resolve(&flags, &[("ACTORSCOPE_PROFILE", "")]).unwrap().profile, Profile::Staging);
    assert_eq!(resolve(&flags, &env).unwrap().profile, Profile::Development);
    flags.profile = Some(Profile::Production);
    assert_eq!(resolve(&flags, &env).unwrap().profile, Profile::Production);
}

#[test]
fn each_flag_and_variable_sets_what_its_key_sets() {
    let yaml =
        "{dir: /a, listen: '[::1]:2', log: {level: warn, format: json}, otlp: {endpoint: 'a:1', protocol: grpc}}";
    let expected = values(&Config::from_yaml(yaml).unwrap());
    let flags = Flags {
        dir: Some("/a".into()),
        listen: "[::1]:2".parse().ok(),
        log_level: Some("warn".into()),
        log_format: Some("json".into()),
        otlp_endpoint: Some("a:1".into()),
        otlp_protocol: Some("grpc".into()),
        ..Flags::default()
    };
    let env = [
        ("ACTORSCOPE_DIR", "/a"),
        ("ACTORSCOPE_LISTEN", "[::1]:2"),
        ("ACTORSCOPE_LOG", "warn"),
        ("ACTORSCOPE_LOG_FORMAT", "json"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "a:1"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ];
    assert_eq!(values(&resolve(&flags, &[]).unwrap()), expected);
    assert_eq!(values(&resolve(&Flags::default(), &env).unwrap()), expected);
}

#[test]
fn a_bad_variable_or_flag_is_named() {
    let error = resolve(&Flags::default(), &[("ACTORSCOPE_SNAPSHOT_INTERVAL", "0")]).unwrap_err();
    assert_says(&error.to_string(), "ACTORSCOPE_SNAPSHOT_INTERVAL: \"0\" is not allowed");
    let error = resolve(&Flags { log_format: Some("xml".into()), ..Flags::default() }, &[]).unwrap_err();
    assert_eq!(error.to_string(), "--log-format: \"xml\" is not supported; use text or json");
}

#[test]
fn only_paths_in_the_file_are_relative_to_it() {
    let (dir, flags) = with_file("dir: segments");
    assert_eq!(resolve(&flags, &[]).unwrap().source.dir, Some(dir.path().join("segments")));
    assert_eq!(resolve(&flags, &[("ACTORSCOPE_DIR", "segments")]).unwrap().source.dir, Some("segments".into()));
}

#[test]
fn an_unset_ceiling_follows_a_longer_poll_interval() {
    for (poll, ceiling) in [("100ms", 1), ("3s", 3)] {
        let config = Config::from_yaml(&format!("mailbox_metrics_poll_interval: {poll}")).unwrap();
        assert_eq!(config.source.max_poll_interval, Duration::from_secs(ceiling));
    }
}

#[test]
fn the_description_gives_each_value_with_its_origin() {
    let (dir, mut flags) = with_file("profile: staging\nlisting:\n  backlog: 7");
    flags.otlp_endpoint = Some("http://localhost:4317".into());
    let description = resolve(&flags, &[("ACTORSCOPE_LOG", "debug")]).unwrap().describe();
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    for line in [
        &format!("dir: {} # default", actorscope::default_dir().display()),
        "queue_latency_snapshot_interval: 8 # profile",
        &format!("backlog: 7 # {}/prod.yml:3", dir.path().display()),
        "log: level: debug # ACTORSCOPE_LOG",
        "otlp: endpoint: http://localhost:4317/ # --otlp-endpoint",
        "protocol: grpc # the endpoint's port",
    ] {
        assert_says(&description, line);
    }
}

#[test]
fn the_description_loads_as_the_same_settings() {
    for otlp in ["", "otlp: {endpoint: 'https://a/b', compression: gzip, timeout: 1m30s}"] {
        let yaml = format!("dir: \"/a: #b\\nc\"\nlisten: '[::1]:1'\nqueue_latency_snapshot_interval: 3\n{otlp}");
        let config = Config::from_yaml(&yaml).unwrap();
        assert_eq!(values(&Config::from_yaml(&config.describe()).unwrap()), values(&config));
    }
}
