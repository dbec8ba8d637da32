//! Mailboxes and dispatchers by id, from code and from YAML.

use actorscope_runtime::{CoordinatorKind, DispatcherDescriptor, MailboxConfig, Overflow, SystemConfig};

use crate::support::{Command, MS, S, on_fake_clocks_with};

#[test]
fn pekkos_keys_and_class_names_are_understood() {
    let mut config = SystemConfig::from_yaml(
        "\u{feff}mailboxes:
  orders:
    mailbox-type: org.apache.pekko.dispatch.BoundedMailbox
    mailbox-capacity: 1000
    mailbox-push-timeout-time: 10 seconds
    stash-capacity: -1
  prices: { mailbox_type: Priority, mailbox_capacity: 5, overflow: drop_oldest, high-watermark: 4 }
  lossy: { mailbox-type: NonBlockingBoundedMailbox, mailbox-capacity: 2, stash-capacity: 3 }
dispatchers:
  default: { throughput: 5, throughput-deadline-time: 0ms }
  blocking: { workers: 2 }
  fair: { throughput-deadline-time: 2ms, coordinator: lock-free, ready-queue-capacity: 9 }
",
    )
    .unwrap();
    let mailboxes = ["default", "orders", "prices", "lossy"].map(|id| config.mailboxes().get(id).unwrap());
    let expected = [
        MailboxConfig::unbounded(),
        MailboxConfig::bounded(1000).push_timeout(10 * S),
        MailboxConfig::bounded(5).priority().overflow(Overflow::DropOldest).watermarks(4, 2),
        MailboxConfig::bounded(2).overflow(Overflow::DropNewest).stash_capacity(3),
    ];
    assert_eq!(mailboxes, expected);
    let expected = [
        DispatcherDescriptor::new().throughput(5),
        DispatcherDescriptor::blocking().workers(2),
        DispatcherDescriptor::new()
            .throughput_deadline(2 * MS)
            .coordinator(CoordinatorKind::LockFree)
            .ready_queue_capacity(9),
    ];
    assert_eq!(["default", "blocking", "fair"].map(|id| config.dispatchers().get(id).unwrap()), expected);
    for empty in ["", "# nothing\n", "mailboxes:\n"] {
        assert_eq!(
            SystemConfig::from_yaml(empty).unwrap().mailboxes().get("default"),
            Some(MailboxConfig::unbounded())
        );
    }
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_fix() {
    for (text, parts) in [
        ("mailboxes:\n  a:\n    mailbox-capcity: 5", &["mailbox-capcity", "`mailbox-capacity`", "line 3"][..]),
        ("mailbox: {}", &["unknown field `mailbox`", "`mailboxes`"]),
        ("mailboxes:\n  a: {mailbox-type: ring}", &["\"ring\"", "unbounded, bounded, priority", "line 2"]),
        ("mailboxes:\n  a: {mailbox-capacity: 1, mailbox-push-timeout-time: 10}", &["with its unit", "line 2"]),
        ("mailboxes:\n  a: {mailbox-type: bounded}", &["mailboxes.a: a bounded mailbox needs a mailbox-capacity"]),
        ("mailboxes:\n  a: {mailbox-type: unbounded, mailbox-capacity: 1}", &["make it bounded"]),
        ("mailboxes:\n  a: {overflow: reject}", &["give it a capacity"]),
        ("mailboxes:\n  a: {mailbox-push-timeout-time: 1s}", &["only a bounded mailbox"]),
        ("mailboxes:\n  a: {}\n  a: {}", &["duplicate", "\"a\""]),
        ("dispatchers:\n  a: {throughput: 0}", &["dispatchers.a:", "use 1 or more"]),
        ("deployment:\n  A: {dispatcher: db}", &["deployment.A: there is no dispatcher \"db\"", "blocking, default"]),
    ] {
        let error = SystemConfig::from_yaml(text).map(drop).expect_err(text).to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
fn a_deployment_by_name_beats_one_by_type_which_beats_the_props() {
    const YAML: &str = "
mailboxes: { one: {mailbox-capacity: 1}, two: {mailbox-capacity: 2} }
dispatchers: { own: {} }
deployment: { special: {mailbox: one}, ScriptedActor: {mailbox: two, dispatcher: own} }";
    on_fake_clocks_with(
        |builder| builder.config(SystemConfig::from_yaml(YAML).unwrap()),
        async |env| {
            let room = |name| {
                let actor = env.system.spawn(env.props("a").name(name).mailbox(MailboxConfig::bounded(9))).unwrap();
                (0..).take_while(|&n| actor.try_tell(Command::LogNumber(n)).is_ok()).count()
            };
            assert_eq!([room("special"), room("plain")], [1, 2]);
            assert_eq!(Vec::from_iter(env.system.dump().into_iter().map(|dump| dump.id)), ["own"]);
        },
    );
}

#[test]
fn props_resolve_ids_and_an_unknown_or_invalid_one_is_a_clear_error() {
    on_fake_clocks_with(
        |builder| {
            builder
                .mailbox("tiny", MailboxConfig::bounded(1))
                .dispatcher("idle", DispatcherDescriptor::new().workers(0))
        },
        async |env| {
            let tiny = env.system.spawn(env.props("a").mailbox_id("tiny")).unwrap();
            assert!(tiny.try_tell(Command::LogNumber(1)).is_ok() && tiny.try_tell(Command::LogNumber(2)).is_err());
            let refusal = |props| env.system.spawn::<crate::support::ScriptedActor>(props).unwrap_err().to_string();
            assert_eq!(
                refusal(env.props("a").mailbox_id("tny")),
                "there is no mailbox \"tny\"; register it, or use one of: default, tiny"
            );
            assert!(refusal(env.props("a").dispatcher("db")).contains("blocking, default, idle"));
            assert!(refusal(env.props("a").dispatcher("idle")).contains("from 1 to"));
        },
    );
}
