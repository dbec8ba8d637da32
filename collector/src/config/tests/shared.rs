//! What `dump` and `top` take from a sidecar.

use super::*;

const FOR_VIEWS: &str = "
profile: staging
window: 90s
keep_crashed_for: 0s
listing: {backlog: 7, old_message: 1500ms}
crashes.dir: '/var/lib/a: b'
alerts:
  MailboxStalled: 2s
  actor_types: {'conn_*': off, conn_admin: {HandlerStuck: 10s}, 'a.b, é: $C': {MailboxBacklog.critical: off}}
  profiles: {production: {actor_types: {pool: off}}}
";

#[test]
fn a_view_gets_what_the_sidecars_file_would_give_it_and_no_secret() {
    let rest = "otlp: {endpoint: 'http://s3cret', headers: {a: s3cret}}\nalertmanager.urls: http://s3cret\n\
                http.token_file: s3cret\nalerts.runbook_base_url: http://s3cret";
    let shared = Config::from_yaml(&format!("{FOR_VIEWS}{rest}")).unwrap().shared();
    assert!(!serde_json::to_string(&shared).unwrap().contains("s3cret"));
    let (_dir, with_file) = with_file(FOR_VIEWS);
    for profile in [None, Some(actorscope::Profile::Production)] {
        let view = shared.resolve(&Flags { profile, ..Flags::default() }, &|_| None).unwrap();
        assert_eq!(values(&view), values(&resolve(&Flags { profile, ..with_file.clone() }, &[]).unwrap()));
    }
}
