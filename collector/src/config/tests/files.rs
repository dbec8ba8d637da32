//! Files as people write them.

use std::time::Duration;

use actorscope::Profile;

use super::*;
use crate::{
    config::settings::{LogFormat, LogSettings},
    source::SourceSettings,
};

const CLEAN: &str = "# café\nprofile: staging\nwindow: 90s\nlisting:\n  min_age: 250ms\n  backlog: 9000\n";

#[test]
fn each_key_sets_its_own_field() {
    let config = Config::from_yaml(
        "{profile: canary, dir: /run/a, listen: 'localhost:1', queue_latency_snapshot_interval: 2,
          mailbox_metrics_poll_interval: 3s, mailbox_metrics_max_poll_interval: 4s, quiet_messages_per_second: 5,
          window: 6s, stalled_after: 7s, keep_crashed_for: 8s, keep_exited_for: 9s, series_per_process: 1010,
          listing: {actors_per_type: 11, min_age: 12s, backlog: 13, old_message: 14s},
          log: {level: DEBUG, format: Json}}",
    )
    .unwrap();
    let s = Duration::from_secs;
    let mut expected = Config::from_yaml("profile: staging").unwrap();
    assert_eq!(expected.profile, Profile::Staging);
    expected.http.listen = ([127, 0, 0, 1], 1).into();
    expected.source = SourceSettings {
        dir: Some("/run/a".into()),
        snapshot_interval: Some(2),
        poll_interval: s(3),
        max_poll_interval: s(4),
        quiet_messages_per_second: 5,
        keep_crashed_for: s(8),
        keep_exited_for: s(9),
    };
    let (aggregate, listing) = (&mut expected.aggregate, (11, s(12), 13, s(14)));
    (aggregate.window, aggregate.stalled_after, aggregate.series_per_process) = (s(6), s(7), 1010);
    let of_listing = &mut aggregate.listing;
    (of_listing.actors_per_type, of_listing.min_age, of_listing.backlog, of_listing.old_message) = listing;
    expected.log = LogSettings { level: tracing::Level::DEBUG, format: LogFormat::Json };
    assert_eq!(values(&config), values(&expected));
}

#[test]
fn a_file_with_nothing_set_gives_the_defaults() {
    for yaml in [
        "",
        "\n",
        "\u{feff}",
        "# nothing\n",
        "---\n",
        "window:\n---\n# the end\n\n",
        "{}",
        "otlp:\n  tls:\nwindow:\ndir: ''",
    ] {
        assert_eq!(values(&Config::from_yaml(yaml).unwrap()), values(&Config::default()), "{yaml:?}");
    }
}

#[test]
fn every_encoding_gives_the_same_settings_and_lines() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        for (mark, newline) in [("", "\n"), ("", "\r\n"), ("\u{feff}", "\n"), ("\u{feff}", "\r\n")] {
            let (_dir, flags) = with_file(encode(&format!("{mark}{}", CLEAN.replace('\n', newline))));
            let config = Config::from_file(flags.config.unwrap()).unwrap();
            assert_eq!(values(&config), values(&Config::from_yaml(CLEAN).unwrap()));
            assert_says(&config.origins.of("listing.backlog").to_string(), "prod.yml:6");
        }
    }
}

#[test]
fn other_spellings_give_the_same_settings() {
    for yaml in [
        "profile: staging\nwindow: 90S\nlisting: {min_age: .25s, backlog: 9000}",
        "profile: STAGING\nwindow: 1m30s\nlisting:\n  min-age: 0.25s\n  backlog: 9_000",
        "profile: 'staging '\nwindow: 1m 30s\nlisting.min_age: 250 ms\nlisting.backlog: \"9000\"",
        "x-a: &a {min-age: 1h, backlog: 9000}\nprofile: staging\nwindow: 1.5m\nlisting:\n  <<: *a\n  min_age: 250ms",
        "x-a: &a {window: 90s}\nx-b: &b {<<: *a, profile: staging}\n<<: [*b, {window: 1s}]\n\
         x-n: &n 9000\nlisting: {min_age: 250ms, backlog: *n}",
    ] {
        assert_eq!(values(&Config::from_yaml(yaml).unwrap()), values(&Config::from_yaml(CLEAN).unwrap()), "{yaml}");
    }
}

#[test]
fn a_bad_value_is_refused_with_its_file_line_and_fix() {
    let (dir, flags) = with_file(format!("{CLEAN}mailbox_metrics_poll_interval: 250\n"));
    assert_eq!(
        resolve(&flags, &[]).unwrap_err().to_string(),
        format!(
            "{}/prod.yml:7: mailbox_metrics_poll_interval: \"250\" has no unit; write 250ms or 250s",
            dir.path().display()
        )
    );
}

