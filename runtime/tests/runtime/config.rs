//! Mailboxes and dispatchers by id, from code and from YAML.

use actorscope_runtime::{ActorRef, CoordinatorKind, DispatcherDescriptor, MailboxConfig, Overflow, SystemConfig};

use crate::support::{Command, MS, S, SendCommands, on_fake_clocks_with};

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
        ("mailboxes:\n  a: {mailbox-capacity: 1, mailbox-push-timeout-time: 10}", &["write 10ms or 10s", "line 2"]),
        ("mailboxes:\n  a: {mailbox-type: bounded}", &["mailboxes.a: a bounded mailbox needs a mailbox-capacity"]),
        ("mailboxes:\n  a: {mailbox-type: unbounded, mailbox-capacity: 1}", &["make it bounded"]),
        ("mailboxes:\n  a: {overflow: reject}", &["give it a capacity"]),
        ("mailboxes:\n  a: {mailbox-push-timeout-time: 1s}", &["only a bounded mailbox"]),
        ("mailboxes:\n  a: {}\n  a: {}", &["line 3: duplicate key, first set at line 2"]),
        ("mailboxes:\n\ta: {}", &["line 2", "tabs"]),
        ("mailboxes:\n  a:\u{a0}{}", &["line 2", "no-break space"]),
        (
            "mailboxes:\n  a: {mailbox-type: akka.dispatch.UnboundedControlAwareMailbox}",
            &["class that this runtime lacks"],
        ),
        ("dispatchers:\n  a: {type: PinnedDispatcher}", &["this runtime lacks", "`executor: blocking`"]),
        ("dispatchers:\n  a: {workers: 1.5}", &["line 2: dispatchers.a: workers: \"1.5\"", "whole number"]),
        ("deployment:\n  a: {router: random-pool}", &["\"random-pool\"", "round-robin, smallest-mailbox"]),
        ("deployment:\n  a: {nr-of-instances: 0}", &["deployment.a: a pool cannot have 0 workers"]),
        ("deployment:\n  /a/**/b: {}", &["deployment./a/**/b", "has to come last"]),
        ("deployment:\n  /a/w*: {}", &["a whole part of a name"]),
        ("default-mailbox: {}\nmailboxes: {default: {}}", &["line 1: mailboxes sets the default too"]),
        ("dispatchers:\n  a: {throughput: 0}", &["dispatchers.a:", "use 1 or more"]),
        ("deployment:\n  A: {dispatcher: db}", &["deployment.A: there is no dispatcher \"db\"", "blocking, default"]),
    ] {
        let error = SystemConfig::from_yaml(text).map(drop).expect_err(text).to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
fn a_file_as_people_type_it_is_read_as_the_clean_one() {
    let expected = MailboxConfig::bounded(10_000).push_timeout(100 * MS);
    for text in [
        "mailboxes:\n  a: {mailbox-capacity: \"10000\", mailbox-push-timeout-time: 100 milliseconds}",
        "mailboxes:\r\n  a:\r\n    mailbox_capacity: 10_000\r\n    mailbox-push-timeout-time: 0.1s\r\n---\r\n",
        "---\nmailboxes:\n  base: &base {mailbox-capacity: 0x2710, mailbox-push-timeout-time: 1s}\n  a:\n    <<: *base\n    \
         mailbox_push_timeout_time: 100000 micros\n    stash-capacity: ~\n...\n",
    ] {
        assert_eq!(SystemConfig::from_yaml(text).expect(text).mailboxes().get("a"), Some(expected), "{text}");
    }
}

#[test]
fn a_file_that_would_take_gigabytes_or_seconds_is_refused_by_a_limit() {
    let aliases = |level| format!("  a{level}: &a{level}\n{}", format!("  - *a{}\n", level - 1).repeat(500));
    for (text, limit) in [
        (format!("mailboxes:\n  a0: &a0 x\n{}", String::from_iter((1..10).map(aliases))), "with aliases expanded"),
        ("[".repeat(60_000), "1000 opening brackets"),
        ("#".repeat(70_000), "64 KiB"),
    ] {
        let error = SystemConfig::from_yaml(&text).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
}

#[test]
fn pekkos_names_for_the_defaults_and_its_paths_are_honoured() {
    const SECTIONS: &str = "
mailboxes: { default-mailbox: {mailbox-capacity: 2}, one: {mailbox-capacity: 1} }
dispatchers: { default-dispatcher: {type: Dispatcher, executor: fork-join-executor, workers: 5} }
deployment: { /db: {mailbox: one}, /shop/**: {mailbox: one} }";
    const TOP_LEVEL: &str = "
default-mailbox: {mailbox-capacity: 2}
default-dispatcher: {workers: 5}
mailboxes: { one: {mailbox-capacity: 1} }
deployment: { db: {mailbox: one}, '*/*': {mailbox: one} }";
    for yaml in [SECTIONS, TOP_LEVEL] {
        on_fake_clocks_with(
            |builder| builder.config(SystemConfig::from_yaml(yaml).unwrap()),
            async |env| {
                let [db, shop] = ["db", "shop"].map(|name| env.system.spawn(env.props("a").name(name)).unwrap());
                let room =
                    |actor: ActorRef<_>| (0..).take_while(|&n| actor.try_tell(Command::LogNumber(n)).is_ok()).count();
                assert_eq!([shop.child("till").await, db, shop].map(room), [1, 1, 2]);
                assert_eq!(env.system.dump()[0].workers.len(), 5);
            },
        );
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
