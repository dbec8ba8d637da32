//! Settings given in code.

use actorscope::Profile;

use super::*;

#[test]
fn code_gives_the_same_settings_as_the_file() {
    let built = Config::builder()
        .profile(Profile::Staging)
        .dir("/run/a")
        .listen("[::1]:2".parse().unwrap())
        .set("window", "1s")
        .set("window", "90s")
        .set("stalled-after", "")
        .set("otlp.endpoint", "http://a/v1/metrics")
        .set("otlp.headers", "a=1,b=2")
        .set("alertmanager.urls", "http://a,http://b")
        .set("alerts.MailboxBacklog.warning", "100")
        .set_alert_for_type("a.b-c", "MailboxStalled", "off");
    let yaml = "{profile: staging, dir: /run/a, listen: '[::1]:2', window: 90s,
        otlp: {endpoint: 'http://a/v1/metrics', headers: {a: 1, b: 2}}, alertmanager: {urls: ['http://a', 'http://b']},
        alerts: {MailboxBacklog: {warning: 100}, actor_types: {a.b-c: {MailboxStalled: off}}}}";
    let (built, read) = (built.build().unwrap(), Config::from_yaml(yaml).unwrap());
    assert_eq!(values(&built), values(&read));
    assert_eq!(built.otlp.unwrap().headers, read.otlp.unwrap().headers);
}

#[test]
fn a_mistake_is_named_with_its_fix_and_no_secret_is_shown() {
    for (key, value, says) in [
        ("listing.minage", "1s", "ConfigBuilder: unknown key \"listing.minage\"; did you mean `min_age`?"),
        ("poll_interval", "1s", "did you mean `mailbox_metrics_poll_interval`?"),
        ("alerts.MailboxStaled", "1s", "did you mean `MailboxStalled`?"),
        ("http.tls.cert_file", "a.pem", "set http.tls.key_file too"),
        ("otlp.headers", "s3cret", "entry 1 has no `=`"),
    ] {
        let builder = Config::builder().set(key, value);
        let message = format!("{builder:?}: {}", builder.clone().build().unwrap_err());
        assert_says(&message, says);
        assert!(!message.contains("s3cret"), "{message}");
    }
}
