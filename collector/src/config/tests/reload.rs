//! What a reload takes from the new settings, and what it keeps of the old.

use super::*;
use crate::{
    config::{reload::RELOADED, table::SETTINGS},
    generated::assert_fresh_between,
};

#[track_caller]
fn assert_reload(old: &str, new: &str, in_force: &str, kept: &[&str]) {
    let [old, new, expected] = [old, new, in_force].map(|yaml| Config::from_yaml(yaml).unwrap());
    let (config, found) = old.reloaded(new);
    let shown = |config: Config| (values(&config), Config { origins: Default::default(), ..config }.describe());
    assert_eq!(found, kept);
    assert_eq!(shown(config), shown(expected));
}

#[test]
fn a_setting_that_needs_a_restart_keeps_its_value_and_the_others_change() {
    assert_reload(
        "{window: 2m, dir: /a, stalled_after: 9s, crashes.keep: 1}",
        "{listen: 'localhost:1', dir: /b, profile: staging, crashes.keep: 1, alerts.MailboxBacklog.warning: 5}",
        "{window: 2m, dir: /a, profile: staging, crashes.keep: 1, alerts.MailboxBacklog.warning: 5}",
        &["dir", "listen", "window"],
    );
    assert_reload("window: 60s", "", "", &[]);
}

#[test]
fn the_export_can_move_but_not_start_or_end() {
    let (one, other) = ("otlp: {endpoint: 'http://a', timeout: 1s}", "otlp: {endpoint: 'b:4317', headers: {c: d}}");
    assert_reload(one, other, other, &[]);
    assert_reload(one, "", one, &["otlp.endpoint"]);
    assert_reload("", one, "", &["otlp.endpoint"]);
}

#[test]
fn a_reload_never_takes_the_token_or_tls_away() {
    let guarded = |name| format!("http: {{token_file: {name}, tls: {{cert_file: {name}, key_file: {name}}}}}");
    let (one, other, tls) = (guarded("a"), guarded("b"), ["http.tls.cert_file", "http.tls.key_file"]);
    assert_reload(&one, &other, &other, &[]);
    assert_reload(&one, "", &one, &["http.token_file", tls[0], tls[1]]);
    assert_reload("", &one, "http.token_file: a", &tls);
}

#[test]
fn the_manual_lists_the_settings_that_need_a_restart() {
    for key in RELOADED {
        assert!(SETTINGS.iter().any(|setting| setting.is_among(&[key])), "{key} is no setting");
    }
    let fixed = SETTINGS.iter().filter(|setting| !setting.is_among(RELOADED));
    let list = Vec::from_iter(fixed.map(|setting| format!("`{}`", setting.key))).join(", ");
    assert_fresh_between("../docs/configuration.md", "settings: restart", &format!("- A change to {list}\n"));
}