#[test]
fn each_mistake_is_refused_with_its_line_and_fix() {
    for (yaml, line, fix) in [
        ("mailbox_metrics_poll_interval: 9ms", 1, "write 10ms or more"),
        ("window: 5M", 1, "write 1day or less"),
        ("window: 1m30", 1, "with no unit; write one, as in 1m30s"),
        ("otlp: {endpoint:http://a}", 1, "write `endpoint: value`, with the space"),
        ("defaults: &d {min_age: 1s}\nlisting: {<<: *d}", 1, "holds an anchor starts with `x-`"),
        ("window: -5s", 1, "write one like 250ms"),
        ("queue_latency_snapshot_interval: 0", 1, "from 1 to 65535"),
        ("queue_latency_snapshot_interval: 65536", 1, "from 1 to 65535"),
        ("series_per_process: 999", 1, "from 1000"),
        ("listen: 9464", 1, "write 127.0.0.1:9464"),
        ("profile: prod", 1, "use production"),
        ("dir: ~/segments", 1, "write the whole path"),
        ("dir: ${RUNTIME_DIR}", 1, "set ACTORSCOPE_DIR"),
        ("log:\n\n  level: loud", 3, "use error, warn, info, debug or trace"),
        ("log: debug", 1, "indent `level: …` below it"),
        ("window: [1s]", 1, "expected one value"),
        ("profile:staging", 1, "with the space"),
        ("log:\n\tlevel: info", 2, "use spaces"),
        ("log:\n  level: info\n\tformat: json", 3, "use spaces"),
        ("window: 2m\n\n\tstalled_after: 3s", 3, "use spaces"),
        ("window: 1s\ndir: a: b", 2, "at column 7"),
        ("window: 1s\n  dir: a", 2, "check the indentation"),
        ("window: 1s\ndir: \u{1b}", 2, "control character"),
        ("window: 1s\nprofile:\u{a0}staging", 2, "no-break space"),
        ("window: 1s\n<<: 3", 2, "only maps can be merged"),
        ("x-a: &a\n  backlog: none\nlisting:\n  <<: *a", 2, "listing.backlog"),
        ("window: 1s\n\nwindow: 2s", 3, "duplicate key, first set at line 1"),
        ("stalled_after: 1s\nstalled-after: 2s", 2, "duplicate key"),
        ("log.level: info\nlog:\n  level: warn", 3, "duplicate key"),
        ("window: 1s\nmailbox_metrics_max_poll_interval: 100ms", 2, "write 250ms or more"),
    ] {
        let message = refusal(yaml);
        assert!(message.starts_with(&format!("line {line}: ")), "{yaml:?}: {message}");
        assert_says(&message, fix);
    }
}

#[test]
fn a_value_stays_as_it_was_typed() {
    for typed in ["84e1234", "1e999", ".NaN", "-.Inf", "1.10", "007", "0x1F", "1_000", "True", "no", "2001-01-01"] {
        assert_eq!(Config::from_yaml(&format!("dir: {typed}")).unwrap().source.dir, Some(typed.into()));
    }
}

#[test]
fn what_yaml_forbids_but_the_first_release_read_still_loads() {
    let clean = Config::from_yaml("{dir: '#é', listing: {backlog: 9000}, window: 90s}").unwrap();
    for yaml in [
        "# é\ndir: \"#é\"#one\nlisting: {backlog: 9000}#two\nwindow: '90s'#three\n",
        "dir: '#é'\nlisting: {\n\tbacklog: 9000\n}\nwindow: 90s",
        "dir: '#é'\nlisting: {backlog: 9000}\n\u{feff}# A second file.\nwindow: 90s",
    ] {
        assert_eq!(values(&Config::from_yaml(yaml).unwrap()), values(&clean), "{yaml:?}");
    }
}

/// The first release read its files with `serde_yaml`.
#[track_caller]
fn assert_reads_as_in_the_first_release(yaml: &str) {
    let old: serde_yaml::Value = serde_yaml::from_str(yaml).expect(yaml);
    let config = Config::from_yaml(yaml).expect(yaml);
    assert_eq!(config.source.dir, Some(old["dir"].as_str().expect(yaml).into()), "{yaml:?}");
    assert_eq!(config.aggregate.listing.backlog, old["listing"]["backlog"].as_u64().expect(yaml), "{yaml:?}");
}

