//! The rule file under `promtool test rules`: which mailboxes each rule leaves out, by role, evidence and settings.

use crate::{
    RULES,
    rules::{LENGTH, P95, rules_for},
    scene, shipped,
    timeline::{Case, case, check},
};

const OBJECTIVE: &str = "mailbox_dwell_objective_seconds";
const STANDING: &str = "mailbox_standing_state";

/// Makes `<name>/1` the subject, and gives it a role.
fn of_role(case: Case, name: &str, role: &str) -> Case {
    case.of(&format!("{name}/1")).with(&format!(r#"mailbox_info{{role="{role}", lossy="false"}}"#), "1x500")
}

/// A channel, a pool and a type `set`, which is a signal, all with the same series.
fn of_each_role(case: Case, series: &[(&str, &str)]) -> Case {
    let with_series = |case: Case| series.iter().fold(case, |case, (name, values)| case.with(name, values));
    let roles = [("channel", "channel"), ("pool", "pool"), ("set", "signal")];
    roles.into_iter().fold(case, |case, (name, role)| with_series(of_role(case, name, role)))
}

const AT_REST: [(&str, &str); 2] = [("mailbox_stalled_seconds", "0x9 0+1x39 0"), ("mailbox_overdue_seconds", "0x99")];
const SLOW: [(&str, &str); 2] = [(P95, "0x9 0.1x309 0"), (STANDING, "0x400")];
const FULL: [(&str, &str); 2] = [(LENGTH, "0x9 5000x129 0"), ("mailbox_capacity", "5000x200")];

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn by_default_a_channel_alerts_only_on_evidence_or_an_objective() {
    let cases = [
        of_each_role(case("stalls"), &AT_REST)
            .of("leaked/1")
            .with("mailbox_stalled_seconds", "0x99")
            .with("mailbox_overdue_seconds", "0x9 0+1x39 0")
            .with(r#"stall_info{cause="pool_empty"}"#, "_x15 1x34 stale")
            .fires("MailboxStalled critical leaked", 40..230)
            .says(
                40,
                "MailboxStalled critical",
                [
                    "leaked/1 has served no taker for 30s",
                    "leaked/1, in shop on web, has had takers waiting for 30s and has served none. \
                 It is a pool, and is empty while takers wait: what was taken has not come back.",
                    "pool_empty",
                ],
            ),
        of_role(
            of_each_role(case("dwell"), &SLOW).of("bursty/1").with(P95, SLOW[0].1).with(STANDING, "0x400"),
            "missed",
            "channel",
        )
        .with(P95, SLOW[0].1)
        .with(STANDING, "0x69 1x330")
        .with(OBJECTIVE, "0.05x400")
        .fires("MailboxDwellHigh warning bursty", 310..440)
        .fires("MailboxDwellHigh warning missed", 310..440)
        .fires("MailboxDwellHigh critical missed", 250..440)
        .says(
            250,
            "MailboxDwellHigh critical",
            [
                "Messages wait 100ms for missed/1",
                "The p95 wait in the mailbox of missed/1, in shop on web, is 100ms, and has been over 50ms for 3m. \
                 It is not stalled, so it is slow or is sent too much.",
                "",
            ],
        )
        .of("met/1")
        .with(P95, SLOW[0].1)
        .with(OBJECTIVE, "0.2x400"),
        of_role(of_each_role(case("lengths"), &FULL), "outgrown", "channel")
            .with(LENGTH, FULL[0].1)
            .with("mailbox_outgrown_state", "_x50 1x89 stale")
            .fires("MailboxBacklog warning outgrown", 80..260)
            .fires("MailboxBacklog critical outgrown", 80..260)
            .of("lossy/1")
            .with(r#"mailbox_info{role="actor", lossy="true"}"#, "1x200")
            .with(LENGTH, "10x200")
            .with("mailbox_capacity", "10x200"),
        case("losses")
            .of("connections")
            .with(r#"mailbox_dropped_total{reason="abandoned"}"#, "0+5x400")
            .with("mailbox_lost_total", "0x400")
            .of("orders")
            .with("mailbox_lost_total", "0x9 11x400")
            .fires("MessagesDropped warning orders", 10..370),
        case("a deadlock that recurs")
            .with(r#"stall_info{cause="recurring_deadlock", waiting_on="a/1"}"#, "_x10 1x29 stale")
            .fires("ActorDeadlock critical payments", 35..220),
    ];
    check(&scene(), &shipped(RULES), 1, &cases);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn a_general_threshold_reaches_plain_channels_and_one_for_a_type_reaches_stated_ones_too() {
    let (scene, settings) = (
        scene(),
        "
alerts:
  MailboxStalled: 20s
  MailboxDwellHigh: {warning: off, critical: 30ms}
  MailboxBacklog: {warning: off, critical: 100}
  MailboxNearlyFull: 50%
  actor_types:
    set: {MailboxStalled: 20s, MailboxDwellHigh: {critical: 20ms}, MailboxBacklog: {critical: 100}}
    pool: {MailboxStalled: 20s}
",
    );
    let cases = [
        of_each_role(case("stalls"), &AT_REST)
            .fires("MailboxStalled critical set", 30..230)
            .fires("MailboxStalled critical channel", 30..230),
        of_each_role(case("dwell"), &SLOW)
            .with(OBJECTIVE, "1x400")
            .fires("MailboxDwellHigh critical channel", 190..440)
            .fires("MailboxDwellHigh critical set", 190..440),
        of_each_role(case("lengths"), &FULL)
            .fires("MailboxBacklog critical channel", 40..260)
            .fires("MailboxBacklog critical set", 40..260)
            .fires("MailboxNearlyFull warning channel", 130..260),
    ];
    check(&scene, &rules_for(&scene, settings), 1, &cases);
}