#[test]
fn the_tags_that_the_first_release_ignored_are_still_ignored() {
    for tag in ["!!timestamp", "!!str", "!!python/str", "!!set", "!!omap", "!<tag:example.com,2000:a>"] {
        for yaml in [
            "dir: TAG 2001-01-01\nlisting: {backlog: 9}",
            "x-made: TAG 2001-12-14 21:59:43.10 -5\ndir: é !!a b\nlisting: {backlog: 9}",
            "{listing: {backlog: 9}, x-a: [TAG a,TAG b], dir: TAG 'é'}",
            "x-a: TAG &a here\nx-b: &b TAG there\ndir: *a\nlisting: {backlog: 9}",
            "dir: a\nlisting: TAG # Why.\n  backlog: 9",
            "dir: a\nlisting: TAG {backlog: 9}\nx-a: TAG\n- b",
            "listing: {backlog: 9}\nTAG dir: TAG >-\n  a",
            "--- TAG\ndir: a\nlisting: {backlog: 9}\nx-a: TAG",
        ] {
            assert_reads_as_in_the_first_release(&yaml.replace("TAG", tag));
        }
    }
    assert_says(&refusal("dir: !env HOME"), "tags are not supported");
    assert_says(&refusal("window: !!timestamp 2001-01-01"), "line 1: window: ");
}

#[test]
fn the_line_breaks_of_yaml_1_1_still_end_a_line() {
    for line_break in ["\u{85}", "\u{2028}", "\u{2029}"] {
        assert_reads_as_in_the_first_release(&"# é\ndir: a\nlisting:\n  backlog: 9\n".replace('\n', line_break));
        assert_says(&refusal(&format!("dir: a{line_break}window: 1")), "line 2: window");
    }
}

#[test]
fn an_unknown_key_suggests_the_right_one() {
    for (yaml, suggestion) in [
        ("windw: 1s", "unknown key \"windw\"; did you mean `window`?"),
        ("Profile: staging", "did you mean `profile`?"),
        ("poll_interval: 1s", "did you mean `mailbox_metrics_poll_interval`?"),
        ("oltp:\n  endpoint: a", "did you mean `otlp`?"),
        ("otlp:\n  endpont: a", "did you mean `endpoint`?"),
        ("log_level: info", "did you mean `level` under `log`?"),
        ("backlog: 3", "did you mean `backlog` under `listing`?"),
        ("otlp:\n  ca_file: a", "did you mean `ca_file` under `otlp.tls`?"),
        ("listing:\n  window: 1s", "did you mean `window` at the top level?"),
        ("log:\n  colour: true", "the keys here are level, format"),
    ] {
        assert_says(&refusal(yaml), suggestion);
    }
}

#[test]
fn a_file_that_is_not_one_readable_document_is_refused() {
    let (dir, flags) = with_file(b"window: 1s\n# caf\xe9\n");
    assert_says(&resolve(&flags, &[]).unwrap_err().to_string(), "prod.yml:2: this is neither UTF-8 nor UTF-16");
    assert_says(&Config::from_file(dir.path().join("no.yml")).unwrap_err().to_string(), "no.yml: cannot be read");
    assert_says(&refusal("window: 1s\n---\nwindow: 2s"), "more than one YAML document");
}

#[test]
fn a_file_past_a_limit_is_refused_by_that_limit() {
    let (_dir, flags) = with_file("#".repeat(64 * 1024 + 1));
    assert_says(&resolve(&flags, &[]).unwrap_err().to_string(), "limit of 64 KiB");
    assert!(Config::from_yaml(&"#".repeat(64 * 1024)).is_ok());

    assert_says(&refusal(&"[".repeat(60_000)), "1000 opening brackets");
    assert_says(&refusal(&"- ".repeat(30_000)), "limit of 16 levels");
    let nested = |levels: usize| format!("x-a: {}1{}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    assert!(Config::from_yaml(&nested(16)).is_ok());
    [17, 900].into_iter().for_each(|levels| assert_says(&refusal(&nested(levels)), "limit of 16 levels"));
    assert_says(&refusal("x-a: &a [*a]"), "limit of 16 levels");
    let tenfold = |n| format!("x-{n}: &n{n} [{}]\n", format!("*n{},", n - 1).repeat(10));
    assert_says(&refusal(&format!("x-0: &n0 a\n{}", (1..10).map(tenfold).collect::<String>())), "aliases");
    assert_says(&refusal(&format!("x-a: &a {}\nx-b: [{}]", "a".repeat(30_000), "*a,".repeat(99))), "1 MiB");
}
